"""Deliveries that have to wait, on a clock that the tests move."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from platforms.paper import Paper, install

from pi_gateway.core import RateLimited, Undeliverable
from pi_gateway.gateway.outbox import phrases
from pi_gateway.gateway.testing import eventually

pytestmark = pytest.mark.fast

REFUSED = phrases.TEXT_REFUSED.en
DOWN = OSError("the platform is down")
PARTS = [f"{name} " * 15 + "end." for name in ("first", "later", "final")]


@pytest.fixture
def paper(gateway, monkeypatch):
    return install(gateway, monkeypatch, Paper())


def send(gateway, chat, text):
    return gateway.http.post("/api/send", json={"to": f"paper:{chat}", "message": text}).json()


def queue(gateway, chat, text):
    """Send a text that cannot go out now. This skips the ten seconds of waiting for a receipt."""
    before = outbox(gateway)["waiting"]
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(send, gateway, chat, text)
        eventually(lambda: outbox(gateway)["waiting"] > before)
        gateway.advance(10)
    assert sending.result()["state"] == "queued"


def outbox(gateway):
    return gateway.status()["outbox"]


def test_failed_send_is_repeated_after_pauses_that_double_up_to_a_minute(gateway, paper):
    paper.faults["a"] = [DOWN] * 9
    queue(gateway.start(), "a", "hello")
    held = eventually(lambda: outbox(gateway)["held"])
    assert held == [{"to": "paper:a", "error": "the platform is down"}]
    gateway.advance_until(lambda: len(paper.tries["a"]) >= 8, step=4)
    for count in (9, 10):
        gateway.advance(60)  # Without the cap, the test would have to wait a minute or more.
        eventually(lambda count=count: len(paper.tries["a"]) >= count)
    pauses = [later - earlier for (earlier, _), (later, _) in pairwise(paper.tries["a"])]
    least = [1, 2, 4, 8, 16, 32, 60, 60, 60]
    assert all(pause > due - 0.01 for pause, due in zip(pauses, least, strict=True)), pauses
    assert paper.shown["a"] == ["hello"]
    assert len({message.key for _, message in paper.tries["a"]}) == 1
    assert gateway.log.count("will be retried") == 1


def test_message_that_keeps_failing_is_given_up_and_can_be_sent_again(gateway, paper):
    paper.faults["a"] = [DOWN] * 65
    queue(gateway.start(), "a", "stuck")
    queue(gateway, "a", "next")
    gateway.advance_until(lambda: paper.shown["a"], step=60)
    eventually(lambda: not outbox(gateway)["waiting"])
    assert len(paper.tries["a"]) == 67
    assert paper.shown["a"] == [REFUSED, "next"]
    (failed,) = outbox(gateway)["failed"]
    assert (failed["text"], failed["error"]) == ("stuck", "the platform is down")
    assert gateway.http.post("/api/outbox/retry", json={"ids": [failed["id"]]}).json()["count"] == 1
    eventually(lambda: not outbox(gateway)["waiting"])
    assert (paper.shown["a"], outbox(gateway)["failed"]) == ([REFUSED, "next", "stuck"], [])


def test_message_is_never_given_up_while_its_platform_cannot_be_reached(gateway, paper):
    paper.is_reachable, paper.faults["a"] = False, [DOWN] * 70
    queue(gateway.start(), "a", "patient")
    gateway.advance_until(lambda: paper.shown["a"], step=60)
    eventually(lambda: not outbox(gateway)["waiting"])
    assert (paper.shown["a"], outbox(gateway)["failed"]) == (["patient"], [])


def test_undeliverable_message_is_tried_once_and_holds_nothing_up(gateway, paper):
    paper.faults["a"] = [Undeliverable("no such chat")]
    refused = send(gateway.start(), "a", "lost")
    assert (refused["state"], refused["error"]) == ("failed", "no such chat")
    assert send(gateway, "a", "next")["state"] == "delivered"
    gateway.advance(3600)
    assert gateway.http.post("/api/outbox/drop", json={}).json()["count"] == 1
    assert [message.text for _, message in paper.tries["a"]] == ["lost", REFUSED, "next"]


def test_rate_limit_holds_one_chat_only_and_keeps_its_order(gateway, paper):
    paper.faults["a"] = [RateLimited(3600)]
    gateway.start()
    for text in ("one", "two", "three"):
        queue(gateway, "a", text)
    assert send(gateway, "b", "elsewhere")["state"] == "delivered"
    eventually(lambda: paper.tries["a"])
    gateway.advance(3000)
    assert outbox(gateway)["held"] == [{"to": "paper:a", "error": "rate limited for 3600 s"}]
    assert len(paper.tries["a"]) == 1
    gateway.advance(600)
    eventually(lambda: not outbox(gateway)["waiting"])
    assert paper.shown == {"a": ["one", "two", "three"], "b": ["elsewhere"]}


def test_long_reply_resumes_at_the_part_that_failed(gateway, paper):
    paper.faults["a"] = [None, RateLimited(3600), DOWN]
    queue(gateway.start(), "a", "\n\n".join(PARTS))
    queue(gateway, "a", "after")
    eventually(lambda: outbox(gateway)["held"])
    gateway.advance(3600)
    gateway.advance_until(lambda: not outbox(gateway)["waiting"])
    assert [text.strip() for text in paper.shown["a"]] == [*PARTS, "after"]


def test_long_reply_resumes_in_its_place_after_a_restart(gateway, paper):
    paper.faults["a"] = [None, RateLimited(3600)]
    queue(gateway.start(), "a", "\n\n".join(PARTS))
    queue(gateway, "a", "after")
    eventually(lambda: outbox(gateway)["held"])
    gateway.stop()
    gateway.start()
    eventually(lambda: not outbox(gateway)["waiting"])
    assert [text.strip() for text in paper.shown["a"]] == [*PARTS, "after"]
    assert paper.tries["a"][1][1].key == paper.tries["a"][2][1].key


def test_discarded_message_is_left_out_of_all_and_is_sent_only_once_brought_back(gateway, paper):
    def post(verb, *ids):
        return gateway.http.post(f"/api/outbox/{verb}", json={"ids": ids}).json().get("count")

    gateway.start()
    for chat in "abc":
        paper.faults[chat] = [Undeliverable("no such chat")]
        send(gateway, chat, f"for {chat} {'x' * 185} a-token-for-tests")
    first, second, _ = (each["id"] for each in outbox(gateway)["failed"])
    assert [post("discard"), post("discard", first[:4]), post("restore")] == [None, 0, None]
    assert [post("discard", first, second), post("discard", first)] == [2, 0]
    assert "1 undeliverable" in (shown := gateway.cli("status").stdout) and "2 discarded" in shown
    assert [post("drop"), post("retry"), post("retry", first), post("drop", second)] == [1, 0, 0, 1]

    whole = gateway.http.get(f"/api/outbox/messages/{first}").json()["text"]
    assert "x" * 185 in whole and "a-token" not in whole + str(outbox(gateway))
    assert gateway.http.get(f"/api/outbox/messages/{second}").status_code == 404
    assert [post("restore", first, second), post("restore", first), post("retry")] == [1, 0, 1]
    eventually(lambda: any("for a" in text for text in paper.shown["a"]))
