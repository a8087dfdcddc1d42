"""Reading the times that people and models write. A time is read as it was meant, or refused.

``parts`` finds its words, ``leftovers`` checks that none is missed, and ``meaning`` works it out.
The functions here may import a library or read the zones' files, so call them in a thread. They
raise JobError for a time that is unclear, and ValueError for a bad zone or cron line.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from ....core import seconds_in
from ..entries import JobError
from ..schedule import Kind, Schedule, known_zone
from . import phrases
from .leftovers import repeats, stray_words, unread_words
from .meaning import Contradiction, Meaning
from .parts import WORD, Part, may_be_text, narrowed, parts_at

_CRON_LINE = re.compile(
    r"(?:cron\s++)?(@\w+|(?:[\d*,/-]++\s++){2}[\d*,/?LW-]++\s++\S++\s++\S++)(?:\s++|$)", re.I
)
_CRON_DAY = r"(?:[0-7]|mon|tue|wed|thu|fri|sat|sun)"
_SIXTH_FIELD = re.compile(rf"(?:[*?]|20\d\d|{_CRON_DAY})(?:[-,/#]\w{{1,3}})*+L?(?!\S)", re.I)
_IN_QUOTES = re.compile(r'["“「]([^"“”「」]+)["”」]')
_QUOTES = ('"', "“", "「")
_MAY_BE_MONTHS = re.compile(r"\D*+([1-9]|1[0-2]) ?M\b\D*+")
_SHOWN = 40
_SEARCHED = 500


def parse_schedule(kind: str, expr: str, zone: str, now: float, in_chat: bool = False) -> Schedule:
    """Return the schedule that the whole of ``expr`` names. A single time is made absolute.

    ``in_chat`` refuses what is exact from a script but unclear from a person, such as a bare date.
    """
    zone, expr = known_zone(zone), narrowed(expr).strip()
    kind = kind.lower() if isinstance(kind, str) else kind
    if kind == "at" and _is_iso(expr):
        # It is kept as it was written, once the clocks are known to pass it just once.
        Meaning([Part("iso", {"iso": expr}, expr, len(expr))], zone, now, in_chat).schedule()
    if in_chat:
        _refuse_months(expr)
    if kind not in ("at", "every") or (_is_iso if kind == "at" else _is_duration)(expr):
        return Schedule.model_validate({"kind": kind, "expr": expr, "timezone": zone})
    if kind == "every" and not repeats(parts_at(expr)):
        expr = f"every {expr}"
    parts = parts_at(expr)
    if not _names_time(parts) or expr[parts[-1].end :].strip(" .。"):
        why = phrases.UNREAD if kind == "at" else phrases.BAD_REPEAT
        raise JobError(400, why, words=_shown(expr))
    if kind == "at" and repeats(parts):
        raise JobError(400, phrases.REPEATS, words=_shown(expr))
    return Meaning(parts, zone, now, in_chat).schedule()


def guess_kind(expr: str) -> Kind:
    """Return the kind of schedule that an expression looks like. A bare "2h" is an interval."""
    if _CRON_LINE.match(expr := narrowed(expr).strip()):
        return "cron"
    parts = parts_at(expr)
    return "every" if repeats(parts) or {part.slot for part in parts} == {"length"} else "at"


def split_schedule(typed: str, zone: str, now: float) -> tuple[Schedule, str]:
    """Return the schedule that a text begins with, and the rest of the text, which may be empty."""
    text = narrowed(typed)
    if line := _CRON_LINE.match(text):
        if sixth := _SIXTH_FIELD.match(text, line.end()) if line[1][0] != "@" else None:
            words = _shown(text[line.start(1) : sixth.end()])
            raise JobError(400, phrases.SIX_FIELDS, words=words, sixth=_shown(sixth[0]))
        return parse_schedule("cron", line[1], zone, now), _reminder(typed[line.end() :])
    if not _names_time(parts := parts_at(text)):
        raise JobError(400, phrases.UNREAD, words=_shown(text))
    parts = _without_reminder(text, parts, zone, now)
    if unread := unread_words(text, parts):
        raise _time_or_text(unread, parts)
    _refuse_months(text[: parts[-1].end])
    schedule, rest = Meaning(parts, zone, now, in_chat=True).schedule(), typed[parts[-1].end :]
    if not rest.lstrip(",，:： ").startswith(_QUOTES) and (stray := stray_words(text, parts)):
        raise _time_or_text(stray, parts)
    return schedule, _reminder(rest)


def time_words_in(text: str) -> str:
    """Return all the words of a short text that belong to a time, wherever they stand."""
    text, found, end = narrowed(text[:_SEARCHED]), [], 0
    for word in WORD.finditer(text):
        if word.start() >= end and _names_time(parts := parts_at(text, word.start())):
            end = parts[-1].end + len(unread_words(text, parts))
            found.append(text[word.start() : end])
    return " ".join(found)


def _without_reminder(text: str, parts: list[Part], zone: str, now: float) -> list[Part]:
    """Drop the last parts if they are the reminder's first words. Refuse if they may be either."""
    for index, part in enumerate(parts):
        if not may_be_text(part, parts[:index], text[part.end :]):
            continue
        try:
            shorter = Meaning(parts[:index], zone, now).schedule()
        except JobError:
            continue  # The time needs this part.
        try:
            if Meaning(parts, zone, now).schedule() == shorter:
                return parts[:index]
        except Contradiction:
            return parts[:index]
        except JobError:
            # It has no hour, and describes the next word: "in 2d morning run".
            if part.slot == parts[-1].slot == "period" and not text.startswith(",", part.end):
                return parts[:index]
        raise _time_or_text(part.words, parts[:index])
    return parts


def _time_or_text(words: str, parts: Sequence[Part]) -> JobError:
    time = _shown("".join(part.words for part in parts))
    return JobError(400, phrases.TIME_OR_TEXT, words=_shown(words), time=time)


def _refuse_months(time: str) -> None:
    """Refuse "1M", which is a month to many people, and a minute in a duration."""
    if found := _MAY_BE_MONTHS.fullmatch(time):
        raise JobError(400, phrases.MINUTES_OR_MONTHS, count=found[1])


def _names_time(parts: Sequence[Part]) -> bool:
    return any(part.slot not in ("lead", "zone") for part in parts)


def _is_iso(expr: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.fromisoformat(expr.upper()))
    return False


def _is_duration(expr: str) -> bool:
    with suppress(ValueError):
        return bool(seconds_in(expr))
    return False


def _reminder(rest: str) -> str:
    rest = rest.lstrip(",，:：").strip()
    return quoted[1] if (quoted := _IN_QUOTES.fullmatch(rest)) else rest


def _shown(words: str) -> str:
    """Return typed words so that they fit in a code span."""
    return " ".join(words[:_SHOWN].replace("`", "'").split()) or "?"
