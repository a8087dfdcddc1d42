"""Questions and steering messages that were under way when the daemon ended."""

import signal

import pytest
from support import bash

from pi_gateway.gateway.testing import eventually


@pytest.mark.fast
def test_yes_to_an_approval_from_before_a_restart_does_not_approve_another(gateway, model):
    def question():
        return gateway.http.get("/api/messages/m").json().get("question", {}).get("text", "")

    model.expect(bash("touch first"), bash("touch second"), bash("touch third"))
    gateway.start({"agent": {"approvals": {"tools": ["bash"]}}, "gateway": {"drainTimeoutMs": 1}})
    gateway.submit("go", id="m")
    eventually(question)
    gateway.stop()
    gateway.start()
    eventually(lambda: "second" in question())
    assert "earlier question" in gateway.chat("yes")["reply"]
    assert not (gateway.workspace / "second").exists()
    gateway.chat("yes")
    eventually(lambda: "third" in question())
    assert gateway.chat("yes")["outcome"] == "silent"
    gateway.result("m")
    assert {each.name for each in gateway.workspace.iterdir()} >= {"second", "third"}


def test_steering_that_pi_took_up_unseen_is_in_the_history_once(gateway, model):
    gateway.start({"agent": {"messageMode": "steer"}})
    model.expect(bash("touch began; sleep 60"))
    gateway.submit("one")
    eventually((gateway.workspace / "began").exists)
    steering = gateway.submit("two")
    gateway.chat("/status")  # By its end, pi has been offered the message.
    gateway.stop(signal.SIGKILL)
    assert gateway.start().result(steering)["outcome"] == "answered"
    assert model.requests[-1].said == ["one", "two"]


@pytest.mark.fast
def test_retry_that_is_cut_short_leaves_the_persons_request_to_retry(gateway, model):
    model.expect(bash("touch began; sleep 60"), bash("touch again; sleep 60"))
    gateway.start({"gateway": {"drainTimeoutMs": 1}}).submit("the job")
    eventually((gateway.workspace / "began").exists)
    gateway.chat("/stop")
    retry = gateway.submit("/retry")
    eventually((gateway.workspace / "again").exists)
    gateway.stop()
    assert gateway.start().result(retry)["outcome"] == "interrupted"
    assert "> the job" in gateway.chat("/retry")["reply"]
