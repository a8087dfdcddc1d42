"""Streams, newer blocks and the agent's status, and what is done where Slack refuses them."""

from dataclasses import replace

import pytest
from platforms import slack_client
from platforms.slack import Slack
from platforms.slack_client import DIRECT, heard, listening

from pi_gateway.core import Address, Outgoing, OutgoingFile, RateLimited, Undeliverable
from pi_gateway.plugins.slack.channel import SlackChannel

pytestmark = pytest.mark.anyio

platform, storage, channel = slack_client.platform, slack_client.storage, slack_client.channel

TABLE = "Look:\n\n| a | b |\n|---|---|\n| 1 | 2 |"


@pytest.fixture
def draft(platform):
    """Makes previews for a thread in a direct chat."""
    to = replace(DIRECT, thread=platform.say("a topic"))
    return lambda text, **more: Outgoing(
        **{"to": to, "text": text, "key": "", "draft": True} | more
    )


def calls(platform):
    """The methods called since the last look."""
    methods = [method.removeprefix("chat.") for method, _ in platform.calls]
    platform.calls.clear()
    return methods


def kinds(platform, id):
    (message,) = (each for each in platform.history[DIRECT.chat] if each["ts"] == id)
    return [block["type"] for block in message["blocks"]]


async def test_preview_in_a_thread_streams_and_ends_as_exact_blocks(channel, platform, draft):
    slow = channel.edit_seconds(DIRECT)
    id = await channel.send(draft("Ask <!channel> if"))
    for text in ("Ask <!channel> if **it is", "Ask <!channel> if **it is** so or"):
        await channel.edit(id, draft(text))
    (message,) = platform.messages
    assert message.text == "Ask <!channel> if it is so" and not message.pings
    assert 60 / 100 <= channel.edit_seconds(DIRECT) < slow
    await channel.edit(id, draft("Ask <!channel> if **it is** 2*3*4", draft=False))
    assert calls(platform) == ["startStream", *["appendStream"] * 2, "stopStream", "update"]
    assert (message.text, message.styles) == ("Ask <!channel> if it is 2*3*4", [("bold", "it is")])


@pytest.mark.parametrize("text", ["Other words now", f"One two\n\n{TABLE}\n\nmore", "expired"])
async def test_stream_that_cannot_go_on_becomes_an_edited_message(channel, platform, draft, text):
    id = await channel.send(draft("One two"))
    if text == "expired":
        platform.streams.clear()
        text = "One two three now"
    await channel.edit(id, draft(text))
    assert platform.texts()[0].endswith(text.split()[-1]) and not platform.streams
    calls(platform)
    await channel.edit(id, draft("The answer", draft=False))
    assert calls(platform) == ["update"] and platform.texts() == ["The answer"]


async def test_rate_limit_on_a_stream_loses_and_repeats_nothing(channel, platform, draft):
    id = await channel.send(draft("One two"))
    platform.faults["chat.appendStream"] = "ratelimited"
    with pytest.raises(RateLimited):
        await channel.edit(id, draft("One two three"))
    platform.faults.clear()
    await channel.edit(id, draft("One two three four"))
    assert platform.texts() == ["One two three"] and id in platform.streams


async def test_streamed_message_never_gets_a_link(channel, platform, draft):
    id = await channel.send(draft("See https://a.example/secret and"))
    await channel.edit(id, draft("Or [this](https://a.example/secret)"))
    assert platform.texts() == ["Or this (https://a.example/secret)"]
    with pytest.raises(Undeliverable):
        await channel.edit(id, draft("Or https://a.example/secret", draft=False))
    assert platform.streamed and not platform.visited


async def test_stream_left_by_an_earlier_process_can_be_finished_or_deleted(
    channel, platform, storage, draft
):
    first, second = [await channel.send(draft("One two")) for _ in range(2)]
    later = SlackChannel(channel.settings, storage)
    await later.delete(draft("").to, first)
    await later.edit(second, draft("Done", draft=False))
    await later.close()
    assert platform.texts() == ["Done"] and not platform.streams


async def test_only_previews_in_threads_stream_and_a_refusal_is_remembered(
    channel, platform, draft
):
    for other in ({"to": DIRECT}, {"quiet": True}, {"draft": False}, {"markdown": False}):
        await channel.send(draft("One two", **other))
    assert set(calls(platform)) == {"postMessage"}
    for fault in ("ratelimited", "channel_type_not_supported"):
        platform.faults["chat.startStream"] = fault
        await channel.send(draft("One two"))
        assert calls(platform) == ["startStream", "postMessage"]
    await channel.edit(await channel.send(draft("One two")), draft("One two three"))
    assert calls(platform) == ["postMessage", "update"]


async def test_stream_in_a_channel_is_for_the_person_being_answered(channel, platform, draft):
    to, there = Address("slack", Slack.group, thread=Slack.thread), {"thread": Slack.thread}
    await channel.send(draft("Nobody asked", to=to))
    async with listening(channel, platform):
        asked = platform.say("why?", group=True, mention=True, **there)
        await heard(platform, asked, platform.say("hm", sender=Slack.stranger, group=True, **there))
    await channel.typing(to, asked, True)
    id = await channel.send(draft("One two", to=to))
    assert platform.streamed == {id: platform.person}


@pytest.mark.parametrize(
    ("is_agent", "working", "idle"), [(True, "processing", "active"), (False, "is working…", "")]
)
async def test_status_lasts_as_long_as_the_turn(channel, platform, draft, is_agent, working, idle):
    platform.is_agent, to = is_agent, draft("").to
    await channel.typing(to, to.thread, True)
    await channel.delete(to, await channel.send(draft("One two")))
    assert platform.statuses == {to.thread: working}
    await channel.typing(to, to.thread, False)
    assert platform.statuses == {to.thread: idle}


async def test_reaction_shows_the_work_where_there_is_no_status(channel, platform, draft):
    to = draft("").to
    await channel.typing(DIRECT, to.thread, True)
    assert calls(platform) == ["reactions.add"]
    platform.faults["assistant.threads.setStatus"] = "method_deprecated"
    for on in (False, True):
        calls(platform)
        await channel.typing(to, to.thread, on)
    assert calls(platform) == ["reactions.add"] and platform.marks


async def test_stop_button_is_the_stop_command_in_its_thread(channel, platform):
    platform.is_agent = True
    async with listening(channel, platform) as link:
        await heard(platform, platform.press_stop(platform.group, platform.thread))
    (got,) = link.received
    assert (got.text, got.addressed, got.sender.address.thread) == ("/stop", True, platform.thread)


async def test_table_is_text_where_the_workspace_refuses_the_block(channel, platform):
    message = Outgoing(to=DIRECT, text=TABLE, key="")
    assert kinds(platform, await channel.send(message)) == ["rich_text", "table"]
    platform.unknown_blocks.add("table")
    calls(platform)
    for tries in (2, 1):
        assert kinds(platform, await channel.send(message)) == ["rich_text"]
        assert len(calls(platform)) == tries and "1  2" in platform.texts()[-1]


async def test_retry_after_a_fault_at_slack_does_without_the_newer_blocks(channel, platform):
    message = Outgoing(to=DIRECT, text=TABLE, key="")
    platform.faults["chat.postMessage"] = "internal_error"
    with pytest.raises(ConnectionError):
        await channel.send(message)
    platform.faults.clear()
    assert kinds(platform, await channel.send(message)) == ["rich_text"]


async def test_sent_file_gives_its_messages_id_if_slack_tells_it(channel, platform):
    file = OutgoingFile(to=DIRECT, key="", name="a.txt", mime_type="text/plain", data=b"a")
    assert await channel.send_file(file) == platform.messages[0].id
    platform.faults["files.info"] = "ratelimited"
    assert await channel.send_file(file) is None and len(platform.messages) == 2
