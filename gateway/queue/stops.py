"""Stopping turns, and the long replies that they have left on their way."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from anyio.abc import TaskGroup

from ...core import Language, Message, Result, escaped
from ...core.endings import Ending
from ...core.language import language_of
from ...core.messages import API
from ..base.retry import report_outage, retry_while_unavailable
from ..outbox import Outbox
from ..store import Store, StoreUnavailable
from . import phrases
from .coordinator import Coordinator, QueueEntry, entries_of
from .feed import Feed
from .open_turns import OpenTurns
from .refused import RefusedMessages

_REMEMBERED = 1000
_QUOTED_CHARACTERS = 60


class Stops:
    """Carries out stops, whoever asks for them.

    A stop takes effect first and is stored second, so it needs no store and yet outlasts a restart.
    One that cannot be stored at once is stored as soon as it can be.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        store: Store,
        outbox: Outbox,
        turns: OpenTurns,
        coordinator: Coordinator,
        is_draining: Callable[[], bool],
    ) -> None:
        self._tasks = tasks
        self._store = store
        self._outbox = outbox
        self._turns = turns
        self._coordinator = coordinator
        self._is_draining = is_draining
        self.refused = RefusedMessages()
        self._unstored: dict[str, Ending] = {}
        self.unstored_commands: dict[str, Feed] = {}
        """The latest stop commands that could not be stored, by id. A repeat must stop nothing."""

    async def stop_turn(self, id: str, ending: Ending) -> bool:
        """Stop a turn, waiting or running. Return False if it has an outcome or is unknown."""
        is_here = id in self._turns.by_id
        was_open = await self._stop({id: ending})
        if is_here or was_open is not None:
            return is_here or bool(was_open)
        return await retry_while_unavailable(self._is_open, id)

    async def stop_conversation(
        self, command: Message, language: Language, *, drop_waiting: bool
    ) -> str:
        """Stop the running turn and any long reply, and return what to answer, if anything.

        Raises StoreUnavailable if there is no telling whether another daemon is running a turn.
        """
        here, entries = command.address, await self._entries(command)
        if only_own := command.guest and command.group:
            if not entries or entries[0].message.sender != command.sender:
                return phrases.GUEST_STOPS_OWN(language)
            entries = [each for each in entries if each.message.sender == command.sender]
        waiting = [each.message for each in entries if not (each.running or each.stopping)]
        endings = {each.id: Ending("dropped") for each in waiting if drop_waiting}
        # The first in the queue counts as running, even in the moment before it is picked up.
        if target := next((each.message for each in entries), None):
            endings.setdefault(target.id, Ending("stopped"))
        on_refused = self._drop_refused(command, language) if drop_waiting and not only_own else []
        is_stored = not endings or await self._stop(endings) is not None
        lines = [] if only_own else await self._cancel_replies(command, target, language)
        if left := sum(each.id not in endings for each in waiting):
            lines.append(phrases.STOPPED_WITH_WAITING(language, count=left))
        # In its own chat, the stopped turn's notice is answer enough, once that can be stored.
        elif target and (here != target.address or here.channel == API or not is_stored):
            lines.append(phrases.STOPPING(language))
        elif not (target or lines):
            lines.append(phrases.NOTHING_RUNNING(language))
        if not is_stored:
            lines.append(phrases.STOP_NOT_STORED(language))
        return "\n".join(lines + on_refused)

    def _drop_refused(self, command: Message, language: Language) -> list[str]:
        """Drop the messages that the platform will bring again, and return what to say of them."""
        if not (ids := self.refused.waiting_before(command)):
            return []
        if self._is_draining():  # They will come to another process.
            return [phrases.REFUSED_WILL_RUN(language, count=len(ids))]
        self.refused.drop(ids)
        return [phrases.REFUSED_DROPPED(language, count=len(ids))]

    async def _cancel_replies(
        self, command: Message, target: Message | None, language: Language
    ) -> list[str]:
        """Cancel the long replies of what is being stopped, and return what to say of them.

        An owner who has nothing else to stop cancels whatever else is long and bound for the chat.
        """
        cancel, conversations = self._outbox.cancel_long_replies, {command.session_key}
        if target and (command.owner or not target.background):
            conversations.add(target.session_key)
        if await cancel(lambda item: item.conversation in conversations):
            return [phrases.REPLY_CANCELLED(language)]
        if target or not command.owner:
            return []
        others = await cancel(lambda item: item.to == command.address)
        starts = (" ".join(each.text[:_QUOTED_CHARACTERS].split()) for each in others)
        return [phrases.OUTPUT_CANCELLED(language, text=escaped(each)) for each in starts]

    async def run_unstored(self, command: Message, *, drop_waiting: bool) -> Feed:
        """Carry out and answer a stop command that could not be stored. It gets no turn."""
        language = command.language or language_of(command.text, await self._language_of(command))
        text = await self.stop_conversation(command, language, drop_waiting=drop_waiting)
        text = text or phrases.STOPPING(language)
        if not drop_waiting and (refused := self.refused.waiting_before(command)):
            text += f"\n{phrases.REFUSED_WILL_RUN(language, count=len(refused))}"
        if command.address.channel != API:
            self._outbox.post_unstored(command.address, text)
        if len(self.unstored_commands) >= _REMEMBERED:
            del self.unstored_commands[next(iter(self.unstored_commands))]
        result = Result(command.id, command.session_key, "answered", (text,), 0.0)
        feed = self.unstored_commands[command.id] = Feed.replay(result)
        return feed

    async def _entries(self, command: Message) -> list[QueueEntry]:
        """Return the command's queue, or else the turns that its chat has with other agents."""
        try:
            return await self._coordinator.entries(command.session_key) or [
                QueueEntry(message, running=True, stopping=False)
                for message in await self._coordinator.running()
                if message.address == command.address
            ]
        except StoreUnavailable:
            if entries := entries_of(self._turns.queues.get(command.session_key)):
                return entries
            raise

    async def _stop(self, endings: Mapping[str, Ending]) -> bool | None:
        """Stop turns by id. Return whether any was open, or None if this could not be stored."""
        for id, ending in endings.items():
            if turn := self._turns.by_id.get(id):
                turn.control.stop(ending)
        try:
            return await self._coordinator.request_stops(endings)
        except StoreUnavailable as error:
            report_outage(error)
            if not self._unstored:
                self._tasks.start_soon(self._store_later)
            self._unstored = {**endings, **self._unstored}
            return None

    async def _store_later(self) -> None:
        while endings := self._unstored:
            with suppress(StoreUnavailable):  # It is damaged, which waiting cannot mend.
                await retry_while_unavailable(self._coordinator.request_stops, endings)
            self._unstored = {id: each for id, each in self._unstored.items() if id not in endings}

    async def _is_open(self, id: str) -> bool:
        return await self._store.message(id) is not None and await self._store.result(id) is None

    async def _language_of(self, command: Message) -> Language:
        try:
            return (await self._store.conversation(command.session_key)).language
        except StoreUnavailable:
            return "en"
