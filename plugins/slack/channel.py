"""Sending and receiving through one Slack app in one workspace."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

import anyio

from ...core import (
    Address,
    Attachment,
    Button,
    Channel,
    Link,
    Outgoing,
    OutgoingFile,
    RateLimited,
    Storage,
    utf16_length,
)
from .api import Json, WebApi
from .backlog import Bookmark
from .directory import Directory
from .events import TIMESTAMP, EventReader
from .listener import SlackListener
from .markup import rich_text, summary, visible
from .settings import SlackSettings
from .socket_mode import PING_SECONDS

WORKING = "hourglass_flowing_sand"
SEEN = "ok_hand"

# Slack names no limit for blocks, but refuses them from about 13,000 characters, JSON included.
_MAX_BLOCK_CHARACTERS = 12_000
_EDIT_SECONDS = 1.3  # 50 edits a minute, for all chats together.
_STREAMING_SECONDS = 15


class SlackChannel(Channel):
    """The channel for one Slack app. Chats that stream at once share Slack's limit on edits."""

    name = "slack"
    command_prefix = "!"
    limit = 4000
    max_buttons = 25
    max_file_bytes = 100 * 2**20  # Slack takes more, but a file is held in memory.
    patience = 4 * PING_SECONDS

    def __init__(self, settings: SlackSettings, storage: Storage) -> None:
        self.settings = settings
        self._storage = storage
        self._api = WebApi(settings)
        self._directory = Directory(self._api)
        self._edited: dict[str, float] = {}

    async def run(self, link: Link) -> None:
        self.identity = (await self._api.call("auth.test"))["user_id"]
        bookmark = Bookmark(self._storage, self.identity)
        await bookmark.load(self._api.now())
        reader = EventReader(self.identity, self._directory, link)
        await SlackListener(self._api, link, reader, bookmark).run()

    async def check(self) -> bool:
        await self._api.call("auth.test")
        await self._api.socket_url()  # Tries the app token. Nothing connects to it.
        return True

    def measure(self, text: str, markdown: bool) -> int:
        block = rich_text(text, markdown)
        as_json = len(json.dumps(block)) * self.limit // _MAX_BLOCK_CHARACTERS + 1
        return max(utf16_length(visible(block)), as_json)

    def edit_seconds(self, to: Address) -> float:
        recent = time.monotonic() - _STREAMING_SECONDS
        self._edited = {chat: when for chat, when in self._edited.items() if when > recent}
        return _EDIT_SECONDS * len(self._edited.keys() | {to.chat})

    async def send(self, message: Outgoing) -> str:
        sent = await self._api.call(
            "chat.postMessage",
            channel=message.to.chat,
            thread_ts=message.to.thread,
            **await _content(message),
            mrkdwn=False,
            # Slack would visit any link that the model was talked into writing.
            unfurl_links=False,
            unfurl_media=False,
        )
        return str(sent["ts"])

    async def edit(self, id: str, message: Outgoing) -> None:
        self._edited[message.to.chat] = time.monotonic()
        content = await _content(message)
        await self._api.call("chat.update", channel=message.to.chat, ts=id, **content)

    async def delete(self, to: Address, id: str) -> None:
        await self._api.call(
            "chat.delete", channel=to.chat, ts=id, ignore_error="message_not_found"
        )

    async def send_file(self, file: OutgoingFile) -> None:
        ticket = await self._api.call(
            "files.getUploadURLExternal", filename=file.name, length=len(file.data)
        )
        await self._api.upload(ticket["upload_url"], file.data)
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": ticket["file_id"], "title": file.name}],
            channel_id=file.to.chat,
            thread_ts=file.to.thread,
        )

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        found = await self._api.call("files.info", file=attachment.ref)
        async with aclosing(self._api.download(found["file"])) as chunks:
            async for chunk in chunks:
                yield chunk

    async def typing(self, to: Address, id: str, on: bool) -> None:
        """Add or remove a reaction, which stands in for the typing indicator that apps lack."""
        if on:
            await self._add_reaction(to, id, WORKING)
        else:
            await self._change_reaction("reactions.remove", to, id, WORKING, "no_reaction")

    async def react(self, to: Address, id: str) -> None:
        await self._add_reaction(to, id, SEEN)

    async def _add_reaction(self, to: Address, id: str, name: str) -> None:
        with suppress(RateLimited):  # Reactions have a limit of their own, and no reply needs one.
            await self._change_reaction("reactions.add", to, id, name, "already_reacted")

    async def _change_reaction(
        self, method: str, to: Address, id: str, name: str, ignore_error: str
    ) -> None:
        if TIMESTAMP.fullmatch(id):  # A slash command leaves no message behind.
            await self._api.call(
                method, channel=to.chat, timestamp=id, name=name, ignore_error=ignore_error
            )

    async def close(self) -> None:
        await self._api.close()


async def _content(message: Outgoing) -> Json:
    block = await anyio.to_thread.run_sync(rich_text, message.text, message.markdown)
    buttons = [{"type": "actions", "elements": [_button(each) for each in message.buttons]}]
    return {
        "blocks": [block, *buttons] if message.buttons else [block],
        "text": summary(block),
        "parse": "none",  # An edit has another default, which looks for names in the text.
    }


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label, "emoji": False}
    return {"type": "button", "text": label, "action_id": button.value, "value": button.value}
