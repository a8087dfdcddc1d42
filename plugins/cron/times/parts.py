"""Finding the words that name a time, in English and Chinese: "tomorrow", "at 9", "下午".

Date libraries pass over the words that they do not know, and answer all the same. So these patterns
decide which words are read, and whatever else looks like a time is refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .numerals import CHINESE, ENGLISH, value_of

Slot = Literal[
    "lead", "length", "tail", "iso", "repeat", "day", "weekday", "period", "clock", "zone"
]

DAY = 86_400
_UNITS = {
    1: "seconds?|secs?|s|秒钟?",
    60: r"minutes?|mins?\.?|m|分钟?",
    900: "刻钟",
    3600: "hours?|hrs?|h|小时|钟头",
    DAY: "days?|d|天",
    7 * DAY: "weeks?|w|周|星期|礼拜",
}
_UNIT = "|".join(_UNITS.values())
_NUMBER = rf"(?:\d\d?(?!\d)|{CHINESE})"
WEEKDAY = r"(?:mon|fri|sun)(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs?|rsday)?|sat(?:urday)?"
WEEK = "(?:周|星期|礼拜)"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_MERIDIEM = r"(?:\s*+(?P<meridiem>[ap])\.?m\b\.?)"
_MEASURE_WORD = "[个位份件次片粒颗号楼路]|分钟"
# A part does not end within a word or a number, as in "tomorrow's", "5-minute" and "9:305".
_END = r"(?:(?<![a-z\d])|(?![a-z\d]|['’-][a-z]|[:./]\d))"

_TABLE: list[tuple[Slot, str]] = [
    ("iso", r"(?P<iso>\d{4}[\dW-]{3,6}T[\d:.,Z+-]*[\dZ]|\d{8}|\d{4}-?W[\d-]+)"),
    ("repeat", rf"(?:every|each)\s++(?P<repeat>day|weekday|{WEEKDAY})"),
    ("repeat", r"(?P<repeat>daily|weekdays)"),
    ("repeat", r"every\s++(?=morning|afternoon|evening|night)(?P<repeat>)"),
    ("repeat", rf"每个?(?P<repeat>[天日]|工作日|{WEEK}[一二三四五六日天](?!次)|(?=晚))"),
    ("lead", r"in|after|再?过|(?P<every>every|每隔?)"),
    (
        "length",
        r"(?:and\s++)?(?:(?P<half>half\s++(?:an?\s++)?|半)|"
        rf"(?P<count>\d{{1,6}}(?:\.\d{{1,3}})?|an?\b|{ENGLISH}"
        rf"|{CHINESE})(?P<and_half>\s++and\s++a\s++half|个半)?)?\s*+个?(?P<unit>{_UNIT})"
        r"(?P<half_more>\s++and\s++a\s++half|半)?",
    ),
    ("tail", r"from\s++now|later|[之以]?后"),
    ("day", r"(?P<day>(?:the\s++)?day\s++after\s++tomorrow|tomorrow|today|大?后天|[今明][天日])"),
    ("day", r"(?P<day>tonight|this(?=\s++(?:morning|afternoon|evening))|[今明](?=[早晚]))"),
    ("day", r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?)"),
    (
        "day",
        rf"(?:the\s++)?(?P<date>(?:{MONTH}\s*+{_NTH}|{_NTH}\s*+(?:of\s++)?{MONTH})(?:,?\s++20\d\d)?)",
    ),
    (
        "day",
        rf"(?:(?P<year>\d{{4}}|[〇零一二三四五六七八九]{{4}})\s*+年\s*+)?"
        rf"(?P<month>{_NUMBER})\s*+月\s*+(?P<day_of_month>{_NUMBER})\s*+[日号]",
    ),
    ("weekday", rf"(?:(?P<week>this|next)\s++)?(?P<weekday>{WEEKDAY})"),
    ("weekday", rf"(?:(?P<week>下下?|这|本)个?)?{WEEK}(?P<weekday>[一二三四五六日天])"),
    ("period", r"(?P<period>morning|afternoon|evening|night)"),
    ("period", r"(?P<period>凌晨|清晨|早[上晨]|上午|中午|下午|傍晚|晚上|夜里|半夜|深夜)"),
    ("period", rf"(?P<period>[早晚])(?=\s*+{_NUMBER})"),
    ("clock", r"(?:12\s*+)?(?P<named_hour>noon|midday|midnight)"),
    (
        "clock",
        rf"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?{_MERIDIEM}?"
        r"(?P<offset>Z|[+-]\d{4}|\+\d\d(?::\d\d)?|(?<=:\d\d:\d\d)-\d\d:\d\d)?",
    ),
    ("clock", rf"(?P<hour>\d\d?|{ENGLISH})(?:\.(?P<minute>[0-5]\d))?{_MERIDIEM}"),
    (
        "clock",
        rf"(?P<hour>{_NUMBER})\s*+[点时](?:(?P<half_past>半)|(?P<quarters>[一三13])刻|钟|整"
        rf"|\s*+(?P<minute>{_NUMBER})\s*+分(?!钟)"
        rf"|(?=\d\d|[零〇十]|.十)(?P<bare_minute>(?>{_NUMBER}))(?!{_MEASURE_WORD}))?(?:左右)?",
    ),
    (
        "clock",
        rf"(?:(?P<half_past>half)\s++past\s++)?(?P<hour>\d\d?|{ENGLISH})"
        rf"(?P<o_clock>\s*+o['’]?clock)?{_MERIDIEM}?",
    ),
    ("zone", r"(?:UTC|GMT)(?P<utc>(?:\s*+[+-]\d\d?(?::?\d\d)?)?)"),
    (
        "zone",
        r"(?P<zone>(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific)/[a-z_/-]+|北京时间)",
    ),
]
_GAP = r"[\s,]*+(?:(?P<link>(?:at|on|in\s++the)\s++|[在于的])\s*+)?"
FLAGS = re.IGNORECASE | re.ASCII
WORD = re.compile(r"[A-Za-z\d]+|\S")
# A length needs no _END, since the next one may follow at once, as in "1h30m".
_PATTERNS = [
    (slot, re.compile(f"{_GAP}(?:{words})" + ("(?![a-z'’])" if slot == "length" else _END), FLAGS))
    for slot, words in _TABLE
]
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    (0xA0, 0x2009, 0x202F, 0x3000), ord(" ")
)
_SINGULAR_UNITS = ("second", "minute", "hour", "day")


@dataclass(frozen=True, slots=True)
class Part:
    """Some words of a time. ``fields`` holds the pattern's groups that matched, in lower case."""

    slot: Slot
    fields: dict[str, str]
    words: str
    end: int

    @property
    def unit(self) -> int:
        """The seconds in a length's unit."""
        return next(s for s, names in _UNITS.items() if re.fullmatch(names, self.fields["unit"]))

    @property
    def seconds(self) -> float:
        """The seconds in a length."""
        count = 0.5 if "half" in self.fields else value_of(self.fields.get("count", "1"))
        return self.unit * (count + 0.5 * bool(self.fields.keys() & {"and_half", "half_more"}))

    @property
    def is_bare_number(self) -> bool:
        """Whether it is an hour with nothing, not even "at", to show that it is one."""
        return self.fields.keys() == {"hour"} and not re.search("[点时]", self.words)


def narrowed(text: str) -> str:
    """Return a text of the same length, with ASCII for full-width signs and unusual spaces."""
    return text.translate(_NARROW)


def parts_at(text: str, position: int = 0) -> list[Part]:
    """Return the parts of the time at a position in a narrowed text, as far as they fit."""
    parts: list[Part] = []
    while part := _next_part(text, parts[-1].end if parts else position, parts):
        parts.append(part)
    return parts


def _next_part(text: str, position: int, earlier: Sequence[Part]) -> Part | None:
    for slot, pattern in _PATTERNS:
        if match := pattern.match(text, position):
            found = {k: " ".join(v.lower().split()) for k, v in match.groupdict().items() if v}
            if _may_follow(part := Part(slot, found, match[0], match.end()), earlier):
                return part
    return None


def _may_follow(part: Part, earlier: Sequence[Part]) -> bool:
    slots = {each.slot for each in earlier}
    if part.slot == "length":
        return slots <= {"lead", "length"} and _continues_length(part, earlier)
    if part.slot in slots:
        return False
    if part.slot == "lead":
        return not earlier
    if part.slot == "tail":
        return bool(earlier) and earlier[-1].slot == "length"
    if part.is_bare_number:
        return bool(earlier) and earlier[-1].slot in ("day", "weekday", "repeat", "period")
    if "length" in slots:  # As in "in 3 days at 9am".
        is_days = all(each.seconds % DAY == 0 for each in earlier if each.slot == "length")
        return is_days and part.slot in ("period", "clock")
    if "iso" in slots or part.slot == "iso":
        return not earlier or part.slot == "zone"
    return True


def _continues_length(part: Part, earlier: Sequence[Part]) -> bool:
    """Return whether a length is the first, or the smaller rest of one, as "30m" is of "1h"."""
    last = earlier[-1] if earlier else None
    if not part.fields.keys() & {"count", "half"}:
        return bool(last and "every" in last.fields)  # As in "every hour".
    if last is None or last.slot == "lead":
        return True
    return len(earlier) <= len(_UNITS) and (part.unit < last.unit or part.words[0].isdigit())


def _is_short(part: Part) -> bool:
    """Return whether a part is a length in the short form, such as "1h"."""
    return bool(re.fullmatch(r"\s*+\d++[a-z]", part.words, FLAGS))


def may_be_text(part: Part, earlier: Sequence[Part], following: str) -> bool:
    """Return whether a part could as well begin the reminder: "at 9:00 Friday report"."""
    slots, fields = {each.slot for each in earlier}, part.fields
    if part.slot == "length":  # As in "in 1h 5 min break" and "in 1h a second opinion".
        is_odd = fields["unit"] in _SINGULAR_UNITS and fields.get("count") not in ("1", "one")
        is_odd |= " " in part.words.strip() and bool(earlier) and _is_short(earlier[-1])
        return "length" in slots and is_odd
    if part.slot == "tail" or not earlier or "link" in fields:
        return False
    if "length" in slots:
        return part.words.isascii() or part.words[0].isspace()
    if "clock" not in slots:
        return part.is_bare_number
    if not part.words.isascii():  # Chinese puts the hour last.
        return part.slot != "zone"
    return (
        (part.slot == "period" and earlier[-1].slot == "clock")
        or (part.slot == "weekday" and "week" not in fields)
        or fields.get("repeat") == "daily"
        or following.split()[:1] in (["is"], ["will"])
    )
