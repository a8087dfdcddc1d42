"""Long-lived tasks: stopping one of them, and restarting one that fails."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import anyio
from anyio.abc import TaskGroup

from .errors import StoreUnavailable

log = logging.getLogger(__name__)

_STOP_SECONDS = 5


def backoff(first: float = 1.0, longest: float = 60.0) -> Iterator[float]:
    """Pauses that double up to a limit, for ever."""
    while True:
        yield first
        first = min(first * 2, longest)


class StoppableTask:
    """A task that can be stopped without its siblings."""

    def __init__(self, owner: TaskGroup, work: Callable[..., Awaitable[Any]], *args: Any) -> None:
        self._scope = anyio.CancelScope()
        self._ended = anyio.Event()
        owner.start_soon(self._run, work, args)

    async def stop(self) -> None:
        self._scope.cancel()
        with anyio.move_on_after(_STOP_SECONDS):
            await self._ended.wait()

    async def _run(self, work: Callable[..., Awaitable[Any]], args: tuple[Any, ...]) -> None:
        try:
            with self._scope:
                await work(*args)
        finally:
            self._ended.set()


async def keep_running(name: str, work: Callable[[], Any]) -> None:
    """Run until ``work`` returns, starting it again after each failure."""
    for pause in backoff():
        try:
            await work()
            return
        except (OSError, StoreUnavailable) as error:
            log.error("%s: %s; trying again in %g s", name, error, pause)
        except Exception:
            log.exception("%s failed and restarts in %g s", name, pause)
        await anyio.sleep(pause)


class Signal:
    """Wakes whoever is waiting for something to change."""

    def __init__(self) -> None:
        self._event: anyio.Event | None = None

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None

    async def wait(self) -> None:
        self._event = self._event or anyio.Event()
        await self._event.wait()
