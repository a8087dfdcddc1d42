"""The dates that narrow a search."""

import re
from datetime import date, datetime, time, timedelta
from unicodedata import normalize

from dateutil.relativedelta import relativedelta

_DAYS_AGO = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1, "前天": 2}
_RELATIVE = re.compile(r"(\d{1,4})([dw])")
_CALENDAR = re.compile(r"(\d{4})(?:[-/.年](\d\d?)(?:[-/.月](\d\d?))?)?[年月日]?")
_VALUE = rf"\d\S*|{'|'.join(_DAYS_AGO)}"
_FILTER = re.compile(
    # Whatever follows the first three is meant as a date. The other two also occur in code.
    rf"(?<![a-z\d])(?:(since|until|on)[:：](?: ?({_VALUE})|(\S+))|(after|before)[:：] ?({_VALUE}))",
    re.IGNORECASE,
)

Span = tuple[float | None, float | None]
"""The first instant that is searched, and the first that no longer is."""


class BadDate(ValueError):
    """A text is no date. It is the exception's argument."""


def span_between(since: str, until: str, now: datetime) -> Span:
    """Return the span from the start of one period to the end of another. Either may be empty."""
    return _period(since, now)[0] if since else None, _period(until, now)[1] if until else None


def split_dates(typed: str, now: datetime) -> tuple[str, Span]:
    """Return a typed query without filters such as ``since:2026-03``, and the span they give."""
    since = until = None
    for found in _FILTER.finditer(typed):
        kind, text = filter(None, found.groups())
        start, end = _period(text.rstrip(".,;?!。，；？！"), now)
        since = {"since": start, "on": start, "after": end}.get(kind.lower(), since)
        until = {"until": end, "on": end, "before": start}.get(kind.lower(), until)
    return _FILTER.sub(" ", typed).strip(), (since, until)


def _period(text: str, now: datetime) -> tuple[float, float]:
    """Return the start and the end of a year, a month, a day or an instant. Raises BadDate."""
    text = normalize("NFKC", text).strip()
    try:
        if found := _CALENDAR.fullmatch(text):
            first = date(int(found[1]), int(found[2] or 1), int(found[3] or 1))
            months = 0 if found[3] else 1 if found[2] else 12
            last = first + relativedelta(months=months, days=0 if months else 1)
        elif (days := _days_ago(text.lower())) is not None:
            last = (first := now.date() - timedelta(days)) + timedelta(1)
        else:
            instant = datetime.fromisoformat(text)
            seconds = instant.replace(tzinfo=instant.tzinfo or now.tzinfo).timestamp()
            return seconds, seconds
        start, end = (datetime.combine(day, time(), now.tzinfo) for day in (first, last))
        return start.timestamp(), end.timestamp()
    except (ValueError, OverflowError):
        raise BadDate(text[:40]) from None


def _days_ago(text: str) -> int | None:
    if found := _RELATIVE.fullmatch(text):
        return int(found[1]) * (7 if found[2] == "w" else 1)
    return _DAYS_AGO.get(text)
