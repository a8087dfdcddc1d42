"""The inbox of one daemon among several: it runs the conversations whose jobs come to it."""

import logging
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from ...core import Address, Asked, Message
from ...core.conversation import Progress
from ..base.tasks import Signal, keep_running
from ..queue.inbox import Inbox
from ..store import Pending, StoreUnavailable, Values, retry_while_unavailable
from ..store.records import dump, load
from ..turns.commands import find_command
from ..turns.endings import stopped
from ..turns.feed import Feed
from ..turns.lane import Lane
from ..turns.runtime import Runtime
from ..turns.turn import ActiveTurn, Ending
from .feeds import Feeds
from .peers import PostgresPeers
from .queue import Queue
from .store import PostgresStore

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 1
# A client often answers at once, and the conversation is warm here.
_LINGER_SECONDS = 0.05


class ClusterInbox(Inbox):
    def __init__(self, runtime: Runtime, store: PostgresStore, peers: PostgresPeers) -> None:
        super().__init__(runtime.tasks, runtime)
        self._shared = store
        self._peers = peers
        self._feeds = Feeds(runtime.tasks, store, peers)
        self._queue = Queue(store.url, self._serve, self._has_room)
        self._holds: dict[str, tuple[anyio.CancelScope, anyio.Event]] = {}
        self._at_once: dict[str, anyio.CancelScope] = {}
        self._taken_over: set[str] = set()
        self._refreshing = anyio.Lock()
        self._news = Signal()
        self._has_news = False
        store.on_fenced = self._stand_down
        peers.subscribe("work", self._hear_of_work)
        peers.subscribe("erased", self._remove_copies)

    async def recover(self) -> None:
        """Nothing here is this daemon's own. It only has to be seen alive before it takes any."""
        await self._peers.joined.wait()

    def start(self) -> None:
        super().start()
        self._tasks.start_soon(keep_running, "the queue", self._queue.run)
        self._tasks.start_soon(keep_running, "the inbox", self._keep_fresh)
        self._tasks.start_soon(
            keep_running, "the sweep", partial(self._peers.alone, "sweep", self._sweep)
        )

    async def drain(self) -> None:
        await super().drain()
        # A claim that is left behind would be taken for the mark of a crash.
        for _, ended in list(self._holds.values()):
            await ended.wait()
        await self._feeds.drain()

    async def close(self) -> None:
        self._feeds.close()
        for scope, _ in self._holds.values():
            scope.cancel()
        await self._queue.close()

    async def describe(self) -> dict[str, int]:
        running, unfinished = await self._shared.counts()
        return {"running": running, "waiting": unfinished - running}

    async def running_in(self) -> set[str]:
        return {message.session_key for message in await self._shared.running()}

    async def turn_at(self, chat: Address) -> ActiveTurn | None:
        there = (each for each in await self._shared.running() if each.address == chat)
        return next(map(self._stand_in, there), None)

    async def feed(self, id: str) -> Feed | None:
        if result := await self._shared.result(id):
            return Feed.replay(result)
        if (message := await self._shared.message(id)) is None:
            return None
        running, feed = await self._shared.is_running(id), self._feeds.follow(id)
        question = self._runtime.questions.at(message.address)
        feed.running = running
        feed.question = Asked(question.shown, question.options) if question else None
        return feed

    async def stop(self, id: str) -> bool:
        if await super().stop(id):
            return True
        message = await self._shared.message(id)
        return message is not None and await self._ask_to_stop(
            id, stopped(ActiveTurn(self._runtime, message))
        )

    async def _ask_to_stop(self, id: str, ending: Ending) -> bool:
        found = await retry_while_unavailable(self._shared.ask_to_stop, id, dump(ending))
        self._note_news()
        return found

    async def _store(self, message: Message, values: Values, watched: bool) -> Feed | None:
        immediate = self._is_immediate(message)
        # A command needs the conversation's turns. An answer needs only the question, known here.
        where = "holder" if find_command(self._runtime.setup, message.text) else "here"
        check = partial(self._overflow, message, immediate)
        if not await self._shared.admit(message, values, where if immediate else None, check):
            return None
        self._hear_of_work([message.session_key, immediate])
        # Nobody waits on the feed of a chat's message, which may also be merged into another.
        return Feed() if message.platform_id else self._feeds.follow(message.id)

    def _hear_of_work(self, news: list[Any]) -> None:
        key, at_once = news
        if at_once or key in self._lanes:
            self._note_news()
        else:
            self._queue.wake()

    def _remove_copies(self, names: list[str]) -> None:
        for name in names:
            self._runtime.forget(path := self._runtime.home.histories / name)
            path.unlink(missing_ok=True)

    def _note_news(self) -> None:
        self._has_news = True
        self._news.notify()

    def _has_room(self, jobs: int) -> bool:
        """A daemon takes no more than its pool can start on, and leaves the rest to the others."""
        running = (lane.current for lane in self._lanes.values() if lane.current)
        workerless = sum(bool(turn.asides or turn.message.background) for turn in running)
        return (
            not self._runtime.draining
            and jobs - workerless < self._runtime.setup.settings.agent.pool.max
        )

    async def _serve(self, key: str) -> None:
        """A job. The turns run in the daemon's own task group, whatever becomes of the worker."""
        if key not in self._holds:
            self._holds[key] = anyio.CancelScope(), anyio.Event()
            self._tasks.start_soon(self._hold, key)
        await self._holds[key][1].wait()

    async def _hold(self, key: str) -> None:
        scope, ended = self._holds[key]
        lane = Lane(key)
        try:
            with scope:
                if claim := await retry_while_unavailable(self._shared.claim, key):
                    if claim.history_name:
                        self._runtime.forget(self._runtime.home.histories / claim.history_name)
                    if claim.taken_over:
                        log.info("taking over the conversation %r", key)
                        self._taken_over.add(key)
                    await self._work_through(lane)
        except Exception:
            log.exception("the conversation %r failed here", key)
            await anyio.sleep(_SWEEP_SECONDS)
        finally:
            self._let_go(lane)
            del self._holds[key]
            ended.set()

    async def _work_through(self, lane: Lane) -> None:
        self._lanes[lane.key] = lane
        await retry_while_unavailable(self._refresh)
        while lane.waiting and not self._runtime.draining:
            lane.take(turn := await self._next_of(lane))
            await self._play(lane, turn)
            if lane.current and not lane.current.feed.result:
                return  # pi went down with us. The claim stays, as the mark of a crash.
            lane.current = None
            if not lane.waiting:
                with anyio.move_on_after(_LINGER_SECONDS):
                    await lane.grew.wait()
        del self._lanes[lane.key]
        await retry_while_unavailable(self._shared.release, lane.key)

    def _let_go(self, lane: Lane) -> None:
        self._lanes.pop(lane.key, None)
        self._taken_over.discard(lane.key)
        self._shared.forget(lane.key)
        for turn in (lane.current, *lane.waiting):
            if turn:
                self._drop(turn)

    def _drop(self, turn: ActiveTurn) -> None:
        if self._open.get(turn.message.id) is turn:
            del self._open[turn.message.id]
            self._feeds.withdraw(turn.message.id)
            if turn.display.presence:
                turn.display.presence.end(silent=False)

    def _stand_down(self, message: Message | None, key: str) -> None:
        log.warning("another daemon has taken over the conversation %r", key)
        if message and message.id in self._at_once:
            self._at_once[message.id].cancel()
        elif key in self._holds:
            self._holds[key][0].cancel()

    async def _keep_fresh(self) -> None:
        swept = 0.0
        while True:
            self._has_news = False
            with suppress(StoreUnavailable):
                await self._refresh()
                if anyio.current_time() - swept >= _SWEEP_SECONDS:
                    swept = anyio.current_time()
                    await self._feeds.catch_up()
                    await self._runtime.outbox.resume()
            if not self._has_news:
                with anyio.move_on_after(_SWEEP_SECONDS):
                    await self._news.wait()

    async def _refresh(self) -> None:
        """Take up what has been stored for this daemon, by whichever daemon."""
        async with self._refreshing:
            lanes = dict(self._lanes)
            work = await self._shared.work(list(lanes), list(self._open))
            # A lane may have been let go, and even claimed anew, while the store was asked.
            lanes = {key: lane for key, lane in lanes.items() if self._lanes.get(key) is lane}
            for key in work.lost & lanes.keys():
                self._stand_down(None, key)
            for pending in work.in_line:
                if lane := lanes.get(pending.message.session_key):
                    self._line_up(lane, self._revived(pending))
            for pending in work.at_once:
                turn = ActiveTurn(self._runtime, pending.message)
                self._open_turn(turn, in_line=False)
                self._tasks.start_soon(self._play_at_once, turn)
            for id, ending in work.stops.items():
                if id in self._open and not self._open[id].stopping:
                    self._open[id].stop(load(Ending, ending))

    def _revived(self, pending: Pending) -> ActiveTurn:
        """Only the first in line can have been running when its daemon died."""
        key = pending.message.session_key
        was_running = key in self._taken_over or pending.progress != Progress()
        self._taken_over.discard(key)
        return ActiveTurn(self._runtime, pending.message, pending if was_running else None)

    def _open_turn(self, turn: ActiveTurn, *, in_line: bool) -> None:
        super()._open_turn(turn, in_line=in_line)
        if not turn.message.platform_id:
            self._feeds.offer(turn.message.id, turn.feed)

    def _finished(self, turn: ActiveTurn) -> None:
        super()._finished(turn)
        self._feeds.withdraw(turn.message.id)
        self._feeds.note_end(turn.message.id)

    async def _play_at_once(self, turn: ActiveTurn) -> None:
        message = turn.message
        is_command = find_command(self._runtime.setup, message.text)
        try:
            with anyio.CancelScope() as self._at_once[message.id]:
                note = None if is_command else self._answer(message) or ""
                lane = self._lanes.get(message.session_key)
                if not (lane and (lane.current or lane.waiting)):  # It may be still unread.
                    lane = await self._likeness(message.session_key)
                await self._play(lane, turn, note)
        finally:
            del self._at_once[message.id]
            self._drop(turn)

    async def _likeness(self, key: str) -> Lane:
        """Of a line that no daemon has begun, for /status to count and /stop to stop."""
        line = await retry_while_unavailable(self._shared.line, key)
        return Lane(key, deque(self._stand_in(pending.message) for pending in line))

    def _stand_in(self, message: Message) -> ActiveTurn:
        turn = ActiveTurn(self._runtime, message)
        turn.on_change = partial(self._pass_on_stop, turn)
        return turn

    def _pass_on_stop(self, turn: ActiveTurn) -> None:
        if turn.stopping:
            self._tasks.start_soon(self._ask_to_stop, turn.message.id, turn.stopping)

    async def _sweep(self) -> None:
        """One daemon looks after what the dead have left."""
        while True:
            with suppress(StoreUnavailable):
                if (living := await self._shared.living()) is not None:
                    await self._queue.retry_stalled()
                    await self._runtime.outbox.remove_drafts(living)
                await self._shared.adopt_strays()
            await anyio.sleep(_SWEEP_SECONDS)
