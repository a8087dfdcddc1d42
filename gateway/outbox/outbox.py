"""Delivering what is on disk: in order within a chat, and with no chat delaying another."""

import re
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import Address, Channel, Refused, Reply
from ...core.messages import API, ReplyKind, well_formed
from ..store import Commit, OutboxItem, Store
from .chat_sender import ChatSender
from .delivery import Delivery
from .drafts import DRAFTS, BestEffortAction, Draft

MAX_WAITING = 10_000

_LISTED = 50
_LOOK_SECONDS = 0.05


class Outbox:
    def __init__(self, tasks: TaskGroup, store: Store, node: str) -> None:
        self._node = node
        self._known: dict[str, Delivery] = {}
        self.connected: Callable[[str], bool] = lambda origin: False
        self._tasks = tasks
        self._store = store
        self._channels: Mapping[str, Channel] = {}
        self._redact: Callable[[str], str] = str
        self._lines: dict[Address, ChatSender] = {}
        self._slash: re.Pattern[str] | None = None
        self._reviewing = anyio.Lock()

    def configure(
        self, channels: Mapping[str, Channel], commands: Iterable[str], redact: Callable[[str], str]
    ) -> None:
        self._channels, self._redact = channels, redact
        self._slash = re.compile(
            rf"(?<![A-Za-z0-9/.:])/(?=(?:{'|'.join(commands)})(?![A-Za-z0-9/]))"
        )
        for line in self._lines.values():
            line.changed.notify()

    def reaches(self, to: Address) -> bool:
        return to.channel == API or to.origin in self._channels

    async def resume(self) -> None:
        """Take up the items that nobody is delivering. Call it after ``configure``."""
        for item in await self._store.undelivered():
            self.dispatch(item)

    async def remove_drafts(self, living: Collection[str] = ()) -> None:
        """Those that were left by a daemon which has died."""
        for key, record in (await self._store.scan(DRAFTS)).items():
            match record:
                case [str(address), str(id)] if key.partition("/")[0] not in living:
                    draft = Draft(Address.parse(address), self._store, key)
                    draft.id = id
                    draft.end()
                    self.add(draft)

    def draft(self, to: Address, reply_to: str) -> Draft:
        self.add(draft := Draft(to, self._store, f"{self._node}/{uuid.uuid4().hex}", reply_to))
        return draft

    def dispatch(self, item: OutboxItem, preview: Draft | None = None) -> Delivery:
        """Start on a item that has been committed. It takes the place of ``preview``."""
        if known := self._known.get(item.key):
            return known
        channel = self._channels.get(item.to.origin)
        if item.is_notice and channel and self._slash:
            item = replace(item, text=self._slash.sub(channel.command_prefix, item.text))
        line = self._line(item.to)
        delivery = self._known[item.key] = Delivery(item, preview)
        delivery.on_settled = partial(self._known.pop, item.key)
        line.deliveries.append(delivery)
        line.changed.notify()
        return delivery

    def add(self, action: BestEffortAction) -> None:
        self._line(action.to).add(action)

    async def post(
        self, to: Address, text: str, *, markdown: bool = True, kind: ReplyKind = "sent"
    ) -> Delivery:
        """Store and dispatch text that belongs to no turn. Raises Refused or StoreUnavailable."""
        if self._waiting() >= MAX_WAITING:
            raise Refused("full", f"{MAX_WAITING} messages are already waiting to be delivered")
        item = OutboxItem(to, well_formed(text), markdown=markdown, is_notice=kind == "notice")
        # API clients fetch their messages from the transcript.
        items = [] if to.channel == API else [item]
        with anyio.CancelScope(shield=True):
            await self._store.commit(Commit(replies=[Reply(kind, item.text, to)], items=items))
        return self.dispatch(item) if items else Delivery(item).settle(None)

    async def review_failed(self, ids: Sequence[str], *, retry: bool) -> int:
        """Try again, or drop, the items that were given up on. No ids means all of them."""
        async with self._reviewing:
            failed = await self._store.undeliverable()
            chosen = [p for p, _ in failed if not ids or p.key.startswith(tuple(ids))]
            for item in chosen:
                await (self._store.save_progress(item) if retry else self._store.settle(item, None))
                if retry:
                    self.dispatch(item)
        return len(chosen)

    async def describe(self) -> dict[str, Any]:
        failed = await self._store.undeliverable()
        held = [(chat, line) for chat, line in self._lines.items() if line.last_error]
        return {
            "waiting": self._waiting(),
            "held": [{"to": str(chat), "error": line.last_error} for chat, line in held[:_LISTED]],
            "failedCount": len(failed),
            "failed": [
                {"id": p.key[:8], "to": str(p.to), "text": p.text[:200], "error": error}
                for p, error in failed[-_LISTED:]
            ],
        }

    async def drained(self) -> None:
        await self._until(lambda line: not line.busy)

    async def released(self, channel: Channel) -> None:
        """Wait until no call to a channel is in flight."""
        await self._until(lambda line: line.using is not channel)

    async def _until(self, holds: Callable[[ChatSender], bool]) -> None:
        # Only reloads and shutdowns wait here, which is not worth a signal from every line.
        while not all(map(holds, self._lines.values())):  # noqa: ASYNC110
            await anyio.sleep(_LOOK_SECONDS)

    def _waiting(self) -> int:
        return len(self._known)

    def _line(self, to: Address) -> ChatSender:
        chat = replace(to, thread="")  # A chat's threads share its rate limit.
        if chat not in self._lines:
            self._lines[chat] = ChatSender(
                chat,
                self._store,
                lambda: self._channels.get(chat.origin),
                lambda: self.connected(chat.origin),
                lambda text: self._redact(text),
            )
            self._tasks.start_soon(self._work_off, chat)
        return self._lines[chat]

    async def _work_off(self, chat: Address) -> None:
        await self._lines[chat].work_off()
        del self._lines[chat]
