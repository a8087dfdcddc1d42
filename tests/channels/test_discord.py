import signal
import time
from functools import partial

import anyio
import httpx2
import pytest
from hypothesis import example, given
from hypothesis import settings as examples
from hypothesis import strategies as st
from platforms.discord import ApiError, Discord, limited
from platforms.discord_bot import Bot, settings_of, until
from platforms.discord_markup import displayed

from pi_gateway.core import (
    Address,
    Button,
    Dialect,
    MarkupRefused,
    Misconfigured,
    Outgoing,
    OutgoingFile,
    Phrase,
    RateLimited,
    Sender,
    Undeliverable,
)
from pi_gateway.core.access import judge, needs_mention
from pi_gateway.gateway.testing import conformance, eventually
from pi_gateway.gateway.testing.conformance import connect, health, settle
from pi_gateway.plugins.discord import backlog, connection, history
from pi_gateway.plugins.discord.api import USER_AGENT
from pi_gateway.plugins.discord.markup import DiscordMarkdown, literal

HOUR = 3600


@pytest.fixture
def platform(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Discord() as discord:
        yield discord


class TestDiscord(conformance.ChannelConformance):
    pass


def test_what_was_missed_is_answered_in_order_and_older_history_never(gateway, platform):
    places = [{}, {"group": True, "mention": True}, {"thread": platform.thread, "mention": True}]
    for place in places:
        platform.say("before our time", age=30, **place)
    connect(gateway, platform, {"queue": {"mode": "individual"}})
    platform.say("first", group=True, mention=True)
    platform.wait_for("echo: first", platform.group)
    settle(gateway)
    gateway.stop(signal.SIGKILL)
    for place in places:
        platform.say("one", **place)
        platform.say("two", **place)
    platform.say("not allowed", thread=platform.other_group, mention=True)
    platform.faults["/users/@me/guilds"] = limited(0.2)  # Holds the catching up open.
    connect(gateway, platform)
    for place in places:
        platform.say("live", **place)
    platform.faults.clear()
    eventually(lambda: sum(each.text == "echo: live" for each in platform.messages) == 3)
    settle(gateway)
    answers = ["echo: one", "echo: two", "echo: live"]
    in_group = platform.shown(platform.group)
    assert platform.texts() == answers
    with_title, *rest = (each.text for each in in_group if each.thread)
    assert with_title.endswith("(title: plans)\n\none") and rest == answers[1:]
    assert [each.text for each in in_group if not each.thread] == ["echo: first", *answers]
    assert not any(platform.other_group in path for _, path in platform.calls)


@pytest.mark.fast
def test_missing_intent_is_one_message_and_then_slash_commands_work(gateway, platform):
    platform.events.content_intent = False
    original = {"guilds": {platform.guild: {"role": "x"}}, "streaming": {"placeholder": "…"}}
    gateway.start({"channels": {"discord": platform.config() | original}})
    eventually(lambda: health(gateway, platform)["state"] == "failed")
    assert "Message Content Intent" in health(gateway, platform)["error"]
    assert gateway.log.count("ERROR") == 1 and "voice" not in gateway.log
    assert gateway.log.count("has no effect") == 2
    platform.events.content_intent = True
    gateway.configure({"channels": {"discord": {"mediaMaxMb": 5}}})
    assert platform.command("help", where=platform.thread).endswith("/help")
    assert platform.wait_for("/stop", platform.group).thread == platform.thread
    assert platform.command("stop", "all", where=platform.other_group).endswith("/stop all")
    eventually(lambda: platform.shown(platform.other_group))
    assert "not allowed" in platform.command("new", where=platform.group, sender=platform.stranger)
    assert "not allowed" in platform.command("help", sender=platform.stranger)
    platform.wait_for("pairing approve", platform.chat_of(platform.stranger))
    assert len(platform.shown(platform.group)) == 1 and not gateway.model.requests


@pytest.fixture
async def bot(platform):
    async with Bot(platform) as bot:
        yield bot


@pytest.mark.anyio
async def test_reconnect_resumes_and_keeps_what_the_gateway_could_not_store(platform, bot):
    bot.trouble = OSError("disk full")
    with pytest.RaisesGroup(OSError, flatten_subgroups=True):
        async with bot.listening():
            platform.say("kept")
            await anyio.sleep_forever()
    bot.trouble = None
    platform.say("replayed")
    async with bot.listening():
        assert await bot.heard("replayed") == ["kept", "replayed"]
    assert (platform.events.identifies, platform.events.resumes) == (1, 1)
    assert not any(path.endswith("/messages") for _, path in platform.calls)

    platform.events.session = None
    platform.say("between sessions")
    await bot.channel.run(bot)  # Discord refuses to resume, and the pause is the gateway's.
    async with bot.listening():
        assert await bot.heard("between sessions") == ["kept", "replayed", "between sessions"]
    assert platform.events.identifies == 2


@pytest.mark.anyio
async def test_new_sessions_slow_down_and_stop_before_the_daily_limit(platform, bot):
    platform.sessions_left = 50
    for _ in range(2):
        with pytest.RaisesGroup(pytest.RaisesExc(RateLimited, match="14400 s")):
            await bot.channel.run(bot)
    platform.sessions_left = 150
    other = Bot(platform)
    with pytest.RaisesGroup(pytest.RaisesExc(RateLimited, match="144 s")):
        await other.channel.run(other)
    assert platform.events.identifies == 0
    async with other.listening():
        assert platform.events.identifies == 1
    await other.channel.close()


@pytest.mark.anyio
async def test_content_intent_is_only_needed_for_servers(platform, bot):
    platform.events.content_intent = False
    await bot.fails(Misconfigured, "Message Content Intent")
    assert not bot.contacts
    direct = Bot(platform, groups={})
    async with direct.listening():
        platform.say("hello")
        await direct.heard("hello")
    await direct.channel.close()


@pytest.mark.anyio
async def test_catching_up_is_bounded_and_reaches_archived_threads(platform, bot):
    bot.last_ran(100 * HOUR)
    platform.say("stale", group=True, age=25 * HOUR)
    for n in range(history.MAX_MISSED + 30):
        platform.say(str(n), age=HOUR)
    platform.say("archived since", thread=platform.thread, age=20 * HOUR)
    platform.thread_is_archived = True
    async with bot.listening():
        newest = map(str, range(30, history.MAX_MISSED + 30))
        assert await bot.heard("archived since") == [*newest, "archived since"]


@pytest.mark.anyio
async def test_history_that_keeps_failing_does_not_deafen_the_other_chats(platform, bot):
    bot.last_ran(HOUR)
    platform.faults[f"/channels/{platform.chat_of(platform.person)}/messages"] = ApiError(
        500, 0, ""
    )
    platform.say("missed", group=True)
    for _ in range(4):
        with pytest.RaisesGroup(ConnectionError):
            await bot.channel.run(bot)
    async with bot.listening():
        assert await bot.heard("missed") == ["missed"]


@pytest.mark.anyio
async def test_message_found_in_history_is_not_passed_on_again_when_it_comes_live(platform, bot):
    bot.last_ran(HOUR)
    overtaken = platform.say("overtaken")
    floor = await bot.get(key := f"{bot.channel.identity}:floor")
    async with bot.listening():
        await until(lambda: bot.stored[key] != floor)  # Catching up is over.
        platform.redeliver(overtaken)
        platform.say("next")
        assert await bot.heard("next") == ["overtaken", "next"]


@pytest.mark.anyio
async def test_flood_overflows_into_history_and_loses_nothing(platform, bot, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAITING", 3)
    bot.last_ran(HOUR)
    platform.faults[f"/channels/{platform.group}"] = limited(0.05)
    async with bot.listening():
        platform.say("0")
        await bot.heard("0")
        platform.say("1", group=True)
        await until(lambda: ("GET", f"/channels/{platform.group}") in platform.calls)
        contacts = bot.contacts
        for n in range(2, 10):
            platform.say(str(n), group=True)
        await until(lambda: bot.contacts >= contacts + 8)
        platform.faults.clear()
        assert await bot.heard("9") == list("0123456789")


@pytest.mark.anyio
async def test_socket_without_a_greeting_or_acknowledgements_is_replaced(
    platform, bot, monkeypatch
):
    events = platform.events
    with monkeypatch.context() as patch:
        patch.setattr(connection, "_HELLO_SECONDS", 0.05)
        events.heartbeat_ms = None
        await bot.fails(ConnectionError, "no greeting")
    events.heartbeat_ms = 41250
    async with bot.listening():
        platform.say("hello")
        await bot.heard("hello")
        contacts = bot.contacts
        events.frames += ["no JSON", '{"op": 99}', '{"op": 1}']
        await until(lambda: bot.contacts > contacts and 2 in events.heartbeats)
    events.heartbeat_ms, events.acknowledges = 20, False
    await bot.fails(TimeoutError, "heartbeats")
    events.heartbeat_ms, events.acknowledges = 41250, True
    platform.say("meanwhile")
    async with bot.listening():
        assert await bot.heard("meanwhile") == ["hello", "meanwhile"]
    assert events.identifies == 1, "closing a socket must leave its session open"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("ending", "identifies"),
    [('{"op": 7}', 1), ('{"op": 9, "d": true}', 1), ('{"op": 9, "d": false}', 2), (4009, 2)],
)
async def test_session_is_resumed_unless_discord_says_it_is_over(platform, bot, ending, identifies):
    if isinstance(ending, int):
        platform.events.closing = ending
    else:
        platform.events.frames.append(ending)
    await bot.channel.run(bot)
    async with bot.listening():
        assert platform.events.identifies == identifies


@pytest.mark.anyio
async def test_session_outlasts_a_network_outage_and_brings_what_history_cannot(platform, bot):
    async with bot.listening():
        regretted = platform.say("drop the table")
        await bot.heard("drop the table")
    platform.events.refuses_sockets = True
    platform.faults["/gateway/bot"] = ApiError(503, 0, "")
    platform.delete_said(regretted)
    platform.say("my first message", sender=platform.stranger)
    for _ in range(6):
        await bot.fails(ConnectionError)
    platform.events.refuses_sockets, platform.faults = False, {}
    async with bot.listening():
        assert platform.events.identifies == 1
        await bot.heard("my first message")
    assert [id for _, id in bot.deletions] == [regretted]


@pytest.mark.anyio
async def test_session_that_discord_neither_resumes_nor_ends_is_given_up(platform, bot):
    async with bot.listening():
        platform.say("hello")
        await bot.heard("hello")
    platform.events.drops_resumes = True
    platform.say("meanwhile")
    for _ in range(3):
        await bot.channel.run(bot)
    async with bot.listening():
        assert await bot.heard("meanwhile") == ["hello", "meanwhile"]
    assert platform.events.identifies == 2


@pytest.mark.anyio
async def test_another_programs_commands_stay_and_are_left_to_it(platform, bot):
    chinese = {"description_localizations": {"zh-CN": "封禁"}}
    platform.register({"name": "ban", "description": "Ban someone", **chinese})
    platform.register({"name": "Translate", "description": "", "type": 3})
    theirs = dict(platform.menu)
    bot.commands = dict.fromkeys(["old", "help"], Phrase("Help", "帮助"))
    async with bot.listening():
        await until(lambda: "old" in platform.menu)
    bot.commands = dict.fromkeys(["help", *(f"c{n}" for n in range(120))], Phrase("Help", "帮助"))
    async with bot.listening():
        await until(lambda: "c0" in platform.menu)
        ban = {"id": theirs["ban"]["id"], "name": "ban", "type": 1}
        platform.interact(2, ban, platform.group)
        await anyio.to_thread.run_sync(platform.command, "help")
    assert [each.text for each in bot.received] == ["/help"] and len(platform.answers) == 1
    assert theirs.items() <= platform.menu.items()
    assert "old" not in platform.menu and len(platform.menu) == 101


@pytest.mark.anyio
@pytest.mark.parametrize("arrived", [True, False])
async def test_send_tried_again_after_its_nonce_expired_shows_once(platform, bot, arrived):
    to = Address("discord", platform.group)
    file = OutgoingFile(to=to, key="c" * 32, name="a.txt", mime_type="text/plain", data=b"abc")
    sends = [
        partial(bot.channel.send, Outgoing(to=to, text="ok", key="b" * 32)),
        partial(bot.channel.send_file, file),
    ]
    await bot.channel.send(Outgoing(to=to, text="ok", key="a" * 32))
    platform.loses_answers = True
    if not arrived:
        platform.faults[f"/channels/{to.chat}/messages"] = ApiError(502, 0, "")
    for send in sends:
        with pytest.raises(ConnectionError):
            await send()
    platform.loses_answers, platform.faults, platform.nonces = False, {}, {}
    bot.channel._api.now = lambda: time.time() + HOUR
    ids = [await send() for send in sends]
    assert [each.id for each in platform.messages[1:]] == ids


@pytest.mark.anyio
async def test_boosted_server_raises_the_size_of_files(platform, bot):
    assert bot.channel.max_file_bytes == platform.upload_limit
    async with bot.listening():
        platform.boost(1, platform.upload_limit)
        platform.say("not yet")
        await bot.heard("not yet")
        assert bot.channel.max_file_bytes == platform.upload_limit
        platform.boost(2, 50 * 2**20)
        await until(lambda: bot.channel.max_file_bytes > 20 * 2**20)
    assert bot.channel.max_file_bytes < 25 * 2**20, "the limit of a whole request"


@pytest.mark.anyio
async def test_sent_file_keeps_its_name_in_any_script(platform, bot):
    to, names = Address("discord", platform.group), ["测试 1.csv", "रिपोर्ट.pdf", "__init__.py"]
    for n, name in enumerate(names):
        file = OutgoingFile(to=to, key=str(n) * 32, name=name, mime_type="text/plain", data=b"a")
        await bot.channel.send_file(file)
    assert [each.file[0] for each in platform.messages] == names


@pytest.mark.anyio
async def test_only_a_quiet_message_is_silent(platform, bot):
    to = Address("discord", platform.group)
    status = Outgoing(to=to, text="Thinking", key="a" * 32, draft=True, quiet=True)
    id = await bot.channel.send(status)
    await bot.channel.send(Outgoing(to=to, text="The first words", key="b" * 32, draft=True))
    assert platform.silent == {id}


@pytest.mark.anyio
@pytest.mark.parametrize("code", [200000, 240000])
async def test_automod_and_the_link_filter_refuse_for_good(platform, bot, code):
    platform.refused_word, platform.refusal = "hush", (code, "Blocked")
    message = Outgoing(to=Address("discord", platform.group), text="hush", key="a" * 32)
    with pytest.raises(Undeliverable, match=str(code)) as raised:
        await bot.channel.send(message)
    assert not isinstance(raised.value, MarkupRefused)


@pytest.mark.anyio
async def test_answer_to_a_message_that_takes_no_replies_comes_without_the_quote(platform, bot):
    asked = platform.say("?", group=True, type=250, unchecked=True)
    to = Address("discord", platform.group)
    await bot.channel.send(Outgoing(to=to, text="Yes.", key="a" * 32, reply_to=asked))
    assert [(each.text, each.reply_to) for each in platform.messages] == [("Yes.", "")]


@pytest.mark.anyio
async def test_sending_needs_no_socket_never_doubles_and_never_pings(platform, bot):
    to, asked = Address("discord", platform.group), platform.say("?", group=True)
    buttons = tuple(Button(str(n), str(n)) for n in range(bot.channel.max_buttons))
    message = Outgoing(to=to, text="@here", key="a" * 32, reply_to=asked, buttons=buttons)
    platform.may_read_history = False
    id = await bot.channel.send(message)
    assert await bot.channel.send(message) == id
    (shown,) = platform.messages
    assert len(shown.buttons) == 25 and not shown.pings
    await bot.channel.edit(id, Outgoing(to=to, text="@everyone", key="b" * 32))
    assert not shown.buttons and not shown.pings
    for _ in range(2):
        await bot.channel.delete(to, id)
    with pytest.raises(Undeliverable, match="number"):
        await bot.channel.typing(Address("discord", "../users/@me"), "", True)


@pytest.mark.anyio
@pytest.mark.parametrize("scope", ["user", "global"])
async def test_rate_limit_is_raised_and_not_run_into_again(platform, bot, scope):
    here, there = Address("discord", platform.group), Address("discord", platform.other_group)
    platform.faults[f"/channels/{here.chat}/typing"] = limited(600, scope)
    for to in (here, here, there) if scope == "global" else (here, here):
        with pytest.raises(RateLimited) as raised:
            await bot.channel.typing(to, "", True)
        assert raised.value.seconds == pytest.approx(600, abs=60)
    assert len(platform.calls) == 1
    if scope == "user":
        await bot.channel.typing(there, "", True)


@pytest.mark.anyio
async def test_call_that_the_headers_rule_out_is_not_made(platform, bot, monkeypatch):
    monkeypatch.setattr("platforms.discord.BUCKET_SECONDS", 600)
    with pytest.raises(RateLimited):
        for _ in range(6):
            await bot.channel.typing(Address("discord", platform.group), "", True)
    assert len(platform.calls) == 5


def test_stand_in_fails_a_test_for_a_payload_that_differs_from_its_type():
    headers = {"User-Agent": USER_AGENT}
    key = {"type": 2, "style": 9, "label": "Yes", "custom_id": "y"}
    body = {"content": "hi", "flag": 4, "components": [{"type": 1, "components": [key]}]}
    with pytest.raises(AssertionError), Discord() as platform:
        platform.say("hi", attachments=[{"id": "1", "file_name": "a"}], pinned="no")
        url = f"{platform.url}/api/v10/channels/{platform.group}/messages"
        headers["Authorization"] = f"Bot {platform.token}"
        httpx2.post(url, json=body, headers=headers, trust_env=False)
    assert {
        "MessageCreateEvent.attachments[0].file_name is unknown",
        "MessageCreateEvent.attachments[0].size is missing",
        "MessageCreateEvent.pinned cannot be 'no'",
        "CreateMessage.flag is unknown",
        "CreateMessage.components[0].components[0].style cannot be 9",
    } <= set(platform.violations)


def test_original_keys_become_the_shared_ones():
    platform = Discord()
    channels = {"11": {"requireMention": True}, "12": {"enabled": False}}
    guilds = {
        "1": {"requireMention": False, "channels": channels},
        "2": {"enabled": False, "channels": {"21": {}}},
    }
    base = {"apiRoot": "http://127.0.0.1"}
    settings = settings_of(platform, **base, guilds=guilds, streaming={"enabled": False})

    def treatment(guild, chat):
        to = Address("discord", chat)
        sender = Sender(address=to, id=platform.person, group=True, within=(guild,))
        return judge(settings, sender, "unknown"), needs_mention(settings, sender)

    assert treatment("1", "10") == ("allow", False)
    assert treatment("1", "11") == ("allow", True)
    assert {treatment(*each)[0] for each in [("1", "12"), ("2", "21"), ("3", "31")]} == {"deny"}
    assert settings.stream_mode == "off"
    assert settings_of(platform, **base, dm={"enabled": False}).dm_policy == "disabled"
    with pytest.raises(ValueError, match="Bot page"):
        settings_of(platform, **base, token="the-client-secret")


PIECES = [*"*_~`|\\<>[]()#-:. \na1中。", "**", "```", "~~", "> ", "1. ", "<@1>", ":smile:", "-# "]
URLS = ["https://", "https://a.b/c_d_", "(e_f)"]


@examples(max_examples=250)
@given(st.lists(st.sampled_from(PIECES + URLS), max_size=25).map("".join))
def test_literal_text_is_shown_as_it_is(text):
    shown, styles = displayed(literal(text))
    assert shown == text and all(style == "link" for style, _ in styles)


@examples(max_examples=250)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
@example("**`**kwargs`** *`a*b`* **a**__b__*c*~~d~~ ***e*** `` a`b ``")
@example("````\n```js\nx\n```\n`````")
def test_markup_neither_shows_nor_eats_text(markdown):
    def bare(text):
        return "".join(c for c in text if not c.isspace() and c not in "\u200b>")

    shown, _ = displayed(DiscordMarkdown().render(markdown))
    assert bare(shown) == bare(Dialect().render(markdown))


@pytest.mark.parametrize(
    ("markdown", "markup"),
    [
        ("see https://a.b/x_(y)_z.", "see <https://a.b/x_(y)_z>."),
        ("（https://a.b/c_d）。", "（<https://a.b/c_d>）。"),
        ("[a page](https://a.b/(c))", "[a page](<https://a.b/%28c%29>)"),
        ("[my_file.py](https://a.b/c)", "my\\_file.py (<https://a.b/c>)"),
        ("[the app](http://localhost:3000)", "the app (<http://localhost:3000>)"),
        ("## Two\n#### Four", "## Two\n\n**Four**"),
    ],
)
def test_links_and_headings_take_the_forms_that_discord_shows(markdown, markup):
    assert DiscordMarkdown().render(markdown) == markup


@pytest.mark.parametrize(
    "url",
    [
        "https://a.b/~me/x_y_",
        "https://a.b/web/2020*/c.d",
        "https://a.b/find?ids[]=1&by[name]=a|b&v=^2",
        "https://a.b/wiki/भारत",
        "https://a.b/wiki/Bose\N{EN DASH}Einstein",
    ],
)
def test_address_with_signs_or_combining_marks_stays_one_link(url):
    for around in ("see {}.", "[{}]", "见{}，好", "{}। 👍"):
        text = around.format(url)
        assert displayed(DiscordMarkdown().render(text)) == (text, [("link", url)])
