"""The threads in which one sync hook, command or tool of one plugin runs."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

import anyio

from ...core import Phrase, Turn

MAX_STUCK = 3

_AT_ONCE = 32
_SET_ASIDE = Phrase(
    "its earlier calls have not returned, so it is set aside until they do",
    "之前的调用还没有返回，在返回之前暂停使用",
)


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

    def bounded(
        self, handler: Callable[..., Any], failure: Callable[[str], Exception]
    ) -> Callable[..., Any]:
        """Return a sync command, tool or handler as one that runs here, and an async one as it is.

        While it is set aside, a call raises ``failure`` with the reason in the turn's language.
        """

        async def run(turn: Turn, *values: object) -> Any:
            try:
                return await self.run(handler, turn, *values)
            except SetAside:
                raise failure(_SET_ASIDE(turn.language)) from None

        return handler if inspect.iscoroutinefunction(handler) else run

    async def run(self, hook: Callable[..., Any], /, *values: object, **arguments: object) -> Any:
        """Call the hook in a thread, and return its result. Raises SetAside."""
        running = threading.Lock()

        def call() -> Any:
            if self.is_set_aside:
                raise SetAside
            with running:
                return hook(*values, **arguments)

        try:
            result = await anyio.to_thread.run_sync(
                call, abandon_on_cancel=True, limiter=self._limiter
            )
        except anyio.get_cancelled_exc_class():
            self._given_up = [each for each in (*self._given_up, running) if each.locked()]
            raise
        return await result if inspect.isawaitable(result) else result
