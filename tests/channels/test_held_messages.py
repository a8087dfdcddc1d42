"""A platform that takes only so many messages for each that the person writes."""

import pytest
from platforms.paper import Paper, install
from support import bash

from pi_gateway.core import Held, RateLimited
from pi_gateway.gateway.outbox import outbox
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.conformance import settle

pytestmark = pytest.mark.fast


class Rationed(Paper):
    """Takes three messages for each that is written, and keeps the last of them for an answer."""

    def __init__(self):
        super().__init__()
        self.left = 0

    def write(self, chat, text, **fields):
        self.left = 3
        super().write(chat, text, **fields)

    async def send(self, message):
        if self.left <= message.unprompted:
            self.tries["held"].append(message.text)
            raise Held("the quota is spent")
        self.left -= 1
        return await super().send(message)


@pytest.fixture
def paper(gateway, monkeypatch):
    paper = install(gateway, monkeypatch, Rationed())
    gateway.configure({"response": {"enabled": False}})
    return paper


def remind(gateway, text, chat="a"):
    body = {"to": f"paper:{chat}", "message": text}
    return gateway.http.post("/api/send", json=body).json()["state"]


def test_reminder_is_held_through_a_day_and_a_restart_until_the_person_writes(gateway, paper):
    assert [remind(gateway.start(), "one"), remind(gateway, "two")] == ["queued", "queued"]
    why = "2 messages wait until the person writes again: the quota is spent"
    assert gateway.status()["outbox"]["held"] == [{"to": "paper:a", "error": why}]
    assert why in gateway.cli_in_process("status").stdout
    gateway.advance(86_400)
    assert paper.tries["held"] == ["one"] and not gateway.status()["outbox"]["failed"]
    gateway.stop()
    eventually(lambda: gateway.start().status()["outbox"]["held"])
    paper.write("a", "hello")
    settle(gateway)
    assert paper.shown["a"] == ["one", "two", "echo: hello"]


def test_answer_overtakes_the_reminders_that_do_not_fit_and_they_keep_their_order(gateway, paper):
    gateway.start()
    for number in range(5):
        remind(gateway, f"reminder {number}")
    paper.write("a", "hello")
    eventually(lambda: len(paper.shown["a"]) == 3)
    paper.write("a", "again")
    eventually(lambda: len(paper.shown["a"]) == 6)
    assert paper.shown["a"] == [
        *("reminder 0", "reminder 1", "echo: hello"),
        *("reminder 2", "reminder 3", "echo: again"),
    ]
    assert gateway.status()["outbox"]["waiting"] == 1


def test_rest_of_an_answer_comes_before_the_next_one(gateway, paper, model):
    parts = [f"{name} " * 15 + "end." for name in ("first", "later", "third", "final")]
    model.expect("\n\n".join(parts))
    gateway.start()
    paper.write("a", "write a lot")
    eventually(lambda: gateway.status()["outbox"]["held"])
    paper.write("a", "more")
    settle(gateway)
    assert [text.strip() for text in paper.shown["a"]] == [*parts, "echo: more"]


def test_message_is_tried_again_after_the_time_that_the_channel_names(gateway, paper):
    paper.left, paper.faults["a"] = 9, [Held("too fast", 600)]
    assert remind(gateway.start(), "one") == "queued"
    assert gateway.status()["outbox"]["held"][0]["error"] == "1 message waits: too fast"
    gateway.advance(500)
    assert not paper.shown["a"]
    gateway.advance(100)
    assert eventually(lambda: paper.shown["a"]) == ["one"]


@pytest.mark.parametrize("before", [[], [RateLimited(600)]], ids=["at once", "after it lapsed"])
def test_approval_that_is_held_and_has_lapsed_is_never_shown(gateway, paper, model, before):
    model.expect(bash("touch ran"), "Not done.")
    gateway.start({"agent": {"approvals": {"tools": ["bash"]}}})
    paper.faults["a"] = [*before, Held("not now")]
    paper.write("a", "go")
    eventually(lambda: gateway.status()["outbox"]["held"])
    gateway.advance_until(lambda: paper.shown["a"], step=60)
    settle(gateway)
    assert paper.shown["a"] == ["Not done."]


def test_held_messages_are_dropped_for_good_by_naming_their_chat(gateway, paper):
    gateway.start()
    for chat in ("mistyped", "mistyped", "a"):
        remind(gateway, "tea", chat)
    assert "Dropped 0" in gateway.cli_in_process("outbox", "drop").stdout
    assert "Dropped 2" in gateway.cli_in_process("outbox", "drop", "paper:mistyped").stdout
    gateway.stop()
    gateway.start()
    held = eventually(lambda: gateway.status()["outbox"]["held"])
    assert [each["to"] for each in held] == ["paper:a"]
    assert gateway.status()["outbox"]["waiting"] == 1


def test_chat_that_has_been_silent_for_weeks_fills_only_its_own_outbox(gateway, paper, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING", 2)
    gateway.start()
    assert [remind(gateway, "one"), remind(gateway, "two")] == ["queued", "queued"]
    one_more = gateway.http.post("/api/send", json={"to": "paper:a", "message": "three"})
    assert "already waiting" in one_more.text
    paper.left = 9
    assert remind(gateway, "tea", "b") == "delivered"
