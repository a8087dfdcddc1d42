"""Messages and commands that have to wait, behind a turn or for a worker."""

import time

import pytest
from support import asked

from pi_gateway.gateway.testing import Call, Say


@pytest.mark.fast
def test_message_that_waited_through_a_restart_does_not_steer(gateway, model, release):
    model.expect(Say("never", until=release))
    first = gateway.start({"gateway": {"drainTimeoutMs": 100}}).submit("one")
    asked(model)
    second = gateway.submit("two")
    gateway.stop()
    model.expect(Call("bash", {"command": "true"}), "First.", "Second.")
    gateway.start({"agent": {"messageMode": "steer"}})
    assert [gateway.result(id)["reply"] for id in (first, second)] == ["First.", "Second."]


@pytest.mark.fast
def test_built_in_command_waits_for_a_worker_longer_than_a_plugin_may(gateway, model, release):
    model.expect(Say("done", until=release))
    gateway.start({"agent": {"pool": {"min": 1, "max": 1}, "toolTimeoutMs": 200}})
    gateway.submit("one", "busy")
    asked(model)
    id = gateway.submit("/model")
    time.sleep(0.6)
    release.set()
    assert gateway.result(id)["outcome"] == "answered"
