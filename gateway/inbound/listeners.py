"""Keeping every channel listening, and knowing when one is not."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal

import anyio
from anyio.abc import TaskGroup

from ...core import Address, Channel, ChannelSettings, Link, Misconfigured, RateLimited
from ..base.errors import exits_as_errors, explain, sole_cause
from ..base.peers import Peers
from ..base.tasks import Signal, StoppableTask, backoff
from ..outbox import Outbox
from ..store import Store
from .relay import Call, ConnectedChannel, MakeCall, NotConnected, Relay

log = logging.getLogger(__name__)

LinkFor = Callable[[Channel, Callable[[], None]], Link]
OnFailure = Callable[[str, str, float | None], Awaitable[None]]
"""Is given a channel that only its user can mend, the cause, and when it was last heard from."""
State = Literal["standby", "connecting", "connected", "reconnecting", "failed"]

_STABLE_SECONDS = 30
# Platforms ban addresses that keep coming with a bad token. A mended config does not wait for this.
_MISCONFIGURED_SECONDS = 300
_CLOSE_SECONDS = 10
_CONNECT_SECONDS = 5


class Listener:
    """Keeps one channel's ``run`` going: it is started again whenever it ends or falls silent."""

    def __init__(
        self,
        tasks: TaskGroup,
        origin: str,
        channel: Channel,
        link_for: LinkFor,
        peers: Peers,
        on_connected: Callable[[], None],
        on_failure: OnFailure,
    ) -> None:
        self.channel = channel
        self.state: State = "connecting"
        self.error: str | None = None
        self.last_contact: float | None = None
        self._origin = origin
        self._peers = peers
        self._on_connected = on_connected
        self._on_failure = on_failure
        self._calls = 0
        self._is_stopping = False
        self._changed = Signal()
        self._link = link_for(channel, self._alive)
        self._silence = anyio.CancelScope()
        self._logged: str | None = None
        if peers.node and isinstance(channel.settings, ChannelSettings):
            self.state = "standby"  # Two pollers of one bot would push each other out.
            self._task = StoppableTask(tasks, peers.alone, f"channel {origin}", self._listen_alone)
        else:
            self._task = StoppableTask(tasks, self._listen_for_ever)

    @property
    def is_reachable(self) -> bool:
        if self.state == "standby":  # The daemon that listens passes its contacts on.
            return time.time() - (self.last_contact or 0) < self.channel.patience
        return self.state == "connected"

    async def make(self, call: Call) -> str | None:
        """Make a call that needs the connection, once there is one. Raises NotConnected."""
        with anyio.move_on_after(_CONNECT_SECONDS):
            while self.state in ("connecting", "reconnecting"):
                await self._changed.wait()
        if self.state != "connected" or self._is_stopping:
            raise NotConnected
        self._calls += 1
        try:
            return await call.make(self.channel)
        finally:
            self._calls -= 1
            self._changed.notify()

    async def stop(self) -> None:
        """End ``run``, after the calls that are using its connection."""
        self._is_stopping = True
        with anyio.move_on_after(_CLOSE_SECONDS):
            while self._calls:
                await self._changed.wait()
        await self._task.stop()

    async def _listen_alone(self) -> None:
        self.state = "connecting"
        try:
            await self._listen_for_ever()
        finally:
            self.state, self.error = "standby", None

    def _alive(self) -> None:
        is_new = self.state != "connected"
        if int(time.time()) != int(self.last_contact or 0):
            self._peers.publish("contact", self._origin)
        self.state, self.error, self.last_contact = "connected", None, time.time()
        self._silence.deadline = anyio.current_time() + self.channel.patience
        if is_new:
            log.info("%s is connected", self._origin)
            self._changed.notify()
            self._on_connected()

    async def _listen_for_ever(self) -> None:
        pauses = backoff()
        while True:
            started = anyio.current_time()
            error = await self._listen()
            if self.state == "connected" and anyio.current_time() - started > _STABLE_SECONDS:
                pauses, self._logged = backoff(), None
            is_misconfigured, cause = isinstance(error, Misconfigured), explain(error)
            self.state, self.error = "failed" if is_misconfigured else "reconnecting", cause
            if cause != self._logged:
                self._logged = cause
                level = logging.ERROR if is_misconfigured else logging.WARNING
                log.log(
                    level,
                    "%s: %s%s",
                    self._origin,
                    cause,
                    "" if is_misconfigured else "; reconnecting",
                )
                log.debug("%s failed", self._origin, exc_info=error)
            if is_misconfigured:
                await self._on_failure(self._origin, cause, self.last_contact)
            asked = error.seconds if isinstance(error, RateLimited) else 0
            await anyio.sleep(
                _MISCONFIGURED_SECONDS if is_misconfigured else max(next(pauses), asked)
            )

    async def _listen(self) -> BaseException:
        """Run the channel once, and return what ended it."""
        try:
            with (
                exits_as_errors(),
                anyio.move_on_after(patience := self.channel.patience) as self._silence,
            ):
                await self.channel.run(self._link)
                return ConnectionError("the platform closed the connection")
        except Exception as error:
            return sole_cause(error)
        return TimeoutError(f"nothing was heard from the platform for {patience:g} s")


class Listeners:
    """One ``Listener`` for each channel that is on. Two never run for the same bot at once."""

    def __init__(
        self,
        tasks: TaskGroup,
        store: Store,
        outbox: Outbox,
        link_for: LinkFor,
        peers: Peers,
        on_failure: OnFailure,
    ) -> None:
        self._peers = peers
        self._tasks = tasks
        self._outbox = outbox
        self._link_for = link_for
        self._on_failure = on_failure
        self._running: dict[str, Listener] = {}
        self._relay = Relay(tasks, peers, store, self._connected_here)
        peers.subscribe("contact", self._hear_of_contact)
        peers.subscribe("written", lambda chat: outbox.release(Address.parse(chat)))

    def _hear_of_contact(self, origin: str) -> None:
        if listener := self._running.get(origin):
            listener.last_contact = time.time()

    def for_sending(self, channels: Mapping[str, Channel]) -> dict[str, Channel]:
        """Return the channels as the outbox is to use them."""
        return {
            origin: ConnectedChannel(each, self._make) if each.needs_connection else each
            for origin, each in channels.items()
        }

    async def _make(self, call: Call) -> str | None:
        if (listener := self._running.get(call.to.origin)) is None:
            raise NotConnected
        return await (self._relay.ask if listener.state == "standby" else listener.make)(call)

    def _connected_here(self, origin: str) -> MakeCall | None:
        listener = self._running.get(origin)
        return listener.make if listener and listener.state == "connected" else None

    async def configure(self, channels: Mapping[str, Channel]) -> None:
        # The old one goes first, because two pollers of one bot push each other out.
        for origin, listener in list(self._running.items()):
            if channels.get(origin) is not listener.channel:
                await self._running.pop(origin).stop()
                self._tasks.start_soon(self._close, listener.channel)
        for origin, channel in channels.items():
            if origin not in self._running:
                callbacks = self._outbox.wake, self._on_failure
                self._running[origin] = Listener(
                    self._tasks, origin, channel, self._link_for, self._peers, *callbacks
                )

    async def stop(self) -> None:
        """Leave new messages with the platforms. A channel that needs its connection keeps it."""
        async with anyio.create_task_group() as stopping:
            for listener in self._running.values():
                if not listener.channel.needs_connection:
                    stopping.start_soon(listener.stop)

    async def close(self) -> None:
        for listener in self._running.values():
            await listener.stop()
            await _close(listener.channel)

    def connected(self, origin: str) -> bool:
        return origin in self._running and self._running[origin].is_reachable

    def describe(self, redact: Callable[[str], str]) -> list[dict[str, Any]]:
        return [
            {
                "name": origin,
                "state": each.state,
                "lastContact": each.last_contact,
                "error": each.error and redact(each.error),
            }
            for origin, each in self._running.items()
        ]

    async def _close(self, channel: Channel) -> None:
        # Cutting a send off in flight could deliver it twice.
        with anyio.move_on_after(_CLOSE_SECONDS):
            await self._outbox.released(channel)
        await _close(channel)


async def _close(channel: Channel) -> None:
    try:
        with exits_as_errors(), anyio.move_on_after(_CLOSE_SECONDS):
            await channel.close()
    except Exception:
        log.exception("closing %s failed", channel.name)
