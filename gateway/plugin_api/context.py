"""The PluginContext that plugins are given."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
from pydantic import JsonValue

from ...core import (
    Activity,
    Address,
    AudioSettings,
    Clock,
    Conversations,
    Event,
    History,
    Message,
    Refused,
    Reply,
    Result,
    Search,
    Sessions,
    Transcripts,
    Turn,
)
from ...core.messages import DeliveryState, well_formed
from ..access.owners import owner_chat
from ..base.long_text import in_thread_if_long
from ..base.peers import Peers
from ..completions.service import CompletionService
from ..config.snapshot import ConfigSnapshot
from ..conversations.service import ConversationService
from ..outbox import Outbox
from ..pi.agents import PROJECT_SEPARATOR
from ..queue.inbox import Inbox
from ..store import Store
from ..turns.runner import TurnRunner
from ..usage.tracker import UsageTracker
from .completions import PluginCompletions
from .history import PluginHistory
from .storage import PluginStorage
from .workspace import PluginWorkspace

T = TypeVar("T")

_LOCKED_SECONDS = 30


class Context:
    """Implements ``core.PluginContext`` for one plugin, by passing each call to the right part."""

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        peers: Peers,
        inbox: Inbox,
        runner: TurnRunner,
        outbox: Outbox,
        conversations: ConversationService,
        completions: CompletionService,
        usage: UsageTracker,
        state_folder: Path,
        plugin_id: str,
        *,
        is_credential: Callable[[str], bool],
    ) -> None:
        self._config = config
        self._store = store
        self._peers = peers
        self._inbox = inbox
        self._runner = runner
        self._outbox = outbox
        self._conversations = conversations
        self._usage = usage
        self._is_credential = is_credential
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self.completions = PluginCompletions(completions, plugin_id)
        self.state_folder = state_folder
        self.storage = PluginStorage(store, f"plugin:{plugin_id}")

    @property
    def clock(self) -> Clock:
        return self._config().clock

    @property
    def agents(self) -> Sequence[str]:
        return list(self._config().settings.agents.by_id)

    def workspace(self, name: str = "") -> PluginWorkspace:
        name, _, project = name.partition(PROJECT_SEPARATOR)
        guard = (self._config().agents.get(name) or self._config().default_agent).guard
        guard = replace(guard, workspace=Path(project)) if project else guard
        return PluginWorkspace(self._inbox.downloads, self._runner, guard)

    async def owner_chat(self) -> Address | None:
        return await owner_chat(self._store, self._config())

    def reaches(self, chat: Address) -> bool:
        return self._outbox.reaches(chat)

    async def within_budget(self, chat: Address | None = None) -> bool:
        return await self._usage.allows_more(fallback_chat=chat)

    async def result(self, id: str) -> Result | None:
        return await self._store.result(id)

    async def is_open(self, id: str) -> bool:
        return await self._store.message(id) is not None and await self._store.result(id) is None

    def services(self, kind: type[T]) -> list[T]:
        if kind is Conversations:
            return [cast(T, self._conversations)]
        if kind is Transcripts:
            return [cast(T, self._conversations.transcripts)]
        if kind is Sessions:
            return [cast(T, self._conversations.sessions)]
        if kind is Search:
            return [cast(T, self._conversations.search)]
        if kind is History:
            return [cast(T, PluginHistory(self._runner))]
        if kind is AudioSettings and (audio := self._config().settings.media.audio):
            return [cast(T, audio)]
        return self._config().services(kind)

    def is_token(self, offered: str) -> bool:
        return self._config().is_token(offered) or self._is_credential(offered.strip())

    async def masked(self, text: str) -> str:
        return await in_thread_if_long(self._config().mask, well_formed(text))

    async def submit(
        self, message: Message, storing: Mapping[str, JsonValue] | None = None
    ) -> bool:
        values = [(self.storage.space, key, value) for key, value in (storing or {}).items()]
        return await self._inbox.submit(message, values)

    async def stream(self, message: Message) -> AsyncGenerator[Event, None]:
        async with aclosing(await self._conversations.send(message)) as events:
            async for event in events:
                yield event

    async def stop(self, id: str) -> bool:
        return await self._inbox.stop(id)

    async def alone(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        return await self._peers.alone(f"{self.storage.space} {name}", work)

    async def locked(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        with anyio.move_on_after(_LOCKED_SECONDS):
            async with self._locks[name]:
                return await self.alone(f"locked {name}", work)
        raise Refused("unavailable", "the store is busy or out of reach")

    def tell_peers(self, news: JsonValue) -> None:
        self._peers.publish(self.storage.space, news)

    def hearing_peers(self, hear: Callable[[Any], object]) -> AbstractContextManager[None]:
        return self._peers.subscription(self.storage.space, hear)

    async def next_message(self, turn: Turn) -> None:
        await self._inbox.wait_for_message(turn.message.session_key)

    def preview(self, turn: Turn, text: str) -> None:
        if running := self._runner.running(turn.message.id):
            running.live.show_handlers_preview(well_formed(text))

    async def emit(self, turn: Turn, activity: Activity) -> None:
        if running := self._runner.running(turn.message.id):
            await running.live.emit(activity.kind, activity.facts, milestone=activity.milestone)

    async def say(
        self,
        turn: Turn,
        text: str,
        *,
        to: Address | None = None,
        markdown: bool = True,
        options: Sequence[str] = (),
        files: Sequence[Path] = (),
    ) -> DeliveryState:
        running = self._runner.running(turn.message.id)
        if not running or not text.strip() or (to and not self._outbox.reaches(to)):
            return "failed"
        reply = Reply(
            "notice",
            await in_thread_if_long(running.state.config.mask, well_formed(text)),
            to or turn.message.address,
            markdown=markdown,
            options=tuple(options),
            files=tuple(map(str, files)),
        )
        if running.replies.said_before_crash(reply):
            return "queued"
        if not to:
            running.live.end_handlers_preview(well_formed(text))
        # A plugin that answers in the agent's place may be holding a dialogue.
        at_once = running.state.request is None
        if (delivery := await running.replies.say(reply, at_once=at_once)) is None:
            # An API client finds it in the transcript.
            return "queued" if running.replies.keeps(reply) else "delivered"
        return await delivery.receipt() if to else "queued"

    async def send(
        self, to: Address, text: str, *, markdown: bool = True, wait: bool = True
    ) -> DeliveryState:
        if not self._outbox.reaches(to) or not text.strip():
            return "failed"
        text = await in_thread_if_long(self._config().mask, text)
        delivery = await self._outbox.post(to, text, markdown=markdown)
        return await delivery.receipt() if wait else "queued"
