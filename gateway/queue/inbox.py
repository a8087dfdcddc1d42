"""Accepting messages, and running each conversation's turns in the order they came."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ...core import Address, Message, Refused
from ...core.agents import with_agent
from ...core.language import language_of
from ...core.merging import merged
from ...core.messages import well_formed
from ...core.routing import session_key
from ..base.logs import during_turn
from ..base.tasks import Signal
from ..store import StoreUnavailable, Values, report_outage, retry_while_unavailable
from ..turns import phrases
from ..turns.commands import commands_of, find_command
from ..turns.endings import stopped
from ..turns.feed import Feed
from ..turns.lane import Lane
from ..turns.play import play
from ..turns.runtime import Runtime
from ..turns.turn import ActiveTurn, Ending
from .batching import gather

log = logging.getLogger(__name__)

# Commands such as /stop pass a full queue, up to this many at once.
_IMMEDIATE_HEADROOM = 100


class Inbox:
    def __init__(self, tasks: TaskGroup, runtime: Runtime) -> None:
        self._tasks = tasks
        self._runtime = runtime
        self._lanes: dict[str, Lane] = {}
        self._open: dict[str, ActiveTurn] = {}
        self._arriving = 0
        self._running = 0
        self._started = anyio.Event()
        self._changed = Signal()

    async def recover(self) -> None:
        """Line up what the last run left, ahead of anything new."""
        for pending in await self._runtime.store.pending():
            self._enqueue(ActiveTurn(self._runtime, pending.message, pending))
        await self._runtime.outbox.remove_drafts()
        await self._runtime.outbox.resume()
        if self._open:
            log.info("taking up %d unfinished messages", len(self._open))

    def start(self) -> None:
        """Let turns run. Until now they were only accepted."""
        self._started.set()

    async def drain(self) -> None:
        """Accept and start nothing more, and wait for the running turns."""
        self._runtime.draining = True
        while self._running:
            await self._changed.wait()

    async def close(self) -> None:
        """Release whoever is waiting for a turn that will only run after the restart."""
        for turn in self._open.values():
            turn.feed.close()

    @property
    def playing(self) -> int:
        return self._running

    async def describe(self) -> dict[str, int]:
        running = sum(turn.feed.running for turn in self._open.values())
        return {"running": running, "waiting": len(self._open) - running}

    def histories_in_use(self) -> set[Path]:
        return {turn.history_path for turn in self._open.values()}

    async def running_in(self) -> set[str]:
        """The conversations in which a turn is running."""
        return {key for key, lane in self._lanes.items() if lane.current}

    def turn(self, id: str) -> ActiveTurn | None:
        """The turn of a message that has no outcome yet."""
        return self._open.get(id)

    async def stop(self, id: str) -> bool:
        """False if the message has an outcome, or is unknown."""
        if turn := self._open.get(id):
            turn.stop(stopped(turn))
        return turn is not None

    async def turn_at(self, chat: Address) -> ActiveTurn | None:
        here = (turn for turn in self._open.values() if turn.message.address == chat)
        return next((turn for turn in here if turn.in_line and turn.feed.running), None)

    async def someone_waiting(self, session_key: str) -> None:
        """For a turn that is running in that conversation."""
        lane = self._lanes.get(session_key) or Lane(session_key)
        while not lane.waiting:
            await lane.grew.wait()

    async def feed(self, id: str) -> Feed | None:
        if turn := self._open.get(id):
            return turn.feed
        result = await self._runtime.store.result(id)
        if turn := self._open.get(id):  # It was being stored a moment ago.
            return turn.feed
        return Feed.replay(result) if result else None

    async def accept(self, message: Message, *, watched: bool = True) -> Feed:
        """Store a message and line it up; a known id gives the first one's feed. Raises Refused.

        Unless it is to be watched from its start, the turn may be under way when this returns.
        """
        if stored := await self._accept(message, (), watched):
            return stored
        if feed := await self.feed(message.id):
            return feed
        raise Refused("unavailable", phrases.SHUTTING_DOWN(language_of(message.text)))

    async def offer(self, message: Message, values: Values = ()) -> bool:
        """The same, for a caller that only needs to know whether the message was new."""
        return await self._accept(message, values, watched=False) is not None

    def is_for_gateway(self, message: Message) -> bool:
        """Whether a message is a command or an answer, which the agent never sees."""
        command = find_command(self._runtime.setup, message.text)
        return bool(command or self._runtime.questions.answered_by(message))

    async def _accept(self, message: Message, values: Values, watched: bool) -> Feed | None:
        message, language = self._routed(message), language_of(message.text)
        hooks = self._runtime.setup.hooks.on(message.address.channel)
        try:
            if not await hooks.permit("admit_message", message=message):
                raise Refused("denied", phrases.DENIED(language))
            if not (refusal := self._refusal(message)):
                return await self._store(message, values, watched)
            if not await self._runtime.store.message(message.id):
                raise refusal
            return None
        except StoreUnavailable as error:
            report_outage(error)
            raise Refused("unavailable", phrases.CANNOT_STORE(language, cause=error)) from error

    def _routed(self, message: Message) -> Message:
        settings = self._runtime.setup.settings
        sender = str(Address(message.address.channel, message.sender))
        message = replace(
            message,
            text=well_formed(message.text),
            sender_name=well_formed(message.sender_name),
            owner=message.owner or sender in settings.owners,
        )
        commands = commands_of(self._runtime.setup) if settings.agents.entries else ()
        message = with_agent(message, settings.agents, commands)
        return replace(message, session_key=session_key(message, settings.session.dm_scope))

    def _is_immediate(self, message: Message) -> bool:
        found = find_command(self._runtime.setup, message.text)
        return found[0].immediate if found else self.is_for_gateway(message)

    def _refusal(self, message: Message) -> Refused | None:
        immediate, lane = self._is_immediate(message), self._lanes.get(message.session_key)
        if self._runtime.draining and not immediate:
            return Refused("unavailable", phrases.SHUTTING_DOWN(language_of(message.text)))
        return self._overflow(
            message, immediate, len(self._open) + self._arriving, lane.backlog if lane else 0
        )

    def _overflow(
        self, message: Message, immediate: bool, unfinished: int, backlog: int
    ) -> Refused | None:
        limits = self._runtime.setup.settings.queue
        if unfinished >= limits.global_max_pending + (_IMMEDIATE_HEADROOM if immediate else 0):
            return Refused("full", phrases.GATEWAY_FULL(language_of(message.text)))
        if not immediate and backlog >= limits.max_per_session:
            return Refused("full", phrases.CHAT_FULL(language_of(message.text), count=backlog))
        return None

    async def _store(self, message: Message, values: Values, watched: bool) -> Feed | None:
        turn, store = ActiveTurn(self._runtime, message), self._runtime.store
        with self._place_for(message) as place:

            def line_up() -> None:
                self._enqueue(turn)
                place.close()

            # Once it is on disk it must be in line too, even if the sender has hung up.
            with anyio.CancelScope(shield=True):
                if not watched:
                    is_new = await store.accept_ahead(message, values, line_up)
                elif is_new := await store.accept(message, values):
                    line_up()
        return turn.feed if is_new else None

    def _place_for(self, message: Message) -> ExitStack:
        """Counts toward the limits while the message is being stored."""

        def give_up() -> None:
            lane.arriving -= 1
            self._arriving -= 1
            self._tidy(lane)

        lane, place = self._lane(message.session_key), ExitStack()
        lane.arriving += 1
        self._arriving += 1
        place.callback(give_up)
        return place

    def _lane(self, key: str) -> Lane:
        return self._lanes.get(key) or self._lanes.setdefault(key, Lane(key))

    def _tidy(self, lane: Lane) -> None:
        if not (lane.working or lane.arriving):
            self._lanes.pop(lane.key, None)

    def _enqueue(self, turn: ActiveTurn) -> None:
        key = turn.message.session_key
        if self._is_immediate(turn.message):
            self._open_turn(turn, in_line=False)
            lane = self._lanes.get(key) or Lane(key)
            self._tasks.start_soon(self._play, lane, turn, self._answer(turn.message))
            return
        self._line_up(lane := self._lane(key), turn)
        if not lane.working:
            lane.working = True
            self._tasks.start_soon(self._work_off, lane)

    def _open_turn(self, turn: ActiveTurn, *, in_line: bool) -> None:
        self._open[turn.message.id] = turn
        turn.in_line, turn.on_finish = in_line, self._finished

    def _line_up(self, lane: Lane, turn: ActiveTurn) -> None:
        self._open_turn(turn, in_line=True)
        lane.waiting.append(turn)
        lane.grew.notify()
        if lane.current:
            self._meet(lane, lane.current, turn)

    def _answer(self, message: Message) -> str | None:
        """Settle the question that a message answers, if any. Returns what is left to say."""
        found = self._runtime.questions.answered_by(message)
        if not found or find_command(self._runtime.setup, message.text):
            return None
        return found[0].settle_typed(found[1], message)

    def _meet(self, lane: Lane, running: ActiveTurn, newcomer: ActiveTurn) -> None:
        """Apply the message mode to a message that arrives in the middle of a turn."""
        setup, message = self._runtime.setup, newcomer.message
        if find_command(setup, message.text) or message.address != running.message.address:
            return
        if message.background or running.message.background:
            return
        channel = setup.channels.get(message.address.origin)
        match (channel and channel.settings.message_mode) or setup.settings.agent.message_mode:
            case "interrupt" if running.worker:
                running.stop(Ending("interrupted", phrases.SUPERSEDED(running.view.language)))
            # Steering would lend the running turn's rights to someone else.
            case "steer" if message.sender == running.message.sender and not (
                message.attachments or message.partial
            ):
                lane.steering.add(newcomer)
                running.on_change()

    async def _work_off(self, lane: Lane) -> None:
        if not self._started.is_set():
            await self._started.wait()
        while lane.waiting and not self._runtime.draining:
            lane.take(turn := await self._next_of(lane))
            await self._play(lane, turn)
            lane.current = None
        lane.working = False
        self._tidy(lane)

    async def _next_of(self, lane: Lane) -> ActiveTurn:
        """The first turn in line, after merging into one the messages that belong together."""
        *others, last = await gather(lane, self._runtime.setup)
        if others:
            message = merged([each.message for each in (*others, last)])
            await retry_while_unavailable(
                self._runtime.store.merge, message, [each.message.id for each in others]
            )
            last.message, last.view = message, replace(last.view, message=message)
            for each in others:
                lane.take(each)
                del self._open[each.message.id]
                each.feed.close()
                last.stopping = last.stopping or each.stopping
        return last

    async def _play(self, lane: Lane, turn: ActiveTurn, note: str | None = None) -> None:
        self._running += 1
        try:
            with during_turn(turn.message.id):
                await play(lane, turn, note)
        finally:
            self._running -= 1
            self._changed.notify()

    def _finished(self, turn: ActiveTurn) -> None:
        del self._open[turn.message.id]
        if result := turn.feed.result:
            self._runtime.tally.add(result)
        if turn.hooks.implementations("turn_ended"):
            notify = partial(turn.hooks.collect, turn=turn.view, result=turn.feed.result)
            self._tasks.start_soon(notify, "turn_ended")
