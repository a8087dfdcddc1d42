"""A chat that takes one message for each turn, and files that have to be fetched on arrival."""

import sqlite3
import threading
from contextlib import closing

import pytest
from platforms.paper import Paper, install
from support import CONCISE, asked, bash, send, write

from pi_gateway.core import Attachment, Undeliverable
from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import settle

pytestmark = pytest.mark.fast

PLAN = "The plan:\n\n1. Measure.\n2. Cut."


class Letters(Paper):
    limit, max_file_bytes = 10_000, 10
    one_message_per_turn = attaches_files = downloads_on_arrival = True

    def __init__(self):
        super().__init__()
        self.links = {}
        """Each works once."""

    async def send_file(self, file):
        self.shown[file.to.chat].append(file.name)

    async def download(self, attachment):
        if attachment.ref not in self.links:
            raise Undeliverable("the link has expired")
        yield self.links.pop(attachment.ref)

    def sent(self):
        return [message for _, message in self.tries["a"]]


@pytest.fixture
def letters(gateway, monkeypatch):
    gateway.configure({"gateway": {"drainTimeoutMs": 1}})  # A stop cuts turns off, as a crash does.
    return install(gateway, monkeypatch, Letters())


def answer(gateway, letters, text="go", **fields):
    letters.write("a", text, **fields)
    settle(gateway)
    return letters.shown["a"]


def test_turn_is_one_message_with_its_substance_and_without_its_remarks(gateway, letters, model):
    model.expect(
        Say("Let me look.", [send("🚀 Starting")]),
        Say(PLAN, [bash("true")]),
        send("The disk is nearly full."),
        "All done.",
    )
    assert answer(gateway.start(), letters) == [f"{PLAN}\n\nThe disk is nearly full.\n\nAll done."]
    results = [each.texts("tool")[-1] for each in list(model.requests)[1:]]
    assert results[0].startswith("not sent") and "when you finish" in results[2]
    assert not letters.sent()[0].unprompted


@pytest.mark.parametrize("keys", [{}, CONCISE], ids=["plain", "concise"])
def test_remark_is_the_answer_if_the_agent_says_nothing_else(gateway, letters, model, keys):
    model.expect(Say("It is 42.", [bash("true")]), "[NO_REPLY]")
    assert answer(gateway.start(keys), letters) == ["It is 42."]


def test_what_the_agent_has_said_arrives_before_the_approval_that_it_explains(
    gateway, letters, model
):
    model.expect(Say(PLAN, [bash("true")]), "Done.")
    gateway.start({"agent": {"approvals": {"tools": ["bash"]}}})
    letters.write("a", "go")
    eventually(lambda: len(letters.shown["a"]) == 2 and not gateway.status()["outbox"]["waiting"])
    plan, question, last = answer(gateway, letters, "yes")
    assert (plan, last) == (PLAN, "Done.") and "true" in question


def test_silence_sends_nothing(gateway, letters, model):
    model.expect("[NO_REPLY]")
    assert answer(gateway.start(), letters) == []


def test_failure_is_told_in_the_same_message_as_what_came_before_it(gateway, letters, model):
    model.expect(send("Half is done."), Fail(400, "bad request"))
    (text,) = answer(gateway.start(), letters)
    assert text.startswith("Half is done.\n\n") and "/retry" in text


def test_what_was_said_before_a_restart_is_still_sent(gateway, letters, model):
    model.expect(send("Half is done."), Say("", until=threading.Event()))
    gateway.start()
    letters.write("a", "go")
    asked(model, 2)
    gateway.stop()
    settle(gateway.start())
    (text,) = letters.shown["a"]
    assert text.startswith("Half is done.\n\n") and "/retry" in text


def test_files_go_with_the_text_as_far_as_they_fit_and_then_leave_the_store(
    gateway, letters, model
):
    gateway.start()
    for name in "abc":
        write(gateway.workspace / f"{name}.txt", name * 4)
    model.expect(Call("send_media", {"path": "a.txt"}), "Here.\nMEDIA:b.txt\nMEDIA:c.txt")
    assert answer(gateway, letters) == ["Here.", "c.txt"]
    attached = [(each.name, each.data) for each in letters.sent()[0].files]
    assert attached == [("a.txt", b"aaaa"), ("b.txt", b"bbbb")]
    model.expect("MEDIA:a.txt")
    assert answer(gateway, letters)[-1] == "" and len(letters.sent()[-1].files) == 1
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
        assert not db.execute("SELECT 1 FROM files").fetchall()


def test_file_is_sent_as_it_was_although_the_agent_goes_on_to_change_it(gateway, letters, model):
    write(gateway.start().workspace / "a.txt", "one")
    sending = Call("send_media", {"path": "a.txt"})
    model.expect(sending, bash("printf two > a.txt"), sending, bash("rm a.txt"), "Here.")
    assert answer(gateway, letters) == ["Here."]
    assert [each.data for each in letters.sent()[0].files] == [b"one", b"two"]


def test_file_or_chinese_paragraph_before_a_tool_call_is_no_remark(gateway, letters, model):
    write(gateway.start().workspace / "a.txt", "one")
    found = "磁盘已经用了九成，主要是去年的日志和三份旧备份。" * 2
    texts = "我先看一下磁盘。", found, "MEDIA:a.txt"
    model.expect(*(Say(each, [bash("true")]) for each in texts), "好了。")
    assert answer(gateway, letters) == [f"{found}\n\n好了。"] and letters.sent()[0].files


def test_file_of_a_waiting_message_outlasts_its_link_and_a_restart(gateway, letters, model):
    model.expect(Say("", until=threading.Event()))
    gateway.start({"queue": {"mode": "individual"}})
    letters.write("a", "take your time")
    asked(model)
    letters.links["link"] = b"figures"
    letters.write("a", "read this", attachments=(Attachment(ref="link", name="q3.txt"),))
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
        eventually(lambda: db.execute("SELECT 1 FROM files").fetchall())
    gateway.stop()
    settle(gateway.start())
    (saved,) = gateway.workspace.glob("uploads/*/q3.txt")
    assert saved.read_bytes() == b"figures"


def test_file_is_fetched_once_and_one_that_fails_is_named_in_the_answer(gateway, letters, model):
    letters.links["good"] = b"figures"
    files = Attachment(ref="good", name="good.txt"), Attachment(ref="bad", name="bad.txt")
    model.expect("Read.")
    (text,) = answer(gateway.start(), letters, attachments=files)
    assert text == "⚠️ `bad.txt` could not be taken in: the link has expired\n\nRead."


def test_kept_files_are_deleted_a_day_after_their_turn(gateway, letters):
    letters.links["link"] = b"figures"
    answer(gateway.start(), letters, attachments=(Attachment(ref="link", name="q3.txt"),))
    with closing(sqlite3.connect(gateway.home / "store/gateway.db", isolation_level=None)) as db:
        assert db.execute("SELECT data FROM files").fetchall() == [(b"figures",)]
        db.execute("UPDATE storage SET value = json_set(value, '$[1]', 1.5) WHERE space='received'")
        gateway.advance_until(lambda: not db.execute("SELECT 1 FROM files").fetchall(), step=7200)
