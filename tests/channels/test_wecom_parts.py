"""The WeCom channel's parsers and markup, and the channel alone with a gateway that falters."""

import logging
import re
from contextlib import asynccontextmanager

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms.wecom import SECRET, WeCom
from platforms.wecom_content import encrypted, read_card, read_markdown
from pydantic import ValidationError

from pi_gateway.core import Address, Button, Outgoing, OutgoingFile, Refused, Undeliverable
from pi_gateway.gateway.testing import eventually
from pi_gateway.plugins.wecom import receiving
from pi_gateway.plugins.wecom.cards import card_for, press_in
from pi_gateway.plugins.wecom.channel import WeComChannel
from pi_gateway.plugins.wecom.content import incoming_from
from pi_gateway.plugins.wecom.markup import rendered
from pi_gateway.plugins.wecom.media import decrypted
from pi_gateway.plugins.wecom.mentions import Mentions
from pi_gateway.plugins.wecom.settings import WeComSettings

DIRECT = Address("wecom", "person")
COMMANDS = {"new", "stop", "project"}
PIECES = [*"*_`~[]()<>@#-+=|!&;\\\n :中a1.", "all", "所有人", "think", "amp", "    ", "http://a.b/"]
MARKED_UP = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
KEYS = "msgtype text content mixed msg_item image file url aeskey quote event event_key task_id"
WORDS = st.sampled_from([*KEYS.split(), "template_card_event", "eventtype", "chatid", "chattype"])
JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


class TestMarkup:
    @given(MARKED_UP)
    def test_plain_text_is_shown_as_it_is(self, text):
        shown, styles, pings = read_markdown(rendered(text, markdown=False))
        assert re.sub(r"\s", "", shown) == re.sub(r"\s", "", text) and not pings
        assert all(style == "link" and url.startswith("http://a.b/") for style, url in styles)

    def test_address_with_marks_in_it_stays_whole(self):
        url = "https://a.test/~me/__init__.py"
        assert read_markdown(rendered(f"见{url}。", markdown=False))[:2] == (
            f"见{url}。",
            [("link", url)],
        )

    @given(MARKED_UP)
    def test_no_markdown_pings_or_opens_a_thought(self, text):
        content = rendered(text, markdown=True)
        assert not read_markdown(content)[2] and "<think" not in content

    @pytest.mark.parametrize("text", ["<@all>", "`<@all>`", "&lt;&#64;all>", "```\n@所有人\n```"])
    def test_mention_of_everyone_stays_readable_and_pings_nobody(self, text):
        shown, _, pings = read_markdown(rendered(text, markdown=True))
        assert "@" in shown and not pings

    def test_picture_becomes_a_link(self):
        content = rendered(r"![a](https://a.test/1.png) \![b](https://a.test/2)", markdown=True)
        assert [url for _, url in read_markdown(content)[1]] == [
            "https://a.test/1.png",
            "https://a.test/2",
        ]


class TestReading:
    @pytest.mark.parametrize(
        ("said", "read"),
        [
            (["@Pi hello"], "hello"),
            (["@Pi"], ""),
            (["@助手/new"], "/new"),
            (["/project site @My Bot"], "/project site"),
            (["@My Bot /project site"], "/project site"),
            (["@my bot\u2005yes"], "yes"),
            (["@My Bot /new", "@My Bot yes"], "yes"),
            (["@Pi\u2005Explain /new"], "Explain /new"),
            (["@Pi do not /stop"], "do not /stop"),
            (["@助手 看看 /etc"], "看看 /etc"),
            (["@助手 你好", "@助手 解释 /new"], "解释 /new"),
            (["@助手，你好"], "@助手，你好"),
            (["@Ann @Pi what did she say?"], "@Ann @Pi what did she say?"),
        ],
    )
    def test_mention_is_removed_and_other_words_are_kept(self, said, read):
        mentions = Mentions()
        assert [mentions.removed_from(each, COMMANDS) for each in said][-1] == read

    @given(st.text(alphabet="@/ \n\u2005aB中new", max_size=20))
    def test_removing_a_mention_adds_nothing(self, text):
        assert Mentions().removed_from(text, COMMANDS) in text

    @given(st.dictionaries(WORDS, JSON, max_size=5))
    def test_any_body_is_read_or_passed_over(self, body):
        body |= {"msgid": "m", "from": {"userid": "person"}}
        incoming, pressed = incoming_from(body), press_in(body)
        assert not incoming or incoming.sender.id == "person"
        assert not pressed or pressed.press.sender.id == "person"

    @given(st.text('a:|%2 /"', max_size=32), st.text("是|%😀 ", min_size=1, max_size=60))
    def test_buttons_value_comes_back_from_its_card(self, value, label):
        message = Outgoing(to=DIRECT, text="?", key="k", buttons=(Button(label, value),))
        (key,) = read_card(card_for(message)["template_card"])[1].values()
        event = {"template_card_event": {"event_key": key, "task_id": "k"}}
        assert press_in({"from": {"userid": "person"}, "event": event}).press.value == value

    @pytest.mark.anyio
    @pytest.mark.parametrize("size", [0, 1, 15, 16, 31, 32, 33, 1000])
    async def test_file_is_decrypted_however_it_is_cut(self, size):
        served, key = encrypted(data := bytes([32]) * size)

        async def chunks():
            for start in range(0, len(served), 7):
                yield served[start : start + 7]

        for spelling in (key, f"{key}="):
            assert b"".join([each async for each in decrypted(chunks(), spelling)]) == data

    @pytest.mark.parametrize(
        ("keys", "advice"),
        [({"botId": "b"}, "set botId and secret"), ({"websocketUrl": "a.test"}, "wss://")],
    )
    def test_settings_say_what_is_missing(self, keys, advice):
        with pytest.raises(ValidationError, match=advice):
            WeComSettings.model_validate(keys)


class Storage(dict):
    async def put(self, key, value):
        self[key] = value

    async def scan(self, prefix):
        return {}


class Link:
    """A gateway that can refuse all but stops, and that handles a press only when it is let."""

    commands = {}

    def __init__(self):
        self.connected, self.may_press = anyio.Event(), anyio.Event()
        self.is_refusing = False
        self.received, self.refused, self.presses = [], [], []

    def alive(self):
        self.connected.set()

    async def receive(self, incoming):
        if incoming.text == "poison":
            raise ValueError("a fault in the gateway")
        if self.is_refusing and incoming.text != "/stop":
            self.refused.append(incoming.text)
            raise Refused("unavailable", "the disk is full")
        self.received.append(incoming.text)

    async def press(self, press):
        await self.may_press.wait()
        self.presses.append(press.value)
        return ""


async def until(check):
    return await anyio.to_thread.run_sync(eventually, check)


@asynccontextmanager
async def running(channel, link):
    link.connected = anyio.Event()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(channel.run, link)
        await link.connected.wait()
        yield link
        tasks.cancel_scope.cancel()


@pytest.fixture
def platform():
    with WeCom() as wecom:
        yield wecom


@pytest.fixture
async def channel(platform):
    channel = WeComChannel(WeComSettings.model_validate(platform.config()), Storage())
    yield channel
    await channel.close()


@pytest.mark.anyio
class TestChannelAlone:
    async def test_refused_messages_wait_in_order_across_connections_and_a_stop_goes_ahead(
        self, platform, channel
    ):
        async with running(channel, Link()) as link:
            link.is_refusing = True
            for text in ("one", "two", "/stop"):
                platform.say(text)
            await until(lambda: link.received)
            assert link.received == ["/stop"] and "two" in link.refused
        link.is_refusing = False
        async with running(channel, link):
            platform.say("poison")
            platform.say("three")
            await until(lambda: "three" in link.received)
        assert link.received == ["/stop", "one", "two", "three"]

    async def test_messages_that_are_lost_to_a_long_refusal_are_logged(
        self, platform, channel, monkeypatch, caplog
    ):
        monkeypatch.setattr(receiving, "MAX_WAITING", 2)
        async with running(channel, Link()) as link:
            link.is_refusing = True
            for text in "abc":
                platform.say(text)
            await until(lambda: "is lost, since 2 wait" in caplog.text)
        await channel.close()
        assert "could not be stored are lost: 2" in caplog.text

    async def test_slow_press_is_acknowledged_in_time_and_still_counts(
        self, platform, channel, monkeypatch
    ):
        monkeypatch.setattr(receiving, "_PRESS_SECONDS", 0.01)
        async with running(channel, Link()) as link:
            platform.say("hello")
            await channel.send(Outgoing(to=DIRECT, text="?", key="k", buttons=(Button("A", "a"),)))
            card = platform.wait_for_card()
            await anyio.to_thread.run_sync(platform.press, card, card.buttons["A"])
            assert "still being handled" in platform.notes[0][1]
            link.may_press.set()
            assert await until(lambda: link.presses) == ["a"]

    async def test_previews_leave_room_for_the_answer(self, platform, channel):
        async with running(channel, Link()) as link:
            platform.say("hello")
            await until(lambda: link.received)
            id = await channel.send(Outgoing(to=DIRECT, text="One", key="k", draft=True))
            with pytest.raises(Undeliverable, match="kept for answers"):
                for n in range(30):
                    await channel.edit(id, Outgoing(to=DIRECT, text=f"{n}", key="k", draft=True))
            assert channel.edit_seconds(DIRECT) > 1
            await channel.edit(id, Outgoing(to=DIRECT, text="Done.", key="k"))
        assert platform.texts() == ["Done."] and not (platform.spinning or platform.refusals)

    async def test_empty_file_is_refused_with_its_reason(self, channel):
        file = OutgoingFile(to=DIRECT, key="k", name="a", mime_type="text/plain", data=b"")
        async with running(channel, Link()):
            with pytest.raises(Undeliverable, match="empty"):
                await channel.send_file(file)

    async def test_check_sends_nothing_and_no_debug_log_has_the_secret(
        self, platform, channel, caplog
    ):
        caplog.set_level(logging.DEBUG)
        assert not await channel.check() and not platform.frames
        async with running(channel, Link()):
            ours = [each for each in caplog.records if not each.name.startswith("uvicorn")]
            assert not any(SECRET[-10:] in each.getMessage() for each in ours)
