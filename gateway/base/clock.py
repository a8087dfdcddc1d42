"""The system's clock."""

import time

import anyio

from ...core import Clock

# Timers stand still while a laptop sleeps, and do not follow a clock that is set.
_LONGEST_SLEEP_SECONDS = 30


class SystemClock(Clock):
    """Wall-clock time. A sleep ends on time even if the machine was suspended meanwhile."""

    def now(self) -> float:
        return time.time()

    async def sleep_until(self, when: float) -> None:
        while (left := when - time.time()) > 0:  # noqa: ASYNC110
            await anyio.sleep(min(left, _LONGEST_SLEEP_SECONDS))
