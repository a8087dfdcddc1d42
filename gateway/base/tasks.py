"""Long-lived tasks: stopping one of them, and restarting one that fails."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup

from .errors import StoreUnavailable, exits_as_errors, sole_cause

log = logging.getLogger(__name__)

_STOP_SECONDS = 5

_Work = Callable[[], Coroutine[Any, Any, None]]


def backoff(first: float = 1.0, longest: float = 60.0) -> Iterator[float]:
    """Yield pauses that double up to a limit, for ever."""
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
        """Cancel the task, and wait up to five seconds for it to end."""
        self._scope.cancel()
        with anyio.move_on_after(_STOP_SECONDS):
            await self._ended.wait()

    async def _run(self, work: Callable[..., Awaitable[Any]], args: tuple[Any, ...]) -> None:
        try:
            with self._scope:
                await work(*args)
        finally:
            self._ended.set()


@asynccontextmanager
async def side_tasks() -> AsyncIterator[Callable[[_Work], None]]:
    """Give a function that starts tasks, which are cancelled when the block ends.

    A failure of the block or of a task is raised as it is, not in a group.
    """
    any_started = False

    def start_soon(work: _Work) -> None:
        nonlocal any_started
        any_started = True
        tasks.start_soon(work)

    try:
        async with anyio.create_task_group() as tasks:
            yield start_soon
            if any_started:  # Cancelling even an empty group is slow, and most turns have no task.
                tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise sole_cause(group) from None


async def keep_running(name: str, work: Callable[[], Any]) -> None:
    """Run until ``work`` returns, starting it again after each failure."""
    for pause in backoff():
        try:
            with exits_as_errors():
                await work()
            return
        except Exception as error:
            if isinstance(cause := sole_cause(error), OSError | StoreUnavailable):
                log.error("%s: %s; trying again in %g s", name, cause, pause)
            else:
                log.exception("%s failed and restarts in %g s", name, pause)
        await anyio.sleep(pause)


class Signal:
    """Wakes whoever is waiting for something to change. A change that nobody awaits is lost."""

    def __init__(self) -> None:
        self._event: anyio.Event | None = None
        self._callbacks: list[Callable[[], object]] = []

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None
        for callback in self._callbacks:
            callback()

    async def wait(self) -> None:
        self._event = self._event or anyio.Event()
        await self._event.wait()

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have ``notify`` call a function during the block, which saves a task that waits."""
        self._callbacks.append(callback)
        try:
            yield
        finally:
            self._callbacks.remove(callback)
