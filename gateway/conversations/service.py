"""The conversation service, which chat commands, HTTP, plugins and the turn runner all call."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import anyio
import anyio.lowlevel
from pydantic import JsonValue

from ...core import (
    Address,
    ConversationDetails,
    ConversationError,
    ConversationSummary,
    Event,
    Message,
    Result,
    TranscriptEntry,
    Usage,
)
from ...core.changes import Change
from ...core.conversation import Conversation, after_crash
from ...core.header import own_words, with_header
from ...core.messages import API
from ...core.routing import delegated_from
from ..base.errors import StoreDamaged, StoreUnavailable
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..pi.errors import AgentError
from ..pi.interface import AgentHost
from ..queue.feed import Feed
from ..queue.inbox import Inbox
from ..queue.open_turns import OpenTurn
from ..store import Store
from ..store.protocol import REPAIRED
from . import changes, history
from .changes import TurnContext
from .errors import public_errors
from .held import HeldConversation
from .search import SearchService
from .sessions import SessionService
from .setup import SetupReader
from .transcripts import TranscriptService
from .unrecorded import cut_off, prompt_offset, steering_offset

log = logging.getLogger(__name__)

_MODELS_SECONDS = 30
_MODEL_FACTS = ("provider", "id", "name", "contextWindow", "maxTokens", "reasoning", "input")
_CLOSED = "the gateway is shutting down; the change is stored, and is made after the restart"

# A list that is emptied afterwards, since a task inherits the variable and may outlive the turn.
_calling_turn: ContextVar[Sequence[TurnContext]] = ContextVar("calling_turn", default=())


class ConversationRepaired(Exception):
    """A conversation's stored settings were damaged, and have been reset. Its history is kept."""


class ConversationService:
    """Implements ``core.Conversations``, and lends each conversation to its running turn.

    A conversation is changed only by the turn at the head of its queue. So a change that is asked
    for from outside is queued as a turn of its own. One that the running turn asks for, in a chat
    command for example, is made at once: in the queue it would wait for itself.
    """

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        host: AgentHost,
        inbox: Inbox,
        histories: Path,
    ) -> None:
        self._config = config
        self._store = store
        self._host = host
        self._inbox = inbox
        self._histories = histories
        self._held: set[HeldConversation] = set()
        self.sessions = SessionService(store, histories, lambda: self.calling_turn)
        self.search = SearchService(config, store, inbox, self.sessions)
        self.setups = SetupReader(config, store, host, inbox, histories)
        self.transcripts = TranscriptService(config, store, self.setups)

    # For the turn runner

    @asynccontextmanager
    async def hold(self, key: str, *, exclusively: bool) -> AsyncIterator[HeldConversation]:
        """Load a conversation for a turn, and close its session in pi afterwards.

        Raises ConversationRepaired once for a damaged conversation. The next turn finds it whole.
        """
        session = await retry_while_unavailable(self._store.session, key)
        try:
            state, damage = await retry_while_unavailable(self._store.conversation, key), None
        except StoreDamaged as error:
            state, damage = Conversation(key), error
        held = HeldConversation(
            self._store, self._host, self._histories, state, session, exclusively=exclusively
        )
        if damage and exclusively:
            log.error("the conversation %r is reset, because %s", key, damage)
            await held.save()
            await retry_while_unavailable(self._store.put, REPAIRED, key, time.time())
            raise ConversationRepaired
        turn = self._inbox.queue(key).running if exclusively else None
        if turn and turn.recovered:
            await self._remove_steering(held, turn)
        self._held.add(held)
        try:
            yield held
        finally:
            self._held.remove(held)
            if turn and turn.withdrawal.cancel_called:
                with anyio.CancelScope(shield=True):
                    await self._remove_refused(held, turn.message)
            await held.close()

    async def _remove_steering(self, held: HeldConversation, crashed: OpenTurn) -> None:
        """Remove a waiting message that pi took up as steering while the gateway was dying."""
        waiting = self._inbox.queue(held.state.key).waiting
        if waiting and after_crash(crashed.pending.progress) != "run":  # A rerun removes it all.
            text = with_header(waiting[0].message, zone=self._config().zone)
            with suppress(history.HistoryUnavailable):  # The turn that needs the history says so.
                await cut_off(held.history_path, held.state.history_length, steering_offset, text)

    async def _remove_refused(self, held: HeldConversation, message: Message) -> None:
        """Make the model forget a message that was refused after its turn had begun."""
        await held.close()
        try:
            before = (await self._store.conversation(held.state.key)).history_length
            await cut_off(held.history_path, before, prompt_offset, own_words(message.text))
        except (StoreUnavailable, history.HistoryUnavailable) as error:
            log.error("the refused message %r may be left in the history: %s", message.id, error)

    @contextmanager
    def called_from(self, turn: TurnContext) -> Iterator[None]:
        """Make calls to this service during the block count as that turn's own."""
        token = _calling_turn.set(cell := [turn])
        try:
            yield
        finally:
            cell.clear()
            _calling_turn.reset(token)

    @property
    def calling_turn(self) -> TurnContext | None:
        """The running turn that the current task works for, if any."""
        return next(iter(_calling_turn.get()), None)

    # Reading

    async def list(self, last: int) -> Sequence[ConversationSummary]:
        with public_errors(self._config):
            found, running = await self._store.overviews(last), await self._running()
        return [
            ConversationSummary(each.key, each.messages, each.last_active, each.key in running)
            for each in found
        ]

    async def get(self, key: str) -> ConversationDetails | None:
        with public_errors(self._config):
            if not (found := await self._store.overviews(1, key)):
                return None
            running = key in await self._running()
            state = await self.setups.state_of(key)
        model = state.model or self.setups.usual_model(self.setups.agent_of(key))
        return ConversationDetails(
            key, found[0].messages, found[0].last_active, running, model, state.thinking
        )

    async def transcript(self, key: str, last: int) -> Sequence[TranscriptEntry]:
        with public_errors(self._config):
            return await self._store.transcript(key, last)

    async def usage(self, key: str) -> Usage:
        with public_errors(self._config):
            return await self._store.usage(key)

    async def models(self) -> Sequence[Mapping[str, JsonValue]]:
        config = self._config()
        try:
            with anyio.fail_after(_MODELS_SECONDS):
                found = await self._host.models(config.default_agent.launch(API))
        except (TimeoutError, AgentError) as error:
            cause = config.redact(str(error)) or "it took too long"
            raise ConversationError("unavailable", f"pi could not be asked: {cause}") from None
        # pi's records also hold each provider's address and headers.
        return [{fact: each.get(fact) for fact in _MODEL_FACTS} for each in found]

    async def _running(self) -> set[str]:
        return {message.session_key for message in await self._inbox.running()}

    # Changing

    async def send(self, message: Message) -> AsyncGenerator[Event, None]:
        return _events_of(await self._inbox.accept(message))

    async def stop(self, key: str) -> str:
        return await self._public_change(key, Change("stop"))

    async def reset(self, key: str) -> str:
        return await self._public_change(key, Change("reset"))

    async def set_model(self, key: str, name: str) -> str:
        return await self._public_change(key, Change("model", name))

    async def set_thinking(self, key: str, level: str) -> str:
        return await self._public_change(key, Change("thinking", level))

    async def compact(self, key: str, instructions: str = "") -> str:
        return await self._public_change(key, Change("compact", instructions))

    async def bash(self, key: str, command: str) -> str:
        return await self._public_change(key, Change("bash", command))

    async def delete(self, key: str) -> None:
        if self._holder_of(key):
            raise ConversationError("unavailable", "a turn cannot delete its own conversation")
        await self._queue(key, Change("stop-all"))
        # After the reset, no turn will touch the earlier sessions again.
        reset = await self._queue(key, Change("reset"))
        with public_errors(self._config):
            for task in await self._store.keys_containing(delegated_from(key)):
                await self.delete(task)  # It is in this conversation's words.
            earlier = await self._store.earlier_sessions(key)
            for session in earlier:  # Files first, so that a delete that fails can be repeated.
                try:
                    await anyio.to_thread.run_sync(history.remove, self._histories / session.file)
                except OSError as error:
                    cause = f"the history {session.file} could not be removed: {error.strerror}"
                    raise ConversationError("failed", cause) from None
            await self._store.drop_sessions(earlier)
            await self._store.erase(key, through=reset.id)

    async def _public_change(self, key: str, change: Change) -> str:
        with public_errors(self._config):
            return await self.change(key, change)

    async def change(self, key: str, change: Change) -> str:
        """Make a change, in the calling turn or in a new one, and return a sentence on it."""
        turn = self.calling_turn if change.immediate else self._holder_of(key)
        if not turn or turn.message.session_key != key:
            return "\n\n".join((await self._queue(key, change)).messages)
        if change.immediate:
            return await changes.apply(change, turn, self._inbox)
        async with turn.conversation.lock:
            if turn.conversation.agent_session:
                raise ConversationError("unavailable", "the agent is at work in this conversation")
            return await changes.apply(change, turn, self._inbox)

    def _holder_of(self, key: str) -> TurnContext | None:
        turn = self.calling_turn
        is_holder = turn and turn.conversation.exclusively and turn.message.session_key == key
        return turn if is_holder else None

    async def _queue(self, key: str, change: Change) -> Result:
        feed = await self._inbox.accept(_from_owner(key, change.label), change=change)
        if (result := await feed.ended()) is None:
            raise ConversationError("unavailable", _CLOSED)
        if result.outcome in ("answered", "silent"):
            return result
        if result.error is None:
            raise ConversationError("stopped", "\n\n".join(result.messages))
        # Only a change that was declined ends as stopped and yet has an error.
        raise ConversationError(
            "invalid" if result.outcome == "stopped" else "failed", result.error
        )

    async def remove_unused_histories(self, before: float) -> int:
        """Delete the histories that have not been written to since then, and return how many."""
        await self._store.prune_histories(before)
        count = 0
        for path in await anyio.to_thread.run_sync(history.files_in, self._histories):
            await anyio.lowlevel.checkpoint()
            # Nothing is awaited from here to the removal, so no turn can take the file meanwhile.
            in_use = any(held.history_path == path for held in self._held)
            if not in_use and history.last_used(path) < before:
                history.remove(path)
                count += 1
        return count


def _from_owner(key: str, text: str) -> Message:
    return Message(address=Address(API, key), text=text, session_key=key, owner=True)


def _events_of(feed: Feed) -> AsyncGenerator[Event, None]:
    # Watching starts now, since statuses are only worded for a feed that somebody watches.
    watcher = feed.watch()

    async def events() -> AsyncGenerator[Event, None]:
        with closing(watcher):
            while not watcher.finished:
                for event in await watcher.next():
                    yield event

    return events()
