"""The conformance suite on WeCom.

Where a test is replaced, WeCom lacks what it assumes, and the replacement checks the same promise.
"""

import signal
import threading

import pytest
from platforms.wecom import WeCom

from pi_gateway.gateway.demo.scripted_model import Call, Say
from pi_gateway.gateway.testing import conformance, eventually
from pi_gateway.gateway.testing.conformance import connect, settle


class WeComWithShortLimits(WeCom):
    """A rate limit ends with a restart, or the gateway would sit out its ten seconds' pause."""

    async def _serve(self, socket):
        self._limited_until.clear()
        await super()._serve(socket)


@pytest.fixture
def platform():
    with WeComWithShortLimits() as wecom:
        yield wecom


class TestWeCom(conformance.ChannelConformance):
    def test_message_is_answered_once_across_a_kill_and_a_redelivery(self, gateway, platform):
        """WeCom keeps nothing for a bot that is away."""
        connect(gateway, platform, {"queue": {"mode": "individual"}})
        gateway.model.expect(Say("Half a thought!", until=threading.Event()))
        first = platform.say("yes")
        platform.wait_for("Half a thought!")
        gateway.stop(signal.SIGKILL)
        platform.say("while you were out")
        connect(gateway, platform)
        platform.wait_for("echo: yes")
        platform.redeliver(first)
        platform.say("yes")
        platform.say("last")
        platform.wait_for("echo: last")
        eventually(lambda: not platform.spinning)
        assert platform.texts() == ["…", "echo: yes", "echo: yes", "echo: last"]

    def test_group_needs_a_mention_and_keeps_context_threads_and_quotes(self, gateway, platform):
        """A group has no threads, and passes on nothing but mentions."""
        connect(gateway, platform)
        gateway.model.expect("At noon.", "Because.")
        asked = platform.say("when?", group=True, mention=True)
        answer = platform.wait_for("At noon.", platform.group)
        assert answer.reply_to == asked and gateway.model.requests[0].said == ["when?"]
        platform.say("why?", group=True, mention=True, reply_to=answer)
        platform.wait_for("Because.", platform.group)
        assert "> At noon." in gateway.model.requests[1].said[-1]

    def test_only_an_owner_can_approve_a_tool_and_only_once(self, gateway, platform):
        """The buttons are on a card of their own, under the question."""
        keys = {"owners": ["wecom:person"], "agent": {"approvals": {"tools": ["bash"]}}}
        connect(gateway, platform, keys)
        runs, chat = gateway.workspace / "runs", platform.group
        calls = [Call("bash", {"command": f"echo {n} >> runs"}) for n in "ab"]
        gateway.model.expect(*calls, "Done.")
        platform.say("go", group=True, mention=True)
        platform.wait_for("echo a >> runs", chat)
        first = platform.wait_for_card(chat)
        yes = first.buttons["Yes"]
        platform.press(first, yes, platform.stranger)
        assert not runs.exists() and first.buttons
        platform.press(first, yes)
        assert (first.text, first.buttons) == ("→ Yes", {})
        platform.wait_for("echo b >> runs", chat)
        second = platform.wait_for_card(chat)
        platform.press(first, yes)
        platform.press(second, second.buttons["No"])
        platform.wait_for("Done.", chat)
        assert runs.read_text() == "a\n"
        assert [who for who, _ in platform.notes] == [[platform.stranger], [platform.person]]

    def test_person_sees_what_was_heard_and_what_time_was_understood(self, gateway, platform):
        """WeCom transcribes a voice note itself, and passes on no sound."""
        connect(gateway, platform, {"owners": ["wecom:person"], "cron": {"timezone": "Asia/Tokyo"}})
        platform.say("明天几点开会", voice=True)
        platform.wait_for("echo: 明天几点开会")
        settle(gateway)
        platform.say("/cron add at 9:00 pm take *two* pills")
        assert "21:00" in platform.wait_for("take *two* pills").text
