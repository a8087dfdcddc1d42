"""Sending and receiving through one Discord bot."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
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
    RateLimited,
    Storage,
    Undeliverable,
    utf16_length,
)
from .api import DiscordApi, Json, Rejected
from .backlog import Backlog
from .connection import HEARTBEAT, DiscordConnection
from .events import UNREADABLE, files_of
from .interactions import Interactions, menu
from .markup import NO_PINGS, DiscordMarkdown, literal
from .settings import DiscordSettings

log = logging.getLogger(__name__)

_NO_EMBEDS = 1 << 2  # Discord visits the links that it previews.
_UNKNOWN_MESSAGE = 10008
_MAY_NOT_REPLY = 160002
_BUTTONS_IN_A_ROW = 5


class DiscordChannel(Channel):
    """The channel for one Discord bot. Its session and backlog survive reconnects."""

    name = "discord"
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
        self._backlog = Backlog(settings, self._api, storage)
        self._menu: list[Json] = []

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
                tasks.start_soon(self._publish_menu, link)
                await self._backlog.process(link)

            tasks.start_soon(serve)
            await self._connection.listen(on_event)
            tasks.cancel_scope.cancel()

    def _route(self, event: str, data: Json, interactions: Interactions) -> None:
        if event == "READY":  # A new session. A resumed one is told what it missed.
            self._backlog.note_gap()
        elif event == "MESSAGE_CREATE":
            self._backlog.add(data)
        elif event == "INTERACTION_CREATE":
            interactions.handle(data)
        elif event == HEARTBEAT:
            self._backlog.note_heartbeat()

    async def _publish_menu(self, link: Link) -> None:
        if (wanted := menu(link.commands)) == self._menu:
            return
        try:
            application = await self._api.call("GET", "/applications/@me")
            await self._api.call("PUT", f"/applications/{application['id']}/commands", wanted)
            self._menu = wanted
        except (Undeliverable, RateLimited, ConnectionError) as error:
            log.warning("discord: the slash commands were not updated: %s", error)

    async def check(self) -> bool:
        await self._api.call("GET", "/users/@me/guilds")
        return True

    def measure(self, text: str, markdown: bool) -> int:
        return utf16_length(_rendered(text, markdown))  # The markup counts too.

    def edit_seconds(self, to: Address) -> float:
        return self._edit_seconds

    async def send(self, message: Outgoing) -> str:
        path, body = f"{_path(message.to)}/messages", await _body(message) | _nonce(message.key)
        if message.reply_to:
            quoted = {"message_id": message.reply_to, "fail_if_not_exists": False}
            try:
                sent = await self._api.call("POST", path, body | {"message_reference": quoted})
                return str(sent["id"])
            except Rejected as refusal:
                if refusal.code != _MAY_NOT_REPLY:
                    raise
        return str((await self._api.call("POST", path, body))["id"])

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._api.call("PATCH", f"{_path(message.to)}/messages/{id}", await _body(message))

    async def delete(self, to: Address, id: str) -> None:
        try:
            await self._api.call("DELETE", f"{_path(to)}/messages/{id}")
        except Rejected as refusal:
            if refusal.code != _UNKNOWN_MESSAGE:
                raise

    async def send_file(self, file: OutgoingFile) -> None:
        body = {"attachments": [{"id": 0, "filename": file.name}], "allowed_mentions": NO_PINGS}
        upload = (file.name, file.data, file.mime_type)
        await self._api.call("POST", f"{_path(file.to)}/messages", body | _nonce(file.key), upload)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        # A file's address expires, and reading its message again gives a fresh one.
        channel, message, id = attachment.ref.split("/")
        found = await self._api.call("GET", f"/channels/{channel}/messages/{message}")
        if not (url := next((file["url"] for file in files_of(found) if file["id"] == id), None)):
            raise Undeliverable("the file has been removed")
        async with aclosing(self._api.download(url)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def typing(self, to: Address, id: str, on: bool) -> None:
        if on:  # It cannot be turned off, and fades within ten seconds.
            await self._api.call("POST", f"{_path(to)}/typing")

    async def react(self, to: Address, id: str) -> None:
        await self._api.call("PUT", f"{_path(to)}/messages/{id}/reactions/{quote('👌')}/@me")

    async def close(self) -> None:
        await self._api.close()


def _path(to: Address) -> str:
    id = to.thread or to.chat
    if not re.fullmatch(r"[0-9]+", id):
        raise Undeliverable("a Discord channel or thread is named by its id, which is a number")
    return f"/channels/{id}"


def _nonce(key: str) -> Json:
    """Return the fields that make Discord ignore a repeated send with the same key."""
    return {"nonce": key[:25], "enforce_nonce": True}


def _rendered(text: str, markdown: bool) -> str:
    return DiscordMarkdown().render(text) if markdown else literal(text)


async def _body(message: Outgoing) -> Json:
    return {
        "content": await anyio.to_thread.run_sync(_rendered, message.text, message.markdown),
        "components": _rows(message.buttons),
        "allowed_mentions": NO_PINGS,
        "flags": _NO_EMBEDS,
    }


def _rows(buttons: tuple[Button, ...]) -> list[Json]:
    keys = [{"type": 2, "style": 2, "label": b.label, "custom_id": b.value} for b in buttons]
    starts = range(0, len(keys), _BUTTONS_IN_A_ROW)
    return [{"type": 1, "components": keys[n : n + _BUTTONS_IN_A_ROW]} for n in starts]
