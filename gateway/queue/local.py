"""The coordinator of a daemon that has its store to itself."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

import anyio
from anyio.abc import TaskGroup

from ...core import Message
from ...core.endings import Ending
from ..base.retry import retry_while_unavailable
from ..store import Pending, Store, StoreUnavailable
from .coordinator import Arrival, ProcessQueue, QueueEntry, RunAtOnce, entries_of
from .feed import Feed
from .open_turns import ConversationQueue, OpenTurn, OpenTurns


class LocalCoordinator:
    """Runs every message here. Each message without an outcome is in ``OpenTurns``.

    Once started, each queue has exactly one task that processes it, and goes when it is empty.
    """

    def __init__(self, tasks: TaskGroup, store: Store, turns: OpenTurns) -> None:
        self._tasks = tasks
        self._store = store
        self._turns = turns
        self._process: ProcessQueue | None = None
        self._run_at_once: RunAtOnce | None = None
        self._being_stored: list[str] = []
        """The conversation of each message that is being written. These count toward the limits."""
        self._refused: set[str] = set()
        """The ids of refused messages that have yet to be removed from the store."""

    async def recover(self, is_immediate: Callable[[Pending], bool]) -> None:
        for pending in await self._store.pending():
            self._open(pending, is_immediate(pending), recovered=True)

    def start(self, process: ProcessQueue, run_at_once: RunAtOnce) -> None:
        self._process, self._run_at_once = process, run_at_once
        for queue in self._turns.queues.values():
            self._tasks.start_soon(self._hold, queue, process)
        for turn in list(self._turns.by_id.values()):
            if turn.queue is None:
                run_at_once(turn)

    async def add(self, arrival: Arrival) -> Feed | None:
        message, change = arrival.pending.message, arrival.pending.change
        key = message.session_key
        if message.id in self._refused:  # It is sent again, and must not pass for accepted.
            await self._remove_refused()
        unfinished = len(self._turns.by_id) + len(self._being_stored)
        queued = len(list(self._turns.queues.get(key, ()))) + self._being_stored.count(key)
        if refusal := arrival.refusal(unfinished, queued):
            if await self._store.message(message.id):
                return None
            raise refusal
        turn: OpenTurn | None = None
        is_written = False

        def open_turn() -> None:
            nonlocal turn
            counted.close()
            turn = self._open(arrival.pending, arrival.immediate)

        def begin_early() -> None:
            nonlocal is_written
            is_written = True
            if key not in self._turns.queues:  # Otherwise it might steer or join another turn.
                held_back.enter_context(self._store.unconfirmed(message))
                open_turn()

        # Once it is on disk it must be in a queue too, even if the sender has hung up.
        with ExitStack() as counted, ExitStack() as held_back, anyio.CancelScope(shield=True):
            self._being_stored.append(key)
            counted.callback(self._being_stored.remove, key)
            if queued or not self._may_begin_early(arrival):
                is_new = await self._store.accept(message, arrival.values, change)
            else:
                try:
                    is_new = await self._store.accept_ahead(message, (), begin_early)
                except StoreUnavailable:
                    if is_written:
                        await self._withdraw(message.id, turn)
                    raise
            if is_new and turn is None:
                open_turn()
        return turn.feed if turn else None

    def _may_begin_early(self, arrival: Arrival) -> bool:
        """Return whether all that a turn does while the disk is syncing can be taken back."""
        acts_at_once = arrival.immediate or arrival.is_command or arrival.values
        may_wait = arrival.pending.message.partial or self._process is None
        return not (arrival.watched or acts_at_once or may_wait)

    async def _withdraw(self, id: str, turn: OpenTurn | None) -> None:
        """Take back a message that was written but not synced, and its turn if that has begun."""
        self._refused.add(id)
        if turn:
            turn.withdrawal.cancel()
            if turn.queue and turn.queue.running is not turn:
                self._turns.remove(turn)
            await turn.feed.ended()
        try:
            await self._remove_refused()
        except StoreUnavailable:
            self._tasks.start_soon(self._remove_refused_later)

    async def _remove_refused_later(self) -> None:
        with suppress(StoreUnavailable):
            await retry_while_unavailable(self._remove_refused)

    async def _remove_refused(self) -> None:
        while self._refused:
            await self._store.withdraw(id := next(iter(self._refused)))
            self._refused.discard(id)

    def _open(self, pending: Pending, immediate: bool, *, recovered: bool = False) -> OpenTurn:
        if immediate:
            turn = self._turns.add(pending, None, recovered=recovered)
            if self._run_at_once:
                self._run_at_once(turn)
            return turn
        key = pending.message.session_key
        if (queue := self._turns.queues.get(key)) is None:
            queue = self._turns.queues[key] = ConversationQueue(key)
            if self._process:
                self._tasks.start_soon(self._hold, queue, self._process)
        return self._turns.add(pending, queue, recovered=recovered)

    async def _hold(self, queue: ConversationQueue, process: ProcessQueue) -> None:
        await process(queue)
        if not (queue.waiting or queue.running):  # Otherwise the daemon is shutting down.
            del self._turns.queues[queue.key]

    def turn_ended(self, turn: OpenTurn) -> None:
        return

    async def follow(self, id: str) -> Feed | None:
        result = None if id in self._turns.by_id else await self._store.result(id)
        if turn := self._turns.by_id.get(id):  # It may have been stored while we were asking.
            return turn.feed
        return Feed.replay(result) if result else None

    async def request_stops(self, endings: Mapping[str, Ending]) -> bool:
        if of_open_turns := {id: each for id, each in endings.items() if id in self._turns.by_id}:
            await self._store.save_stops(of_open_turns)
        return bool(of_open_turns)

    async def entries(self, key: str) -> list[QueueEntry]:
        return entries_of(self._turns.queues.get(key))

    async def running(self) -> list[Message]:
        return [queue.running.message for queue in self._turns.queues.values() if queue.running]

    async def counts(self) -> tuple[int, int]:
        running = sum(turn.feed.running for turn in self._turns.by_id.values())
        return running, len(self._turns.by_id) - running

    def stop_taking_work(self) -> None:
        return

    async def drain(self) -> None:
        return

    async def close(self) -> None:
        for turn in self._turns.by_id.values():
            turn.feed.close()
