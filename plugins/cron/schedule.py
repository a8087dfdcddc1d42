"""Working out when a job is due.

Instants are Unix times; only cron expressions and dates use a time zone.
"""

import math
import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from ...core import AnyCase, Settings, Zone, seconds_in

Kind = Literal["cron", "every", "at"]

_RUNS_SAMPLED = 100
_TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d)")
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

    def shortest_gap(self, now: float) -> float:
        """Return the fewest seconds between two upcoming runs, or infinity for a single run."""
        gap, last = math.inf, self.after(now, since=now)
        for _ in range(_RUNS_SAMPLED):
            if last is None or (following := self.after(last, since=now)) is None:
                break
            gap, last = min(gap, following - last), following
        return gap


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


def parse_schedule(kind: str, expr: str, zone: str, now: float) -> Schedule:
    """Build a schedule from a request. Raise ValueError if it is invalid.

    For ``at``, a time of day ("09:00") or a delay ("20m") is resolved to an absolute time.
    """
    known = Schedule(kind="every", expr="1d", timezone=zone).timezone or "UTC"
    local, expr = datetime.fromtimestamp(now, ZoneInfo(known)), expr.strip()
    if kind == "at" and (match := _TIME_OF_DAY.fullmatch(expr)):
        today = datetime.combine(local.date(), time(int(match[1]), int(match[2])), local.tzinfo)
        expr = (today if today.timestamp() > now else today + timedelta(days=1)).isoformat()
    elif kind == "at" and expr[-1:].lower() in ("s", "m", "h", "d"):
        expr = datetime.fromtimestamp(round(now + seconds_in(expr)), local.tzinfo).isoformat()
    return Schedule.model_validate({"kind": kind, "expr": expr, "timezone": known})


def guess_kind(expr: str) -> Kind:
    if len(expr.split()) >= 5 or expr.startswith("@"):
        return "cron"
    return "at" if ":" in expr or "-" in expr else "every"
