"""Sending and receiving through one WeCom bot."""

import logging
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass

import anyio
import httpx2

from ...core import (
    Address,
    Attachment,
    Channel,
    Link,
    Misconfigured,
    Outgoing,
    OutgoingFile,
    Storage,
    Undeliverable,
)
from .cards import MAX_BUTTONS, CardPress, card_for, long_labels, press_in
from .chats import Chats
from .connection import ACK_SECONDS, PING_SECONDS, Connection, Evicted, Json, open_connection
from .evictions import Evictions
from .markup import rendered
from .media import MAX_FILE_BYTES, Downloads, upload
from .posting import post, require_room
from .receiving import Backlog, answer_press
from .recent import Recent
from .settings import WeComSettings
from .streams import Streams

log = logging.getLogger(__name__)

_LAST_HAND_OVER_SECONDS = 2
_MOST_PRESSES = 100
_PRESSES_AT_ONCE = 8
_REMEMBERED_TEXTS = 100


@dataclass(frozen=True, slots=True)
class _Session:
    connection: Connection
    streams: Streams


class WeComChannel(Channel):
    """The channel for one WeCom bot. WeCom gives sent messages no ids, so theirs are made up."""

    name = "wecom"
    settings: WeComSettings
    limit = 18_000  # A message may have 20,480 bytes. The rest is for a list of long labels.
    max_buttons = MAX_BUTTONS
    max_file_bytes = MAX_FILE_BYTES
    patience = 3 * (PING_SECONDS + ACK_SECONDS)
    needs_connection = True
    downloads_on_arrival = True

    def __init__(self, settings: WeComSettings, storage: Storage) -> None:
        self.settings = settings
        self.identity = settings.bot_id
        self._storage = storage
        self._tls = httpx2.create_ssl_context()
        self._downloads = Downloads(self._tls)
        self._chats = Chats(storage, settings.bot_id)
        self._backlog = Backlog(self._chats, self._downloads)
        self._evictions = Evictions()
        self._session: _Session | None = None
        self._awaiting_card = Recent[None](_REMEMBERED_TEXTS)
        """The keys of messages whose text has arrived, so that a retry sends only the card."""

    async def run(self, link: Link) -> None:
        self._evictions.raise_while_paused()
        try:
            async with open_connection(self.settings.websocket_url, self._tls) as connection:
                await self._serve(link, connection)
        except ExceptionGroup as errors:
            # WeCom hangs up after either of these, and that must not hide them.
            if errors.subgroup(Evicted):
                raise self._evictions.note() from None
            raise (errors.subgroup(Misconfigured) or errors).exceptions[0] from None
        finally:
            self._session = None
            self._chats.forget_callbacks()
            with anyio.move_on_after(_LAST_HAND_OVER_SECONDS, shield=True):
                await self._backlog.hand_over(link)

    async def _serve(self, link: Link, connection: Connection) -> None:
        assert self.settings.secret, "the settings check this"
        presses, waiting = anyio.create_memory_object_stream[tuple[str, CardPress]](_MOST_PRESSES)

        def on_callback(req_id: str, body: Json) -> None:
            if body.get("msgtype") != "event":
                self._backlog.add(link, req_id, body)
            elif pressed := press_in(body):
                try:
                    presses.send_nowait((req_id, pressed))
                except anyio.WouldBlock:
                    log.warning("wecom: skipped a press, since %d wait", _MOST_PRESSES)

        async def answer_presses() -> None:
            async for req_id, pressed in waiting:
                await answer_press(link, connection, req_id, pressed)

        async with presses, waiting, anyio.create_task_group() as tasks:
            tasks.start_soon(connection.read, on_callback)
            await connection.subscribe(self.identity, self.settings.secret.get_secret_value())
            streams = Streams(connection, self._chats, self._storage, self.identity)
            self._session = _Session(connection, streams)
            link.alive()
            tasks.start_soon(streams.sweep_for_ever)
            tasks.start_soon(self._backlog.hand_over_for_ever, link)
            for _ in range(_PRESSES_AT_ONCE):
                tasks.start_soon(answer_presses)
            await connection.ping_for_ever(link.alive)

    async def check(self) -> bool:
        """Test only that WeCom can be reached, since subscribing would evict a running gateway."""
        async with open_connection(self.settings.websocket_url, self._tls):
            return False

    def measure(self, text: str, markdown: bool) -> int:
        """Return the bytes of a text as it is sent."""
        return len(rendered(text, markdown).encode(errors="replace"))

    def edit_seconds(self, to: Address) -> float:
        return self._chats[to.chat].rate.seconds_between_drafts()

    async def send(self, message: Outgoing) -> str:
        await self._put(id := uuid.uuid4().hex, message, is_new=True)
        return id

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._put(id, message, is_new=False)

    async def _put(self, id: str, message: Outgoing, *, is_new: bool) -> None:
        text = await anyio.to_thread.run_sync(_content_of, message)
        streams = self._connected().streams
        if message.draft:
            await streams.show(id, message, text, is_new=is_new)
            return
        callback = self._chats.answered_by(message)
        if message.key in self._awaiting_card:
            pass
        elif not is_new:
            if not await streams.finish_draft(id, text):
                raise Undeliverable("WeCom changes a message only while it streams")
        elif not await streams.replace_status(callback, text):
            await self._post({"msgtype": "markdown", "markdown": {"content": text}}, message)
        if callback:
            callback.answered_at = anyio.current_time()
        if message.buttons:
            await self._post_card(message)

    async def _post_card(self, message: Outgoing) -> None:
        self._awaiting_card[message.key] = None
        try:
            await self._post(card_for(message), message)
        except Undeliverable as error:  # The text has arrived, and can be answered in words.
            log.warning("wecom: a message in %s has no buttons: %s", message.to, error)
        self._awaiting_card.pop(message.key, None)

    async def delete(self, to: Address, id: str) -> None:
        await self._connected().streams.withdraw(id)

    async def send_file(self, file: OutgoingFile) -> None:
        require_room(self._chats[file.to.chat])
        await self._post(await upload(self._connected().connection, file), file)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._downloads.content(attachment)

    async def close(self) -> None:
        if lost := len(self._backlog):
            log.error("wecom: messages that could not be stored are lost: %d", lost)
        await self._downloads.close()

    def _connected(self) -> _Session:
        if not self._session:
            raise ConnectionError("the long connection was closed")
        return self._session

    async def _post(self, body: Json, message: Outgoing | OutgoingFile) -> None:
        await post(self._connected().connection, self._chats, body, message)


def _content_of(message: Outgoing) -> str:
    text, labels = rendered(message.text, message.markdown), long_labels(message)
    return f"{text}\n\n{rendered(labels, markdown=False)}" if labels else text
