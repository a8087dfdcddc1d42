"""Sending and receiving through one Slack app in one workspace."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

import anyio

from ...core import (
    Address,
    Attachment,
    Channel,
    Link,
    Outgoing,
    OutgoingFile,
    RateLimited,
    Storage,
    Undeliverable,
)
from .api import WebApi
from .backlog import Backlog, Bookmark
from .directory import Directory
from .events import TIMESTAMP, EventReader
from .listener import SlackListener
from .posting import LIMIT, Poster
from .settings import SlackSettings
from .socket_mode import PING_SECONDS
from .status import AgentStatus
from .streams import Streams

WORKING = "hourglass_flowing_sand"
SEEN = "ok_hand"
QUEUED = "eyes"

_SHARE_SECONDS = 3
_SHARE_POLL_SECONDS = 0.7


class SlackChannel(Channel):
    """The channel for one Slack app."""

    name = "slack"
    settings: SlackSettings
    command_prefix = "!"
    limit = LIMIT
    max_buttons = 25
    max_file_bytes = 100 * 2**20  # Slack takes more, but a file is held in memory.
    patience = 4 * PING_SECONDS

    def __init__(self, settings: SlackSettings, storage: Storage) -> None:
        self.settings = settings
        self._storage = storage
        self._api = WebApi(settings)
        self._directory = Directory(self._api)
        self._status = AgentStatus(self._api)
        self._streams = Streams(self._api, self._status)
        self._poster = Poster(self._api, self._streams)

    async def run(self, link: Link) -> None:
        app = await self._api.call("auth.test")
        self.identity, self._streams.team = app["user_id"], app.get("team_id", "")
        bookmark = Bookmark(self._storage, self.identity)
        await bookmark.load(self._api.now())
        reader = EventReader(self.identity, self._directory, link)
        backlog = Backlog(self._api, self.settings)
        await SlackListener(self._api, link, reader, bookmark, backlog, self._streams).run()

    async def check(self) -> bool:
        await self._api.call("auth.test")
        await self._api.socket_url()  # Tries the app token. Nothing connects to it.
        return True

    def measure(self, text: str, markdown: bool) -> int:
        return self._poster.measure(text, markdown)

    def order_of(self, id: str) -> int:
        digits = id.replace(".", "")  # A ts always has six decimals.
        return int(digits) if digits.isdecimal() else 0

    def edit_seconds(self, to: Address) -> float:
        return self._poster.edit_seconds(to.chat)

    async def send(self, message: Outgoing) -> str:
        return await self._poster.send(message)

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._poster.edit(id, message)

    async def delete(self, to: Address, id: str) -> None:
        await self._poster.delete(to, id)

    async def send_file(self, file: OutgoingFile) -> str | None:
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
        return await self._message_of(ticket["file_id"], file.to.chat)

    async def _message_of(self, file: str, chat: str) -> str | None:
        """Wait briefly for a file's message, which Slack posts once it has scanned the file."""
        with suppress(Exception), anyio.move_on_after(_SHARE_SECONDS):  # It is sent in any case.
            while True:
                shares = (await self._api.call("files.info", file=file))["file"].get("shares", {})
                for by_chat in shares.values():
                    if chat in by_chat:
                        return str(by_chat[chat][0]["ts"])
                await anyio.sleep(_SHARE_POLL_SECONDS)
        return None

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        found = await self._api.call("files.info", file=attachment.ref)
        async with aclosing(self._api.download(found["file"])) as chunks:
            async for chunk in chunks:
                yield chunk

    async def typing(self, to: Address, id: str, on: bool) -> None:
        """Show or clear a reaction and, in a thread, the status.

        The reaction works everywhere, and outlasts a status that a message clears or that expires.
        """
        if on:
            self._streams.answering(to, id)
            await self._status.show(to)
            await self._add_reaction(to, id, WORKING)
            return
        try:
            await self._change_reaction("reactions.remove", to, id, WORKING, "no_reaction")
        finally:
            await self._status.clear(to)

    async def react(self, to: Address, id: str) -> None:
        await self._add_reaction(to, id, SEEN)

    async def react_queued(self, to: Address, id: str) -> None:
        if not TIMESTAMP.fullmatch(id):
            raise Undeliverable("a slash command leaves no message to react to")
        await self._add_reaction(to, id, QUEUED)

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
