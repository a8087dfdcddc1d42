"""Step 5 of a message: deliver its replies, which are on disk by now.

``dispatch`` gives an item to the ``ChatSender`` of its chat. That has a ``Delivery`` cut the item
into parts that fit the platform, and passes each to ``Channel.send``. Only when the last part has
arrived does the item leave the store, so a restart carries on where it was.
"""

import re
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import Address, Channel, Refused, Reply
from ...core.messages import API, ReplyKind, well_formed
from ..base.long_text import in_thread_if_long
from ..base.retry import retry_while_unavailable
from ..store import Commit, OutboxItem, Store, StoreUnavailable
from . import undeliverable
from .chat_sender import ChatSender, Outlets
from .delivery import Delivery
from .drafts import DRAFTS, BestEffortAction, Draft
from .rendering import needs_several_messages, with_prefix

MAX_WAITING = 10_000

_MAX_UNSTORED = 100
_LISTED = 50
_LOOK_SECONDS = 0.05


class Outbox:
    """Everything that is on its way to a chat.

    Items reach a chat in the order they were dispatched, at least once, and no chat delays another.
    A chat has a sender, and that sender a task, exactly as long as there is work for it.
    """

    def __init__(self, tasks: TaskGroup, store: Store, node: str) -> None:
        self._tasks = tasks
        self._store = store
        self._node = node
        self._outlets = Outlets()
        self._command_slash: re.Pattern[str] | None = None
        self._senders: dict[Address, ChatSender] = {}
        self._deliveries: dict[str, Delivery] = {}
        """Those that have not settled, by their item's key."""
        self._unstored: set[ChatSender] = set()
        self._reviewing = anyio.Lock()

    def configure(self, outlets: Outlets, commands: Iterable[str]) -> None:
        """Apply a config. ``commands`` are the chat commands that a notice may name."""
        self._outlets = outlets
        self._command_slash = re.compile(
            rf"(?<![A-Za-z0-9/.:])/(?=(?:{'|'.join(commands)})(?![A-Za-z0-9/]))"
        )
        for sender in (*self._senders.values(), *self._unstored):
            sender.release()

    def wake(self) -> None:
        """Have what has failed tried again at once, if its channel has just connected."""
        for sender in (*self._senders.values(), *self._unstored):
            sender.wake()

    def release(self, chat: Address) -> None:
        """Try what is held for a chat again, because somebody has written there."""
        if sender := self._senders.get(replace(chat, thread="")):
            sender.release()

    def takes_one_message(self, chat: Address) -> bool:
        """Return whether a chat gets one message for each turn."""
        channel = self._outlets.channels.get(chat.origin)
        return channel is not None and channel.one_message_per_turn

    def reaches(self, to: Address) -> bool:
        """Return whether a chat's channel is on."""
        return to.channel == API or to.origin in self._outlets.channels

    # Items, which must arrive

    def dispatch(self, item: OutboxItem, preview: Draft | None = None) -> Delivery:
        """Start delivering an item that is already stored. It takes the place of ``preview``."""
        if known := self._deliveries.get(item.key):
            return known
        item = self._with_prefixes(item)
        forget = partial(self._deliveries.pop, item.key)
        delivery = self._deliveries[item.key] = Delivery(item, preview, on_settled=forget)
        self._sender(item.to).deliver(delivery)
        return delivery

    def _with_prefixes(self, item: OutboxItem) -> OutboxItem:
        channel = self._outlets.channels.get(item.to.origin)
        if item.is_notice and channel and self._command_slash:
            return replace(item, text=with_prefix(channel, self._command_slash, item.text))
        return item

    async def post(
        self,
        to: Address,
        text: str,
        *,
        markdown: bool = True,
        kind: ReplyKind = "sent",
        unprompted: bool = False,
    ) -> Delivery:
        """Store and dispatch text that belongs to no turn. Raises Refused or StoreUnavailable.

        Only a notice can be an answer to what the person has written.
        """
        if len(self._deliveries) >= MAX_WAITING and self._waiting_with(to) >= MAX_WAITING:
            raise Refused("full", f"{MAX_WAITING} messages are already waiting to be delivered")
        item = OutboxItem(to, well_formed(text), markdown=markdown, is_notice=kind == "notice")
        item = replace(item, unprompted=unprompted or not item.is_notice)
        items = [] if to.channel == API else [item]  # API clients read the transcript instead.
        with anyio.CancelScope(shield=True):
            await self._store.commit(Commit(replies=[Reply(kind, item.text, to)], items=items))
        return self.dispatch(item) if items else Delivery(item).settle(None)

    def _waiting_with(self, to: Address) -> int:
        """Count what waits, except what is held for other chats, which may stay for months."""
        chat = replace(to, thread="")
        held = sum(len(sender.held) for each, sender in self._senders.items() if each != chat)
        return len(self._deliveries) - held

    def post_unstored(self, to: Address, notice: str) -> None:
        """Send a notice while the store cannot be written. A restart loses it.

        It has a sender of its own, since the chat's may be waiting for the store.
        """
        if len(self._unstored) < _MAX_UNSTORED:
            item = self._with_prefixes(OutboxItem(to, notice, is_notice=True))
            self._unstored.add(sender := ChatSender(to, self._store, lambda: self._outlets))
            sender.deliver(Delivery(item, is_stored=False))
            self._tasks.start_soon(self._run_unstored, sender)

    async def _run_unstored(self, sender: ChatSender) -> None:
        await sender.run()
        self._unstored.remove(sender)

    async def cancel_long_replies(self, chosen: Callable[[OutboxItem], bool]) -> list[OutboxItem]:
        """Send no more of the chosen texts that take several messages, and return those.

        Shorter ones, such as a reminder that is waiting, still go.
        """
        try:
            items = await self._store.outgoing()
        except StoreUnavailable:
            items = [each.item for each in self._deliveries.values()]
        cancelled = [each for each in items if chosen(each) and await self._is_long(each)]
        for item in cancelled:
            if delivery := self._deliveries.get(item.key):
                self.cancel(delivery)
        try:
            await self._forget(cancelled)  # This is also how another daemon learns of it.
        except StoreUnavailable:
            self._tasks.start_soon(self._forget_later, cancelled)
        return cancelled

    def cancel(self, delivery: Delivery) -> None:
        """Send no further part of an item."""
        delivery.is_cancelled = True
        if delivery.is_held:
            self.release(delivery.item.to)

    async def _is_long(self, item: OutboxItem) -> bool:
        channel = self._outlets.channels.get(item.to.origin)
        if item.is_file or item.is_question or channel is None:
            return False
        measure = partial(needs_several_messages, channel, item.text, markdown=item.markdown)
        return item.sent > 0 or await anyio.to_thread.run_sync(measure)

    async def _forget(self, items: Sequence[OutboxItem]) -> None:
        for item in items:
            await self._store.settle(item, None)

    async def _forget_later(self, items: Sequence[OutboxItem]) -> None:
        with suppress(StoreUnavailable):  # It is damaged, which waiting cannot mend.
            await retry_while_unavailable(self._forget, items)

    async def resume(self) -> None:
        """Dispatch the stored items that nobody is delivering. Call ``configure`` first."""
        for item in await self._store.undelivered():
            self.dispatch(item)

    # Items that were given up on

    async def review_failed(self, ids: Sequence[str], *, retry: bool) -> int:
        """Try again, or drop, items that were given up on, and return how many. No ids: all.

        A discarded item is never tried again, and is dropped only if it is named. So is what
        is held for a chat, by that chat's address.
        """
        async with self._reviewing:
            chosen = [
                each.item
                for each in await undeliverable.failed_items(self._store)
                if not ids or each.item.key.startswith(tuple(ids))
                if not each.kept_until or (ids and not retry)
            ]
            for item in chosen:
                if retry:
                    await self._store.save_progress(item)
                    self.dispatch(item)
                else:
                    await self._store.settle(item, None)
            return len(chosen) + (0 if retry else await self._drop_held(ids))

    async def _drop_held(self, chats: Collection[str]) -> int:
        senders = [sender for chat, sender in self._senders.items() if str(chat) in chats]
        held = [delivery for sender in senders for delivery in sender.held]
        for delivery in held:
            self.cancel(delivery)
        await self._forget([each.item for each in held])
        return len(held)

    async def discard(self, ids: Collection[str]) -> int:
        """Take items off the undeliverable list, keep them for a time, and return how many."""
        async with self._reviewing:
            return await undeliverable.discard(self._store, ids)

    async def restore(self, ids: Collection[str]) -> int:
        """Put discarded items back on the undeliverable list, and return how many."""
        async with self._reviewing:
            return await undeliverable.restore(self._store, ids)

    async def failed_text(self, id: str) -> str | None:
        """Return the whole text of an undeliverable or discarded item, if one has that id."""
        for each in await undeliverable.failed_items(self._store):
            if each.id == id:
                return await in_thread_if_long(self._outlets.redact, each.item.text)
        return None

    # Previews, statuses and typing signs, which may be dropped

    def add(self, action: BestEffortAction) -> None:
        self._sender(action.to).add(action)

    def draft(self, to: Address, agent: str, reply_to: str = "", *, quiet: bool = False) -> Draft:
        """Start a message that is edited in place. It appears once it is given some text."""
        draft = Draft(to, self._store, self._draft_key(), reply_to, agent=agent, quiet=quiet)
        self.add(draft)
        return draft

    async def remove_drafts(self, living: Collection[str] = ()) -> None:
        """Delete the drafts left in chats by daemons that crashed, which is all but ``living``."""
        for key, record in (await self._store.scan(DRAFTS)).items():
            match record:
                case [str(address), str(id)] if key.partition("/")[0] not in living:
                    # A daemon that was only frozen may wake, and must not make a reply of it then.
                    if await self._store.remove(DRAFTS, key):
                        draft = Draft(Address.parse(address), self._store, self._draft_key(), id=id)
                        await draft.remember()
                        draft.end()
                        self.add(draft)

    def _draft_key(self) -> str:
        return f"{self._node}/{uuid.uuid4().hex}"

    # Status and shutdown

    async def describe(self) -> dict[str, Any]:
        given_up, redact = await undeliverable.failed_items(self._store), self._outlets.redact
        failed = [each for each in given_up if not each.kept_until]
        discarded = [each for each in given_up if each.kept_until]
        discarded.sort(key=lambda each: each.kept_until or 0)
        held = [(chat, why) for chat, each in self._senders.items() if (why := each.why_waiting)]
        return {
            "waiting": len(self._deliveries),
            "held": [{"to": str(chat), "error": error} for chat, error in held[:_LISTED]],
            "failedCount": len(failed),
            "failed": [each.describe(redact) for each in failed[-_LISTED:]],
            "discardedCount": len(discarded),
            "discarded": [each.describe(redact) for each in discarded[-_LISTED:]],
        }

    async def drained(self) -> None:
        """Wait until all that can be sent has been."""
        await self._until(lambda sender: not sender.busy)

    async def released(self, channel: Channel) -> None:
        """Wait until no call to a channel is in flight."""
        await self._until(lambda sender: sender.using is not channel)

    async def _until(self, holds: Callable[[ChatSender], bool]) -> None:
        # Only reloads and shutdowns wait here, which is not worth a signal from every sender.
        while not all(map(holds, (*self._senders.values(), *self._unstored))):  # noqa: ASYNC110
            await anyio.sleep(_LOOK_SECONDS)

    def _sender(self, to: Address) -> ChatSender:
        chat = replace(to, thread="")  # A chat's threads share its rate limit.
        if chat not in self._senders:
            self._senders[chat] = ChatSender(chat, self._store, lambda: self._outlets)
            self._tasks.start_soon(self._run_sender, chat)
        return self._senders[chat]

    async def _run_sender(self, chat: Address) -> None:
        await self._senders[chat].run()
        del self._senders[chat]
