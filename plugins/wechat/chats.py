"""What the channel keeps of a login: its cursor, and each chat's token, count and last messages."""

import hashlib
import logging
import time
from contextlib import suppress
from dataclasses import asdict, replace
from typing import NamedTuple

import anyio
from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from ...core import Quoted, Storage
from .reading import Received

log = logging.getLogger(__name__)

QUOTA = 10
"""How many messages WeChat takes for a person after each of theirs."""

_BUSY_STEP_SECONDS = 60
_MOST_CHATS = 500
_MOST_RECENT = 100
_MOST_PROGRESS = 20
_LONGEST_QUOTE = 8000
_QUOTED = TypeAdapter(Quoted)


class Progress(NamedTuple):
    """How much of an outgoing message has been sent, and the id of its latest piece."""

    characters: int = 0
    files: int = 0
    id: str = ""


class Chat(BaseModel):
    """The stored state of one person's chat."""

    context_token: str = Field("", repr=False)
    written_at: float = 0
    sends_left: int = 0
    refusal: str = ""
    """Why nothing is sent until the person writes again, whatever is left."""
    busy_at: float = 0
    """When the person last wrote or, to the minute, a turn of theirs was last running."""
    recent: dict[str, tuple[str, ...]] = {}
    """The ids of the latest messages of both sides, oldest first, each with its ``marks``."""
    progress: dict[str, Progress] = {}
    """By ``Outgoing.key``, oldest first."""


class Chats:
    """The state of one login, under keys that begin with a digest of its token.

    Only the daemon that polls uses it, so memory holds the truth and the store a copy. A write that
    fails is only logged: raising after a send would have that message sent again.
    """

    def __init__(self, storage: Storage, bot_token: str) -> None:
        self._storage = storage
        self._prefix = f"{hashlib.sha256(bot_token.encode()).hexdigest()[:16]}/"
        self._chats: dict[str, Chat] = {}
        self._in_order = anyio.Lock()
        self.cursor = ""

    def __getitem__(self, person: str) -> Chat:
        """Return a chat as it is now, to be read. One that is unknown has no token."""
        return self._chats.get(person) or Chat()

    async def load(self) -> None:
        """Read what is stored, which another daemon may have changed. Delete another login's."""
        async with self._in_order:
            earlier = await self._storage.get("login")
            if earlier != self._prefix:
                for key in await self._storage.scan(earlier) if isinstance(earlier, str) else ():
                    await self._storage.put(key, None)
                await self._storage.put("login", self._prefix)
            self.cursor = str(await self._storage.get(f"{self._prefix}cursor") or "")
            stored = await self._storage.scan(prefix := f"{self._prefix}chat/")
            for key, value in stored.items():
                with suppress(ValidationError):  # The person's next message replaces it.
                    self._chats[key.removeprefix(prefix)] = Chat.model_validate(value)

    async def save_cursor(self, cursor: str) -> None:
        self.cursor = cursor
        await self._put("cursor", cursor)

    async def note_received(self, message: Received, *, is_admitted: bool) -> str:
        """Renew a chat's quota, unless the message is a copy. Return the id of its first copy."""
        chat = self._chats.setdefault(person := message.person, Chat())
        if message.id in chat.recent:
            return message.id
        chat.context_token = message.context_token or chat.context_token
        for id, marks in chat.recent.items():
            if not set(marks).isdisjoint(message.marks):
                await self._save(person)
                return id
        chat.written_at, chat.sends_left, chat.refusal = time.time(), QUOTA, ""
        chat.busy_at = chat.written_at
        said = Quoted(id=message.id, author=person, text=message.text)
        said = replace(said, attachments=message.attachments)
        await self._remember(person, message.id, message.marks, said if is_admitted else None)
        if len(self._chats) > _MOST_CHATS:
            await self._forget(min(self._chats, key=lambda each: self._chats[each].written_at))
        return message.id

    async def note_sent(self, person: str, key: str, progress: Progress, words: str) -> None:
        """Count a piece of an outgoing message, and keep its words for a quote."""
        chat = self[person]
        chat.sends_left -= 1
        chat.progress = dict([*(chat.progress | {key: progress}).items()][-_MOST_PROGRESS:])
        await self._remember(person, progress.id, (), Quoted(id=progress.id, text=words))

    async def note_busy(self, person: str) -> None:
        if (chat := self._chats.get(person)) and time.time() > chat.busy_at + _BUSY_STEP_SECONDS:
            chat.busy_at = time.time()
            await self._save(person)

    async def note_refused(self, person: str, written_at: float, refusal: str) -> None:
        """Stop sending to a person, unless they have written since ``written_at``."""
        if (chat := self[person]).written_at == written_at:
            chat.refusal = refusal
            await self._save(person)

    async def said(self, person: str, id: str) -> Quoted | None:
        """Return one of a chat's latest messages, or None if it is not kept."""
        if id in self[person].recent:
            with suppress(ValidationError):
                stored = await self._storage.get(f"{self._prefix}said/{person}/{id}")
                return _QUOTED.validate_python(stored)
        return None

    async def _remember(
        self, person: str, id: str, marks: tuple[str, ...], said: Quoted | None
    ) -> None:
        (recent := self[person].recent)[id] = marks
        if len(recent) > _MOST_RECENT:
            del recent[oldest := next(iter(recent))]
            await self._put(f"said/{person}/{oldest}", None)
        await self._save(person)
        if said:
            await self._put(
                f"said/{person}/{id}", asdict(said) | {"text": said.text[:_LONGEST_QUOTE]}
            )

    async def _forget(self, person: str) -> None:
        for id in self._chats.pop(person).recent:
            await self._put(f"said/{person}/{id}", None)
        await self._put(f"chat/{person}", None)

    async def _save(self, person: str) -> None:
        await self._put(f"chat/{person}", self[person].model_dump(mode="json"))

    async def _put(self, key: str, value: JsonValue) -> None:
        try:
            with anyio.CancelScope(shield=True):  # What it records has happened.
                async with self._in_order:
                    await self._storage.put(self._prefix + key, value)
        except Exception as error:
            log.warning("wechat: %s could not be stored: %s", key, error)
