"""What the gateway needs from a database."""

import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from pydantic import JsonValue

from ...core.channel import Button
from ...core.conversation import Conversation, Progress
from ...core.conversation_service import TranscriptEntry
from ...core.messages import Address, Message, Reply, Result, Usage

OUTBOX_FILES = "outbox"

DeliveryPermission = Literal["go", "wait", "gone"]


@dataclass(frozen=True, slots=True)
class OutboxItem:
    """Something in the outbox."""

    to: Address
    text: str
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    markdown: bool = True
    reply_to: str = ""
    buttons: tuple[Button, ...] = ()
    is_notice: bool = False
    """The gateway's own words, which may name chat commands."""
    is_file: bool = False
    """Then ``text`` is its name, and its content is stored under its key."""
    sent: int = 0
    """How many characters of a long text have been delivered."""


@dataclass(frozen=True, slots=True)
class Overview:
    """A transcript in brief."""

    key: str
    messages: int
    """How many were received."""
    last_active: float


@dataclass(frozen=True, slots=True)
class Pending:
    """A message without an outcome, as found at start-up."""

    message: Message
    progress: Progress
    replies: tuple[Reply, ...]


@dataclass(frozen=True, slots=True)
class Charge:
    """What one model call cost, and whom."""

    session_key: str
    day: str
    agent: str
    model: str
    usage: Usage


Values = Sequence[tuple[str, str, JsonValue]]
"""Each a space, a key and what to put there."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Commit:
    """Things that reach the disk together or not at all."""

    message: Message | None = None
    replies: Sequence[Reply] = ()
    items: Sequence[OutboxItem] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The content of the items that are files, by key."""
    progress: Progress | None = None
    charges: Sequence[Charge] = ()
    values: Values = ()
    conversation: Conversation | None = None
    result: Result | None = None
    id: bytes = field(default_factory=lambda: os.urandom(16))
    """Makes it safe to repeat, since a lost connection leaves it unknown whether it happened."""


class Store(Protocol):
    """Every method raises StoreUnavailable rather than wait for a broken database."""

    async def accept(self, message: Message, values: Values = ()) -> bool:
        """Add to the inbox and the transcript. False if the id is already known."""

    async def accept_ahead(
        self, message: Message, values: Values, begin: Callable[[], None]
    ) -> bool:
        """The same, but for a new message ``begin`` is called while the disk is still syncing."""

    async def merge(self, message: Message, others: Sequence[str]) -> None:
        """Replace a waiting message with one that stands for the others too, outcome included."""

    async def commit(self, commit: Commit) -> None: ...

    async def pending(self) -> list[Pending]:
        """Oldest first."""

    async def message(self, id: str) -> Message | None: ...

    async def result(self, id: str) -> Result | None: ...

    async def conversation(self, key: str) -> Conversation:
        """A key that was never used gives a blank conversation."""

    async def transcript(self, key: str, last: int) -> list[TranscriptEntry]:
        """Each message followed by its replies, oldest first."""

    async def overviews(self, last: int, key: str = "") -> list[Overview]:
        """Of every transcript, the latest first, or only of the one with that key."""

    async def erase(self, key: str, through: str) -> None:
        """Remove a transcript's entries, up to and including those of the message with that id."""

    async def usage(self, key: str) -> Usage: ...

    async def spending(
        self, by: Literal["day", "agent", "session_key"], since: str
    ) -> dict[str, Usage]:
        """From a day on."""

    async def undelivered(self) -> list[OutboxItem]:
        """Oldest first, without those that were given up on."""

    async def undeliverable(self) -> list[tuple[OutboxItem, str]]:
        """Oldest first, each with its error."""

    async def delivery_permission(self, item: OutboxItem) -> DeliveryPermission:
        """Whether another node has an earlier item for the chat, or has taken this one over."""

    async def save_progress(self, item: OutboxItem) -> None:
        """Record how much of a item has been sent, and that it is on its way."""

    async def settle(self, item: OutboxItem, error: str | None) -> None:
        """Record that a item arrived, or why it never will."""

    async def prune_histories(self, before: float) -> None:
        """Delete the histories unused since then, where the store holds them."""

    async def prune(self, inbox_before: float, transcripts_before: float) -> int:
        """Delete a batch of finished messages and of transcript lines from before those times.

        Returns how many, so 0 at the end. A line outlasts its message, which it dates.
        """

    async def get(self, space: str, key: str) -> JsonValue: ...

    async def put(self, space: str, key: str, value: JsonValue) -> None: ...

    async def put_if_absent(self, space: str, key: str, value: JsonValue) -> bool:
        """Store a value unless the key has one. Return whether this call stored it."""

    async def scan(
        self, space: str, prefix: str = "", last: int = -1, before: str = ""
    ) -> dict[str, JsonValue]: ...

    async def get_bytes(self, space: str, key: str) -> bytes | None: ...

    async def put_bytes(self, space: str, key: str, data: bytes | None) -> None: ...
