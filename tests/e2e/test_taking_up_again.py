"""Turns that meet other messages, a stop or a broken worker, and lose nothing by it."""

import os
import shutil
import signal

import pytest
from support import asked, bash, on_both_tiers, worker_pids

from pi_gateway.gateway.testing import Say, eventually


@pytest.mark.fast
def test_retry_continues_the_job_after_queued_messages_ran_or_were_dropped(gateway, model):
    gateway.start()
    for stop in ("/stop", "/stop all"):
        model.expect(bash("touch began; sleep 60"))
        gateway.submit("the job")
        eventually((gateway.workspace / "began").exists)
        (gateway.workspace / "began").unlink()
        queued = gateway.submit("meanwhile")
        gateway.chat(stop)
        gateway.result(queued)
        assert "> the job" in gateway.chat("/retry")["reply"]
    assert "nothing to retry" in gateway.chat("/retry")["reply"]


@pytest.mark.fast
def test_interrupt_spares_a_message_that_the_agent_has_not_seen(gateway, model, release):
    gateway.start({"agent": {"messageMode": "interrupt", "pool": {"max": 1}}})
    model.expect(Say("busy", until=release))
    gateway.submit("hog", "other")
    asked(model)
    first, second = gateway.submit("a table for Friday"), gateway.submit("for four")
    release.set()
    gateway.result(second)
    assert gateway.result(first)["outcome"] == "answered"


@on_both_tiers
def test_steering_does_not_turn_a_retried_error_into_a_failure(gateway, model, release):
    gateway.start({"agent": {"messageMode": "steer"}})
    model.expect(Say("cut", until=release, cut=True))
    first = gateway.submit("one")
    asked(model)
    second = gateway.submit("two")
    gateway.chat("/status")
    release.set()
    assert gateway.result(second)["outcome"] == "answered"
    assert gateway.result(first)["outcome"] != "failed"


def test_removed_workspace_comes_back_and_a_frozen_worker_can_be_stopped(gateway):
    gateway.start().chat("hi")
    (replaced,) = worker_pids(gateway)
    shutil.rmtree(gateway.workspace)
    assert gateway.chat("hi", "second")["outcome"] == "answered"
    eventually(lambda: replaced not in worker_pids(gateway))
    os.kill(worker_pids(gateway)[0], signal.SIGSTOP)
    stuck = gateway.submit("hi", "third")
    eventually(lambda: gateway.status()["pool"]["workers"][0]["state"] == "busy")
    gateway.chat("/stop", "third")
    assert gateway.result(stuck)["outcome"] == "stopped"
    assert gateway.chat("hi", "third")["outcome"] == "answered"


@pytest.mark.fast
def test_config_slips_that_would_pass_unseen_are_named(gateway):
    url = "http://u:p@ssw0rd@localhost:1/v1?api_key=sekrit123"
    gateway.configure(
        {"agent": {"tools": {"deny": ["Bash", "wirte"]}, "localModel": {"baseUrl": url}}}
    )
    shown = gateway.cli("config", "show").stdout
    assert '"bash"' in shown and "ssw0rd" not in shown and "sekrit" not in shown
    assert 'did you mean "write"' in gateway.cli("config", "check").stderr
    gateway.configure({"agent": {"systemPrompt": "./promt.md"}})
    assert "promt.md does not exist" in gateway.cli("config", "check").stderr
