"""A message whose turn began while the disk was syncing, and that is then refused."""

import pytest
from support import asked, bash, install_plugin

from pi_gateway.gateway.base.errors import StoreUnavailable
from pi_gateway.gateway.store.sqlite import SqliteStore

FAILING_DISK = """
@hookimpl
async def admit_message(self, message):
    from pathlib import Path
    from pi_gateway.gateway.store import StoreUnavailable, sqlite

    def fail(store):
        sqlite.SqliteStore._sync = sync
        while not (Path.home() / "asked").exists():
            time.sleep(0.01)
        raise StoreUnavailable("Input/output error")

    if message.text == "refused":
        sync, sqlite.SqliteStore._sync = sqlite.SqliteStore._sync, fail
"""


def post(gateway, text, id):
    body = {"message": text, "sessionKey": "test", "id": id}
    return gateway.http.post("/api/messages", json=body)


@pytest.mark.fast
@pytest.mark.parametrize("step", ["An answer.", bash("touch ran"), None], ids=str)
def test_refused_message_leaves_no_trace_and_can_be_sent_again(gateway, model, monkeypatch, step):
    def fail(store):
        if step:  # A failing disk is slow, so the model may well be quicker.
            asked(model, 2)
        raise StoreUnavailable("Input/output error")

    gateway.start().chat("before")
    model.expect(*filter(None, [step]))
    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "_sync", fail)
        assert post(gateway, "refused", "m").status_code == 503
    assert gateway.http.get("/api/messages/m").status_code == 404
    assert post(gateway, "again", "m").status_code == 202
    assert gateway.result("m")["reply"] == "echo: again"
    assert [each["text"] for each in gateway.transcript()[2:]] == ["again", "echo: again"]
    assert not (gateway.workspace / "ran").exists()


@pytest.mark.fast
def test_repeat_of_an_accepted_message_is_not_withdrawn_by_a_failed_sync(gateway, monkeypatch):
    def fail(store):
        raise StoreUnavailable("Input/output error")

    gateway.start().chat("once", id="m")
    monkeypatch.setattr(SqliteStore, "_sync", fail)
    post(gateway, "once", "m")
    assert gateway.result("m")["reply"] == "echo: once"


def test_model_forgets_a_refused_message_that_it_was_given(gateway, model):
    install_plugin(gateway, "disk", FAILING_DISK)
    gateway.start().chat("before")
    model.script = lambda request: (gateway.folder / "asked").touch() or "An answer."
    assert post(gateway, "refused", "m").status_code == 503
    gateway.chat("after")
    assert model.requests[-1].said == ["before", "after"]
