"""Sending and receiving through one Discord bot."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import PurePosixPath
from urllib.parse import quote

import anyio

from ...core import (
    Address,
    Attachment,
    Button,
    Channel,
    Link,
    Outgoing,
    OutgoingFile,
    Storage,
    Undeliverable,
    utf16_length,
)
from .api import DiscordApi, Json, Rejected
from .backlog import Backlog
from .connection import HEARTBEAT, DiscordConnection
from .directory import Directory
from .events import UNREADABLE, is_from_a_person
from .interactions import Interactions
from .markup import NO_PINGS, DiscordMarkdown, literal
from .menu import Menu
from .posting import Poster
from .reader import file_in
from .settings import DiscordSettings

log = logging.getLogger(__name__)

_NO_EMBEDS = 1 << 2  # Discord visits the links that it previews.
_NO_NOTIFICATION = 1 << 12
_UNKNOWN_MESSAGE = 10008
_NOT_PERMITTED = (50001, 50013)
# For lack of a permission, and for a kind of message that takes no replies.
_CANNOT_REPLY = (160002, 50035)
_BOOSTED_TIER = 2
_BOOSTED_FILE_BYTES = 24 * 2**20  # Such servers take more, but a request ends at 25 MiB.
_BUTTONS_IN_A_ROW = 5


class DiscordChannel(Channel):
    """The channel for one Discord bot. Its session and backlog survive reconnects."""

    name = "discord"
    settings: DiscordSettings
    limit = 2000
    max_buttons = 25
    max_file_bytes = 10 * 2**20
    typing_seconds = 8

    def __init__(self, settings: DiscordSettings, storage: Storage) -> None:
        self.settings = settings
        self.identity = settings.bot_id
        self._edit_seconds = settings.streaming.edit_throttle_ms / 1000
        self._api = DiscordApi(settings)
        self._connection = DiscordConnection(settings, self._api)
        self._directory = Directory(self._api, settings.bot_id)
        self._backlog = Backlog(settings, self._api, self._directory, storage)
        self._menu = Menu(self._api)
        self._poster = Poster(self._api, settings.bot_id)

    async def run(self, link: Link) -> None:
        async with anyio.create_task_group() as tasks:
            interactions = Interactions(self._api, self._backlog, link, tasks)
            ready = anyio.Event()

            def on_event(event: str, data: Json) -> None:
                link.alive()
                ready.set()
                try:
                    self._route(event, data, interactions)
                except UNREADABLE:
                    log.exception("discord: skipped an event that could not be read")

            async def serve() -> None:
                await ready.wait()
                tasks.start_soon(self._menu.keep_current, link)
                await self._backlog.process(link)

            tasks.start_soon(serve)
            await self._connection.listen(on_event)
            tasks.cancel_scope.cancel()

    def _route(self, event: str, data: Json, interactions: Interactions) -> None:
        self._directory.forget_outdated(event, data)
        if event == "READY":  # A new session. A resumed one is told what it missed.
            self._backlog.note_gap()
        elif event == "MESSAGE_CREATE":
            self._backlog.add(data)
        elif event == "MESSAGE_UPDATE":
            # Pins and link previews come as updates too, but leave no time of editing.
            if data.get("edited_timestamp") and is_from_a_person(data):
                self._backlog.add_edit(data)
        elif event in ("MESSAGE_DELETE", "MESSAGE_DELETE_BULK"):
            self._backlog.add_deletion(data)
        elif event in ("GUILD_CREATE", "GUILD_UPDATE"):
            if data.get("premium_tier", 0) >= _BOOSTED_TIER and self.settings.uses_servers:
                self.max_file_bytes = _BOOSTED_FILE_BYTES
        elif event == "INTERACTION_CREATE":
            interactions.handle(data)
        elif event == HEARTBEAT:
            self._backlog.note_heartbeat()

    async def check(self) -> bool:
        await self._api.call("GET", "/users/@me/guilds")
        return True

    def measure(self, text: str, markdown: bool) -> int:
        return utf16_length(_rendered(text, markdown))  # The markup counts too.

    def order_of(self, id: str) -> int:
        return int(id) if id.isdecimal() else 0  # A snowflake begins with its time.

    def edit_seconds(self, to: Address) -> float:
        return self._edit_seconds

    async def send(self, message: Outgoing) -> str:
        path, body = f"{_path(message.to)}/messages", await _body(message)
        if message.reply_to:
            quoted = {"message_id": message.reply_to, "fail_if_not_exists": False}
            try:
                return await self._poster.post(
                    path, message.key, body | {"message_reference": quoted}
                )
            except Rejected as refusal:
                if refusal.code not in _CANNOT_REPLY:
                    raise
        return await self._poster.post(path, message.key, body)

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._api.call("PATCH", f"{_path(message.to)}/messages/{id}", await _body(message))

    async def delete(self, to: Address, id: str) -> None:
        try:
            await self._api.call("DELETE", f"{_path(to)}/messages/{id}")
        except Rejected as refusal:
            if refusal.code != _UNKNOWN_MESSAGE:
                raise

    async def send_file(self, file: OutgoingFile) -> str:
        attachment = {"id": "0", "filename": file.name}
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", file.name, re.ASCII):
            # Discord simplifies any other name. A title is kept as it is.
            attachment["title"] = PurePosixPath(file.name).stem
        body = {"attachments": [attachment], "allowed_mentions": NO_PINGS}
        upload = (file.name, file.data, file.mime_type)
        return await self._poster.post(f"{_path(file.to)}/messages", file.key, body, upload)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        async with aclosing(self._api.download(await self._file_url(attachment.ref))) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _file_url(self, ref: str) -> str:
        """Return a file's address. It expires, and reading its message again gives a fresh one."""
        channel, message, id = ref.split("/")
        try:
            found = await self._api.call("GET", f"/channels/{channel}/messages/{message}")
        except Rejected as refusal:
            if refusal.code not in _NOT_PERMITTED:
                raise
            if url := self._directory.file_url(ref):
                return url
            raise Undeliverable("the bot lacks Read Message History in that channel") from None
        if not (file := file_in(found, id)):
            raise Undeliverable("the file has been removed")
        return file.url

    async def typing(self, to: Address, id: str, on: bool) -> None:
        if on:  # It cannot be turned off, and fades within ten seconds.
            await self._api.call("POST", f"{_path(to)}/typing")

    async def react(self, to: Address, id: str) -> None:
        await self._api.call("PUT", f"{_path(to)}/messages/{id}/reactions/{quote('👌')}/@me")

    async def react_queued(self, to: Address, id: str) -> None:
        await self._api.call("PUT", f"{_path(to)}/messages/{id}/reactions/{quote('👀')}/@me")

    async def close(self) -> None:
        await self._api.close()


def _path(to: Address) -> str:
    id = to.thread or to.chat
    if not re.fullmatch(r"[0-9]+", id):
        raise Undeliverable("a Discord channel or thread is named by its id, which is a number")
    return f"/channels/{id}"


def _rendered(text: str, markdown: bool) -> str:
    return DiscordMarkdown().render(text) if markdown else literal(text)


async def _body(message: Outgoing) -> Json:
    return {
        "content": await anyio.to_thread.run_sync(_rendered, message.text, message.markdown),
        "components": _rows(message.buttons),
        "allowed_mentions": NO_PINGS,
        "flags": _NO_EMBEDS | (_NO_NOTIFICATION if message.quiet else 0),
    }


def _rows(buttons: tuple[Button, ...]) -> list[Json]:
    keys = [{"type": 2, "style": 2, "label": b.label, "custom_id": b.value} for b in buttons]
    starts = range(0, len(keys), _BUTTONS_IN_A_ROW)
    return [{"type": 1, "components": keys[n : n + _BUTTONS_IN_A_ROW]} for n in starts]
