"""What the gateway needs from a database."""

import hashlib
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from pydantic import JsonValue

from ...core.changes import Change
from ...core.channel import Button
from ...core.conversation import Conversation, Progress, Session
from ...core.conversation_service import TranscriptEntry
from ...core.endings import Ending
from ...core.language import Language
from ...core.messages import Address, Message, Reply, Result, Usage
from ...core.revisions import Revision
from .search import SearchIndex
from .transcripts import TranscriptTables

OUTBOX_FILES = "outbox"
REPAIRED = "repaired"
"""The space that says, by key, when a damaged conversation was reset. ``doctor`` reads it."""

DeliveryPermission = Literal["go", "wait", "gone"]


@dataclass(frozen=True, slots=True)
class OutboxItem:
    """A text or a file that is waiting to be delivered. Its field names are stored."""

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
    is_question: bool = False
    """It is never cut short, since a person may answer it."""
    conversation: str = ""
    """The key of the conversation whose turn said it, if any. The store fills this in."""
    agent: str = ""
    """The agent that a reply to it goes to, if any."""
    quiet: bool = False
    """It should not ring the phone."""
    language: Language | None = None
    """That of its turn, for the notice if it is refused."""
    unprompted: bool = False
    """It answers nothing that was written in its chat."""
    attached: tuple[tuple[str, str], ...] = ()
    """The files that go with the text's last part: the key of each one's content, and its name."""

    @property
    def channel_key(self) -> str:
        """The key under which its channel is given its next part, or the file."""
        part = hashlib.sha256(f"{self.key}:{self.sent}".encode()).hexdigest()[:32]
        return self.key if self.is_file else part


@dataclass(frozen=True, slots=True)
class Overview:
    """How many messages a transcript holds, and when it last grew."""

    key: str
    messages: int
    last_active: float


@dataclass(frozen=True, slots=True)
class Pending:
    """A stored message that has no outcome yet, with all that its turn has stored so far."""

    message: Message
    progress: Progress = field(default_factory=Progress)
    replies: tuple[Reply, ...] = ()
    change: Change | None = None
    """If set, the turn makes this change, and the message's text is only a label."""
    ending: Ending | None = None
    """How it is to end, if it has been stopped."""


@dataclass(frozen=True, slots=True)
class Charge:
    """What one model call cost, and whom."""

    session_key: str
    day: str
    agent: str
    model: str
    usage: Usage


Values = Sequence[tuple[str, str, JsonValue]]
"""Values to store, each with its space and key."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Commit:
    """Things that reach the disk together or not at all."""

    message: Message | None = None
    replies: Sequence[Reply] = ()
    first_items: Sequence[OutboxItem | None] = ()
    """For each reply, the first of its items. By that, a channel can find the reply's entry."""
    partial: str = ""
    """What was previewed of an answer that has been stopped."""
    summary: tuple[str, OutboxItem | None] | None = None
    """The line that ends the turn, with its item if it is sent."""
    items: Sequence[OutboxItem] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The content of the items that are files, by key."""
    progress: Progress | None = None
    charges: Sequence[Charge] = ()
    values: Values = ()
    revisions: Sequence[Revision] = ()
    """The revisions that are done with. One that has been revised again since stays."""
    conversation: Conversation | None = None
    sessions: Sequence[Session] = ()
    """New or retitled sessions of the conversation. The last becomes its current one."""
    result: Result | None = None
    history_start: int | None = None
    """With a result, the length that the history had before the agent was given the message."""
    successor: str | None = None
    """The id of a steering message that is in the history by now, so a crash must not rerun it."""
    id: bytes = field(default_factory=lambda: os.urandom(16))
    """Makes it safe to repeat, since a lost connection leaves it unknown whether it happened."""


class Store(Protocol):
    """The gateway's durable state. A write is on disk when its method returns.

    Every method raises StoreUnavailable rather than wait for a broken database, and its subclass
    StoreDamaged for a row or page that cannot be read.
    """

    @property
    def search(self) -> SearchIndex:
        """The full-text index of the transcripts."""

    @property
    def transcripts(self) -> TranscriptTables:
        """The transcripts with their records of work, and their list."""

    async def accept(
        self, message: Message, values: Values = (), change: Change | None = None
    ) -> bool:
        """Add a message to the inbox and the transcript. Return False if its id is known."""

    async def accept_ahead(
        self,
        message: Message,
        values: Values,
        begin: Callable[[], None],
        change: Change | None = None,
    ) -> bool:
        """Do as ``accept``, and for a new message call ``begin`` while the disk is syncing.

        If this raises after ``begin``, the message has been written and must be withdrawn.
        """

    def unconfirmed(self, message: Message) -> AbstractContextManager[None]:
        """Have ``commit`` and ``check_hold`` wait, for this message, until the block has ended."""

    async def withdraw(self, id: str) -> None:
        """Remove a message that was refused after all, with its line in the transcript."""

    async def merge(self, message: Message, others: Sequence[str]) -> None:
        """Replace a waiting message with one that stands for the others too, outcome included."""

    async def piece(self, id: str) -> Message | None:
        """Return a message as its sender now has it, without any that were merged into it."""

    async def pieces(self, id: str) -> list[Message]:
        """Return the ``piece`` of each message that was merged into this one, and then its own."""

    async def revise(self, piece: Message, revision: Revision) -> None:
        """Keep a message's new state and its revision, and show an edit in the transcript."""

    async def revisions(self, key: str) -> list[Revision]:
        """Return a conversation's revisions that the agent has yet to learn of, oldest first."""

    async def apply_revisions(self, message: Message, applied: Sequence[Revision]) -> None:
        """Replace a message that the agent has yet to be given, and forget these revisions."""

    async def commit(self, commit: Commit) -> None:
        """Write a commit. Raises TurnAbandoned if another daemon has taken its turn over."""

    async def check_hold(self, message: Message) -> None:
        """Raise TurnAbandoned if another daemon has taken a message's turn over."""

    async def save_stops(self, endings: Mapping[str, Ending]) -> None:
        """Record, by id, how messages that were stopped are to end, for ``pending`` to return."""

    async def share_token(self) -> None:
        """Make the generated token the same on every daemon that shares the store."""

    async def pending(self) -> list[Pending]:
        """Return the messages without an outcome, oldest first. A damaged one is marked failed."""

    async def message(self, id: str) -> Message | None: ...

    async def result(self, id: str) -> Result | None: ...

    async def conversation(self, key: str) -> Conversation:
        """Return a conversation, or a blank one for a key that was never used."""

    async def session(self, key: str) -> Session | None:
        """Return a conversation's current session, or None before its first is stored."""

    async def earlier_sessions(self, key: str) -> list[Session]:
        """Return all of a conversation's sessions but the current one."""

    async def projects(self) -> list[str]:
        """Return the folder of every project that any conversation has a session in."""

    async def drop_sessions(self, sessions: Sequence[Session]) -> None: ...

    async def transcript(self, key: str, last: int) -> list[TranscriptEntry]:
        """Return the end of a transcript, oldest first, each message followed by its replies."""

    async def overviews(self, last: int, key: str = "") -> list[Overview]:
        """Return the overviews of the latest transcripts, or only of the one with that key."""

    async def keys_containing(self, text: str) -> list[str]:
        """Return the keys of the transcripts that have a text in their key."""

    async def erase(self, key: str, through: str) -> None:
        """Remove a conversation's words from its transcript, the inbox and the search index.

        That goes up to and including the message with the id ``through``.
        """

    async def usage(self, key: str) -> Usage: ...

    async def spent_since(self, day: str) -> Usage:
        """Return the total from a day on. Turns ask this, so it never waits behind a listing."""

    async def spending(
        self, by: Literal["day", "agent", "model", "session_key"], since: str
    ) -> dict[str, Usage]:
        """Return what was spent from a day on, summed by one column."""

    async def daily_spending(self, since: str) -> dict[tuple[str, str], Usage]:
        """Return what was spent from a day on, by day and model."""

    async def undelivered(self) -> list[OutboxItem]:
        """Return the items that this daemon still has to deliver, oldest first."""

    async def outgoing(self) -> list[OutboxItem]:
        """Return the items that any daemon still has to deliver, oldest first."""

    async def undeliverable(self) -> list[tuple[OutboxItem, str]]:
        """Return the items that were given up on, oldest first, each with its error."""

    async def delivery_permission(self, item: OutboxItem) -> DeliveryPermission:
        """Return ``wait`` behind another daemon's item for the chat, ``gone`` if it took this."""

    async def set_aside(self, item: OutboxItem) -> None:
        """Let the chat's later items go ahead of one that is held, also on other daemons."""

    async def is_sending_elsewhere(self, to: Address) -> bool:
        """Return whether another daemon has items left to send to a chat."""

    async def save_progress(self, item: OutboxItem, sent_as: str = "") -> None:
        """Record how much of an item has been sent, and that it is on its way.

        ``sent_as`` is the id of the part that has just arrived, as for ``note_sent``.
        """

    async def settle(self, item: OutboxItem, error: str | None, sent_as: str = "") -> None:
        """Record that an item arrived, its last part with that id, or why it never will."""

    async def note_sent(self, id: str, agent: str) -> None:
        """Record whose message an id from ``message_id`` is. It is kept as long as the inbox."""

    async def sender_of(self, id: str) -> str | None:
        """Return the agent that sent the message with such an id, if one did."""

    async def history_times(self, files: Sequence[str]) -> dict[str, float]:
        """Return when each of these histories last grew, of those that the store holds."""

    async def restore_history(self, file: str) -> int | None:
        """Put a damaged file right if the store holds its history. Return the stored length."""

    async def history_tail(self, file: str, size: int) -> bytes | None:
        """Return the last bytes of a history, or None if the store holds no histories."""

    def note_mended_history(self, file: str) -> None:
        """Let a file that was restored and then mended replace the stored history at a commit."""

    async def prune_histories(self, before: float) -> None:
        """Delete the histories unused since then, where the store holds them."""

    async def prune(self, inbox_before: float, transcripts_before: float) -> int:
        """Delete a batch of finished messages and of transcript entries from before those times.

        Return how many, which is 0 once none are left. An entry is kept as long as its message.
        """

    async def get(self, space: str, key: str) -> JsonValue:
        """Return a stored value, or None."""

    async def put(self, space: str, key: str, value: JsonValue) -> None:
        """Store a value. None removes the key."""

    async def put_if_absent(self, space: str, key: str, value: JsonValue) -> bool:
        """Store a value unless the key has one. Return whether this call stored it."""

    async def remove(self, space: str, key: str) -> bool:
        """Remove a key. Return whether this call removed it."""

    async def scan(
        self, space: str, prefix: str = "", last: int = -1, before: str = ""
    ) -> dict[str, JsonValue]:
        """Return the values whose keys have a prefix, in order: all, or the last few before one."""

    async def get_bytes(self, space: str, key: str) -> bytes | None: ...

    async def put_bytes(self, space: str, key: str, data: bytes | None) -> None: ...
