"""The turns that this daemon has taken on and not yet ended, and the queues that they wait in."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio

from ...core import Language, Message
from ...core.endings import Ending
from ..base.tasks import Signal
from ..store import Pending
from .feed import Feed
from .steps import Steps


class TurnControl:
    """How a turn is stopped from outside. The first request wins, and is never taken back."""

    def __init__(self) -> None:
        self._ending: Ending | None = None
        self._stopped = Signal()
        self._external_waits = 0

    @property
    def ending(self) -> Ending | None:
        """How the turn was asked to end, if it was."""
        return self._ending

    @property
    def waits_externally(self) -> bool:
        """Whether the turn is waiting for a person, a plugin or another agent, and not for pi."""
        return self._external_waits > 0

    def stop(self, ending: Ending) -> None:
        if self._ending is None:
            self._ending = ending
            self._stopped.notify()

    @contextmanager
    def on_stop(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have a function called if the turn is stopped during the block, or was before it."""
        if self._ending:
            callback()
        with self._stopped.calling(callback):
            yield

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Leave the block, without an error, as soon as the turn is stopped."""
        with anyio.CancelScope() as scope, self.on_stop(scope.cancel):
            yield

    @contextmanager
    def external_wait(self) -> Iterator[None]:
        """Make ``waits_externally`` true for the length of the block."""
        self._external_waits += 1
        try:
            yield
        finally:
            self._external_waits -= 1


@dataclass(eq=False)
class OpenTurn:
    """A message, from when this daemon takes it on until it has its outcome."""

    pending: Pending
    queue: "ConversationQueue | None"
    """None for a turn that runs at once, such as /stop or the answer to a question."""
    recovered: bool = False
    """A daemon that died may already have worked on it."""
    arrived_during: Message | None = None
    """The message whose turn was running when this one joined the queue."""
    feed: Feed = field(default_factory=Feed)
    control: TurnControl = field(default_factory=TurnControl)
    withdrawal: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    """The turn runs in this. It is cancelled if the message is refused after the turn has begun."""
    is_steering: bool = False
    """It is on offer to the running agent, so it may not have to wait for that turn's end."""
    language: Language = "en"
    """Settled when it begins."""
    steps: Steps = field(default_factory=Steps)
    """Started afresh when it begins."""

    @property
    def message(self) -> Message:
        return self.pending.message


@dataclass(eq=False)
class ConversationQueue:
    """One conversation's turns: at most one that is running, and the rest in order of arrival."""

    key: str
    waiting: deque[OpenTurn] = field(default_factory=deque)
    running: OpenTurn | None = None
    grew: Signal = field(default_factory=Signal)
    changed: Signal = field(default_factory=Signal)
    """A turn has joined, begun or left."""

    def __iter__(self) -> Iterator[OpenTurn]:
        if self.running:
            yield self.running
        yield from self.waiting

    def start(self, turn: OpenTurn) -> None:
        """Make a waiting turn the running one."""
        self.waiting.remove(turn)
        self.running = turn
        self.changed.notify()


class OpenTurns:
    """Every open turn of this daemon by message id, and the queues of the conversations it holds.

    The coordinator adds turns and queues, and removes queues. The inbox removes a turn as it ends.
    """

    def __init__(self) -> None:
        self.by_id: dict[str, OpenTurn] = {}
        self.queues: dict[str, ConversationQueue] = {}

    def add(
        self, pending: Pending, queue: ConversationQueue | None, *, recovered: bool = False
    ) -> OpenTurn:
        during = queue.running.message if queue and queue.running else None
        turn = self.by_id[pending.message.id] = OpenTurn(pending, queue, recovered, during)
        if pending.ending:
            turn.control.stop(pending.ending)
        if queue:
            queue.waiting.append(turn)
            queue.grew.notify()
            queue.changed.notify()
        return turn

    def remove(self, turn: OpenTurn) -> None:
        """Forget a turn, and let go of whoever is watching it."""
        if self.by_id.get(turn.message.id) is turn:
            del self.by_id[turn.message.id]
        if turn.queue and turn.queue.running is turn:
            turn.queue.running = None
        elif turn.queue and turn in turn.queue.waiting:
            turn.queue.waiting.remove(turn)
        if turn.queue:
            turn.queue.changed.notify()
        turn.feed.close()
