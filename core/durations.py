"""Lengths of time and time zones, as people write them."""

import re
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator

from .config.problems import did_you_mean

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = re.compile(r"(\d{1,6}) ?([smhd])", re.ASCII)


def seconds_in(duration: str) -> int:
    """Return the seconds in a duration such as ``90s``, ``1h30m`` or ``2d``. Raises ValueError."""
    text = duration.strip().lower()
    seconds = sum(int(count) * _UNITS[unit] for count, unit in _PART.findall(text))
    if not 0 < seconds <= 3660 * _UNITS["d"] or _PART.sub("", text).strip():
        raise ValueError("expected a duration such as 30m, 2h or 1d, of at most ten years")
    return seconds


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        zones = {each.lower(): each for each in available_timezones()}
        if name.lower() in zones:
            return zones[name.lower()]
        hint = did_you_mean(name, zones.values())
        raise ValueError(f"expected a time zone such as Asia/Shanghai{hint}") from None


Zone = Annotated[str, AfterValidator(_known_zone)]
"""An IANA time zone."""
