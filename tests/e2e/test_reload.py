import json

import pytest
from support import CONCISE, asked, install_plugin, worker_pids

from pi_gateway.gateway.testing import Say, eventually


def test_toggle_applies_to_the_next_turn_and_does_not_cut_the_running_one(gateway, model, release):
    model.expect(Say("Whole answer.", until=release))
    running = gateway.start().submit("one")
    asked(model)
    old = worker_pids(gateway)
    assert (
        gateway.cli("config", "set", "plugins.config.concise-mode.enabled", "true").returncode == 0
    )
    eventually(lambda: "concise-mode" in gateway.status()["plugins"])
    release.set()
    assert gateway.result(running)["reply"] == "Whole answer."
    gateway.chat("two")
    assert ["Concise Output" in request.system for request in model.requests] == [False, True]
    assert model.requests[-1].said == ["one", "two"]
    eventually(lambda: not set(old) & set(worker_pids(gateway)))


def test_edit_restarts_only_what_it_changes(gateway):
    hook = """
    @hookimpl
    async def run_in_background(self):
        print("background began", flush=True)
    """
    install_plugin(gateway, "steady", hook)
    gateway.start(CONCISE).chat("hi")
    workers = worker_pids(gateway)
    gateway.configure({"plugins": {"config": {"concise-mode": {"suppress": "all"}}}})
    gateway.configure({"gateway": {"port": 1}})
    assert gateway.chat("hi")["ok"]
    assert worker_pids(gateway) == workers
    assert gateway.log.count("background began") == 1
    assert gateway.status()["config"]["needsRestart"] == ["gateway.port"]
    assert "gateway.port: needs a restart" in gateway.log


@pytest.mark.fast
def test_bad_edit_is_named_while_the_last_good_config_serves(gateway):
    gateway.start()
    gateway.config_path.write_text('{\n  "agent": {"modle": 1}\n}')
    error = eventually(lambda: gateway.status()["config"]["error"])
    assert error.startswith(f"{gateway.config_path}:2:13: agent.modle: unknown key")
    assert error in gateway.cli("status").stdout
    gateway.config_path.unlink()
    assert gateway.chat("hi")["ok"]
    gateway.config_path.write_text(json.dumps(gateway.config | CONCISE))
    eventually(lambda: "concise-mode" in gateway.status()["plugins"])
    eventually(lambda: gateway.status()["config"]["error"] is None)


def test_edit_that_would_keep_pi_from_starting_is_not_applied(gateway):
    gateway.start().configure({"agent": {"model": "nowhere/nothing"}})
    assert "agent.model: pi exited" in gateway.status()["config"]["error"]
    assert gateway.chat("hi")["reply"] == "echo: hi"
