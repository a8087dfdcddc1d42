"""The days that a time's words can mean. dateutil reads the dates and counts the weekdays."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from .numerals import value_of

_WEEKDAYS = {
    **{name: index for index, name in enumerate(["mon", "tue", "wed", "thu", "fri", "sat", "sun"])},
    **{name: index for index, name in enumerate("一二三四五六日")},
    "天": 6,
}
_WEEKS_AHEAD = {"这": 0, "本": 0, "下": 1, "下下": 2}
_DAYS_AHEAD = {"after": 2, "大后": 3, "后": 2, "tomorrow": 1, "明": 1}
_SUNDAY = 6


def weekday_number(name: str) -> int:
    """Return 0 for "monday", "mon", "一" or "周一", and so on up to 6."""
    return _WEEKDAYS[name[:3] if name.isascii() else name[-1]]


def days_ahead(word: str) -> int:
    """Return 0 for "today", 1 for "tomorrow", and so on."""
    return next((days for sign, days in _DAYS_AHEAD.items() if sign in word), 0)


def weekdays_meant(name: str, week: str, today: date) -> list[date]:
    """Return each day that a weekday can mean. ``week`` is a word such as "next", or empty."""
    from dateutil.relativedelta import relativedelta

    number = weekday_number(name)
    if week in _WEEKS_AHEAD:
        return [today + timedelta(number - today.weekday(), weeks=_WEEKS_AHEAD[week])]
    coming = today + relativedelta(days=week == "next", weekday=number)
    if week == "next":  # To some it is the coming one, and to others the one in the next week.
        is_unclear = number != today.weekday() and not number < today.weekday() < _SUNDAY
    else:
        is_unclear = coming == today and not week
    return [coming, coming + timedelta(weeks=1)] if is_unclear else [coming]


def dates_meant(fields: Mapping[str, str], today: date) -> list[date]:
    """Return each day that a written date can mean: two for 03/04, and none for 30 February."""
    from dateutil.parser import parse

    if "month" in fields:
        year, month, day = (fields.get(key) for key in ("year", "month", "day_of_month"))
        text = "/".join(f"{value_of(each):.0f}" for each in (year, month, day) if each)
    else:
        text = fields["date"]
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    has_year = max(numbers) > 99
    is_ordered = "month" in fields or numbers[0] > 99
    found = set()
    for day_first in [False] if is_ordered else [False, True]:
        for this_year in (today.year, today.year + 1):
            with suppress(ValueError):
                read = parse(text, default=datetime(this_year, 1, 1), dayfirst=day_first).date()
                # dateutil makes a year or a day of any number that does not fit in its place.
                is_faithful = read.day in numbers and read.year in (this_year, max(numbers))
                is_faithful &= not is_ordered or [read.month, read.day] == numbers[-2:]
                if is_faithful and (has_year or read >= today):
                    found.add(read)
                    break
    return sorted(found)
