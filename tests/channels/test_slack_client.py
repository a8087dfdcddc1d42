"""The channel against the stand-in, without a daemon."""

import json
import re
import threading
import time
from pathlib import Path

import anyio
import pytest
from platforms import slack_client
from platforms.slack import EVENT_SCOPES, KINDS, MANIFEST, METHOD_SCOPES, Slack, shared
from platforms.slack_client import DIRECT, Link, heard, listening, until
from pydantic import ValidationError
from starlette.responses import Response
from websockets.asyncio.client import ClientConnection

from pi_gateway.core import (
    Address,
    Attachment,
    MarkupRefused,
    Misconfigured,
    Outgoing,
    Quoted,
    RateLimited,
    Undeliverable,
)
from pi_gateway.gateway.base.errors import sole_cause
from pi_gateway.plugins import slack
from pi_gateway.plugins.slack import backlog, listener, socket_mode
from pi_gateway.plugins.slack.api import is_slack_url
from pi_gateway.plugins.slack.events import MESSAGE_EVENTS
from pi_gateway.plugins.slack.settings import SlackSettings

pytestmark = pytest.mark.anyio

platform, storage, channel = slack_client.platform, slack_client.storage, slack_client.channel


async def ending(channel, link, act):
    """What ``run`` raises after ``act``."""
    with pytest.raises(ExceptionGroup) as raised, anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(channel.run, link)
            await until(lambda: link.contacts)
            act()
    return sole_cause(raised.value)


async def test_mention_is_received_once_and_both_events_are_acknowledged(channel, platform):
    async with listening(channel, platform) as link:
        await heard(platform, platform.say("hi <you>", group=True, mention=True))
    (incoming,) = link.received
    assert (incoming.text, incoming.addressed, incoming.sender.name) == ("hi <you>", True, "Person")
    assert len(platform.acks) == 2


async def test_message_that_was_not_stored_is_not_acknowledged_and_comes_again(channel, platform):
    class FullDisk(Link):
        async def receive(self, incoming):
            raise OSError("disk full")

    assert str(await ending(channel, FullDisk(), lambda: platform.say("keep me"))) == "disk full"
    async with listening(channel, platform) as link:
        await until(lambda: link.texts == ["keep me"])
    assert not platform.acks


async def test_look_ups_that_hang_do_not_hold_up_acknowledgements(
    channel, platform, release, monkeypatch
):
    monkeypatch.setattr(listener, "_LOOK_UP_SECONDS", 1)
    platform.faults["users.info"] = lambda: anyio.to_thread.run_sync(release.wait)
    async with listening(channel, platform) as link:
        await heard(platform, *(platform.say(str(n)) for n in range(40)))
        release.set()
    assert sorted(link.texts, key=int) == [str(n) for n in range(40)]


async def test_only_peoples_new_messages_count_and_bad_frames_do_no_harm(channel, platform):
    async with listening(channel, platform) as link:
        platform.sockets[0].extend(["not json", "[]", '{"type": "news", "payload": 1}'])
        await heard(
            platform,
            platform.push("events_api", {"event": {"type": "message", "user": "U1"}}, True),
            platform.push("interactive", {"type": "block_actions", "actions": []}, True),
            platform.push("slash_commands", None, True),
            platform.say("beep", bot_id="B0OTHER"),
            platform.say("reminder", user="USLACKBOT"),
            platform.say("has joined", subtype="channel_join"),
            platform.say("still here"),
        )
    assert link.texts == ["still here"]


async def test_threads_forwards_and_clips_are_translated(channel, platform):
    group = Address("slack", platform.group)
    ours = await channel.send(Outgoing(to=group, text="a < b", key=""))
    forward = [shared("Bo", "passed on")]
    async with listening(channel, platform) as link:
        await heard(
            platform,
            platform.say("under the bot", group=True, thread=ours),
            platform.say("under a person", group=True, thread=platform.thread),
            platform.say("see", attachments=forward),
            platform.say("", file=("Audio clip", b"sound"), voice=True),
        )
    found = {m.text: (m.sender.address.thread, m.addressed, *m.quoted) for m in link.received}
    assert found["under the bot"] == (ours, True, Quoted(kind="thread", id=ours, text="a < b"))
    head = Quoted(kind="thread", id=platform.thread, author="Person", text="A topic")
    assert found["under a person"] == (platform.thread, False, head)
    assert found["see"] == ("", False, Quoted(kind="forward", author="Bo", text="passed on"))
    (clip,) = (file for each in link.received for file in each.attachments)
    assert (clip.name, clip.voice) == ("Audio clip.m4a", True)


async def test_commands_have_several_spellings_but_only_where_the_app_is(channel, platform):
    async with listening(channel, platform) as link:
        for text in ("/stop all", "/", "/what is this", " /stop", "！stop\u3000all", "!important"):
            await heard(platform, platform.say(text))
        for elsewhere in ("C0OTHER", "D0COLLEAGUE"):
            await heard(platform, id := platform.command("stop", platform.person, elsewhere))
            assert "Invite me" in platform.acks[id]["text"]
    expected = ["/stop all", "/help", "what is this", "/stop", "/stop\u3000all", "!important"]
    assert link.texts == expected
    await channel.typing(DIRECT, link.received[0].id, True)
    assert not platform.marks


async def test_retired_socket_is_read_until_the_next_has_taken_over(channel, platform):
    async with listening(channel, platform) as link:
        platform.disconnect("warning")
        platform.disconnect("refresh_requested")
        await until(lambda: link.contacts == 2)
        await heard(platform, platform.say("/stop"))
        old, new = platform.sockets
        platform.sockets[:] = [old]
        platform.hang_up()
        platform.sockets[:] = [new]
        await heard(platform, platform.say("/help"))
    assert link.texts == ["/stop", "/help"]
    listings = [fields for method, fields in platform.calls if method == "users.conversations"]
    assert sum("cursor" not in each for each in listings) == 1, "there was no gap to catch up on"


@pytest.mark.parametrize(
    ("reason", "error"),
    [("link_disabled", Misconfigured), ("too_many_websockets", ConnectionError)],
)
async def test_other_disconnects_are_left_to_the_gateway(channel, platform, reason, error):
    assert type(await ending(channel, Link(), lambda: platform.disconnect(reason))) is error


async def test_pongs_count_as_contact_and_their_absence_ends_the_run(
    channel, platform, monkeypatch
):
    async def unanswered(socket):
        return anyio.sleep_forever()

    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.5)
    async with listening(channel, platform) as link:
        await until(lambda: link.contacts >= 3)
    monkeypatch.setattr(ClientConnection, "ping", unanswered)
    link = Link()
    assert "pings" in str(await ending(channel, link, lambda: None))
    assert link.contacts == 1


async def test_missed_messages_come_from_history_once_and_in_order(channel, platform, monkeypatch):
    monkeypatch.setattr(listener, "_CATCH_UP_AGAIN_SECONDS", 0.05)
    async with listening(channel, platform) as link:
        await heard(platform, platform.say("live"))
    assert link.texts == ["live"], "what predates the first start stays where it is"
    await until(lambda: not platform.sockets)
    platform.say("one")
    platform.say("two", group=True, thread=platform.thread)
    platform.say("three", group=True)
    platform.faults["conversations.history"] = "internal_error"
    platform.calls.clear()
    async with listening(channel, platform) as link:
        await until(lambda: "conversations.history" in dict(platform.calls))
        await heard(platform, platform.say("not deaf"))
        platform.faults.clear()
        await until(lambda: "three" in link.texts)
    assert link.texts == ["not deaf", "one", "two", "three"]
    assert link.received[2].sender.address.thread == platform.thread


async def test_bookmark_moves_only_after_catching_up(channel, platform, storage, monkeypatch):
    def since():
        return json.loads(storage[f"bookmark:{platform.bot}"])["since"]

    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.5)
    long_ago, go_on = time.time() - 3600, threading.Event()
    await storage.put(f"bookmark:{platform.bot}", {"since": long_ago, "handled": {}})
    platform.faults["users.conversations"] = lambda: anyio.to_thread.run_sync(go_on.wait, 30)
    async with listening(channel, platform) as link:
        await until(lambda: link.contacts >= 3)
        assert since() == long_ago
        go_on.set()
        await until(lambda: since() > long_ago)


async def test_catching_up_goes_back_a_day_at_most(storage):
    await backlog.Bookmark(storage, "U1").load(1000.0)
    await (later := backlog.Bookmark(storage, "U1")).load(1_000_000.0)
    assert later.since == 1_000_000 - 24 * 3600


async def test_token_goes_to_slacks_own_hosts_only(channel, platform):
    async def fetch(**facts):
        file = Attachment(ref=platform.keep("a", b"ours", **facts)["id"], name="a")
        return b"".join([chunk async for chunk in channel.download(file)])

    with Slack() as other:
        url = other.keep("b", b"theirs", is_public=True)["url_private_download"]
        assert await fetch() == b"ours"
        with pytest.raises(Undeliverable, match="not kept by Slack"):
            await fetch(url_private_download=url)
        assert await fetch(moved_to=url) == b"theirs"
        assert other.downloads == [None]
    with pytest.raises(Undeliverable, match="does not let"):
        await fetch(is_hidden=True)


def test_look_alike_hosts_are_not_slacks():
    """Only compares text; nothing is contacted."""
    root = "https://api.example/api"
    assert is_slack_url("https://files.api.example/a", root)
    for url in (
        "http://files.api.example/a",
        "https://files.api.example:8443/a",
        "https://notapi.example/a",
        "https://api.example.other.example/a",
        "https://api.example@other.example/a",
        "",
    ):
        assert not is_slack_url(url, root), url


async def test_errors_are_sorted_for_the_gateway(channel, platform):
    for fault, error, words in [
        (Response(status_code=429, headers={"Retry-After": "90"}), RateLimited, "90 s"),
        ("rate_limited", RateLimited, "30 s"),
        ("msg_blocks_too_long", MarkupRefused, "too_long"),
        ("not_in_channel", Undeliverable, "invite"),
        ("missing_scope", Undeliverable, "manifest"),
        ("token_revoked", Misconfigured, "botToken"),
        ("fatal_error", ConnectionError, "fatal_error"),
        (Response(status_code=503), ConnectionError, "503"),
        (Response("<html>Hotel wifi</html>"), ConnectionError, "not as Slack does"),
    ]:
        platform.faults["chat.postMessage"] = fault
        with pytest.raises(error, match=words) as raised:
            await channel.send(Outgoing(to=DIRECT, text="hi", key=""))
        assert isinstance(raised.value, MarkupRefused) == (error is MarkupRefused)


async def test_work_that_is_already_done_is_no_error(channel, platform):
    id = await channel.send(Outgoing(to=DIRECT, text="hi", key=""))
    for on in (True, True, False, False):
        await channel.typing(DIRECT, id, on)
        assert bool(platform.marks) == on
    for _ in range(2):
        await channel.delete(DIRECT, id)
    assert not platform.shown()


async def test_chats_share_the_edit_rate(channel, platform):
    group, message = Address("slack", platform.group), Outgoing(to=DIRECT, text="hi", key="")
    alone = channel.edit_seconds(group)
    await channel.edit(await channel.send(message), message)
    assert 60 / alone <= 50
    assert channel.edit_seconds(group) == 2 * alone


def test_swapped_or_missing_tokens_are_named():
    with pytest.raises(ValidationError, match="starts with xoxb-"):
        SlackSettings.model_validate({"botToken": "xapp-1", "appToken": "xoxb-1"})
    with pytest.raises(ValidationError, match="set appToken"):
        SlackSettings.model_validate({"botToken": "xoxb-1"})


def test_manifest_grants_what_the_code_uses_and_no_more():
    source = "".join(path.read_text() for path in Path(slack.__file__).parent.glob("*.py"))
    methods = set(re.findall(r'"([a-z]+(?:\.[a-zA-Z]+)+)"', source)) - {slack.plugin.config_key}
    events = [event for event in EVENT_SCOPES if event.partition(".")[0] in MESSAGE_EVENTS]
    needed = {(METHOD_SCOPES[m] or "").format(kind) for m in methods for kind in KINDS.values()}
    needed |= {"commands", *map(EVENT_SCOPES.get, events)}
    assert set(MANIFEST["oauth_config"]["scopes"]["bot"]) == needed - {""}
    assert set(MANIFEST["settings"]["event_subscriptions"]["bot_events"]) == set(events)
    assert not MANIFEST["features"]["app_home"]["messages_tab_read_only_enabled"]
