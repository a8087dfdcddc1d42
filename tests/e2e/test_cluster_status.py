"""The status of one daemon tells of the work, and the undeliverable messages, of all."""

import threading

from support import asked

from pi_gateway.gateway.testing import Say, eventually


def test_other_daemon_counts_the_line_and_plugins_work_and_shares_discards(
    node, model, release, tmp_path
):
    first = node({"agent": {"pool": {"maxProcesses": 1}}})
    first.chat(f"/project {tmp_path}", "b")  # So it needs a second process, and has to wait.
    model.expect(Say("Long.", until=release))
    first.submit("work", "a")
    asked(model)
    waiting = first.submit("work", "b")
    eventually(lambda: first.status()["pool"]["waiting"])
    second = node()
    eventually(lambda: second.status()["queue"] == {"running": 1, "waiting": 1})
    release.set()
    first.result(waiting)
    assert second.status()["usage"]["days"][0]["models"][0]["name"] == "local/scripted"

    model.script = lambda request: Say(until=threading.Event())
    first.http.post("/api/reports", json={"topic": "Our servers"}).raise_for_status()
    for daemon in (first, second):
        eventually(lambda d=daemon: d.status()["completions"]["plugins"] == {"reports": 1})

    first.http.post("/api/send", json={"to": "webchat:no such place", "message": "Stuck"})
    chosen = {"ids": [second.status()["outbox"]["failed"][0]["id"]]}
    for verb, listed in (("discard", 0), ("restore", 1)):
        answers = [each.http.post(f"/api/outbox/{verb}", json=chosen) for each in (first, second)]
        assert [each.json()["count"] for each in answers] == [1, 0]
        assert second.status()["outbox"]["failedCount"] == listed
