"""Quotes, bursts, edits and deletions as the gateway handles them for any channel."""

import itertools
import threading
from contextlib import contextmanager
from dataclasses import replace

import anyio
import anyio.from_thread
import pytest
from platforms.paper import Paper
from support import asked, install_plugin

from pi_gateway.core import (
    Address,
    Attachment,
    ChannelSettings,
    Incoming,
    Quoted,
    Sender,
    Undeliverable,
)
from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import PIXEL, settle

pytestmark = pytest.mark.fast

PLUGIN = """
@hookimpl
def register_channels(self):
    from platforms.paper import Paper

    return [Paper.installed]

@hookimpl
def register_services(self):
    class Ear(Transcriber):
        async def transcribe(self, settings, name, data):
            return data.decode()

    return [Ear()]
"""
ANA = Sender(address=Address("paper", "ana"), id="ana", name="Ana")
GROUP = Address("paper", "group")
IN_GROUP = replace(ANA, address=GROUP, group=True)
BO = replace(IN_GROUP, id="bo", name="Bo")
TWO_AGENTS = {"list": [{"id": "main"}, {"id": "api", "appendSystemPrompt": "You are API."}]}
HEARING = {
    "media": {"audio": {"provider": "groq", "apiKey": "audio-key"}},
    "plugins": {"config": {"transcription": {"enabled": False}}},
}


class Chat(Paper):
    """A channel through which a test writes. A file's ref is its content."""

    settings = ChannelSettings.model_validate({"dmPolicy": "open", "groupPolicy": "open"})
    limit, max_file_bytes = 4000, 1000

    def __init__(self):
        super().__init__()
        self.ids = (f"m{n}" for n in itertools.count())

    async def download(self, attachment):
        yield PIXEL if attachment.ref == "pixel" else attachment.ref.encode()

    async def send_file(self, file):
        if fault := next(iter(self.faults[file.name]), None):
            raise fault
        return f"file:{file.name}"

    def say(self, text, sender=ANA, id="", **fields):
        incoming = Incoming(sender=sender, id=id or next(self.ids), text=text, **fields)
        anyio.from_thread.run(eventually(lambda: self.link).receive, incoming, token=self.loop)
        return incoming.id

    def change(self, id, text, sender=ANA, **fields):
        self.say(text, sender, id, edited=True, **fields)

    def remove(self, id, chat=ANA.address):
        anyio.from_thread.run(self.link.deleted, chat, id, token=self.loop)


@pytest.fixture
def chat(gateway, monkeypatch):
    monkeypatch.setattr(Paper, "installed", Chat())
    install_plugin(gateway, "paper", PLUGIN)
    gateway.configure({"response": {"enabled": False}, "agent": {"localModel": {"images": True}}})
    return Paper.installed


@contextmanager
def busy(gateway, chat, sender=ANA):
    go_on, before = threading.Event(), len(gateway.model.requests)
    gateway.model.expect(Say("Busy.", until=go_on))
    id = chat.say("work", sender, addressed=sender.group)
    asked(gateway.model, before + 1)
    yield id
    go_on.set()
    settle(gateway)


def prompt(gateway):
    settle(gateway)
    return gateway.model.requests[-1].said[-1]


def file(name, content="figures", **fields):
    return Attachment(ref=content, name=name, **fields)


def forward(author, text, **fields):
    return {
        "quoted": (Quoted(kind="forward", author=author, text=text, **fields),),
        "partial": True,
    }


def test_message_with_nothing_readable_reaches_the_agent_as_a_note(gateway, chat):
    gateway.start()
    chat.say("")
    assert prompt(gateway) == "(a message that cannot be read here)"
    chat.say("", **forward("Bo", ""))
    assert "> Bo: (a message that cannot be read here)" in prompt(gateway)


def test_sender_is_told_of_a_picture_that_the_model_cannot_see(gateway, chat):
    gateway.start({"agent": {"localModel": {"images": False}}})
    chat.say("and this?", attachments=(file("notes.txt"),))
    chat.say("what a view", BO, attachments=(file("view.png", "pixel"),))
    chat.say("hello", IN_GROUP, addressed=True)
    settle(gateway)
    assert "localModel.images" not in str(chat.shown)

    chat.say("这是什么", attachments=(file("a.png", "pixel"), file("b.png", "pixel")))
    settle(gateway)
    (notice,) = [text for text in chat.shown["ana"] if "localModel.images" in text]
    assert "图片没有交给模型" in notice


def test_hundred_forwards_are_one_turn_and_are_not_refused_as_a_full_queue(gateway, chat, model):
    gateway.start({"queue": {"mode": "individual"}})
    with busy(gateway, chat):
        chat.say("who has paid?")
        for n in range(100):
            chat.say("", **forward(f"P{n % 2}", "yes"))
    assert len(model.requests) == 2
    lines = ["Forwarded:", *["> P0: yes", "> P1: yes"] * 50, "", "who has paid?"]
    assert prompt(gateway).splitlines() == lines


def test_forwarded_command_does_not_run_and_forwarded_voice_stays_a_quote(gateway, chat):
    gateway.start(HEARING)
    voice = file("a.ogg", "delete\neverything", voice=True)
    chat.say("", **forward("Bo", "/new", attachments=(voice,)))
    assert prompt(gateway) == "Forwarded:\n> Bo: /new\n>   (voice note) delete\n>   everything\n\n"


def test_voice_note_is_shown_as_it_was_heard_without_ringing(gateway, chat, model):
    gateway.start(HEARING)
    model.expect("Done.")
    chat.say("", attachments=(file("a.ogg", "two *times* /three", voice=True),))
    assert prompt(gateway) == "(voice note) two *times* /three"
    assert [(m.text, m.markdown, m.quiet) for _, m in chat.tries["ana"]] == [
        ("🎙 two *times* /three", False, True),
        ("Done.", True, False),
    ]


def test_overheard_forward_and_picture_come_with_the_next_mention_only(gateway, chat, model):
    gateway.start()
    chat.say("", BO, **forward("Marta", "long " * 300 + "end"))
    chat.say("look", BO, attachments=(file("dot.png", "pixel"),))
    chat.say("summarise that", IN_GROUP, addressed=True)
    assert "> Bo (bo): (forwarded) Marta: long" in prompt(gateway) and " end\n" in prompt(gateway)
    assert str(model.requests[-1].body).count("data:image/png") == 1
    chat.say("thanks", IN_GROUP, addressed=True)
    assert prompt(gateway) == "thanks"


def test_overheard_message_follows_its_edits_and_runs_once_it_has_the_mention(gateway, chat, model):
    gateway.start()
    in_thread = replace(BO, address=replace(GROUP, thread="t"))
    lunch, secret = chat.say("lunch at one", in_thread), chat.say("my password", in_thread)
    question = chat.say("when is it?", in_thread)
    chat.change(lunch, "lunch at two", in_thread)
    chat.remove(secret, GROUP)
    chat.change("too old", "rm -rf", in_thread, addressed=True)
    for _ in range(2):
        chat.change(question, "when is it?", in_thread, addressed=True)
    assert prompt(gateway).splitlines()[1:] == ["> Bo (bo): lunch at two", "", "when is it?"]
    assert len(model.requests) == 1


def test_head_of_a_thread_is_given_once_to_each_session_and_does_not_spoil_a_yes(gateway, chat):
    gateway.start({"owners": ["paper:ana"], "agent": {"approvals": {"tools": ["bash"]}}})
    sender = replace(ANA, address=replace(ANA.address, thread="t"))
    head = {"quoted": (Quoted(kind="thread", id="t", text="alert", attachments=(file("log"),)),)}
    chat.say("look", sender, quoted=(Quoted(kind="thread", id="t"),))
    assert prompt(gateway) == "look"
    gateway.model.expect(Call("bash", {"command": "true"}), "Mended.")
    chat.say("mend it", sender, **head)
    eventually(lambda: chat.shown["ana"][1:])
    eventually(lambda: not gateway.status()["outbox"]["waiting"])
    chat.say("yes", sender, **head)
    assert "> alert\n> (attached: uploads/" in prompt(gateway) and "Mended." in chat.shown["ana"]
    chat.say("thanks", sender, **head)
    assert prompt(gateway) == "thanks"
    chat.say("/new", sender, **head)
    chat.say("again", sender, **head)
    assert "> alert" in prompt(gateway)


def test_waiting_message_is_replaced_with_its_files_even_across_a_restart(gateway, chat, model):
    gateway.start({"gateway": {"drainTimeoutMs": 1}, "queue": {"mode": "individual"}})
    model.expect(Say("Busy.", until=threading.Event()))
    chat.say("work")
    asked(model)
    typo, regretted = chat.say("one", attachments=(file("old.txt"),)), chat.say("oops")
    chat.change(typo, "two", attachments=(file("new.txt"),))
    chat.change(typo, "three", attachments=(file("new.txt"),))
    chat.remove(regretted)
    gateway.stop()
    chat.link = None
    gateway.start()
    assert prompt(gateway).startswith("three\n(attached: ") and "/new.txt)" in prompt(gateway)
    assert len(model.requests) == 3 and len(chat.shown["ana"]) == 2
    chat.say("/retry")
    chat.say("next")
    assert prompt(gateway) == "next" and "oops" not in str(model.requests[-1].body)


def test_message_that_waits_for_a_place_can_be_edited_and_deleted(gateway, chat, model):
    gateway.start({"agent": {"pool": {"max": 1}}, "session": {"dmScope": "per-peer"}})
    others = [Sender(address=Address("paper", id), id=id) for id in ("bo", "cy")]
    with busy(gateway, chat):
        typo, regretted = (chat.say("Teusday", each) for each in others)
        eventually(lambda: gateway.status()["queue"]["waiting"] == 2)
        gateway.advance_until(lambda: chat.shown["bo"] and chat.shown["cy"])
        chat.change(typo, "Tuesday", others[0])
        chat.remove(regretted, others[1].address)
    assert [each.said[-1] for each in model.requests] == ["work", "Tuesday"]
    for each in others:
        chat.say("next", each)
        assert prompt(gateway) == "next"


def test_piece_of_a_turn_that_waits_for_a_place_can_be_edited_and_deleted(gateway, chat, model):
    gateway.start({"agent": {"pool": {"max": 1}}, "session": {"dmScope": "per-peer"}})
    bo = Sender(address=Address("paper", "bo"), id="bo")
    with busy(gateway, chat):
        ids = [chat.say(text, bo, partial=text != "yes") for text in ("yes no", "no", "one", "yes")]
        gateway.advance_until(lambda: chat.shown["bo"])
        chat.remove(ids[1], bo.address)
        chat.change(ids[3], "two\nlines", bo)
    assert prompt(gateway) == "yes no\none\ntwo\nlines"


def test_edit_during_its_own_turn_is_told_once_and_outlives_a_failed_turn(gateway, chat, model):
    gateway.start()
    with busy(gateway, chat) as id:
        chat.change(id, "rest")
        chat.change(id, "sleep", attachments=(file("bed.txt"),))
    model.expect(Fail(401, "invalid api key"))
    chat.say("well?")
    settle(gateway)
    chat.say("and?")
    assert "> Ana (ana) wrote: work\n> and changed it to: sleep\n" in prompt(gateway)
    assert [each.name for each in gateway.workspace.glob("uploads/*/bed.txt")]
    chat.say("bye")
    assert prompt(gateway) == "bye"


def test_edits_that_change_nothing_the_session_knows_are_not_told(gateway, chat):
    gateway.start()
    before_new = chat.say("old")
    chat.say("/new")
    with busy(gateway, chat):
        first, last = chat.say("see example.com"), chat.say("and this")
    chat.change(before_new, "older")
    chat.change(last, "and this")
    chat.change(first, "for a moment")
    chat.change(first, "see example.com")
    chat.change(last, "not mine", replace(ANA, id="bo"))
    chat.remove(first)
    chat.say("next")
    assert prompt(gateway) == "next"


def test_edited_command_is_not_run_and_its_sender_is_told_once(gateway, chat):
    gateway.start()
    id = chat.say("/status")
    settle(gateway)
    for _ in range(2):
        chat.change(id, "/new")
    settle(gateway)
    assert chat.shown["ana"][1:] == ["Editing a command does not run it. Send it as a new message."]


def went_to_api(gateway):
    settle(gateway)
    return ["You are API." in str(each.body) for each in gateway.model.requests]


def test_reply_to_an_answer_or_its_file_finds_the_agent_after_a_restart(gateway, chat, model):
    gateway.start({"agents": TWO_AGENTS})
    model.expect(Call("write", {"path": "log.txt", "content": "x"}), "Two fail.\nMEDIA:log.txt")
    chat.say("/api test")
    settle(gateway)
    assert chat.shown["ana"] == ["**api:**\n\nTwo fail.", "**api:** 1 file changed, +1 −0"]
    gateway.stop()
    chat.link = None
    gateway.start()
    for text, id in [("a", "1"), ("b", "file:log.txt"), ("/main c", "1"), ("d", "unknown")]:
        chat.say(text, quoted=(Quoted(id=id, text="…"),))
        settle(gateway)
    assert went_to_api(gateway)[2:] == [True, True, False, False]


def test_reply_does_not_take_a_guest_to_an_agent_that_they_may_not_name(gateway, chat):
    agents = {"list": [{"id": "main"}, TWO_AGENTS["list"][1] | {"ownersOnly": True}]}
    gateway.start({"agents": agents, "owners": ["paper:ana"]})
    chat.say("/api test", IN_GROUP, addressed=True)
    settle(gateway)
    chat.say("now drop it", BO, addressed=True, quoted=(Quoted(id="1", text="…"),))
    assert went_to_api(gateway) == [True, False]


def test_whole_burst_and_its_edit_go_to_the_agent_that_its_first_piece_names(gateway, chat):
    gateway.start({"agents": TWO_AGENTS})
    comment = chat.say("/api who paid?", partial=True)
    chat.say("", **forward("Bo", "I did"))
    assert went_to_api(gateway) == [True]
    chat.change(comment, "/api who has paid?")
    chat.say("/api well?")
    assert "changed it to: who has paid?\n" in prompt(gateway)


def test_refused_file_leaves_a_notice_in_the_language_of_the_chat(gateway, chat, model):
    gateway.start()
    chat.faults["a.exe"] = [Undeliverable("blocked")]
    model.expect(Call("write", {"path": "a.exe", "content": "x"}), "MEDIA:a.exe")
    chat.say("把文件发给我")
    settle(gateway)
    assert chat.shown["ana"] == ["⚠️ 平台拒收了我要发送的一个文件。", "改动了 1 个文件，+1 −0"]


def test_file_sent_with_a_command_is_used_or_said_to_be_unused(gateway, chat):
    reader = """
    @hookimpl
    def register_commands(self):
        async def read(turn, argument):
            _, files = await self.context.workspace().receive(turn)
            return files[0].name

        return [ChatCommand(name="read", help="", run=read)]
    """
    install_plugin(gateway, "reader", reader)
    gateway.start({"heartbeat": {}, "owners": ["paper:ana"]})
    for command in ("/status", "/heartbeat", "/read", "/new"):
        chat.say(command, attachments=(file("q3.txt"),))
        settle(gateway)
    assert "q3.txt" in prompt(gateway) and "/new" not in prompt(gateway)
    said = [each["text"] for each in gateway.transcript("agent:main:paper:dm:ana")]
    assert [at for at, text in enumerate(said) if "did not use the file" in text] == [2, 5]


def test_words_after_new_can_be_edited_while_they_wait_for_a_place(gateway, chat):
    gateway.start({"agent": {"pool": {"max": 1}}})
    with busy(gateway, chat, replace(BO, address=Address("paper", "bo"), group=False)):
        id = chat.say("/new plan my weak")
        eventually(lambda: gateway.status()["pool"]["waiting"])
        chat.change(id, "/new plan my week")
    assert prompt(gateway) == "plan my week"


def test_command_takes_its_whole_burst_or_says_that_it_has_not_used_it(gateway, chat, model):
    gateway.start()
    with busy(gateway, chat):
        chat.say("/new who paid?", partial=True)
        chat.say("", **forward("Bo", "I did"))
        chat.say("", **forward("Cy", "not I") | {"partial": False})
        chat.say("thanks")
    said = ["Forwarded:\n> Bo: I did\n> Cy: not I\n\nwho paid?", "thanks"]
    assert model.requests[-1].said == said
    chat.say("", **forward("Bo", "I will"))
    chat.say("/new who will?")
    settle(gateway)
    assert model.requests[-1].said == ["Forwarded:\n> Bo: I will\n\nwho will?"]
    chat.say("/status", **forward("Bo", "plan") | {"partial": False})
    settle(gateway)
    assert "did not use what you forwarded" in chat.shown["ana"][-1]


@pytest.mark.parametrize("gone", [0, 1, 2])
@pytest.mark.parametrize("behind", [ANA, replace(ANA, address=Address("paper", "bo"), id="bo")])
def test_deleting_a_piece_of_a_burst_removes_it_and_no_other(gateway, chat, model, behind, gone):
    gateway.start({"agent": {"pool": {"max": 1}}, "queue": {"mode": "individual"}})
    with busy(gateway, chat, behind):
        pieces = (forward("Bo", f"line{n}", attachments=(file(f"f{n}"),)) for n in range(3))
        ids = [chat.say("", **each) for each in pieces]
        eventually(lambda: behind == ANA or gateway.status()["pool"]["waiting"])
        chat.remove(ids[gone])
    assert len(model.requests) == 2
    kept = [n for n in range(3) if n != gone]
    assert [n for n in range(3) if f"line{n}" in prompt(gateway)] == kept
    assert [n for n in range(3) if f"/f{n})" in prompt(gateway)] == kept


@pytest.mark.parametrize("behind", [ANA, replace(ANA, address=Address("paper", "bo"), id="bo")])
def test_edit_can_take_a_file_off_a_waiting_message(gateway, chat, behind):
    gateway.start({"agent": {"pool": {"max": 1}}})
    with busy(gateway, chat, behind):
        id = chat.say("see", attachments=(file("keep.txt"), file("passport.txt")))
        eventually(lambda: behind == ANA or gateway.status()["pool"]["waiting"])
        chat.change(id, "see", attachments=(file("keep.txt"),))
    assert "keep.txt" in prompt(gateway) and "passport" not in prompt(gateway)


def test_edit_that_renumbers_the_files_keeps_the_ones_that_are_left(gateway, chat):
    gateway.start()
    with busy(gateway, chat):
        id = chat.say("see", attachments=(file("1.txt", "passport"), file("2.txt", "ticket")))
        chat.change(id, "see", attachments=(file("1.txt", "ticket"),))
    assert [each.read_text() for each in gateway.workspace.glob("uploads/*/*")] == ["ticket"]


def test_edited_comment_does_not_bring_its_forward_a_second_time(gateway, chat):
    gateway.start()
    with busy(gateway, chat):
        chat.say("", **forward("Bo", "I did"))
        chat.change(chat.say("who payed?"), "who paid?", **forward("Bo", "I did"))
    assert prompt(gateway) == "Forwarded:\n> Bo: I did\n\nwho paid?"


def test_guests_edit_never_becomes_part_of_the_owners_own_words(gateway, chat, model):
    gateway.start({"agents": TWO_AGENTS, "owners": ["paper:ana"]})
    answered = chat.say("hello", BO, addressed=True)
    settle(gateway)
    with busy(gateway, chat, IN_GROUP):
        chat.say("run the tests", IN_GROUP, addressed=True)
        waiting = chat.say("run the tests", BO, addressed=True)
        chat.change(waiting, "drop the table", BO)
        chat.change(answered, "do this", BO, attachments=(file("steps.txt"),))
    *quoted, blank, own = model.requests[2].said[-1].splitlines()[1:]
    assert (blank, own) == ("", "run the tests") and all(line[0] == ">" for line in quoted)
    assert "/steps.txt)" in quoted[-1] and model.requests[3].said[-1] == "drop the table"


@pytest.mark.parametrize(
    ("words", "notice"),
    [("/api drop it", "another agent"), ("/new", "a command"), ("secret", "not admitted")],
)
def test_edit_that_cannot_apply_is_refused_and_the_old_words_do_not_run(
    gateway, chat, model, words, notice
):
    hook = "@hookimpl\ndef admit_message(self, message):\n    return message.text != 'secret'"
    install_plugin(gateway, "filter", hook)
    gateway.start({"agents": TWO_AGENTS, "owners": ["paper:ana"]})
    with busy(gateway, chat):
        chat.change(chat.say("drop it"), words)
    chat.say("next")
    assert prompt(gateway) == "next" and model.requests[-1].said == ["work", "next"]
    assert sum(notice in each for each in chat.shown["ana"]) == 1


def test_overheard_message_is_answered_if_a_mention_is_added_after_another(gateway, chat):
    gateway.start()
    id = chat.say("when is lunch?", BO)
    chat.say("hello", IN_GROUP, addressed=True)
    settle(gateway)
    chat.change(id, "when is lunch?", BO, addressed=True)
    assert prompt(gateway) == "when is lunch?"
    chat.change(chat.say("and tea?", BO), "and tea?", BO, addressed=True)
    settle(gateway)
    chat.say("thanks", IN_GROUP, addressed=True)
    assert prompt(gateway) == "thanks"


def test_naming_an_agent_addresses_it_in_a_group(gateway, chat):
    gateway.start({"agents": TWO_AGENTS})
    chat.say("/apis are hard", BO)
    chat.say("/api test", BO)
    assert went_to_api(gateway) == [True]


def test_burst_that_is_too_long_is_refused_once(gateway, chat):
    gateway.start({"queue": {"maxPerSession": 1}})
    with busy(gateway, chat):
        for _ in range(105):
            chat.say("", **forward("Bo", "yes"))
    assert prompt(gateway).count("> Bo: yes") == 101 and len(chat.shown["ana"]) == 3


@pytest.mark.parametrize("mark", "!！")
def test_channels_own_prefix_reaches_a_command_also_from_a_chinese_keyboard(
    gateway, chat, model, mark
):
    chat.command_prefix = "!"
    gateway.start()
    chat.say(f"{mark}gateway:sessions")
    eventually(lambda: chat.shown["ana"])
    assert not model.requests
