"""The conformance suite, then the channel alone against the stand-in."""

import time
from dataclasses import replace
from types import SimpleNamespace

import anyio
import httpx2
import pytest
from platforms.feishu import CARDKIT, READ, Feishu
from platforms.feishu_cards import ApiError
from platforms.feishu_link import DIRECT, Link, channel_for, listening, outgoing, until
from platforms.feishu_people import GROUP_ALL, GROUP_AT
from platforms.feishu_socket import pack

from pi_gateway.core import (
    Address,
    Button,
    MarkupRefused,
    Misconfigured,
    OutgoingFile,
    RateLimited,
    Undeliverable,
)
from pi_gateway.gateway.outbox.rendering import or_plain, splitter_for
from pi_gateway.gateway.testing import conformance

TABLE = "| 名称 | n |\n|---|---|\n| 苹果 | 12 |\n\n"


@pytest.fixture
def platform(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Feishu() as feishu:
        yield feishu


class TestFeishu(conformance.ChannelConformance):
    pass


@pytest.fixture
async def channel(platform):
    async with channel_for(platform) as channel:
        yield channel


@pytest.mark.anyio
class TestReceiving:
    async def test_event_is_acknowledged_only_once_stored(self, platform, channel):
        question = await channel.send(outgoing("?", buttons=(Button("Yes", "q:0"),)))
        async with listening(channel) as link:
            async with link.storing:
                id = platform.say("长" * 2000)
                await until(lambda: link.storing.statistics().tasks_waiting)
                # The press is answered over the same socket, so an early ack would be in by now.
                shown = platform.records[question].shown
                await anyio.to_thread.run_sync(platform.press, shown, shown.buttons["Yes"])
                assert not platform.acknowledged(id)
            await until(lambda: platform.acknowledged(id))
            assert link.received[0].text == "长" * 2000

    async def test_event_that_could_not_be_stored_comes_again(self, platform, channel):
        platform.hub.retry_seconds = 0.2
        async with listening(channel) as link:
            link.failures.append(OSError("the disk is full"))
            await link.got(platform.say("hello"))
            assert not link.failures

    async def test_unreadable_events_and_other_bots_are_passed_over(self, platform, channel):
        async with listening(channel) as link:
            platform.hub.junk += [
                b"\xff\xff",
                pack(1, {"type": "event"}, b"[]"),
                pack(1, {"type": "event", "sum": 10**9, "seq": 0}, b"x"),
                pack(0, {"type": "pong"}, b'{"PingInterval": "soon"}'),
            ]
            odd = platform.hub.push("im.message.receive_v1", {"sender": None}, unchecked=True)
            other = platform.hub.push("im.chat.updated_v1", {})
            platform.say("beep", sender="cli_other")
            await link.got(platform.say("hello"))
            assert [each.text for each in link.received] == ["hello"]
            assert odd.code == other.code == 200

    async def test_connection_without_pongs_is_given_up(self, platform, channel):
        platform.hub.ping_seconds, platform.hub.pongs = 1, False
        with pytest.RaisesGroup(pytest.RaisesExc(TimeoutError, match="pings")):
            await channel.run(link := Link())
        assert platform.hub.pings and not link.contacts

    async def test_stopping_closes_the_socket_so_that_it_takes_no_events(self, platform, channel):
        async with listening(channel):
            assert platform.hub.sockets
        await until(lambda: not platform.hub.sockets)

    async def test_post_keeps_its_links_code_mentions_and_pictures(self, platform, channel):
        lines = [
            [
                {"tag": "at", "user_id": "@_user_1", "user_name": "Pi"},
                {"tag": "text", "text": "see "},
                {"tag": "a", "text": "this", "href": "https://example.com"},
            ],
            [{"tag": "code_block", "language": "PYTHON", "text": "x = 1\n"}],
            [{"tag": "img", "image_key": "img_v3_1"}],
        ]
        post = "post", {"title": "标题", "content": lines}
        async with listening(channel) as link:
            got = await link.got(platform.say("", group=True, mention=True, content=post))
            everyone = await link.got(platform.say("@_all lunch", group=True))
        assert got.text == "标题\nsee [this](https://example.com)\n```python\nx = 1\n```"
        assert got.addressed and len(got.attachments) == 1 and got.sender.name == "Person"
        assert (everyone.text, everyone.addressed) == ("@all lunch", False)

    async def test_reconnecting_waits_as_asked_and_costs_no_call(
        self, platform, channel, monkeypatch
    ):
        monkeypatch.setattr("random.uniform", lambda low, high: high)
        platform.hub.reconnect |= {"ReconnectNonce": 25, "ReconnectInterval": 90}

        async def hang_up():
            await until(lambda: link.contacts)
            platform.hang_up()

        async with anyio.create_task_group() as tasks:
            link = Link()
            tasks.start_soon(hang_up)
            with pytest.raises(RateLimited, match="closed") as closed:
                await channel.run(link)
        platform.refuse_socket = True
        with pytest.raises(RateLimited, match="refused") as refused:
            await channel.run(link)
        assert (closed.value.seconds, refused.value.seconds) == (25, 90)
        assert platform.calls == ["bot_info", "list_scopes"]

    async def test_press_learns_the_kind_of_chat_and_gets_a_toast(self, platform, channel):
        for to in (DIRECT, Address("feishu", platform.group)):
            await channel.send(outgoing("?", to, buttons=(Button("Yes", "q:0"),)))
        async with listening(channel) as link:
            for shown in platform.messages:
                answer = await anyio.to_thread.run_sync(platform.press, shown, shown.buttons["Yes"])
                assert answer["toast"]["content"] == "Noted."
        assert [(p.value, p.sender.group) for p in link.presses] == [("q:0", False), ("q:0", True)]


@pytest.mark.anyio
class TestSending:
    async def test_token_is_kept_renewed_early_and_replaced_when_refused(self, platform, channel):
        for text in "ab":
            await channel.send(outgoing(text))
        assert len(platform.tokens) == 1
        platform.tokens.clear()
        platform.token_seconds = 60
        for text in "cd":
            await channel.send(outgoing(text))
        assert platform.texts() == list("abcd") and len(platform.tokens) == 2

    async def test_repeated_send_is_shown_once(self, platform, channel):
        message = outgoing("once", Address("feishu", platform.person))
        assert await channel.send(message) == await channel.send(message)
        assert platform.texts() == ["once"]

    async def test_preview_outlives_its_stream_and_a_reload(self, platform, channel, monkeypatch):
        id = await channel.send(outgoing("a", draft=True))
        (entity,) = platform.entities.values()
        await channel.edit(id, outgoing("ab", draft=True))
        assert platform.calls[-1] == "card_content"
        entity.streaming_until = 0
        await channel.edit(id, outgoing("abc", draft=True))
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
        platform.calls.clear()
        async with channel_for(platform) as successor:
            await successor.edit(id, outgoing("abcd", draft=True))
            assert platform.calls == ["card_update"]
            await successor.edit(id, outgoing("done"))
        (shown,) = platform.messages
        assert [*shown.earlier, shown.text] == ["a", "ab", "abc", "abcd", "done"]

    async def test_finished_preview_stops_streaming_even_as_plain_text(self, platform, channel):
        id = await channel.send(outgoing("a", draft=True))
        (entity,) = platform.entities.values()
        assert entity.streaming
        await channel.edit(id, outgoing("*a*", markdown=False))
        assert platform.texts() == ["*a*"] and not entity.streaming

    async def test_preview_is_patched_without_the_cardkit_permission(self, platform, channel):
        platform.scopes.remove(CARDKIT)
        for text in "ab":
            await channel.edit(await channel.send(outgoing("…", draft=True)), outgoing(text))
        assert platform.texts() == ["a", "b"] and platform.calls.count("card_create") == 1

    async def test_tables_past_the_limit_become_text(self, platform, channel):
        await channel.send(outgoing(TABLE * 5))
        (shown,) = platform.messages
        assert shown.text.count("苹果") == 5 and [s for s, _ in shown.styles] == ["code"] * 2
        platform.max_tables = 2
        with pytest.raises(MarkupRefused, match="11310"):
            await channel.send(outgoing(TABLE * 5))
        await or_plain(channel.send, outgoing(TABLE * 5))
        assert platform.texts()[1].count("苹果") == 5

    @pytest.mark.parametrize("filler", ["汉", "😀", '"', "\\", "<", "\x01"])
    async def test_fullest_card_fits_in_thirty_kilobytes(self, platform, channel, filler):
        part = splitter_for(channel, filler * 20_000, markdown=True).part_at(0)
        buttons = (Button("😀" * 60, "v" * 32),) * channel.max_buttons
        message = outgoing(part.text, buttons=buttons)
        await channel.edit(await channel.send(message), replace(message, markdown=False))
        assert platform.texts() == [part.text] and len(part.text) > 2000

    async def test_reply_outlives_its_quote_but_never_leaves_its_thread(self, platform, channel):
        asked = platform.say("hm", group=True, thread=platform.thread)
        platform.records[asked].recalled = True
        thread = Address("feishu", platform.group, thread=platform.thread)
        await channel.send(outgoing("here", thread, reply_to=asked))
        platform.records[platform.thread].recalled = True
        with pytest.raises(Undeliverable, match="recalled"):
            await channel.send(outgoing("nowhere", thread))
        assert [(m.text, m.thread) for m in platform.messages] == [("here", platform.thread)]

    @pytest.mark.parametrize("code", [230050, 230054, 230111])
    async def test_answer_arrives_when_its_message_takes_no_reply(self, platform, channel, code):
        async with listening(channel) as link:
            asked = await link.got(platform.say("hm", group=True, thread=platform.thread))
        for id in (direct := platform.write("hm"), platform.thread):
            platform.records[id].no_reply = code
        await channel.send(outgoing("unquoted", reply_to=direct))
        await channel.send(outgoing("in the thread", asked.sender.address))
        assert [(m.reply_to, m.thread) for m in platform.messages] == [
            ("", ""),
            (asked.id, platform.thread),
        ]

    async def test_every_id_is_the_messages_own(self, platform, channel):
        name = "测试文件—特殊字符（2026）.md"
        file = OutgoingFile(to=DIRECT, key="k", name=name, mime_type="text/plain", data=b"x")
        ids = [await channel.send(outgoing("a", draft=True)), await channel.send_file(file)]
        assert ids == [each.id for each in platform.messages]
        assert platform.messages[1].file == (name, b"x")
        await channel.delete(DIRECT, f"{ids[0]} 7 1700000000000")  # As version 0.1.0 stored it.
        assert platform.messages[0].deleted

    async def test_typing_reaction_is_removed_even_after_a_reload(self, platform, channel):
        id = platform.say("hello")
        async with channel_for(platform) as successor:
            for remover in (channel, successor):
                await channel.typing(DIRECT, id, True)
                assert platform.typing[DIRECT.chat]
                await remover.typing(DIRECT, id, False)
                assert not platform.typing[DIRECT.chat]

    async def test_refused_picture_goes_as_a_file(self, platform, channel):
        platform.errors["upload_image"] = ApiError(234039, "The image resolution is too high.")
        data = conformance.PIXEL
        await channel.send_file(
            OutgoingFile(to=DIRECT, key="k", name="图.png", mime_type="image/png", data=data)
        )
        assert platform.messages[0].file == ("图.png", data)

    async def test_errors_are_sorted(self, platform, channel):
        for error, meaning in [
            (ApiError(230020, "frequency limit"), RateLimited),
            (ApiError(99991403, "this month's quota is exceeded", 429), Undeliverable),
            (ApiError(230002, "The bot can not be outside the group."), Undeliverable),
            (ApiError(230022, "The content contains sensitive information."), Undeliverable),
            (ApiError(300120, "Server Internal Error"), ConnectionError),
            (ApiError(230025, "too long"), MarkupRefused),
            (ApiError(230049, "The message is being sent."), ConnectionError),
        ]:
            platform.errors["create"] = error
            with pytest.raises(meaning) as raised:
                await channel.send(outgoing("x"))
            assert isinstance(raised.value, MarkupRefused) == (meaning is MarkupRefused)
        platform.refuse_token = True
        platform.tokens.clear()
        with pytest.raises(Misconfigured, match="appSecret"):
            await channel.send(outgoing("x"))


async def stream(channel, monkeypatch, seconds):
    """Show a reply that is written for so long, as the gateway would, on a clock of our own."""
    clock = SimpleNamespace(now=0.5, current_time=lambda: clock.now)
    monkeypatch.setattr("pi_gateway.plugins.feishu.pacing.anyio", clock)
    id, pauses = await channel.send(outgoing("a", draft=True)), []
    while clock.now + (pause := channel.edit_seconds(DIRECT)) < seconds:
        clock.now += pause
        pauses.append(pause)
        await channel.edit(id, outgoing(f"a {clock.now}", draft=True))
    await channel.edit(id, outgoing("done"))
    return pauses


@pytest.mark.anyio
class TestQuota:
    async def test_reply_of_twenty_seconds_takes_nine_calls(self, platform, channel, monkeypatch):
        asked = platform.write("hello")
        await channel.typing(DIRECT, asked, True)
        await stream(channel, monkeypatch, 20)
        await channel.typing(DIRECT, asked, False)
        assert len(platform.calls) == 9

    async def test_pauses_grow_and_start_afresh_for_each_reply(self, channel, monkeypatch):
        for _ in range(2):
            assert await stream(channel, monkeypatch, 60) == [3, 3, 6, 12, 15, 15]

    async def test_throttle_that_is_set_is_kept_to(self, platform, monkeypatch):
        async with channel_for(platform, streamThrottleMs=800) as channel:
            assert await stream(channel, monkeypatch, 6) == [0.8] * 6

    async def test_status_is_a_plain_card(self, platform, channel):
        await channel.send(outgoing("Thinking…", draft=True, quiet=True))
        assert platform.calls == ["create"]

    async def test_spent_quota_is_not_taken_for_a_missing_bot(self, platform, channel):
        platform.errors["bot_info"] = ApiError(99991403, "quota has been exceeded", 429)
        with pytest.raises(Misconfigured, match="calls for this month") as raised:
            await channel.check()
        assert "bot" not in str(raised.value)


@pytest.mark.anyio
class TestPermissions:
    async def test_missing_scopes_are_named_in_the_log(self, platform, channel, caplog):
        assert await channel.check() and not channel.setup_warnings
        platform.scopes -= {READ, GROUP_ALL}
        async with channel_for(platform) as other, listening(other):
            first, second = (
                each.getMessage() for each in caplog.records if "lacks" in each.message
            )
        assert READ in first and GROUP_ALL in second

    async def test_only_what_the_settings_need_is_asked_for(self, platform):
        platform.scopes -= {READ, GROUP_ALL, GROUP_AT, CARDKIT}
        platform.scopes.add("im:message")
        async with channel_for(platform, groups={}) as channel:
            assert await channel.check() and not channel.setup_warnings

    async def test_channel_works_if_its_scopes_cannot_be_listed(self, platform, channel):
        platform.errors["list_scopes"] = ApiError(212100, "app not install")
        async with listening(channel) as link:
            await link.got(platform.say("hello"))
        assert "could not be listed" in str(channel.setup_warnings)


def test_doctor_names_a_missing_scope(gateway, platform):
    platform.scopes.remove(GROUP_ALL)
    gateway.configure({"channels": {"feishu": platform.config()}})
    lines = gateway.cli("doctor").stdout.splitlines()
    assert [line.split()[0] for line in lines if GROUP_ALL in line] == ["warning"]


def test_stand_in_fails_a_test_whose_payloads_are_not_the_sdks(platform):
    platform.tokens.append("t")
    message = {"receive_id": platform.group, "msg_type": "text", "content": "{}"}
    with httpx2.Client(base_url=platform.url, headers={"Authorization": "Bearer t"}) as http:

        def send(fields, query="receive_id_type"):
            platform.errors["create"] = ApiError(230001, "invalid")
            http.post(f"/open-apis/im/v1/messages?{query}=chat_id", json=message | fields)

        for do, fault in [
            (lambda: send({"uid": "k"}), "no field uid"),
            (lambda: send({"uuid": 7}), "uuid is 7"),
            (lambda: send({}, "id_type"), "no parameter"),
            (lambda: platform.say("", content=("poll", {})), "no type poll"),
            (lambda: platform.say("", content=("vote", {"title": "?"})), "no field .*title"),
            (lambda: platform.hub.push("im.message.recalled_v1", {"id": "om"}), "no field id"),
        ]:
            do()
            with pytest.raises(AssertionError, match=fault):
                platform.checks.run()
