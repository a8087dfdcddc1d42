"""Where a message runs. On one machine that is always here; in a cluster it may be any daemon."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from ...core import Message, Refused
from ...core.endings import Ending
from ..store import Pending, Values
from .feed import Feed
from .open_turns import ConversationQueue, OpenTurn

ProcessQueue = Callable[[ConversationQueue], Awaitable[None]]
"""Runs a queue's turns in order, until it is empty or the daemon is shutting down."""
RunAtOnce = Callable[[OpenTurn], None]
"""Starts a turn that waits in no queue."""


@dataclass(frozen=True, slots=True)
class Arrival:
    """A message on its way into the store."""

    pending: Pending
    values: Values
    """Stored in the same transaction."""
    immediate: bool
    """It runs at once, instead of waiting in its conversation's queue."""
    is_command: bool
    watched: bool
    """Somebody will watch it from its first event, so it may not begin before they can."""
    refusal: Callable[[int, int], Refused | None]
    """Checks the limits, given the unfinished messages in all and those queued in its chat."""


@dataclass(frozen=True, slots=True)
class QueueEntry:
    """A message in a conversation's queue, on whichever daemon."""

    message: Message
    running: bool
    stopping: bool
    position: int | None = None
    """Its place in the line of conversations that wait because every place is taken."""


def entries_of(queue: ConversationQueue | None) -> list[QueueEntry]:
    """Return what is in one of this daemon's queues."""
    if queue is None:
        return []
    return [
        QueueEntry(
            turn.message,
            turn is queue.running,
            turn.control.ending is not None,
            turn.feed.position() if turn.feed.position else None,
        )
        for turn in queue
    ]


class Coordinator(Protocol):
    """Stores arriving messages, and hands each conversation to one daemon at a time.

    It puts the turns that this daemon is to run into ``OpenTurns``, and has the inbox run them.
    ``local.LocalCoordinator`` serves SQLite, and ``cluster.coordinator`` PostgreSQL.
    """

    async def recover(self, is_immediate: Callable[[Pending], bool]) -> None:
        """Take on what an earlier run left unfinished. Call this before ``add``."""

    def start(self, process: ProcessQueue, run_at_once: RunAtOnce) -> None:
        """Begin to hand over work. Until now, messages were only stored."""

    async def add(self, arrival: Arrival) -> Feed | None:
        """Store a message and return its feed, or None if its id is known. Raises Refused."""

    def turn_ended(self, turn: OpenTurn) -> None:
        """Learn that one of this daemon's turns is over."""

    async def follow(self, id: str) -> Feed | None:
        """Return the feed of any stored message, or None if there is no such message."""

    async def request_stops(self, endings: Mapping[str, Ending]) -> bool:
        """Store, by id, how turns are to end, for whoever runs them. Return whether any is open.

        Raises StoreUnavailable, after telling the other daemons as far as that is possible.
        """

    async def entries(self, key: str) -> list[QueueEntry]:
        """Return what is in a conversation's queue, in order. Raises StoreUnavailable."""

    async def running(self) -> list[Message]:
        """Return the message that is running in each conversation that has one."""

    async def counts(self) -> tuple[int, int]:
        """Return how many messages are running, and how many are waiting."""

    def stop_taking_work(self) -> None:
        """Leave further conversations to the other daemons, if there are any."""

    async def drain(self) -> None:
        """Wait, after this daemon's turns have ended, for whatever else a clean stop needs."""

    async def close(self) -> None:
        """Let go of the callers whose turns will not end before this daemon does."""
