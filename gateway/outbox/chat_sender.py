"""One chat's traffic. A single task makes every call, so nothing overtakes and nothing doubles."""

import logging
import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from ...core import Address, Channel, Held, RateLimited, Undeliverable
from ...core.language import language_of
from ..base.errors import StoreDamaged, StoreUnavailable, exits_as_errors, explain, sole_cause
from ..base.retry import retry_while_unavailable
from ..base.tasks import Signal, backoff
from ..store import OutboxItem, Store
from . import phrases
from .delivery import Delivery
from .drafts import BestEffortAction
from .rendering import edit_seconds

log = logging.getLogger(__name__)

_CANCELLED = "the person stopped it before all of it was sent"
_ACTION_SECONDS = 10
_NOTICE_TRIES = 3
_SHORTEST_PAUSE = 0.2
_LONGEST_PAUSE = 86_400
# With the backoff this is about an hour. One message that a working platform keeps choking on
# may not block its chat for ever.
_TRIES_WHILE_CONNECTED = 65


@dataclass(frozen=True, slots=True)
class Outlets:
    """What sending needs of the config that is in force. A reload replaces it whole."""

    channels: Mapping[str, Channel] = field(default_factory=dict)
    is_connected: Callable[[str], bool] = lambda origin: False
    redact: Callable[[str], str] = str


class ChatSender:
    """Sends one chat's deliveries in order, and between them its best-effort actions.

    A delivery is tried until it arrives or is given up on, and holds up only this chat. Whatever a
    channel raises ends at most the delivery or the action that it was raised for.

    One that the channel holds is set aside until ``release``, and so are those behind it. Only an
    answer or a question goes ahead of a held message, and only of one that is unprompted.
    """

    def __init__(self, chat: Address, store: Store, outlets: Callable[[], Outlets]) -> None:
        self._chat = chat
        self._store = store
        self._outlets = outlets
        self._deliveries: deque[Delivery] = deque()
        self._held: list[Delivery] = []
        self._held_because = ""
        self._held_until = math.inf
        self._actions: list[BestEffortAction] = []
        self._changed = Signal()
        self._edit_after = 0.0
        self.using: Channel | None = None
        """The channel that a call is in flight to."""
        self.last_error: str | None = None
        """Why the first delivery is waiting."""

    @property
    def busy(self) -> bool:
        """Whether anything is left that a shutdown should wait for."""
        has_actions = any(not each.done and each.due < math.inf for each in self._actions)
        return self._channel() is not None and (bool(self._deliveries) or has_actions)

    @property
    def why_waiting(self) -> str | None:
        """Why something is not being sent just now, if it is not."""
        if self.last_error or not (count := len(self._held)):
            return self.last_error
        waiting = "1 message waits" if count == 1 else f"{count} messages wait"
        until = " until the person writes again" if self._held_until == math.inf else ""
        return f"{waiting}{until}: {self._held_because}"

    @property
    def held(self) -> Sequence[Delivery]:
        return self._held

    def deliver(self, delivery: Delivery) -> None:
        self._deliveries.append(delivery)
        self.wake()

    def add(self, action: BestEffortAction) -> None:
        action.wake = self.wake
        self._actions = [*(each for each in self._actions if not each.done), action]
        self.wake()

    def release(self) -> None:
        """Try the held deliveries again, with any that the channel is just now refusing."""
        self._held_until = 0.0
        self.wake()

    def wake(self) -> None:
        """Make the sender look again at its work and at the config."""
        self._changed.notify()

    async def run(self) -> None:
        """Send until nothing is left. This never raises."""
        while True:
            self._actions = [action for action in self._actions if not action.done]
            if self._held_until <= anyio.current_time():
                self._take_back_held()
            action = min(self._actions, key=self._due, default=None)
            due = self._due(action) if action else math.inf
            if self._deliveries:
                await self._deliver_first()
            elif not (action or self._held):
                return
            elif action and due <= anyio.current_time():
                await self._perform(action)
            else:
                with anyio.CancelScope(deadline=min(due, self._held_until)):
                    await self._changed.wait()
            self.using = self.last_error = None

    def _take_back_held(self) -> None:
        for delivery in reversed(self._held):
            delivery.is_held = False
            self._deliveries.appendleft(delivery)
        self._held, self._held_until = [], math.inf

    def _is_behind_held(self, delivery: Delivery) -> bool:
        if not (self._held and delivery.is_stored) or delivery.is_cancelled:
            return False
        can_wait = delivery.item.unprompted and not delivery.item.is_question
        return can_wait or not all(each.item.unprompted for each in self._held)

    async def _hold_first(self) -> None:
        (delivery := self._deliveries.popleft()).hold()
        self._held.append(delivery)
        if not delivery.is_set_aside:  # Or an answer would wait for a write for each reminder.
            with suppress(StoreUnavailable):  # Then another daemon's answer waits for this one.
                await self._store.set_aside(delivery.item)
                delivery.is_set_aside = True

    async def _deliver_first(self) -> None:
        if self._is_behind_held(delivery := self._deliveries[0]):
            await self._hold_first()
            return
        try:
            with exits_as_errors():
                permission, error = await self._deliver(delivery)
        except Held as held:
            self._held_because = self._outlets().redact(explain(held))
            log.info("a message to %s is held: %s", self._chat, self._held_because)
            if held.seconds is not None:
                again = anyio.current_time() + max(_SHORTEST_PAUSE, held.seconds)
                self._held_until = min(self._held_until, again)
            await self._hold_first()
            return
        except Exception as fault:  # The fault boundary. Nothing in here calls the channel.
            log.exception("sending to %s failed", self._chat)
            permission, error = "go", self._outlets().redact(explain(fault))
        self.using = self.last_error = None
        if permission == "wait":  # The earlier item may be ours too, taken over from a dead daemon.
            self._deliveries.rotate(-1)
            await anyio.sleep(_SHORTEST_PAUSE / len(self._deliveries))
            return
        if permission == "go" and delivery.is_stored:
            if error:  # First, so that a crash in between repeats the notice and cannot lose it.
                await self._tell_of_refusal(delivery.item)
            await self._record(delivery, error)
        self._deliveries.popleft().settle(_CANCELLED if delivery.is_cancelled else error)
        for action in self._actions:
            action.replied()

    async def _deliver(self, delivery: Delivery) -> tuple[str, str | None]:
        """Send every part. Return the store's last permission, and why it gave up, if it did.

        Raises Held if the channel holds a stored delivery.
        """
        pauses, tries = backoff(), 0
        while True:
            self.using = channel = await self._wait_for_channel()
            if (permission := await self._permission(delivery)) != "go" or delivery.is_cancelled:
                return permission, None
            try:
                is_last = await delivery.advance(channel, self._store)
            except Exception as raised:
                error = sole_cause(raised)
            else:
                self._pace(channel)
                if is_last:
                    return permission, None
                pauses, tries = backoff(), 0
                continue
            if isinstance(error, RateLimited):
                await self._wait_out(error)
                continue
            if isinstance(error, Held) and delivery.is_stored:
                raise error
            cause = self._outlets().redact(explain(error))
            if self._outlets().is_connected(self._chat.origin):
                tries += 1
            is_final = isinstance(error, Undeliverable | Held | StoreDamaged)
            if is_final or tries >= _TRIES_WHILE_CONNECTED:
                return permission, cause
            if cause != self.last_error:
                log.warning("sending to %s failed and will be retried: %s", self._chat, cause)
            self.using, self.last_error = None, cause
            await self._pause(next(pauses), channel)

    async def _tell_of_refusal(self, item: OutboxItem) -> None:
        """Leave a fixed notice, which gets through if only the item's content was at fault."""
        phrase = phrases.REST_REFUSED if item.sent else phrases.TEXT_REFUSED
        if item.is_file:
            phrase = phrases.FILE_REFUSED
        text = phrase(item.language or language_of(item.text))
        told = OutboxItem(item.to, text, markdown=False, unprompted=item.unprompted)
        notice = Delivery(told, is_stored=False)
        for _ in range(_NOTICE_TRIES):
            try:
                self.using = channel = await self._wait_for_channel()
                with exits_as_errors():
                    await notice.advance(channel, self._store)
                break
            except RateLimited as limit:
                await self._wait_out(limit)
            except Exception as error:
                log.debug("%s cannot be told of a refusal: %s", item.to, explain(error))
                break
        self.using = self.last_error = None

    async def _permission(self, delivery: Delivery) -> str:
        if not delivery.is_stored:
            return "go"
        return await retry_while_unavailable(self._store.delivery_permission, delivery.item)

    async def _record(self, delivery: Delivery, error: str | None) -> None:
        if error:
            log.error("cannot deliver to %s: %s", delivery.item.to, error)
        try:
            await retry_while_unavailable(
                self._store.settle, delivery.item, error, delivery.sent_as
            )
        except StoreDamaged as damage:
            log.error("a delivery to %s could not be recorded: %s", self._chat, damage)

    async def _perform(self, action: BestEffortAction) -> None:
        if (channel := self._channel()) is None:
            action.done = True
            return
        self.using = channel
        try:
            with exits_as_errors(), anyio.fail_after(_ACTION_SECONDS):
                await action.perform(channel)
            if action.paced:
                self._pace(channel)
        except RateLimited as limit:
            await self._wait_out(limit)
        except Exception as error:
            log.debug("%s in %s failed: %s", type(action).__name__, action.to, explain(error))
            self._pace(channel)
            action.failed()

    def _channel(self) -> Channel | None:
        return self._outlets().channels.get(self._chat.origin)

    def _due(self, action: BestEffortAction) -> float:
        return max(action.due, self._edit_after) if action.paced else action.due

    def _pace(self, channel: Channel) -> None:
        self._edit_after = anyio.current_time() + (edit_seconds(channel, self._chat) or 0)

    async def _wait_out(self, limit: RateLimited) -> None:
        log.info("%s is %s", self._chat, limit)
        self.using, self.last_error = None, str(limit)
        await anyio.sleep(min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, limit.seconds)))

    async def _wait_for_channel(self) -> Channel:
        while (channel := self._channel()) is None:
            self.last_error = "the channel is not enabled"
            await self._changed.wait()
        return channel

    async def _pause(self, seconds: float, channel: Channel) -> None:
        """Wait before another try, unless the channel is replaced or connects first."""
        was_connected = self._outlets().is_connected(self._chat.origin)
        with anyio.move_on_after(seconds):
            while self._channel() is channel:
                if not was_connected and self._outlets().is_connected(self._chat.origin):
                    return
                await self._changed.wait()
