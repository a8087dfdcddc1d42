"""A time limit that does not count the time in which the daemon stood still."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import anyio

_STEP_SECONDS = 1.0


@dataclass
class TimeLimit:
    """The seconds that a block has left. They may be changed while it runs."""

    seconds_left: float
    is_exceeded: bool = False


@contextmanager
def move_on_after_awake(seconds: float, *, shield: bool = False) -> Iterator[TimeLimit]:
    """Cancel the block after so many seconds in which the daemon was running.

    The clock runs on while a process is suspended or its virtual machine is paused. So the time is
    counted in steps, and a pause of any length costs only one of them.
    """
    limit, loop = TimeLimit(seconds), asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def next_step() -> asyncio.TimerHandle:
        step = min(limit.seconds_left, _STEP_SECONDS)
        return loop.call_later(step, count, step)

    def count(step: float) -> None:
        nonlocal timer
        limit.seconds_left -= step
        if limit.seconds_left > 0:
            timer = next_step()
        else:
            scope.cancel()

    with anyio.CancelScope(shield=shield) as scope:
        timer = next_step()
        try:
            yield limit
        finally:
            timer.cancel()
    limit.is_exceeded = scope.cancelled_caught
