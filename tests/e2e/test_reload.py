import json
import time
from contextlib import chdir

import pytest
from support import CONCISE, asked, install_plugin, worker_pids

from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.testing import Say, eventually

MOODY = """
from pi_gateway.core import Phrase, Plugin, PluginSettings

class Settings(PluginSettings):
    enabled: bool = False

def create(context, settings):
    raise RuntimeError("not today")

plugin = Plugin(id="moody", settings=Settings, create=create, switch=Phrase("Moody", "Moody"))
"""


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


def switch(gateway, id="concise-mode"):
    return gateway.http.put(f"/api/switches/{id}", json={"enabled": True})


@pytest.mark.fast
def test_emptied_or_deleted_file_is_a_bad_edit_unless_it_is_only_being_saved(gateway):
    path, good = gateway.start().config_path, gateway.config_path.read_text()
    path.write_text("")
    time.sleep(0.5)  # The watcher has seen it by now.
    path.write_text(json.dumps(gateway.config | CONCISE))
    eventually(lambda: "concise-mode" in gateway.status()["plugins"])
    assert "was not applied" not in gateway.log

    for blank, complaint in ((f"/* {good} */ // Off.", "has only comments"), ("", "is empty")):
        path.write_text(blank)
        refused = gateway.cli("config", "set", "gateway.port", "5")
        assert refused.returncode == 78 and complaint in refused.stderr
        assert complaint in switch(gateway).json()["error"] and path.read_text() == blank
        assert "concise-mode" in gateway.status()["plugins"]

    path.unlink()
    assert switch(gateway).status_code == 409 and not path.exists()
    assert "cannot be read" in gateway.status()["config"]["error"]
    assert gateway.chat("hi")["ok"]
    path.write_text(good)
    assert switch(gateway).json()["enabled"] and gateway.status()["config"]["error"] is None


@pytest.mark.cold_start  # For a current folder without a config.
def test_switch_creates_the_file_of_a_first_run_which_may_then_not_vanish(gateway):
    del gateway.environment["PI_GATEWAY_CONFIG"]
    with chdir(gateway.folder):
        gateway.start(None, "--demo", "--port", "0")
    path = gateway.home / "pi-gateway.jsonc"
    config = gateway.status()["config"]
    assert (config["path"], config["error"], path.exists()) == (str(path), None, False)
    path.write_text("// Nothing yet.")
    eventually(lambda: gateway.status()["config"]["editsSeen"])
    config = gateway.status()["config"]
    assert (config["error"], config["isBlank"]) == (None, True)
    path.unlink()
    assert switch(gateway).json()["enabled"] and json.loads(path.read_text()) == CONCISE
    path.unlink()
    assert "is gone" in switch(gateway).json()["error"] and not path.exists()
    assert "concise-mode" in gateway.status()["plugins"]


@pytest.mark.fast
def test_switch_that_cannot_be_applied_or_saved_changes_nothing(gateway, monkeypatch):
    install_plugin(gateway, "moody", "")
    (gateway.folder / "plugins" / "moody.py").write_text(MOODY)
    before = gateway.start().config_path.read_bytes()
    assert "cannot start" in switch(gateway, "moody").json()["error"]

    def write(self, source):
        raise OSError("the disk is full")

    monkeypatch.setattr(ConfigFile, "write", write)
    assert switch(gateway).json()["error"] == "the disk is full"
    status = gateway.status()
    assert not {"moody", "concise-mode"} & set(status["plugins"])
    assert (status["config"]["error"], gateway.config_path.read_bytes()) == (None, before)

    meanwhile = json.dumps(gateway.config | {"owners": ["telegram:7"]})
    monkeypatch.undo()
    monkeypatch.setattr(ConfigFile, "load", saving_first(ConfigFile.load, meanwhile))
    assert "has just been changed" in switch(gateway).json()["error"]
    assert gateway.config_path.read_text() == meanwhile


def saving_first(load, text):
    def save_and_load(file, source):
        if "concise-mode" in source.text:
            file.path.write_text(text)
        return load(file, source)

    return save_and_load
