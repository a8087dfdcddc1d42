"""The time that schedules and budgets go by."""

from abc import ABC, abstractmethod


class Clock(ABC):
    """The source of time for schedules and budgets.

    A plugin that registers one as a service replaces the system's clock, which is useful in tests.
    """

    @abstractmethod
    def now(self) -> float:
        """Return the seconds since 1970, in UTC."""

    @abstractmethod
    async def sleep_until(self, when: float) -> None:
        """Return once ``now`` has reached ``when``, however the clock got there."""
