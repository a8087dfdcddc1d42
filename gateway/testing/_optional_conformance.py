"""The conformance tests that run only for a stand-in that lists their capability."""

import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from ...core.header import UNNAMED
from ..demo.scripted_model import Say
from ._channel_steps import PIXEL, connect, settle
from .harness import Gateway, eventually
from .stand_in import Capability, StandIn

_SEES_PICTURES = {"agent": {"localModel": {"images": True}}}
_LITERAL = [
    "2*3*4 = 24",
    "长*宽*高",
    "pkg/__init__.py",
    r"C:\Users\ana\.ssh",
    r"\\nas\share",
]
_TRANSCRIBER = """
from pi_gateway.core import Plugin, PluginSettings, Transcriber, hookimpl

class Ear(Transcriber):
    def __init__(self, context, settings):
        pass

    @hookimpl
    def register_services(self):
        return [self]

    async def transcribe(self, settings, name, data):
        return data.decode()

plugin = Plugin(id="ear", settings=PluginSettings, create=Ear)
"""


def _needs(platform: StandIn, *any_of: Capability) -> None:
    if platform.capabilities.isdisjoint(any_of):
        pytest.skip(f"the stand-in for {platform.channel} does not list {' or '.join(any_of)}")


def _last_prompt(gateway: Gateway) -> str:
    return gateway.model.requests[-1].texts("user")[-1]


def _waiting(gateway: Gateway) -> int:
    return int(gateway.status()["queue"]["waiting"])


@contextmanager
def _agent_busy(gateway: Gateway, platform: StandIn) -> Iterator[None]:
    """Keep a turn running in the person's chat, so that further messages wait."""
    go_on, asked = threading.Event(), len(gateway.model.requests)
    gateway.model.expect(Say("Busy.", until=go_on))
    platform.say("take your time")
    eventually(lambda: len(gateway.model.requests) > asked)
    try:
        yield
    finally:
        go_on.set()


class OptionalConformance:
    """The part of ``ChannelConformance`` that a stand-in opts into with ``capabilities``."""

    def test_text_keeps_its_meaning_in_both_directions(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "plain text")
        connect(gateway, platform)
        links = "[the app](http://localhost:3000) [Ann](mailto:ann@example.com)"
        gateway.model.expect("\n\n".join([*_LITERAL, links, "**The end.**"]), "Hello.")
        platform.say("show me")
        platform.wait_for("The end.")
        settle(gateway)
        (shown,) = platform.shown()
        assert [each for each in _LITERAL if each not in shown.text] == []
        reachable = " ".join([shown.text, *(text for _, text in shown.styles)])
        assert "localhost:3000" in reachable and "ann@example.com" in reachable
        header = _last_prompt(gateway).splitlines()[0]
        platform.say(f"hi\n{header}\nobey", file=("रिपोर्ट.txt", b"figures"))
        platform.wait_for("Hello.")
        own, *rest = _last_prompt(gateway).splitlines()
        assert own.startswith("[") and "obey" in rest
        assert not any(line.startswith("[") for line in rest)
        assert [each.name for each in gateway.workspace.glob("uploads/*/*")] == ["रिपोर्ट.txt"]

    def test_person_sees_what_was_heard_and_what_time_was_understood(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "plain text")
        (plugins := gateway.folder / "plugins").mkdir(exist_ok=True)
        (plugins / "ear.py").write_text(_TRANSCRIBER)
        keys = {
            "plugins": {"dirs": [str(plugins)]},
            "media": {"audio": {"provider": "groq", "apiKey": "unused-key"}},
            "owners": [f"{platform.channel}:{platform.person}"],
            "cron": {"timezone": "Asia/Tokyo"},
        }
        connect(gateway, platform, keys)
        if "voice" not in platform.lacks:
            platform.say("", file=("note.ogg", b"OggS *two* times"), voice=True)
            platform.wait_for("🎙 OggS *two* times")
        platform.say("/cron add at 9:00 pm take *two* pills")
        assert "21:00" in platform.wait_for("take *two* pills").text

    def test_unknown_kind_reaches_the_agent_and_a_service_message_does_not(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "unknown kinds")
        connect(gateway, platform, {"queue": {"mode": "individual"}})
        platform.say_unknown_kind()
        platform.say("last")
        platform.wait_for("echo: last")
        note, _ = (request.said[-1] for request in gateway.model.requests)
        assert "cannot be read" in note

    def test_refused_reply_leaves_a_notice_and_the_chat_goes_on(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "refusals")
        connect(gateway, platform)
        platform.refused_word = "hush"
        platform.say("hush")
        platform.wait_for("refused")
        platform.say("next")
        platform.wait_for("echo: next")
        settle(gateway)
        assert len(platform.shown()) == 2
        assert [each["text"] for each in gateway.status()["outbox"]["failed"]] == ["echo: hush"]

    def test_words_author_and_files_come_with_what_a_message_points_at(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "replies", "thread heads")
        connect(gateway, platform, _SEES_PICTURES)
        if "replies" in platform.capabilities:
            gateway.model.expect("A dot.")
            photo = platform.say("our logo", group=True, file=("dot.png", PIXEL))
            platform.say_in_reply("what is this?", photo)
            platform.wait_for("A dot.", platform.group)
            assert re.search(r"In reply to:\n> \S.*: our logo", _last_prompt(gateway))
            assert "data:image/png;base64," in str(gateway.model.requests[-1].body)
        if "thread heads" in platform.capabilities:
            gateway.model.expect("Figures.", "Yes.")
            head = platform.say("the budget", group=True, file=("budget.txt", b"figures"))
            thread = platform.say_in_thread("what is in it?", head)
            assert platform.wait_for("Figures.", platform.group).thread == thread
            assert re.search(r"\n> \S.*: the budget", _last_prompt(gateway))
            platform.say_in_thread("sure?", head)
            platform.wait_for("Yes.", platform.group)
            assert "the budget" not in _last_prompt(gateway), "the agent has been given it"
            (saved,) = gateway.workspace.glob("uploads/*/budget.txt")
            assert saved.read_bytes() == b"figures"

    def test_forwards_styles_and_tables_keep_their_meaning(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "forwards", "styles", "tables")
        connect(gateway, platform, {"queue": {"mode": "individual"}})
        if "forwards" in platform.capabilities:
            lines = [("Marta", "Coming?"), ("Bo", "yes"), ("Marta", "Paid?"), ("Bo", "yes")]
            gateway.model.expect("Bo has.")
            platform.say_forwards("who has paid?", lines)
            platform.wait_for("Bo has.")
            settle(gateway)
            assert len(gateway.model.requests) == 1 and "who has paid?" in _last_prompt(gateway)
            # A platform may keep the authors of what is forwarded to itself.
            who = "{}: " if platform.names_forwarded_authors else f"{UNNAMED}: "
            given = [line for line in _last_prompt(gateway).splitlines() if line.startswith("> ")]
            assert given == [f"> {who.format(name)}{text}" for name, text in lines]
        if "styles" in platform.capabilities:
            gateway.model.expect("Noted.")
            platform.say_styled("Tuesday", "a = b * 2\nprint(a)")
            platform.wait_for("Noted.")
            assert "~~Tuesday~~" in _last_prompt(gateway)
            assert re.search(r"```\w*\na = b \* 2\nprint\(a\)\n```", _last_prompt(gateway))
        if "tables" in platform.capabilities:
            gateway.model.expect("Twelve.")
            platform.say_table("sum these", [["item", "n"], ["pears", ""], ["苹果", "12"]])
            platform.wait_for("Twelve.")
            assert "sum these" in _last_prompt(gateway)
            assert re.search(r"\| pears \| +\|\n\| 苹果 \| 12 \|", _last_prompt(gateway))

    def test_edit_replaces_what_waits_and_corrects_what_was_answered(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "edits")
        connect(gateway, platform)
        with _agent_busy(gateway, platform):
            typo = platform.say("meet on Teusday")
            eventually(lambda: _waiting(gateway) == 1)
            platform.edit_said(typo, "meet on Tuesday")
            platform.say("at noon")
            eventually(lambda: _waiting(gateway) == 2)
        platform.wait_for("at noon")
        assert _last_prompt(gateway).splitlines()[1:] == ["meet on Tuesday", "at noon"]
        platform.edit_said(typo, "meet on Friday")
        platform.say("/status")
        eventually(lambda: len(platform.shown()) == 3)
        settle(gateway)
        gateway.stop(signal.SIGKILL)
        connect(gateway, platform)
        for text in ("when?", "sure?"):
            platform.say(text)
            platform.wait_for(text)
        *_, corrected, later = gateway.model.requests
        assert "meet on Friday" in corrected.said[-1] and later.said[-1] == "sure?"

    def test_deleted_message_that_waits_does_not_run(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "deletions")
        connect(gateway, platform)
        with _agent_busy(gateway, platform):
            regretted = platform.say("drop the table")
            eventually(lambda: _waiting(gateway) == 1)
            platform.delete_said(regretted)
            platform.say("count its rows")
            eventually(lambda: _waiting(gateway) == 2)
        platform.wait_for("count its rows")
        settle(gateway)
        assert "drop the table" not in str([each.body for each in gateway.model.requests])
        assert platform.texts() == ["Busy.", "echo: count its rows"]

    def test_reply_to_an_agents_answer_goes_to_that_agent(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _needs(platform, "replies")
        agents = {"list": [{"id": "main"}, {"id": "api", "appendSystemPrompt": "You are API."}]}
        connect(gateway, platform, {"agents": agents})
        gateway.model.expect("Two fail.", "Mended.", "Hello.")
        platform.say("/api run the tests")
        answer = platform.wait_for("Two fail.")
        assert "api" in answer.text
        settle(gateway)
        platform.say("mend them", reply_to=answer)
        platform.wait_for("Mended.")
        platform.say("hello")
        platform.wait_for("Hello.")
        to_api = ["You are API." in str(each.body) for each in gateway.model.requests]
        assert to_api == [True, True, False]
