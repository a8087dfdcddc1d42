"""Posting, editing and deleting messages, in the best form that Slack takes."""

import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio

from ...core import Address, Button, Outgoing, RateLimited, Undeliverable, utf16_length
from .api import BlocksRefused, CallFailed, CallRefused, Json, WebApi
from .markup import Rendered, render
from .recent import Recent
from .streams import Streams

log = logging.getLogger(__name__)

LIMIT = 4000

# Slack names no limit for blocks, but refuses them from about 13,000 characters, JSON included.
_MAX_BLOCK_CHARACTERS = 12_000
_EDIT_SECONDS = 1.3  # 50 edits a minute, for all chats together.
_APPEND_SECONDS = 0.65  # 100 additions to streams a minute, likewise.
_PREVIEW_SECONDS = 15
_ASK_AGAIN_SECONDS = 600
_NATIVE = "table and Markdown blocks"
_STILL_STREAMING = "streaming_state_conflict"


class Poster:
    """Writes one app's messages. What Slack refuses in a newer form is sent as rich text."""

    def __init__(self, api: WebApi, streams: Streams) -> None:
        self._api = api
        self._streams = streams
        self._refused = Recent[str, bool](_ASK_AGAIN_SECONDS)
        self._paces = Recent[str, float](_PREVIEW_SECONDS)
        """For each chat that is showing a preview, the pause that its method needs."""

    def measure(self, text: str, markdown: bool) -> int:
        rendered = render(text, markdown, native=not self._refused.get(_NATIVE))
        as_json = len(json.dumps(rendered.blocks)) * LIMIT // _MAX_BLOCK_CHARACTERS + 1
        return max(utf16_length(rendered.text), as_json)

    def edit_seconds(self, chat: str) -> float:
        paces = {chat: _EDIT_SECONDS} | self._paces.fresh()
        return sum(each for each in paces.values() if each == paces[chat])

    async def send(self, message: Outgoing) -> str:
        if id := await self._streams.start(message):
            self._paces.put(message.to.chat, _APPEND_SECONDS)
            return id
        post = partial(
            self._api.call,
            "chat.postMessage",
            channel=message.to.chat,
            thread_ts=message.to.thread,
            mrkdwn=False,
            # Slack would visit any link that the model was talked into writing.
            unfurl_links=False,
            unfurl_media=False,
        )
        return str((await self._write(post, message))["ts"])

    async def edit(self, id: str, message: Outgoing) -> None:
        if await self._streams.extend(id, message):
            self._paces.put(message.to.chat, _APPEND_SECONDS)
            return
        self._paces.put(message.to.chat, _EDIT_SECONDS)
        await self._after_stream(message.to, id, partial(self._update, id, message))

    async def delete(self, to: Address, id: str) -> None:
        remove = partial(
            self._api.call, "chat.delete", channel=to.chat, ts=id, ignore_error="message_not_found"
        )
        await self._after_stream(to, id, remove)

    async def _after_stream(
        self, to: Address, id: str, change: Callable[[], Awaitable[object]]
    ) -> None:
        """Change a message once it is not streaming, even if an earlier process began that."""
        with suppress(CallRefused, RateLimited):  # The change will tell whether this matters.
            await self._streams.stop(to, id)
        try:
            await change()
        except CallRefused as error:
            if error.code != _STILL_STREAMING:
                raise
            await self._streams.stop(to, id, even_unknown=True)
            await change()

    async def _update(self, id: str, message: Outgoing) -> None:
        # Link previews can be turned off only in posting, so a streamed message gets no link.
        # The gateway then posts the answer, and deletes the preview.
        links = not self._streams.began_as_stream(message.to, id)
        if not (links or message.draft) and (await _rendered(message)).has_links:
            raise Undeliverable("Slack would visit the links in a streamed message")
        update = partial(self._api.call, "chat.update", channel=message.to.chat, ts=id)
        await self._write(update, message, links=links)

    async def _write(
        self, call: Callable[..., Awaitable[Json]], message: Outgoing, *, links: bool = True
    ) -> Json:
        rendered = await _rendered(message, native=not self._refused.get(_NATIVE), links=links)
        try:
            return await call(**_fields(rendered, message.buttons))
        except (BlocksRefused, CallFailed) as error:
            if rendered.is_rich_text:
                raise
            # A mismatch concerns only this message, whose rich text has to stay rich text.
            if error.code != "block_mismatch":
                log.debug("slack: doing without %s for a while: %s", _NATIVE, error)
                self._refused.put(_NATIVE, True)
            if isinstance(error, CallFailed):
                raise
        return await call(**_fields(await _rendered(message, links=links), message.buttons))


async def _rendered(message: Outgoing, *, native: bool = False, links: bool = True) -> Rendered:
    work = partial(render, message.text, message.markdown, native=native, links=links)
    return await anyio.to_thread.run_sync(work)


def _fields(rendered: Rendered, buttons: tuple[Button, ...]) -> Json:
    actions = [{"type": "actions", "elements": [_button(each) for each in buttons]}]
    return {
        "blocks": rendered.blocks + actions if buttons else rendered.blocks,
        "text": rendered.summary,
        "parse": "none",  # An edit has another default, which looks for names in the text.
    }


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label, "emoji": False}
    return {"type": "button", "text": label, "action_id": button.value, "value": button.value}
