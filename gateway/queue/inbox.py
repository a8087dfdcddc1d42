"""Step 2 of a message: store it, and run each conversation's turns in the order they came.

``submit`` and ``accept`` choose the message's agent and conversation, and have the coordinator
store it and put it into that conversation's queue. The coordinator then calls ``_process`` for the
queue, which passes one turn after another to the runner in ``turns/runner.py``. The coordinator is
``local.py`` for a daemon on SQLite, and ``cluster/coordinator.py`` for daemons on PostgreSQL.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from anyio.abc import TaskGroup

from ...core import Address, Message, Refused, Result
from ...core.agents import with_agent
from ...core.changes import Change
from ...core.endings import DENIED, Ending
from ...core.language import language_of
from ...core.merging import merged
from ...core.messages import well_formed
from ...core.routing import session_key
from ..base.errors import StoreDamaged, StoreUnavailable, TurnAbandoned
from ..base.retry import report_outage, retry_while_unavailable
from ..base.tasks import Signal
from ..config.snapshot import ConfigSnapshot
from ..media.downloads import Downloads
from ..outbox import Outbox
from ..outbox.questions import Questions
from ..store import Pending, Store, Values
from . import phrases
from .acknowledgements import acknowledging
from .batching import next_batch
from .coordinator import Arrival, Coordinator, QueueEntry
from .feed import Feed
from .open_turns import ConversationQueue, OpenTurn, OpenTurns
from .revisions import apply_revisions
from .stops import Stops

log = logging.getLogger(__name__)

# Commands such as /stop pass a full queue, up to this many at once.
_IMMEDIATE_HEADROOM = 100
# The pieces of a burst become one turn, and a chat app forwards up to this many at a time.
_BURST_HEADROOM = 100

REQUEUED = ":requeued"
"""Ends the id of a message that has to wait its turn, though it names an immediate command."""


class Runner(Protocol):
    """What the inbox needs of ``turns.runner.TurnRunner``, which is built after it."""

    async def run(self, open_turn: OpenTurn, note: str | None = None) -> None:
        """Take a turn to its outcome, and never raise.

        A message that answered a question has done its work, and only ``note`` is left to say.
        """


class Inbox:
    """The only way in for a message, be it from a channel, HTTP, a plugin or another agent.

    A message is on disk before ``submit`` or ``accept`` returns, unless it is a stop that could not
    be stored. A conversation runs one turn at a time, in order of arrival; only immediate commands
    and answers to questions run beside it.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        outbox: Outbox,
        questions: Questions,
        turns: OpenTurns,
        coordinator: Coordinator,
    ) -> None:
        self._tasks = tasks
        self._config = config
        self._store = store
        self._outbox = outbox
        self._questions = questions
        self._turns = turns
        self._coordinator = coordinator
        self.stops = Stops(tasks, store, outbox, turns, coordinator, lambda: self._draining)
        self.downloads = Downloads(tasks, config, store)
        self._draining = False
        self._running_count = 0
        self._turn_returned = Signal()

    # Accepting a message

    async def submit(self, message: Message, values: Values = ()) -> bool:
        """Store and queue a message. Return False if its id is already known. Raises Refused."""
        if is_new := await self._add(Pending(message), values, watched=False) is not None:
            self.downloads.note_arrival(message)
        return is_new

    async def accept(
        self, message: Message, *, watched: bool = True, change: Change | None = None
    ) -> Feed:
        """Do as ``submit``, and return the turn's feed. A known id gives the first one's feed.

        Unless it is to be ``watched`` from its start, the turn may be under way when this returns.
        """
        feed = await self._add(Pending(message, change=change), (), watched=watched)
        if feed := feed or await self.feed(message.id):
            return feed
        raise Refused("unavailable", phrases.SHUTTING_DOWN(language_of(message.text)))

    async def _add(self, pending: Pending, values: Values, *, watched: bool) -> Feed | None:
        if pending.message.id in self.stops.unstored_commands:
            return None
        config = self._config()
        message = _routed(pending.message, config)
        pending = replace(pending, message=message)
        try:
            hooks = config.hooks.on(message.address.channel)
            if not await hooks.permit("admit_message", message=message):
                raise Refused("denied", DENIED(language_of(message.text)))
            if self.stops.refused.is_dropped(message.id):
                pending = replace(pending, ending=(dropped := Ending("dropped")))
                await self._store.save_stops({message.id: dropped})
            immediate = self._is_immediate(pending)
            is_command = bool(pending.change or config.find_command(message.text))
            refusal = partial(self._refusal, message, immediate)
            arrival = Arrival(pending, values, immediate, is_command, watched, refusal)
            return await self._store_and_queue(arrival)
        except StoreUnavailable as error:
            raise cannot_store(message.text, error) from error
        finally:  # One that is refused may have been in the transcript for a moment.
            self._store.transcripts.note_change(message.session_key)

    async def _store_and_queue(self, arrival: Arrival) -> Feed | None:
        try:
            return await self._coordinator.add(arrival)  # Stores it, and has _process called.
        except StoreUnavailable as error:
            message = arrival.pending.message
            if not ((stop := arrival.pending.change or self.stop_in(message)) and stop.immediate):
                raise
            report_outage(error)
        with suppress(StoreUnavailable):
            if await self._store.message(message.id):  # It is an old one, sent again.
                return None
        # What has filled the disk may be the very tool that the person wants to stop.
        return await self.stops.run_unstored(message, drop_waiting=stop.kind == "stop-all")

    def note_refused(self, message: Message) -> None:
        """Remember a message that its platform will bring again, so that a stop can reach it."""
        self.stops.refused.add(_routed(message, self._config()))

    def stop_in(self, message: Message) -> Change | None:
        """Return the stop that a message asks for, if it is the gateway's own /stop command."""
        config = self._config()
        found = config.find_command(message.text)
        is_stop = found and found[0].name == "stop" and "stop" in config.built_in
        return Change.stop(found[1]) if found and is_stop else None

    def is_for_gateway(self, message: Message) -> bool:
        """Return whether a message is a command or an answer, which the agent never sees."""
        command = self._config().find_command(message.text)
        return bool(command or self._questions.answered_by(message))

    def _is_immediate(self, pending: Pending) -> bool:
        if pending.change:
            return pending.change.immediate
        if found := self._config().find_command(pending.message.text):
            return found[0].immediate and not pending.message.id.endswith(REQUEUED)
        return self._questions.answered_by(pending.message) is not None

    def _refusal(
        self, message: Message, immediate: bool, unfinished: int, queued: int
    ) -> Refused | None:
        limits = self._config().settings.queue
        headroom = _IMMEDIATE_HEADROOM if immediate else 0
        waiting = queued - 1  # The first in a queue waits for nobody.
        # Such a channel stays connected to the end, and its platform may bring nothing twice.
        channel = self._config().channels.get(message.address.origin)
        is_kept = bool(message.platform_id and channel and channel.needs_connection)
        if self._draining and not (immediate or is_kept):
            return Refused("unavailable", phrases.SHUTTING_DOWN(language_of(message.text)))
        if unfinished >= limits.global_max_pending + headroom:
            return Refused("full", phrases.GATEWAY_FULL(language_of(message.text)))
        most = limits.max_per_session + (_BURST_HEADROOM if message.partial else 0)
        if not immediate and waiting >= most:
            return Refused("full", phrases.CHAT_FULL(language_of(message.text), count=waiting))
        return None

    # Running turns

    async def recover(self) -> None:
        """Queue what the last run left unfinished, ahead of anything new."""
        await self._coordinator.recover(self._is_immediate)
        if self._turns.by_id:
            log.info("taking up %d unfinished messages", len(self._turns.by_id))

    def start(self, runner: Runner) -> None:
        """Let turns run. Until now they were only accepted."""
        self._coordinator.start(partial(self._process, runner), partial(self._run_at_once, runner))

    async def _process(self, runner: Runner, queue: ConversationQueue) -> None:
        with acknowledging(self._tasks, self._config, self._outbox, queue):
            # A turn that is still the running one when the runner returns has been abandoned.
            while queue.waiting and not queue.running and not self._draining:
                await self._apply_revisions(queue)
                if queue.waiting:  # One that could not be synced may have been withdrawn.
                    queue.start(turn := await self._next_turn(queue))
                    await self._run(runner, turn)

    async def _apply_revisions(self, queue: ConversationQueue) -> None:
        if any(each.message.platform_id for each in queue.waiting):
            try:
                await apply_revisions(self._store, queue.key, queue.waiting)
            except StoreDamaged as error:
                log.error("the edits of waiting messages could not be read: %s", error)

    async def _next_turn(self, queue: ConversationQueue) -> OpenTurn:
        """Return the first waiting turn, after merging into one those that belong together."""
        try:
            *earlier, last = await next_batch(queue, self._config())
            if earlier:
                await self._merge(earlier, last)
                await self._apply_revisions(queue)  # Those made while the pieces were coming.
        except TurnAbandoned:
            raise
        except Exception:
            log.exception("waiting messages could not be merged, so they run one by one")
            return queue.waiting[0]
        return last

    async def _merge(self, earlier: list[OpenTurn], last: OpenTurn) -> None:
        message = merged([each.message for each in (*earlier, last)])
        ids = [each.message.id for each in earlier]
        await retry_while_unavailable(self._store.merge, message, ids)
        last.pending = replace(last.pending, message=message)
        for each in earlier:
            self._turns.remove(each)
            if each.control.ending:
                last.control.stop(each.control.ending)

    def _run_at_once(self, runner: Runner, turn: OpenTurn) -> None:
        note = None
        if not (turn.pending.change or self._config().find_command(turn.message.text)):
            # Settled before any wait, so that it cannot land on a question that is asked later.
            channel = self._config().channels.get(turn.message.address.origin)
            note = self._questions.answer(turn.message, channel)

        async def run() -> None:
            await self._run(runner, turn, note)
            if not turn.feed.result and not self._draining:  # Another daemon has taken it over.
                self._turns.remove(turn)

        self._tasks.start_soon(run)

    async def _run(self, runner: Runner, turn: OpenTurn, note: str | None = None) -> None:
        self._running_count += 1
        try:
            with turn.withdrawal:
                await runner.run(turn, note)
            if turn.withdrawal.cancel_called:
                self._turns.remove(turn)
        finally:
            self._running_count -= 1
            self._turn_returned.notify()

    def end(self, turn: OpenTurn, result: Result) -> None:
        """Give a turn's result to whoever is waiting for it, and forget the turn."""
        turn.feed.publish(result)
        self._turns.remove(turn)
        self._coordinator.turn_ended(turn)

    # Finding and stopping turns

    def turn(self, id: str) -> OpenTurn | None:
        """Return a message's turn if it is open on this daemon."""
        return self._turns.by_id.get(id)

    def queue(self, key: str) -> ConversationQueue:
        """Return a conversation's queue on this daemon, which is empty unless it runs here."""
        return self._turns.queues.get(key) or ConversationQueue(key)

    async def feed(self, id: str) -> Feed | None:
        """Return a message's feed, whether its turn is open or over. None if the id is unknown."""
        return self.stops.unstored_commands.get(id) or await self._coordinator.follow(id)

    async def entries(self, key: str) -> list[QueueEntry]:
        """Return the running and the waiting messages of a conversation, in order."""
        return await retry_while_unavailable(self._coordinator.entries, key)

    async def running(self) -> list[Message]:
        """Return the message that is running in each conversation that has one."""
        return await self._coordinator.running()

    async def stop(self, id: str, ending: Ending = Ending("stopped")) -> bool:  # noqa: B008
        """Stop a turn, waiting or running. Return False if it has an outcome or is unknown."""
        return await self.stops.stop_turn(id, ending)

    async def wait_for_message(self, key: str) -> None:
        """Wait until a message is queued behind the turn that is running in a conversation."""
        queue = self.queue(key)
        while not queue.waiting:
            await queue.grew.wait()

    async def describe(self) -> dict[str, int]:
        running, waiting = await self._coordinator.counts()
        return {"running": running, "waiting": waiting}

    # Shutting down

    @property
    def draining(self) -> bool:
        """Whether the daemon is shutting down."""
        return self._draining

    @property
    def running_count(self) -> int:
        """How many turns are running on this daemon."""
        return self._running_count

    def stop_accepting(self) -> None:
        """Refuse all but immediate messages from now on, and start no more queued turns."""
        self._draining = True
        self._coordinator.stop_taking_work()

    async def drain(self) -> None:
        """Wait for the running turns. Call ``stop_accepting`` first."""
        while self._running_count:
            await self._turn_returned.wait()
        await self._coordinator.drain()

    async def close(self) -> None:
        """Release whoever is waiting for a turn that will only run after the restart."""
        await self._coordinator.close()


def cannot_store(text: str, error: StoreUnavailable) -> Refused:
    """Log that the store is unavailable, and return the refusal of a message with that text."""
    report_outage(error)
    return Refused("unavailable", phrases.CANNOT_STORE(language_of(text), cause=error))


def _routed(message: Message, config: ConfigSnapshot) -> Message:
    """Return the message with its owner's standing, its agent and its conversation filled in."""
    settings = config.settings
    sender = str(Address(message.address.channel, message.sender))
    text, name = well_formed(message.text), well_formed(message.sender_name)
    owner = message.owner or sender in settings.owners
    # Copying a Message is slow enough to show in a warm turn, and these seldom change.
    if (text, name, owner) != (message.text, message.sender_name, message.owner):
        message = replace(message, text=text, sender_name=name, owner=owner)
    message = with_agent(message, settings.agents, config.commands)
    return replace(message, session_key=session_key(message, settings.session.dm_scope))
