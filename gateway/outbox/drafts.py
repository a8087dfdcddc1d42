"""What a chat is shown in passing. Any of it may be dropped, and none of it delays a reply long."""

import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from ...core import Address, Channel, Outgoing, RateLimited
from ...core.channel import message_id
from ...core.text.media_lines import take_media
from ..store import Store
from .rendering import or_plain, splitter_for

DRAFTS = "drafts"

# A reply that is finished within this time is sent once, with no preview before it.
_GRACE_SECONDS = 0.5
_REMOVAL_TRIES = 5


class BestEffortAction(ABC):
    """Something shown in a chat in passing. Its sender performs it whenever it is ``due``."""

    paced = False
    """Counts against the chat's edit rate."""

    def __init__(self, to: Address) -> None:
        self.to = to
        self.due = 0.0
        self.done = False
        self.wake: Callable[[], None] = lambda: None

    @abstractmethod
    async def perform(self, channel: Channel) -> None: ...

    def failed(self) -> None:
        self.done = True

    def replied(self) -> None:
        """Learn that a message has gone to the chat."""
        return

    def _schedule(self, due: float) -> None:
        self.due = due
        self.wake()


class OneOffAction(BestEffortAction):
    """One call, made after the replies that are waiting."""

    def __init__(self, to: Address, call: Callable[[Channel], Awaitable[None]]) -> None:
        super().__init__(to)
        self._call = call

    async def perform(self, channel: Channel) -> None:
        await self._call(channel)
        self.done = True


class Typing(BestEffortAction):
    """The sign that a message is being worked on, repeated as often as the platform needs."""

    def __init__(self, to: Address, message_id: str, *, shown: bool) -> None:
        super().__init__(to)
        self._message_id = message_id
        self._wanted = True
        self._shown = shown
        self._repeats = False

    def end(self) -> None:
        self._wanted, self.done = False, not self._shown
        self._schedule(0.0)

    def replied(self) -> None:
        if self._repeats:  # Such platforms clear the sign with every message.
            self.due = 0.0

    async def perform(self, channel: Channel) -> None:
        on, self._shown, self._repeats = self._wanted, True, bool(channel.typing_seconds)
        self.due = anyio.current_time() + (channel.typing_seconds or math.inf)
        try:
            await channel.typing(self.to, self._message_id, on)
        except RateLimited:
            self.due = 0.0
            raise
        self.done = not on

    def failed(self) -> None:
        self.done = not self._wanted and self.due > 0


class Draft(BestEffortAction):
    """A message that is edited in place, then either becomes a reply or is removed.

    Its id is kept on disk meanwhile, so that one left by a crash is removed at the next start.
    """

    paced = True

    def __init__(
        self,
        to: Address,
        store: Store,
        key: str,
        reply_to: str = "",
        id: str = "",
        *,
        agent: str = "",
        quiet: bool = False,
    ) -> None:
        super().__init__(to)
        self.id = id
        self.due = math.inf
        self._store = store
        self._reply_to = reply_to
        self._agent = agent
        self._quiet = quiet
        self._key = key
        self._pieces: list[str] = []
        self._shown = ""
        self._growing = True
        self._ended = self._is_stored = False
        self._removals = 0

    def extend(self, text: str, not_before: float = 0.0) -> None:
        self._pieces.append(text)
        if self.due == math.inf and self._growing:
            now = anyio.current_time()
            self._schedule(now if self.id else max(not_before, now + _GRACE_SECONDS))

    def clear(self) -> None:
        """Drop the text. The message stays a moment, since other text usually follows."""
        self._pieces.clear()
        if self._growing:
            self._schedule(anyio.current_time() + _GRACE_SECONDS if self.id else math.inf)

    def freeze(self) -> None:
        """Stop editing, because a reply is on its way to take this message over."""
        self._growing, self.due = False, math.inf

    def end(self) -> None:
        """Remove the message, unless a reply has taken it over."""
        self._pieces.clear()
        self._growing, self._ended, self.paced = False, True, False
        self._schedule(0.0)

    async def remember(self) -> None:
        await self._store.put(DRAFTS, self._key, [str(self.to), self.id])
        self._is_stored = True

    async def forget(self) -> bool:
        """Stop being a draft. Return False if another daemon has taken it over to remove it."""
        is_ours = await self._store.remove(DRAFTS, self._key) or not self._is_stored
        self.id, self._shown, self._is_stored = "", "", False
        return is_ours

    def failed(self) -> None:
        # A send that timed out may have arrived, and another try would show the text twice.
        self._growing = self._growing and bool(self.id)
        if self._ended and self.due > 0:
            self._removals += 1
            self.done = self._removals >= _REMOVAL_TRIES
            self.due = anyio.current_time() + 2**self._removals

    async def perform(self, channel: Channel) -> None:
        ended, self.due = self._ended, math.inf
        try:
            await self._show(channel, "".join(self._pieces)[: 2 * channel.limit])
        except RateLimited:
            self.due = 0.0 if self._growing or self._ended else math.inf
            raise
        self.done = ended

    async def _show(self, channel: Channel, text: str) -> None:
        if text := take_media(text)[0].strip():  # A preview is completed with its file lines.
            splitter = splitter_for(channel, text, markdown=True)
            text = (await anyio.to_thread.run_sync(splitter.part_at, 0)).text
        if not text and self.id:
            await channel.delete(self.to, self.id)
            await self.forget()
        elif text and not self.id and await self._store.is_sending_elsewhere(self.to):
            # The reply that takes this message over would stand above those earlier ones.
            if self._growing:
                self.due = anyio.current_time() + _GRACE_SECONDS
        elif text and text != self._shown:
            key = uuid.uuid4().hex
            message = Outgoing(
                to=self.to,
                text=text,
                key=key,
                reply_to=self._reply_to,
                draft=True,
                quiet=self._quiet,
            )
            if self.id:
                await or_plain(partial(channel.edit, self.id), message)
            else:
                self.id = await or_plain(channel.send, message)
                await self.remember()
                if self._agent:  # A person may reply to an answer before it is finished.
                    await self._store.note_sent(message_id(channel, self.to, self.id), self._agent)
            self._shown = text
