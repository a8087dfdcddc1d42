"""Previews and statuses as streams, none of which is left spinning.

A stream is a reply whose whole text is replaced by each frame, until one finishes it. It cannot be
deleted, so a preview or an answer takes over the stream of a status instead of leaving it behind.
"""

import logging
import math
import uuid
from dataclasses import dataclass, field
from typing import NoReturn

import anyio

from ...core import Outgoing, Phrase, RateLimited, Storage, Undeliverable, language_of
from .chats import Callback, Chat, Chats
from .connection import Connection, Refusal
from .posting import reply, require_room

log = logging.getLogger(__name__)

# WeCom ignores a last frame without a visible character, and the stream goes on spinning.
_WITHDRAWN = "…"
_OVERDUE = Phrase(
    "⏳ This is taking a while. Anything further will come as a new message.",
    "⏳ 耗时较长，后续内容会另发一条消息。",
)
_SWEEP_SECONDS = 10
_MOST_SWEEPS = 30
# A turn often ends just after a message, and a status that began then would be left behind.
_STATUS_AFTER_MESSAGE_SECONDS = 10


@dataclass(eq=False, slots=True)
class _Stream:
    id: str
    chat: Chat
    callback: Callback
    draft: str = ""
    """The id of the draft that it shows."""
    is_status: bool = False
    is_broken: bool = False
    """It may be finished, but is not to be trusted with an answer."""
    overdue_text: str = _WITHDRAWN
    sweeps: int = 0
    lock: anyio.Lock = field(default_factory=anyio.Lock)

    @property
    def is_usable(self) -> bool:
        return self.callback.is_fresh and not self.is_broken


class Streams:
    """The open streams of one connection.

    Each is stored before its first frame and until its last, so that the next connection, on any
    daemon, finishes those that this one leaves.
    """

    def __init__(self, connection: Connection, chats: Chats, storage: Storage, bot_id: str) -> None:
        self._connection = connection
        self._chats = chats
        self._storage = storage
        self._prefix = f"stream:{bot_id}:"
        self._own = uuid.uuid4().hex[:12]
        """Begins the id of each stream that this connection opens."""
        self._open: dict[str, _Stream] = {}

    async def show(self, draft: str, message: Outgoing, text: str, *, is_new: bool) -> None:
        """Show a draft's text. Raises Undeliverable if it has no stream, or the chat no room."""
        chat = self._chats[message.to.chat]
        if not chat.rate.has_room_for_draft():
            raise Undeliverable("the rest of the chat's rate limit is kept for answers")
        stream = self._of_draft(draft)
        if not stream and (is_new or message.quiet):
            if not (callback := self._chats.answered_by(message)):
                raise Undeliverable("WeCom streams only in reply to a recent message")
            if message.quiet and not self._has_place_for_status(callback):
                return
            stream = self._status_on(callback) or await self._begin(chat, callback)
            stream.draft, stream.is_status = draft, message.quiet
        if not stream:
            raise Undeliverable("the stream has ended")
        stream.overdue_text = _OVERDUE(language_of(message.text))
        try:
            await self._send(stream, text, finish=False)
        except BaseException as error:
            # The gateway never learns the id of a new draft that failed, so it cannot remove it.
            stream.is_broken |= is_new
            if isinstance(error, RateLimited):  # Waiting it out would hold up the answer too.
                raise Undeliverable("the chat is rate limited") from None
            raise

    async def finish_draft(self, draft: str, text: str) -> bool:
        """Make an answer of a preview. Return False if the answer has to be sent separately."""
        return await self._finish_with(self._of_draft(draft), text)

    async def replace_status(self, callback: Callback | None, text: str) -> bool:
        """Put an answer in the place of a status. Return False if it has to be sent separately."""
        return await self._finish_with(self._status_on(callback) if callback else None, text)

    async def withdraw(self, draft: str) -> None:
        """Take a draft's words away, and finish its stream if it still has one."""
        if stream := self._of_draft(draft):
            stream.is_broken = True
            await self._close(stream)

    async def sweep_for_ever(self) -> NoReturn:
        """Finish what earlier connections left open, and then each stream that runs out of time."""
        has_adopted = False
        while True:
            try:
                if not has_adopted:
                    await self._adopt_stored()
                    has_adopted = True
            except Exception as error:
                log.debug("wecom: the streams that were left open cannot be read yet: %r", error)
            async with anyio.create_task_group() as tasks:
                for stream in self._open.values():
                    if not stream.is_usable:
                        tasks.start_soon(self._sweep, stream)
            await anyio.sleep(_SWEEP_SECONDS)

    async def _sweep(self, stream: _Stream) -> None:
        stream.sweeps += 1
        try:
            await (self._close if stream.sweeps <= _MOST_SWEEPS else self._forget)(stream)
        except Exception as error:
            log.debug("wecom: a stream in %s is not finished yet: %r", stream.chat.id, error)

    async def _adopt_stored(self) -> None:
        for key, record in (await self._storage.scan(self._prefix)).items():
            match key.removeprefix(self._prefix), record:
                case id, [str(chat), str(req_id)] if not id.startswith(self._own):
                    callback = Callback(req_id, fresh_until=-math.inf)
                    self._open[id] = _Stream(id, self._chats[chat], callback)

    def _of_draft(self, draft: str) -> _Stream | None:
        return next((each for each in self._open.values() if each.draft == draft), None)

    def _usable_on(self, callback: Callback) -> list[_Stream]:
        return [
            each for each in self._open.values() if each.callback is callback and each.is_usable
        ]

    def _status_on(self, callback: Callback) -> _Stream | None:
        return next((each for each in self._usable_on(callback) if each.is_status), None)

    def _has_place_for_status(self, callback: Callback) -> bool:
        is_soon = anyio.current_time() < callback.answered_at + _STATUS_AFTER_MESSAGE_SECONDS
        return not (is_soon or self._usable_on(callback))

    async def _begin(self, chat: Chat, callback: Callback) -> _Stream:
        id = self._own + uuid.uuid4().hex[:20]
        await self._storage.put(self._prefix + id, [chat.id, callback.req_id])
        stream = self._open[id] = _Stream(id, chat, callback)
        return stream

    async def _finish_with(self, stream: _Stream | None, text: str) -> bool:
        if not (stream and stream.is_usable):
            return False
        require_room(stream.chat)
        try:
            await self._send(stream, text, finish=True)
        except (Undeliverable, TimeoutError):
            stream.is_broken = True
            return False
        return True

    async def _send(self, stream: _Stream, text: str, *, finish: bool) -> None:
        async with stream.lock:
            if not (stream.id in self._open and stream.is_usable):
                raise Undeliverable("the stream has ended")
            try:
                await self._frame(stream, text, finish=finish)
            except Refusal:
                stream.is_broken = True
                raise
            if finish:
                await self._forget(stream)

    async def _close(self, stream: _Stream) -> None:
        async with stream.lock:
            if stream.id not in self._open:
                return
            try:
                text = _WITHDRAWN if stream.is_broken else stream.overdue_text
                await self._frame(stream, text, finish=True)
            except Refusal as refusal:
                log.debug("wecom: a stream in %s cannot be finished: %s", stream.chat.id, refusal)
            await self._forget(stream)

    async def _frame(self, stream: _Stream, text: str, *, finish: bool) -> None:
        body = {"msgtype": "stream", "stream": {"id": stream.id, "finish": finish, "content": text}}
        await reply(self._connection, stream.chat, stream.callback.req_id, body)

    async def _forget(self, stream: _Stream) -> None:
        # If the record stays, the next connection overwrites the stream. So a failure here must
        # reach the outbox, which then sends the answer again.
        self._open.pop(stream.id, None)
        await self._storage.put(self._prefix + stream.id, None)
