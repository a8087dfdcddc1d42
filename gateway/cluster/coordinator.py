"""The coordinator of one daemon among several. It runs the conversations whose jobs come to it."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import Asked, Message, Status
from ...core.conversation import Progress
from ...core.endings import Ending
from ...core.language import language_of
from ..base.errors import StoreDamaged, StoreUnavailable, TurnAbandoned
from ..base.retry import retry_while_unavailable
from ..base.shared_counts import SharedCounts
from ..base.tasks import Signal, StoppableTask, keep_running
from ..outbox import Outbox
from ..outbox.posted_questions import close_left_questions
from ..outbox.questions import Questions
from ..queue.coordinator import Arrival, ProcessQueue, QueueEntry, RunAtOnce
from ..queue.feed import Feed
from ..queue.line import TELL_AFTER_SECONDS, tell_place_in_line
from ..queue.open_turns import ConversationQueue, OpenTurn, OpenTurns
from ..store import Pending
from ..store.records import dump, load
from .claims import Claims
from .feeds import Feeds
from .jobs import JobWorker
from .peers import PostgresPeers
from .store import Hold, PostgresStore

log = logging.getLogger(__name__)

Refresh = Callable[[], Awaitable[None]]

_SWEEP_SECONDS = 1
# A client often answers at once, and the conversation is warm here.
_LINGER_SECONDS = 0.05


class ClusterCoordinator:
    """Implements ``Coordinator`` on PostgreSQL.

    A message reaches ``OpenTurns`` only by being read back from the store, whichever daemon took it
    in. A conversation has a queue here only while this daemon holds its claim.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        most_turns: Callable[[], int],
        store: PostgresStore,
        peers: PostgresPeers,
        turns: OpenTurns,
        outbox: Outbox,
        questions: Questions,
    ) -> None:
        self._tasks = tasks
        self._most_turns = most_turns
        self._store = store
        self._peers = peers
        self._turns = turns
        self._outbox = outbox
        self._questions = questions
        self._claims = Claims(store)
        self._feeds = Feeds(tasks, self._claims, peers)
        self._worker: StoppableTask | None = None
        self._takes_work = True
        self._jobs: dict[str, anyio.Event] = {}
        """The conversations that are being served, each with the event of that ending."""
        self._needs_refresh = True
        self._refresh_wanted = Signal()
        self._refreshing = anyio.Lock()
        self._may_have_run: set[str] = set()
        """Conversations that were taken over, until their first message has been read."""
        self._in_line = SharedCounts(tasks, peers, "line", self._count_line)
        peers.subscribe("work", self._hear_of_work)
        peers.subscribe("stops", self._stop_here)
        peers.subscribe("erased", store.histories.remove_copies)

    async def recover(self, is_immediate: Callable[[Pending], bool]) -> None:
        await anyio.to_thread.run_sync(self._store.histories.clear_copies)
        # Nothing stored is this daemon's own. It only has to be seen alive before it takes any.
        await self._peers.joined.wait()

    def start(self, process: ProcessQueue, run_at_once: RunAtOnce) -> None:
        refresh = partial(self._refresh, run_at_once)
        jobs = JobWorker(self._store.url, partial(self._serve, process, refresh), self._has_room)
        self._worker = StoppableTask(self._tasks, keep_running, "the job worker", jobs.run)
        self._tasks.start_soon(keep_running, "the inbox", partial(self._keep_fresh, refresh, jobs))
        sweep = partial(self._peers.alone, "sweep", partial(self._sweep, jobs))
        self._tasks.start_soon(keep_running, "the sweep", sweep)

    async def add(self, arrival: Arrival) -> Feed | None:
        message = arrival.pending.message
        if not await self._claims.admit(arrival):
            return None
        self._hear_of_work([message.session_key, arrival.immediate])
        # Nobody waits on the feed of a chat's message, which may also be merged into another.
        return Feed() if message.platform_id else self._feeds.follow(message.id)

    # Serving a conversation

    def _has_room(self) -> bool:
        """Return whether pi could start on another turn, rather than keep it from the others."""
        running = (queue.running for queue in self._turns.queues.values() if queue.running)
        outside = [t for t in running if t.control.waits_externally or t.message.background]
        return self._takes_work and len(self._jobs) - len(outside) < self._most_turns()

    async def _serve(self, process: ProcessQueue, refresh: Refresh, key: str) -> None:
        """Do one job. The turns run in the daemon's task group, whatever becomes of the worker."""
        while earlier := self._jobs.get(key):  # Its job was queued again when the worker stopped.
            await earlier.wait()
        ended = self._jobs[key] = anyio.Event()
        self._tasks.start_soon(self._hold, process, refresh, key)
        await ended.wait()

    async def _hold(self, process: ProcessQueue, refresh: Refresh, key: str) -> None:
        queue = ConversationQueue(key)
        try:
            with anyio.CancelScope() as scope:
                if hold := await retry_while_unavailable(self._claims.claim, key, scope):
                    await self._work_through(process, refresh, queue, hold)
        except Exception as error:
            if not isinstance(error, TurnAbandoned):
                # A full disk fails every try, and a traceback for each would say nothing new.
                trace = not isinstance(error, OSError)
                log.error("the conversation %r failed here: %r", key, error, exc_info=trace)
                await anyio.sleep(_SWEEP_SECONDS)
            await retry_while_unavailable(self._claims.give_up, key)
        finally:
            self._turns.queues.pop(key, None)
            self._store.holds.pop(key, None)
            self._may_have_run.discard(key)
            for turn in list(queue):
                self._turns.remove(turn)
            self._jobs.pop(key).set()

    async def _work_through(
        self, process: ProcessQueue, refresh: Refresh, queue: ConversationQueue, hold: Hold
    ) -> None:
        if hold.taken_over:
            log.info("taking over the conversation %r", queue.key)
            self._may_have_run.add(queue.key)
        self._turns.queues[queue.key] = queue
        await retry_while_unavailable(refresh)
        while queue.waiting and self._takes_work:
            await process(queue)
            if queue.running:
                raise TurnAbandoned
            with anyio.move_on_after(_LINGER_SECONDS):
                await queue.grew.wait()
        del self._turns.queues[queue.key]
        await retry_while_unavailable(self._claims.release, queue.key, hold)

    def turn_ended(self, turn: OpenTurn) -> None:
        self._feeds.note_end(turn.message.id)

    # Learning of work

    def _hear_of_work(self, payload: list[Any]) -> None:
        key, immediate = payload
        if immediate or key in self._turns.queues:
            self._needs_refresh = True
            self._refresh_wanted.notify()

    async def _keep_fresh(self, refresh: Refresh, jobs: JobWorker) -> None:
        """Refresh when there is news, and every second besides, since news may be lost."""
        next_round = 0.0
        while True:
            self._needs_refresh = False
            with suppress(StoreUnavailable):
                await refresh()
                if anyio.current_time() >= next_round:
                    next_round = anyio.current_time() + _SWEEP_SECONDS
                    await self._feeds.catch_up()
                    await self._outbox.resume()
                    await jobs.retry_unrecorded()
            if not self._needs_refresh:
                with anyio.move_on_after(_SWEEP_SECONDS):
                    await self._refresh_wanted.wait()

    async def _refresh(self, run_at_once: RunAtOnce) -> None:
        """Take on what has been stored for this daemon, by whichever daemon."""
        async with self._refreshing:
            queues = dict(self._turns.queues)
            held = {key: self._store.holds[key] for key in queues}
            work = await self._claims.work(held, list(self._turns.by_id))
            # A queue may have been let go, and even claimed anew, while the store was asked.
            queues = {key: q for key, q in queues.items() if self._turns.queues.get(key) is q}
            for key in work.lost & queues.keys():
                held[key].lose(key)
            for pending in work.queued:
                if queue := queues.get(pending.message.session_key):
                    # Only the first in a queue can have been running when its daemon died.
                    recovered = queue.key in self._may_have_run or pending.progress != Progress()
                    self._may_have_run.discard(queue.key)
                    self._feeds.offer(self._turns.add(pending, queue, recovered=recovered))
            for pending in work.immediate:
                self._feeds.offer(turn := self._turns.add(pending, None))
                run_at_once(turn)
            self._stop_here(work.stops)

    async def _sweep(self, jobs: JobWorker) -> None:
        """Look after what dead daemons have left. One daemon at a time does this."""
        told: set[str] = set()
        while True:
            with suppress(StoreUnavailable):
                if (living := await self._claims.living()) is not None:
                    await jobs.retry_stalled()
                    await self._outbox.remove_drafts(living)
                    node = self._questions.node
                    await close_left_questions(self._store, self._outbox, node, living)
                await self._claims.adopt_from_the_dead()
                await self._tell_those_in_line(told)
            await anyio.sleep(_SWEEP_SECONDS)

    async def _tell_those_in_line(self, told: set[str]) -> None:
        """Tell each conversation once that no daemon has room for it. ``told`` holds the ids."""
        line = await self._claims.line()
        told.intersection_update(message.id for message in line)
        for position, message in enumerate(line, 1):
            if message.id not in told and message.received_at < time.time() - TELL_AFTER_SECONDS:
                told.add(message.id)
                language = message.language or language_of(message.text)
                text = await tell_place_in_line(self._outbox, message, language, position)
                self._feeds.show_everywhere(message.id, Status("waiting", text))

    # Turns that may be on any daemon

    async def follow(self, id: str) -> Feed | None:
        if result := await self._store.result(id):
            return Feed.replay(result)
        if (message := await self._store.message(id)) is None:
            return None
        running, feed = await self._claims.is_running(id), self._feeds.follow(id)
        question = self._questions.at(message.address)
        feed.has_begun = running
        feed.question = Asked(question.shown, question.options) if question else None
        return feed

    async def request_stops(self, endings: Mapping[str, Ending]) -> bool:
        try:
            found = await self._claims.request_stops(endings)
        except StoreUnavailable:  # A notification needs no room on the disk.
            self._peers.publish("stops", {id: dump(each) for id, each in endings.items()})
            raise
        self._hear_of_work(["", True])
        return found

    def _stop_here(self, endings: Mapping[str, str]) -> None:
        for id, ending in endings.items():
            if id in self._turns.by_id:
                self._turns.by_id[id].control.stop(_stored_ending(ending))

    async def entries(self, key: str) -> list[QueueEntry]:
        stored = await self._claims.entries(key)
        # A turn that has stopped itself, or whose stop could not be stored, has no mark.
        stopped = {t.message.id for t in self._turns.queues.get(key, ()) if t.control.ending}
        entries = [replace(e, stopping=True) if e.message.id in stopped else e for e in stored]
        if entries:
            entries[0] = replace(entries[0], position=await self._position_of(entries[0]))
        return entries

    async def _position_of(self, first: QueueEntry) -> int | None:
        if turn := self._turns.by_id.get(first.message.id):
            return turn.feed.position() if turn.feed.position else None
        line = [] if first.running else await self._claims.line()
        return next((at for at, each in enumerate(line, 1) if each.id == first.message.id), None)

    async def running(self) -> list[Message]:
        return await self._claims.running()

    async def counts(self) -> tuple[int, int]:
        running, waiting = await self._claims.counts()
        # A conversation that a daemon has taken may still wait, as for a process of its own.
        in_line = min(self._in_line.total()["turns"], running)
        return running - in_line, waiting + in_line

    def _count_line(self) -> dict[str, int]:
        return {"turns": sum(turn.feed.position is not None for turn in self._turns.by_id.values())}

    # Shutting down

    def stop_taking_work(self) -> None:
        self._takes_work = False

    async def drain(self) -> None:
        # A claim that is left behind would be taken for the mark of a crash.
        for ended in list(self._jobs.values()):
            await ended.wait()
        await self._feeds.drain()

    async def close(self) -> None:
        self._feeds.close()
        for hold in self._store.holds.values():
            hold.scope.cancel()
        if self._worker:
            await self._worker.stop()


def _stored_ending(text: str) -> Ending:
    try:
        return load(Ending, text)
    except StoreDamaged:  # Format 1 stored the notice instead of the reason.
        return Ending("stopped")
