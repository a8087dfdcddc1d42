"""Keeping every channel listening, and knowing when one is not."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

import anyio
from anyio.abc import TaskGroup

from ...core import Channel, ChannelSettings, Link, Misconfigured, RateLimited
from ..base.errors import exits_as_errors, explain, sole_cause
from ..base.peers import Peers
from ..base.tasks import StoppableTask, backoff
from ..outbox import Outbox

log = logging.getLogger(__name__)

LinkFor = Callable[[Channel, Callable[[], None]], Link]
State = Literal["standby", "connecting", "connected", "reconnecting", "failed"]

_STABLE_SECONDS = 30
# Platforms ban addresses that keep coming with a bad token. A mended config does not wait for this.
_MISCONFIGURED_SECONDS = 300
_CLOSE_SECONDS = 10


class Listener:
    """Keeps one channel's ``run`` going: it is started again whenever it ends or falls silent."""

    def __init__(
        self, tasks: TaskGroup, origin: str, channel: Channel, link_for: LinkFor, peers: Peers
    ) -> None:
        self.channel = channel
        self.state: State = "connecting"
        self.error: str | None = None
        self.last_contact: float | None = None
        self._origin = origin
        self._peers = peers
        self._link = link_for(channel, self._alive)
        self._silence = anyio.CancelScope()
        self._logged: str | None = None
        if peers.node and isinstance(channel.settings, ChannelSettings):
            self.state = "standby"  # Two pollers of one bot would push each other out.
            self.task = StoppableTask(tasks, peers.alone, f"channel {origin}", self._listen_alone)
        else:
            self.task = StoppableTask(tasks, self._listen_for_ever)

    @property
    def is_reachable(self) -> bool:
        if self.state == "standby":  # The daemon that listens passes its contacts on.
            return time.time() - (self.last_contact or 0) < self.channel.patience
        return self.state == "connected"

    async def _listen_alone(self) -> None:
        self.state = "connecting"
        try:
            await self._listen_for_ever()
        finally:
            self.state, self.error = "standby", None

    def _alive(self) -> None:
        if self.state != "connected":
            log.info("%s is connected", self._origin)
        if int(time.time()) != int(self.last_contact or 0):
            self._peers.publish("contact", self._origin)
        self.state, self.error, self.last_contact = "connected", None, time.time()
        self._silence.deadline = anyio.current_time() + self.channel.patience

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

    def __init__(self, tasks: TaskGroup, outbox: Outbox, link_for: LinkFor, peers: Peers) -> None:
        self._peers = peers
        self._tasks = tasks
        self._outbox = outbox
        self._link_for = link_for
        self._running: dict[str, Listener] = {}
        peers.subscribe("contact", self._hear_of_contact)

    def _hear_of_contact(self, origin: str) -> None:
        if listener := self._running.get(origin):
            listener.last_contact = time.time()

    async def configure(self, channels: Mapping[str, Channel]) -> None:
        # The old one goes first, because two pollers of one bot push each other out.
        for origin, listener in list(self._running.items()):
            if channels.get(origin) is not listener.channel:
                await self._running.pop(origin).task.stop()
                self._tasks.start_soon(self._close, listener.channel)
        for origin, channel in channels.items():
            if origin not in self._running:
                self._running[origin] = Listener(
                    self._tasks, origin, channel, self._link_for, self._peers
                )

    async def stop(self) -> None:
        """Leave new messages with the platforms. The channels can still send."""
        async with anyio.create_task_group() as stopping:
            for listener in self._running.values():
                stopping.start_soon(listener.task.stop)

    async def close(self) -> None:
        for listener in self._running.values():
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
