"""One chat's traffic. A single task makes every call, so nothing overtakes and nothing doubles."""

import logging
import math
from collections import deque
from collections.abc import Callable

import anyio

from ...core import Address, Channel, RateLimited, Undeliverable
from ..base.errors import explain, sole_cause
from ..base.tasks import Signal, backoff
from ..store import Store, retry_while_unavailable
from .delivery import Delivery
from .drafts import BestEffortAction

log = logging.getLogger(__name__)

_ACTION_SECONDS = 10
_SHORTEST_PAUSE = 0.2
# With the backoff this is about an hour. One message that a working platform keeps choking on
# may not block its chat for ever.
_TRIES_WHILE_CONNECTED = 65


class _NotCleared(Exception):
    pass


class ChatSender:
    def __init__(
        self,
        chat: Address,
        store: Store,
        channel: Callable[[], Channel | None],
        connected: Callable[[], bool],
        redact: Callable[[str], str],
    ) -> None:
        self.deliveries: deque[Delivery] = deque()
        self.actions: list[BestEffortAction] = []
        self.changed = Signal()
        self.using: Channel | None = None
        self.last_error: str | None = None
        """Why the first delivery is waiting."""
        self._chat = chat
        self._store = store
        self._channel = channel
        self._connected = connected
        self._redact = redact
        self._edit_after = 0.0

    def add(self, action: BestEffortAction) -> None:
        action.wake = self.changed.notify
        self.actions = [*(each for each in self.actions if not each.done), action]
        self.changed.notify()

    async def work_off(self) -> None:
        while True:
            self.actions = [action for action in self.actions if not action.done]
            if self.deliveries:
                await self._deliver_first()
            elif not self.actions:
                return
            elif self._due(action := min(self.actions, key=self._due)) <= anyio.current_time():
                await self._perform(action)
            else:
                with anyio.CancelScope(deadline=self._due(action)):
                    await self.changed.wait()

    def _due(self, action: BestEffortAction) -> float:
        return max(action.due, self._edit_after) if action.paced else action.due

    def _pace(self, channel: Channel) -> None:
        self._edit_after = anyio.current_time() + (channel.edit_seconds(self._chat) or 0)

    async def _perform(self, action: BestEffortAction) -> None:
        if (channel := self._channel()) is None:
            action.done = True
            return
        self.using = channel
        try:
            with anyio.fail_after(_ACTION_SECONDS):
                await action.perform(channel)
            if action.paced:
                self._pace(channel)
        except RateLimited as limit:
            await self._wait_out(limit)
        except Exception as error:
            log.debug("%s in %s failed: %s", type(action).__name__, action.to, explain(error))
            self._pace(channel)
            action.failed()
        self.using = self.last_error = None

    async def _wait_out(self, limit: RateLimited) -> None:
        log.info("%s is %s", self._chat, limit)
        self.using, self.last_error = None, str(limit)
        await anyio.sleep(max(limit.seconds, _SHORTEST_PAUSE))

    async def _deliver_first(self) -> None:
        delivery = self.deliveries[0]
        try:
            error = await self._deliver(delivery)
        except _NotCleared as held:
            self.using = self.last_error = None
            if held.args == ("gone",):
                self.deliveries.popleft().settle(None)
            else:  # The earlier one may be ours too, taken over from a daemon that died.
                self.deliveries.rotate(-1)
                await anyio.sleep(_SHORTEST_PAUSE / len(self.deliveries))
            return
        self.using = self.last_error = None
        if error:
            log.error("cannot deliver to %s: %s", delivery.item.to, error)
        await retry_while_unavailable(self._store.settle, delivery.item, error)
        self.deliveries.popleft().settle(error)
        for action in self.actions:
            action.replied()

    async def _deliver(self, delivery: Delivery) -> str | None:
        """Returns why it never will arrive, if so."""
        pauses, tries = backoff(), 0
        while True:
            self.using = channel = await self._some_channel()
            if (
                delivery_permission := await retry_while_unavailable(
                    self._store.delivery_permission, delivery.item
                )
            ) != "go":
                raise _NotCleared(delivery_permission)
            try:
                is_last = await delivery.advance(channel, self._store)
            except Exception as raised:
                error = sole_cause(raised)
            else:
                self._pace(channel)
                if is_last:
                    return None
                pauses, tries = backoff(), 0
                continue
            if isinstance(error, RateLimited):
                await self._wait_out(error)
                continue
            cause = self._redact(explain(error))
            tries += self._connected()
            if isinstance(error, Undeliverable) or tries >= _TRIES_WHILE_CONNECTED:
                return cause
            if cause != self.last_error:
                log.warning("sending to %s failed and will be retried: %s", self._chat, cause)
            self.using, self.last_error = None, cause
            await self._pause(next(pauses), channel)

    async def _some_channel(self) -> Channel:
        while (channel := self._channel()) is None:
            self.last_error = "the channel is not enabled"
            await self.changed.wait()
        return channel

    async def _pause(self, seconds: float, channel: Channel) -> None:
        """A mended config should not have to wait for the backoff."""
        with anyio.move_on_after(seconds):
            while self._channel() is channel:
                await self.changed.wait()

    @property
    def busy(self) -> bool:
        """Whether anything is left that a shutdown should wait for."""
        tidying = any(not each.done and each.due < math.inf for each in self.actions)
        return self._channel() is not None and (bool(self.deliveries) or tidying)
