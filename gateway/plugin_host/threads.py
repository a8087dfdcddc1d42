"""The threads in which one sync hook of one plugin runs."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

import anyio

MAX_STUCK = 3

_AT_ONCE = 32


class SetAside(Exception):
    """The hook was not called, because its earlier calls have not returned."""


class HookThreads:
    """Bounds the threads of a hook that hangs, since a thread cannot be ended from outside.

    While ``MAX_STUCK`` calls that were given up on are still running, no more are made. The hook
    has a limiter of its own, so that it never holds up the gateway's other work in threads.
    """

    def __init__(self) -> None:
        self._limiter = anyio.CapacityLimiter(_AT_ONCE)
        self._given_up: list[threading.Lock] = []
        """A lock for each such call, which is held for as long as the call runs."""

    @property
    def is_set_aside(self) -> bool:
        return sum(each.locked() for each in self._given_up) >= MAX_STUCK

    async def run(self, hook: Callable[..., Any], /, **arguments: object) -> Any:
        """Call the hook in a thread, and return its result. Raises SetAside."""
        running = threading.Lock()

        def call() -> Any:
            if self.is_set_aside:
                raise SetAside
            with running:
                return hook(**arguments)

        try:
            result = await anyio.to_thread.run_sync(
                call, abandon_on_cancel=True, limiter=self._limiter
            )
        except anyio.get_cancelled_exc_class():
            self._given_up = [each for each in (*self._given_up, running) if each.locked()]
            raise
        return await result if inspect.isawaitable(result) else result
