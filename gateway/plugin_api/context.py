"""The PluginContext that plugins are given."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
from pydantic import JsonValue

from ...core import (
    Activity,
    Address,
    Clock,
    Completions,
    Conversations,
    Event,
    Message,
    Refused,
    Reply,
    Result,
    ToolCall,
    Turn,
)
from ...core.messages import DeliveryState, well_formed
from ..access.owners import owner_chat
from ..conversations.service import ConversationService
from ..media.incoming import unpack
from ..media.workspace import FileProblem, save_received
from ..pi.guard import FileGuard
from ..queue.inbox import Inbox
from ..store import Store
from ..turns.runtime import Runtime

T = TypeVar("T")

_LOCKED_SECONDS = 30


@dataclass(frozen=True)
class PluginStorage:
    store: Store
    space: str

    async def get(self, key: str) -> JsonValue:
        return await self.store.get(self.space, key)

    async def put(self, key: str, value: JsonValue) -> None:
        await self.store.put(self.space, key, value)

    async def scan(self, prefix: str, *, last: int = -1, before: str = "") -> dict[str, JsonValue]:
        return await self.store.scan(self.space, prefix, last, before)

    async def get_bytes(self, key: str) -> bytes | None:
        return await self.store.get_bytes(self.space, key)

    async def put_bytes(self, key: str, data: bytes | None) -> None:
        await self.store.put_bytes(self.space, key, data)


@dataclass(frozen=True)
class PluginWorkspace:
    runtime: Runtime
    guard: FileGuard

    @property
    def root(self) -> Path:
        return self.guard.workspace

    def is_private(self, path: Path) -> bool:
        return self.guard.forbids(ToolCall("read", {"path": str(path)}), "/")

    async def save(self, relative: str, data: bytes) -> Path:
        try:
            await anyio.to_thread.run_sync(save_received, self.root, Path(relative), data, "en")
        except FileProblem as problem:
            raise OSError(str(problem)) from None
        return self.root / relative

    async def receive(self, turn: Turn) -> tuple[str, list[Path]]:
        found = await unpack(turn.message, lambda: self.runtime.setup, self.root, turn.language)
        for problem in found.problems:
            if active := self.runtime.inbox.turn(turn.message.id):
                await active.say(active.reply("notice", f"⚠️ {problem}"))
        text = "\n".join(filter(None, [turn.message.text, *found.spoken]))
        return text, [self.root / path for path in found.files]


class Context:
    def __init__(self, runtime: Runtime, inbox: Inbox, plugin_id: str) -> None:
        self._runtime = runtime
        self._inbox = inbox
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self.storage = PluginStorage(runtime.store, f"plugin:{plugin_id}")

    @property
    def completions(self) -> Completions:
        return self._runtime.completions

    @property
    def clock(self) -> Clock:
        return self._runtime.setup.clock

    @property
    def agents(self) -> Sequence[str]:
        return list(self._runtime.setup.settings.agents.by_id)

    def workspace(self, name: str = "") -> PluginWorkspace:
        setup = self._runtime.setup
        return PluginWorkspace(self._runtime, (setup.personas.get(name) or setup.default).guard)

    async def owner_chat(self) -> Address | None:
        return await owner_chat(self._runtime.store, self._runtime.setup)

    def reaches(self, chat: Address) -> bool:
        return self._runtime.outbox.reaches(chat)

    async def within_budget(self, chat: Address | None = None) -> bool:
        return await self._runtime.ledger.allows_more(fallback_chat=chat)

    async def result(self, id: str) -> Result | None:
        return await self._runtime.store.result(id)

    async def is_open(self, id: str) -> bool:
        store = self._runtime.store
        return await store.message(id) is not None and await store.result(id) is None

    def services(self, kind: type[T]) -> list[T]:
        if kind is Conversations:
            return [cast(T, ConversationService(self._runtime, self._inbox))]
        plugins = self._runtime.setup.plugins
        return [each for plugin in plugins for each in plugin.services if isinstance(each, kind)]

    def is_token(self, offered: str) -> bool:
        return self._runtime.setup.is_token(offered)

    async def submit(
        self, message: Message, storing: Mapping[str, JsonValue] | None = None
    ) -> bool:
        values = [(self.storage.space, key, value) for key, value in (storing or {}).items()]
        return await self._inbox.offer(message, values)

    async def stream(self, message: Message) -> AsyncGenerator[Event, None]:
        with closing((await self._inbox.accept(message)).watch()) as watcher:
            while not watcher.finished:
                for event in await watcher.next():
                    yield event

    async def stop(self, id: str) -> bool:
        return await self._inbox.stop(id)

    async def alone(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        return await self._runtime.peers.alone(f"{self.storage.space} {name}", work)

    async def locked(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        with anyio.move_on_after(_LOCKED_SECONDS):
            async with self._locks[name]:
                return await self.alone(f"locked {name}", work)
        raise Refused("unavailable", "the store is busy or out of reach")

    def tell_peers(self, news: JsonValue) -> None:
        self._runtime.peers.publish(self.storage.space, news)

    def hearing_peers(self, hear: Callable[[Any], object]) -> AbstractContextManager[None]:
        return self._runtime.peers.subscription(self.storage.space, hear)

    async def next_message(self, turn: Turn) -> None:
        await self._inbox.someone_waiting(turn.message.session_key)

    def preview(self, turn: Turn, text: str) -> None:
        if active := self._inbox.turn(turn.message.id):
            active.display.preview_own(well_formed(text))

    async def emit(self, turn: Turn, activity: Activity) -> None:
        if active := self._inbox.turn(turn.message.id):
            await active.display.emit(activity.kind, activity.facts, milestone=activity.milestone)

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
        active, place = self._inbox.turn(turn.message.id), to or turn.message.address
        if not active or not text.strip() or (to and not self._runtime.outbox.reaches(to)):
            return "failed"
        offered, paths = tuple(options), tuple(map(str, files))
        reply = Reply(
            "notice", well_formed(text), place, markdown=markdown, options=offered, files=paths
        )
        if active.said_before_crash(reply):
            return "queued"
        if not to:
            active.display.end_own_preview()
        delivery = await active.say(reply)
        return "delivered" if not delivery else await delivery.receipt() if to else "queued"

    async def send(
        self, to: Address, text: str, *, markdown: bool = True, wait: bool = True
    ) -> DeliveryState:
        outbox = self._runtime.outbox
        if not outbox.reaches(to) or not text.strip():
            return "failed"
        delivery = await outbox.post(to, text, markdown=markdown)
        return await delivery.receipt() if wait else "queued"
