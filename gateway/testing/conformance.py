"""What every channel must do, checked through the real daemon and real pi.

Subclass ``ChannelConformance`` as ``Test...`` and give it a ``platform`` fixture that yields your
``StandIn``. Each test covers one theme in several steps, because starting pi is the slow part.
"""

import re
import signal
import threading
import time

import pytest

from ..demo.scripted_model import Call, Say
from ._channel_steps import PIXEL, connect, health, settle
from ._optional_conformance import OptionalConformance
from .harness import Gateway, eventually
from .stand_in import Feature, StandIn

__all__ = ["PIXEL", "ChannelConformance", "connect", "health", "settle"]

_SECRET_KEYS = ("token", "secret", "password")
_FAMILY = "👨‍👩‍👧‍👦"
_CODE_LINES = [f"value_{n} = f(x < {n} & y)  # 注释" for n in range(300)]
_LONG_REPLY = (
    "".join(f"第{n}句{_FAMILY}说明。" for n in range(750))
    + "\n\n```python\n"
    + "\n".join(_CODE_LINES)
    + "\n```\n\nThe end."
)


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text)


def _only_remote(platform: StandIn, *needed: Feature) -> None:
    if not platform.is_remote:
        pytest.skip(f"{platform.channel} is served by the gateway itself")
    if lacking := platform.lacks.intersection(needed):
        pytest.skip(f"{platform.channel} has no {' or '.join(sorted(lacking))}")


def _wait_until_begun(gateway: Gateway, platform: StandIn, text: str, requests: int) -> None:
    """Wait until the model, in its request of that number, has begun a reply with a text."""
    if "previews" in platform.lacks:
        eventually(lambda: len(gateway.model.requests) == requests)
    else:
        platform.wait_for(text)


def _elsewhere(platform: StandIn, text: str) -> str:
    """Write in a second chat, and return it. Without groups, the stranger must be allowed."""
    if "groups" in platform.lacks:
        platform.say(text, sender=platform.stranger)
        return platform.chat_of(platform.stranger)
    platform.say(text, group=True, mention=True)
    return platform.group


class ChannelConformance(OptionalConformance):
    """The tests that a channel inherits, each run against its platform's ``StandIn``."""

    def test_concise_flow_arrives_without_preview_or_token(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        connect(gateway, platform, {"plugins": {"config": {"concise-mode": {"enabled": True}}}})
        gateway.model.expect(
            Say(["Let me ", "look."], [Call("send_message", {"text": "🚀 Checking"})], pause=0.4),
            Call("bash", {"command": "true"}),
            Call("send_message", {"text": "✅ All fine"}),
            Say(["[NO", "_REP", "LY]"], pause=0.3),
            "[NO_REPLY]",
        )
        platform.say("check the system")
        platform.wait_for("✅ All fine")
        settle(gateway)
        thanks = platform.say("thanks")
        if "reactions" in platform.lacks:
            eventually(lambda: len(gateway.model.requests) == 5)
            settle(gateway)
        else:
            assert eventually(lambda: platform.reactions) == [thanks]
        progress = [] if "several messages" in platform.lacks else ["🚀 Checking"]
        assert [m.text for m in platform.messages] == [*progress, "✅ All fine"]
        assert not any(m.earlier for m in platform.messages)

    def test_preview_finishes_in_place_and_typing_ends_with_the_turn(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        connect(gateway, platform)
        chat, go_on = platform.chat_of(platform.person), threading.Event()
        gateway.model.expect(Say(["One, ", "two.", "\n[NO_", "REPLY]"], pause=0.7, until=go_on))
        platform.say("count")
        _wait_until_begun(gateway, platform, "One, two.", 1)
        previews = [each.id for each in platform.messages]
        eventually(lambda: platform.typing.get(chat) or "typing" in platform.lacks)
        go_on.set()
        settle(gateway)
        answer = platform.wait_for("One, two.")
        assert [(m.id, m.text) for m in platform.messages] == [(answer.id, "One, two.")]
        assert previews == ([] if "previews" in platform.lacks else [answer.id])
        assert not any("[" in text for text in answer.earlier)
        gateway.model.expect(Say("Half a thought!", until=threading.Event()))
        platform.say("again")
        _wait_until_begun(gateway, platform, "Half a thought!", 2)
        platform.say("/stop")
        platform.wait_for("Stopped")
        eventually(lambda: "Half a thought!" not in platform.texts())
        eventually(lambda: len(platform.shown()) == 2 or "deleting" in platform.lacks)

    def test_markdown_becomes_the_platforms_own_and_pings_nobody(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        connect(gateway, platform)
        pings = '@everyone @here <!channel> <at id=all></at> <at user_id="all">x</at>'
        gateway.model.expect(
            "**标题：**正文 `a<b` [docs](https://example.com/a?b=1&c=2)"
            " 1 < 2 & <b>3</b> snake_case_name\n\n"
            f"| 名称 | n |\n|---|---|\n| 苹果 | 12 |\n\n{pings}"
        )
        platform.say("show me")
        message = platform.wait_for("正文")
        assert {("bold", "标题："), ("code", "a<b")} <= set(message.styles)
        assert ("link", "https://example.com/a?b=1&c=2") in message.styles
        assert "1 < 2 & <b>3</b> snake_case_name" in message.text
        assert "苹果" in message.text and "|---" not in message.text
        literal = f"*not* _bold_ `x` <i>y</i> {pings}"
        body = {"to": f"{platform.channel}:{message.chat}", "message": literal, "markdown": False}
        assert gateway.http.post("/api/send", json=body).json()["state"] == "delivered"
        assert platform.wait_for("*not* _bold_ `x` <i>y</i>").styles == []
        if platform.refuses_bad_markup:
            platform.refuse_markup = True
            gateway.model.expect(f"**still** arrives {pings}")
            platform.say("once more")
            platform.wait_for("arrives")
        assert not any(each.pings for each in platform.messages)

    def test_long_reply_arrives_whole_and_in_order(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        assert len(_LONG_REPLY) > 20_000
        connect(gateway, platform)
        gateway.model.expect(Say([_LONG_REPLY[:9000], _LONG_REPLY[9000:]], pause=0.8))
        platform.say("write a lot")
        platform.wait_for("The end.", seconds=90)
        settle(gateway)
        parts = platform.shown()
        assert _squeezed("".join(platform.texts())) == _squeezed(re.sub("```.*", "", _LONG_REPLY))
        assert sum(part.text.count(_FAMILY) for part in parts) == 750
        code = [text for part in parts for style, text in part.styles if style == "code"]
        assert [line for text in code for line in text.splitlines() if line] == _CODE_LINES

    def test_message_is_answered_once_across_a_kill_and_a_redelivery(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        connect(gateway, platform, {"queue": {"mode": "individual"}})
        gateway.model.expect(Say("Half a thought!", until=threading.Event()))
        first = platform.say("yes")
        _wait_until_begun(gateway, platform, "Half a thought!", 1)
        eventually(lambda: platform.acknowledged(first))
        gateway.status()  # By now the preview's id has had time to reach the disk.
        time.sleep(0.3)
        gateway.stop(signal.SIGKILL)
        platform.say("while you were out")
        connect(gateway, platform)
        platform.wait_for("echo: while you were out")
        platform.redeliver(first)
        platform.say("yes")
        platform.say("last")
        platform.wait_for("echo: last")
        said = ["yes", "while you were out", "yes", "last"]
        eventually(lambda: "Half a thought!" not in platform.texts())
        assert platform.texts() == [f"echo: {text}" for text in said]

    def test_rate_limit_holds_up_one_chat_and_survives_a_kill(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _only_remote(platform, "rate limits")
        keys = {"streamMode": "off", "allowFrom": [platform.person, platform.stranger]}
        connect(gateway, platform, {"channels": {platform.channel: keys}})
        platform.limit_rate(platform.chat_of(platform.person), 8, after_messages=1)
        gateway.model.expect(_LONG_REPLY)
        platform.say("write a lot")
        eventually(lambda: platform.refusals)
        platform.wait_for("echo: meanwhile", _elsewhere(platform, "meanwhile"))
        eventually(lambda: gateway.status()["outbox"]["waiting"] == 1)
        assert len(platform.shown()) == 1
        gateway.stop(signal.SIGKILL)
        connect(gateway, platform)
        platform.wait_for("The end.", seconds=90)
        assert _squeezed("".join(platform.texts())) == _squeezed(re.sub("```.*", "", _LONG_REPLY))
        assert platform.refusals <= 2, "the whole pause is waited out, once in each process"

    def test_stranger_gets_a_code_and_nothing_else_until_approved(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _only_remote(platform)
        connect(gateway, platform)
        stranger, chat = platform.stranger, platform.chat_of(platform.stranger)
        for text in ("hello", "/status", "hello?"):
            platform.say(text, sender=stranger)
        if in_group := "groups" not in platform.lacks:
            platform.say("psst", sender=stranger, group=True, mention=True)
        platform.say("it is me", group=in_group, mention=in_group)
        platform.wait_for("echo: it is me", platform.group if in_group else "")
        code = platform.wait_for("pairing approve", chat).text.split()[-1]
        assert len(platform.shown(chat)) == len(gateway.model.requests) == 1
        assert gateway.cli("pairing", "approve", platform.channel, code).returncode == 0
        platform.say("now?", sender=stranger)
        platform.wait_for("echo: now?", chat)

    def test_group_needs_a_mention_and_keeps_context_threads_and_quotes(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        _only_remote(platform, "groups", "threads")
        connect(gateway, platform)
        gateway.model.expect("At noon.", "Because.", "In here.")
        platform.say("lunch is on the roof", group=True)
        platform.say("when?", group=True, mention=True)
        answer = platform.wait_for("At noon.", platform.group)
        assert re.search(
            r"^> .*lunch is on the roof\n\nwhen\?$", gateway.model.requests[0].said[-1], re.M
        )
        platform.say("why?", group=True, reply_to=answer)
        platform.wait_for("Because.", platform.group)
        assert "> At noon." in gateway.model.requests[1].said[-1]
        platform.say("and here?", group=True, mention=True, thread=platform.thread)
        assert platform.wait_for("In here.", platform.group).thread == platform.thread
        assert len(gateway.model.requests) == 3 and len(gateway.model.requests[2].said) == 1

    def test_files_travel_both_ways(self, gateway: Gateway, platform: StandIn) -> None:
        limits = {"channels": {platform.channel: {"mediaMaxMb": 0.01}}}
        connect(gateway, platform, limits | {"agent": {"localModel": {"images": True}}})
        gateway.model.expect(
            "A red dot.", Call("send_media", {"path": "dot.png"}), "MEDIA:数据.csv"
        )
        platform.say("", file=("dot.png", PIXEL))
        platform.wait_for("A red dot.")
        assert "data:image/png;base64," in str(gateway.model.requests[0].body)
        (gateway.workspace / "dot.png").write_bytes(PIXEL)
        (gateway.workspace / "数据.csv").write_bytes(b"a,b\n")
        platform.say("", file=("../my 报告.txt", b"figures"))
        eventually(lambda: sum(bool(each.file) for each in platform.shown()) == 2)
        (saved,) = gateway.workspace.glob("uploads/*/my_报告.txt")
        assert saved.read_bytes() == b"figures"
        picture, table = (each.file for each in platform.shown() if each.file)
        assert picture and picture[1] == PIXEL and table == ("数据.csv", b"a,b\n")
        platform.say("", file=("big.bin", bytes(20_000)))
        platform.wait_for("over the limit")
        if "voice" not in platform.lacks:
            platform.say("", file=("note.ogg", b"OggS sound"), voice=True)
            platform.wait_for("media.audio")

    def test_only_an_owner_can_approve_a_tool_and_only_once(
        self, gateway: Gateway, platform: StandIn
    ) -> None:
        owner = f"{platform.channel}:{platform.person}"
        connect(gateway, platform, {"owners": [owner], "agent": {"approvals": {"tools": ["bash"]}}})
        runs = gateway.workspace / "runs"
        gateway.model.expect(
            *[Call("bash", {"command": f"echo {n} >> runs"}) for n in "ab"], "Done."
        )
        in_group = platform.is_remote and "groups" not in platform.lacks
        platform.say("go", group=in_group, mention=in_group)
        chat = platform.group if in_group else ""
        first = platform.wait_for("echo a >> runs", chat)
        if "buttons" in platform.lacks:
            meddling = platform.say(
                "yes", sender=platform.stranger, group=in_group, mention=in_group
            )
            eventually(lambda: platform.acknowledged(meddling))
            eventually(lambda: not gateway.status()["outbox"]["waiting"])
            assert not runs.exists()
            platform.say("yes", group=in_group, mention=in_group)
            platform.wait_for("echo b >> runs", chat)
            eventually(lambda: not gateway.status()["outbox"]["waiting"])
            platform.say("no", group=in_group, mention=in_group)
        else:
            yes = first.buttons["Yes"]
            if platform.is_remote:
                platform.press(first, yes, platform.stranger)
                assert not runs.exists() and first.buttons
            platform.press(first, yes)
            second = platform.wait_for("echo b >> runs", chat)
            eventually(lambda: not first.buttons)
            platform.press(first, yes)
            platform.press(second, second.buttons["No"])
        platform.wait_for("Done.", chat)
        assert runs.read_text() == "a\n"

    def test_faults_are_shown_and_outlived(self, gateway: Gateway, platform: StandIn) -> None:
        _only_remote(platform)
        platform.refuse_token = True
        gateway.start({"channels": {platform.channel: platform.config()}})
        eventually(lambda: health(gateway, platform)["state"] == "failed")
        assert health(gateway, platform)["lastContact"] is None
        assert gateway.chat("hi")["reply"] == "echo: hi"
        assert gateway.log.count("ERROR") == 1 and "Traceback" not in gateway.log
        platform.refuse_token = False
        gateway.configure({"channels": {platform.channel: {"mediaMaxMb": 5}}})
        eventually(lambda: health(gateway, platform)["state"] == "connected")
        platform.hang_up()
        platform.blocked.add(platform.chat_of(platform.person))
        platform.say("anyone there?")
        (failed,) = eventually(lambda: gateway.status()["outbox"]["failed"], 60)
        assert failed["text"] == "echo: anyone there?"
        platform.blocked.clear()
        assert gateway.cli("outbox", "retry").returncode == 0
        platform.wait_for("echo: anyone there?")
        keys = [v for k, v in platform.config().items() if k.lower().endswith(_SECRET_KEYS)]
        assert keys and not any(key in gateway.log + str(gateway.status()) for key in keys)
