"""Working out when a job is due.

Instants are Unix times; only cron expressions and dates use a time zone.
"""

import math
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from ...core import AnyCase, Settings, Zone, seconds_in

Kind = Literal["cron", "every", "at"]

_RUNS_SAMPLED = 100
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}


class Schedule(Settings):
    """When a job runs: by a cron expression, at a fixed interval, or once at a given time."""

    kind: Annotated[Kind, AnyCase]
    expr: str = Field(max_length=200)
    timezone: Zone | None = None

    @model_validator(mode="after")
    def _check_expression(self) -> Self:
        _validate(self)
        return self

    def __str__(self) -> str:
        zone = f" ({self.timezone})" if self.timezone and self.kind != "every" else ""
        return f"{self.kind} {self.expr}{zone}"

    def after(self, instant: float, *, since: float) -> float | None:
        """Return the first due time later than ``instant``, or None if there is none.

        Intervals count from ``since``.
        """
        zone = ZoneInfo(self.timezone or "UTC")
        if self.kind == "every":
            step = seconds_in(self.expr)
            return since + (max(instant - since, 0) // step + 1) * step
        if self.kind == "at":
            return due if (due := _instant(self.expr, zone)) > instant else None
        from cronsim import CronSim, CronSimError

        try:
            times = CronSim(
                _SHORTHANDS.get(self.expr, self.expr), datetime.fromtimestamp(instant, zone)
            )
        except CronSimError as error:
            raise ValueError(f"expected five fields such as 0 9 * * 1-5: {error}") from None
        # When the clocks go back, the next local time may be an instant that has already passed.
        return next((due for each in times if (due := each.timestamp()) > instant), None)

    def upcoming(self, now: float, count: int) -> list[float]:
        """Return the first ``count`` due times of a job that is added now, or as many as it has."""
        times, last = list[float](), now
        while len(times) < count and (due := self.after(last, since=now)) is not None:
            times.append(last := due)
        return times

    def shortest_gap(self, now: float) -> float:
        """Return the fewest seconds between two upcoming runs, or infinity for a single run."""
        times = self.upcoming(now, _RUNS_SAMPLED + 1)
        return min((later - earlier for earlier, later in pairwise(times)), default=math.inf)


@lru_cache(1024)
def _validate(schedule: Schedule) -> None:
    """Raise ValueError if a schedule's expression cannot be parsed.

    Successes are cached, because every stored job is validated each time the jobs are loaded.
    """
    schedule.after(0, since=0)


def _instant(text: str, zone: ZoneInfo) -> float:
    try:
        when = datetime.fromisoformat(text.strip().upper())
        return (when if when.tzinfo else when.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("expected a time such as 2027-03-01T09:00") from None


def known_zone(name: str) -> str:
    """Return a zone's name as it is properly spelt. Raise ValueError if there is no such zone."""
    return Schedule(kind="every", expr="1d", timezone=name).timezone or "UTC"
