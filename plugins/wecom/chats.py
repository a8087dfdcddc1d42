"""What is known of each chat: the callbacks that can be replied to, and its rate limit."""

import math
from dataclasses import dataclass, field

import anyio

from ...core import Outgoing, OutgoingFile, Storage
from .rate_limit import RateLimit
from .recent import Recent

# WeCom's plugin gives a stream six minutes. Ours are finished by five, and none begins later.
_FRESH_SECONDS = 285
_MOST_CHATS = 1000
_CALLBACKS_PER_CHAT = 30


@dataclass(eq=False, slots=True)
class Callback:
    """The frame that brought a person's message. A reply to that message repeats its ``req_id``."""

    req_id: str
    fresh_until: float
    answered_at: float = -math.inf

    @property
    def is_fresh(self) -> bool:
        """Whether a reply to it can be trusted to be shown. WeCom may drop a late one silently."""
        return anyio.current_time() < self.fresh_until


@dataclass(eq=False, slots=True)
class Chat:
    """A direct chat, whose id is the person's, or a group."""

    id: str
    has_written: bool = False
    """Whether a message has come from it since the channel was created."""
    is_group: bool = False
    callbacks: Recent[Callback] = field(default_factory=lambda: Recent(_CALLBACKS_PER_CHAT))
    """By the id of the message, from the present connection only."""
    rate: RateLimit = field(default_factory=RateLimit)

    @property
    def latest_callback(self) -> Callback | None:
        return next(reversed(self.callbacks.values()), None)


class Chats:
    """The chats that were active last. Each group's latest ``req_id`` is also stored."""

    def __init__(self, storage: Storage, bot_id: str) -> None:
        self._storage = storage
        self._prefix = f"group:{bot_id}:"
        self._chats = Recent[Chat](_MOST_CHATS)

    def __getitem__(self, id: str) -> Chat:
        chat = self._chats[id] = self._chats.get(id) or Chat(id)
        return chat

    def note_message(self, id: str, message_id: str, req_id: str, *, is_group: bool) -> None:
        chat = self[id]
        chat.has_written, chat.is_group = True, is_group
        chat.callbacks[message_id] = Callback(req_id, anyio.current_time() + _FRESH_SECONDS)

    def answered_by(self, message: Outgoing | OutgoingFile) -> Callback | None:
        """Return the callback that a message answers, by default the latest, if that is fresh."""
        chat = self[message.to.chat]
        named = chat.callbacks.get(message.reply_to) if isinstance(message, Outgoing) else None
        found = named or chat.latest_callback
        return found if found and found.is_fresh and not message.unprompted else None

    def forget_callbacks(self) -> None:
        for chat in self._chats.values():
            chat.callbacks.clear()

    async def store_req_id(self, group: str, req_id: str) -> None:
        await self._storage.put(self._prefix + group, req_id)

    async def latest_req_id(self, chat: Chat) -> str:
        """Return the ``req_id`` of a group's latest message, however old, or else ""."""
        if latest := chat.latest_callback:
            return latest.req_id
        return str(await self._storage.get(self._prefix + chat.id) or "")
