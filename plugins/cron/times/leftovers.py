"""Noticing that a time goes on in words that we cannot read, as in "at 9:00 next week"."""

import re
from collections.abc import Sequence
from functools import cache
from zoneinfo import available_timezones

from .numerals import CHINESE, ENGLISH
from .parts import DAY, FLAGS, Part, parts_at

_AFTER_ANY = re.compile(
    r"[-+~–:./]?\d[\d:]{0,5}|\s*+\d++\s*+(?:y|yrs?|mos?|months|years)\b|[差多过前后半]|[之以][前后内]"
    rf"|(?!一[起定]){CHINESE}(?![个位份件次片粒颗号楼路十]|分钟)"
    r"|\s*+(?:and\s++(?:a\s++)?(?:half|quarter|bit)|ago|before|except|or\s++so)\b",
    FLAGS,
)
_AFTER_CLOCK = re.compile(
    r"[\s,(]*+(?:[ap]\.? ?m\b|[+-]\d[\d:]{0,5}"
    r"|(?-i:(?:[A-Z]|A[CEKW]|NZ|[CEW]E)[SD]T|[CEW]ET|[ECMP]T|HKT|SGT|MSK|UTC|GMT)\b"
    r"|(?:[ecmp][sd]t|cet|bst|ist|jst)\b|[a-z]+/[a-z_]+\)|每|[下本这]个?[周月]"
    r"|(?:[美英中法德韩]国|美[东西]|日本|东京|纽约|伦敦|香港|台[北湾]|当地|太平洋)时间"
    r"|(?:every|each|weekly|monthly|yearly|yesterday|tmrw?|tomm?orr?ow(?!['’])|weekends?"
    r"|(?:on\s++)?(?:mon|tues|wednes|thurs|fri|satur|sun)days|on\s++weekends?"
    r"|(?:next|this|last)\s++(?:week|weekend|month|year|\w+day)|(?:on\s++)?the\s++\d\d?\w\w"
    r"|(?:mon|tue|wed|thu|fri|sat|sun)\w{0,6}-(?:mon|tue|wed|thu|fri|sat|sun)\w{0,6}"
    r"|in\s++(?:\w+\s++)?(?:months?|years?))\b)",
    FLAGS,
)
_MINUTES = re.compile(
    rf"\s++(?:and\s++)?(?:[0-5]\d|(?=\w+(?:ty|teen)|ten){ENGLISH})(?![\w-])", FLAGS
)
_CONNECTIVE = re.compile(
    r"[\s,]*+(?:(?:and|or|to|past|till?|until|from|between|starting)\b|[-–~&到至和或从、]"
    r"|(?=(?:at|on|in)\s))",
    FLAGS,
)
_NUMBER = re.compile(r"\s*+\d\d?(?!\S)")
_PLACE_TIME = re.compile(r"[\s,(]*+(?:in\s++)?([a-z]+(?: [a-z]+)??) time\b", FLAGS)
_REGIONS = "beijing china india uk us eastern central mountain pacific"


def unread_words(text: str, parts: Sequence[Part]) -> str:
    """Return the words after these parts that seem to belong to the time, if there are any."""
    last, rest = parts[-1], text[parts[-1].end :]
    slots = {part.slot for part in parts}
    if found := _AFTER_ANY.match(rest) if last.slot != "tail" else None:
        return found[0]
    if (link := _CONNECTIVE.match(rest)) and (more := _time_at(rest, link.end())):
        return rest[:more]
    following = parts_at(rest)
    # As in "in 2 weeks Monday" and "at 9am 5 days from now".
    shifts_day = "weekday" if last.slot == "length" and last.unit >= DAY else "tail"
    if any(part.slot == shifts_day for part in following):
        return rest[: following[-1].end]
    ends_on_hour = last.slot == "clock" and not last.fields.keys() & {"minute", "meridiem"}
    if ends_on_hour or (last.slot == "length" and 3600 <= last.unit < DAY):
        found = _MINUTES.match(rest)
    if not found and slots & {"clock", "iso", "day"}:
        found = _AFTER_CLOCK.match(rest) or _place_time(rest)
        if not found and not slots & {"clock", "iso"}:
            found = re.match(r"\s*+\d\S{0,20}", rest)
    return found[0] if found else ""


def _time_at(text: str, position: int) -> int:
    """Return where a time that begins at a position ends, or 0 if none begins there."""
    if number := _NUMBER.match(text, position):
        return number.end()
    parts = parts_at(text, position)
    return parts[-1].end if any(part.slot != "lead" for part in parts) else 0


def _place_time(text: str) -> re.Match[str] | None:
    """Match "Tokyo time", but not "tea time"."""
    found = _PLACE_TIME.match(text)
    return found if found and found[1].lower() in _places() else None


@cache
def _places() -> frozenset[str]:
    cities = (zone.rpartition("/")[2].replace("_", " ").lower() for zone in available_timezones())
    return frozenset([*cities, *_REGIONS.split()])
