"""A message that queues behind a running turn is acknowledged, and never by a reply."""

import pytest
from platforms.discord import Discord
from platforms.feishu import Feishu
from platforms.slack import Slack
from platforms.telegram import Telegram
from platforms.webchat import Webchat
from support import asked, of_type

from pi_gateway.core import Undeliverable
from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import PIXEL, connect, settle
from pi_gateway.plugins.telegram.channel import TelegramChannel

pytestmark = pytest.mark.fast


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("pi_gateway.gateway.queue.acknowledgements.TELL_AFTER_SECONDS", 0.1)


def keep_busy(gateway, platform, release, changes=None):
    connect(gateway, platform, changes)
    gateway.model.expect(Say(until=release))
    platform.say("work")
    asked(gateway.model)


@pytest.mark.parametrize("kind", [Discord, Feishu, Slack])
def test_queued_message_gets_a_reaction_and_no_message(gateway, release, kind):
    with kind() as platform:
        keep_busy(gateway, platform, release)
        id = platform.say("next")
        assert eventually(lambda: platform.reactions) == [id]
        assert not platform.messages


def test_album_gets_one_reaction_and_a_later_message_its_own(gateway, release):
    with Telegram() as telegram:
        keep_busy(gateway, telegram, release)
        first = telegram.say("these", file=("a.png", PIXEL), media_group_id="album")
        eventually(lambda: telegram.reactions)
        for _ in range(3):
            telegram.say("", file=("a.png", PIXEL), media_group_id="album")
        telegram.say("", file=("a.png", PIXEL))  # It still counts as the album's last piece.
        later = telegram.say("and this")
        eventually(lambda: later in telegram.reactions)
        assert telegram.reactions == [first, later] and not telegram.messages


def test_channel_without_reactions_shows_one_status_until_the_wait_is_over(gateway, release):
    with Webchat() as webchat:
        keep_busy(gateway, webchat, release)
        webchat.say("next")
        status = webchat.wait_for("Your message is queued")
        webchat.say("还有这个")
        assert webchat.wait_for("2 条消息已排在").id == status.id
        webchat.say("/stop")
        eventually(lambda: not any("排在" in text for text in webchat.texts()))


def test_status_that_replaces_a_refused_reaction_is_quiet(gateway, release, monkeypatch):
    async def refuse(*arguments):
        raise Undeliverable("REACTION_INVALID")

    monkeypatch.setattr(TelegramChannel, "react_queued", refuse)
    with Telegram() as telegram:
        keep_busy(gateway, telegram, release)
        telegram.say("next")
        status = telegram.wait_for("queued")
        assert not telegram.rung
        telegram.say("/stop all")
        eventually(lambda: status.deleted)


def test_message_that_steers_is_not_acknowledged_when_the_one_behind_it_is(gateway, release):
    with Telegram() as telegram:
        keep_busy(gateway, telegram, release, {"agent": {"messageMode": "steer"}})
        steering = telegram.say("no, blue")
        telegram.say("/usage")
        telegram.wait_for("This conversation")
        key = gateway.http.get("/api/sessions").json()[0]["sessionKey"]
        events = gateway.stream("from elsewhere", key)
        assert next(events)["kind"] == "waiting"
        release.set()
        list(events)
        settle(gateway)
        assert steering not in telegram.reactions


def test_stream_gets_a_status_that_is_no_part_of_the_result(gateway, model, release):
    model.expect(Say("One.", until=release))
    first = gateway.start().submit("one")
    asked(model)
    events = gateway.stream("第二条")
    assert next(events) == {
        "type": "status",
        "kind": "waiting",
        "text": "⏳ 收到，你的消息已排在当前任务之后。",
    }
    release.set()
    rest = list(events)
    assert "waiting" not in [each["kind"] for each in of_type(rest, "status")]
    assert (rest[-1]["reply"], rest[-1]["messages"]) == ("echo: 第二条", ["echo: 第二条"])
    assert gateway.result(first)["messages"] == ["One."]
    assert "⏳" not in str(gateway.transcript())
