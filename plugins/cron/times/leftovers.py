"""Noticing that a time goes on in words that we cannot read, as in "at 9:00 next week".

The ways to qualify a time cannot be listed, but they begin alike: with a word such as "on" or
"until", or with a clock, a day, a zone or a repetition. So a reminder may not begin with those.
A needless refusal costs the person two quotation marks, and a wrong time costs the reminder.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from zoneinfo import available_timezones

from .numerals import CHINESE, ENGLISH
from .parts import DAY, FLAGS, MONTH, WEEK, WEEKDAY, WORD, Part, Slot, parts_at

_AFTER_ANY = re.compile(
    r"[-+~–:./]?\d[\d:]{0,5}|\s*+\d++\s*+(?:y|yrs?|mos?|months|years)\b|[差多过前后半]|[之以][前后内]"
    rf"|(?!一[起定]){CHINESE}(?![个位份件次片粒颗号楼路十]|分钟)"
    r"|\s*+(?:and\s++(?:a\s++)?(?:half|quarter|bit)|ago|before|except|or\s++(?:so|two))\b",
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

# Signs and small words that say nothing by themselves, so the word after them decides.
_FILLER = (
    r"(?:[\s,.;:()\[@~&/+*–—、。【-]|[在于从到至和或及跟与是约按仅只限共]|以及|还有|然后|大[概约]"
    r"|(?:the|an?|and|or|to|for|of|about|approx|roughly|say|also|then|again|just|not|no"
    rf"|this|last|all|end|rest)\b|(?:\d++|{ENGLISH})\s(?![ap]\.?m\b))*?"
)
_PREPOSITION = (
    r"(?:on|in|at|by|around|after|before|during|from|between|until|till?|through|thru|starting"
    r"|beginning|except|excluding|but|unless|only|next|(?:up)?coming|following|every(?:day|night)?|each)\b"
    r"|每|除[了非]|直到|截[至止]|[连持]续|为期|提前|隔[天日周]|(?:bi-?week|fortnight)ly"
)
_CLOCK = (
    r"(?:\d\d?[:.h]\d\d|\d{0,4}\s?[ap]\.? ?m|[ap](?=\s)(?<!a)|noon|midnight|(?<=[+-])\d{1,4})\b"
    rf"|凌晨|[早晚]上|[上中下]午(?!茶)|傍晚|[早晚]?(?:\d\d?(?::\d\d|点)|(?!一点){CHINESE}点)"
)
_DAY = (
    rf"(?:(?:{WEEKDAY})s?|{MONTH}|(?:to|2)m+or+\w*|tmr?w?|tomoz|tonite|yesterday"
    r"|christmas|xmas|new year(?:['’]?s)?|m-f|mwf"
    r"|(?:week|work) ?(?:day|end|night)s?|(?:day|week|month|year|morning|evening|night)s"
    r"|(?<=\w )(?:day|week|month|year)|\d\d?(?:st|nd|rd|th)|\d++[-/]\d++|20\d\d)\b|\d\d?\.\d\d?\."
    rf"|[大下上本这]*+个?{WEEK}[一二三四五六日天末]|[下上本这]++个?(?:{WEEK}|月)|[明后][天年]|明[早晚]"
    rf"|(?:\d++|{CHINESE})\s*+(?:[月日号天周](?![楼线院门厅])|个月)|[月年][初中底末]|工作日|节?假日|[农阴]历"
    r"|白天|元旦|春节|除夕|大年|正月|腊月|元宵节|清明|端午|中秋|国庆|圣诞"
)
_ZONE = (
    r"(?:(?:[abcehijkmp]|a[cekw]|nz|[ce]e|sa)[sd]t|[ecmp]t|[ace]et|hkt|sgt|ict|brt|msk|wib|utc|gmt|z"
    r"|(?:us|etc|canada)/\w+)\b|美[东西]"
)
# Places are too many to list, so every "… time" is taken for a zone but for these everyday ones.
_PLACE_TIME = (
    r"(?!(?:\w+ )?(?:tea|coffee|bed|nap|bath|story|break|lunch|dinner|snack|gym|screen|family|log"
    r"|is|its|the|some) time)(?:[a-z.]++ ){1,2}time\b(?! (?:to|for|sheet|off)\b)"
    r"|[一-鿿]{2,5}(?<!休息|吃饭|吃药|睡觉|运动|学习|[上下]班|会议|开会|一下|.的)时[间区](?!到)"
)
# Neither "Friday's client" nor "in-house review" says when.
_ALONE = rf"(?!['’]s|的|-(?!{WEEKDAY})[a-z])"
_QUALIFIER = re.compile(rf"{_FILLER}(?:{_PREPOSITION}|{_CLOCK}|{_DAY}){_ALONE}", FLAGS)
_OTHER_ZONE = re.compile(rf"{_FILLER}(?:{_ZONE}|{_PLACE_TIME}){_ALONE}", FLAGS)
_FREQUENCY = re.compile(
    rf"{_FILLER}(?:(?:(?:hour|night|week|month|quarter|year|annual)ly|repeat\w*|recurring|twice)\b"
    r"|天天|重复)",
    FLAGS,
)
_NAME = re.compile(r"[\s,(]*+([a-z]++)( [a-z]++)?(?!['’])", FLAGS)
_REGIONS = {"beijing", "china", "india", "uk", "nyc", "eastern", "central", "mountain", "pacific"}
_ORDINARY_NAMES = {"wake", "general", "factory", "turkey", "center", "reunion"}

# After these, a day is the reminder's subject: "pack for tomorrow", "send the Friday report".
_SUBJECT = re.compile(r"\b(?:for|about|of|by|before|is|the|my|an?)\s++$", FLAGS)
_ADJECTIVES = ("daily", "morning", "afternoon", "evening", "night")
_OTHER_DAY = re.compile(
    r"(?:on the \d\d?[snrt][tdh](?! floor)|(?:next|every) (?:week|weekend|month|year)|tmrw?"
    rf"|everyday)\b(?!['’])|(?:(?:\d\d?|{CHINESE})号|[下每]个?[周月])(?![楼线院门厅的])",
    FLAGS,
)
_LIMIT = re.compile(
    rf"(?:week(?:day|end)s|except (?:on )?(?:{WEEKDAY})s?|for \w+ (?:day|week|month)s?)\b"
    r"|除外|(?:工作日|周末)(?!的)",
    FLAGS,
)
_TERSE = re.compile(r"(?:at|in|every)\s++(?:\d\d?:\d\d|(?:\d++[smhd])++)", FLAGS)
_OPENING = 120


def unread_words(text: str, parts: Sequence[Part]) -> str:
    """Return the words right after these parts that seem to belong to the time, if any do."""
    last, rest = parts[-1], text[parts[-1].end :][:_OPENING]
    if found := _AFTER_ANY.match(rest) if last.slot != "tail" else None:
        return found[0]
    if (link := _CONNECTIVE.match(rest)) and (more := _time_at(rest, link.end())):
        return rest[:more]
    following = parts_at(rest)
    if any(part.slot == "tail" for part in following):  # As in "at 9am 5 days from now".
        return rest[: following[-1].end]
    ends_on_hour = last.slot == "clock" and not last.fields.keys() & {"minute", "meridiem"}
    if ends_on_hour or (last.slot == "length" and 3600 <= last.unit < DAY):
        found = _MINUTES.match(rest)
    if not found and not _is_exact_delay(parts):
        found = _QUALIFIER.match(rest) or (None if repeats(parts) else _FREQUENCY.match(rest))
    if not found and any(part.slot in ("clock", "iso") for part in parts):
        found = _OTHER_ZONE.match(rest) or _place(rest)
    return found[0] if found else ""


def stray_words(text: str, parts: Sequence[Part]) -> str:
    """Return early words of the reminder that give what the time lacks: "9am call Bo tomorrow"."""
    time, rest = text[: parts[-1].end], text[parts[-1].end :][:_OPENING]
    lacking = _lacking(parts)
    unreadable = _LIMIT if repeats(parts) else _OTHER_DAY if "day" in lacking else None
    # The terse forms often precede instructions for the agent, which mention other times freely.
    for word in islice(WORD.finditer(rest), 3 if _TERSE.fullmatch(time) else 10):
        if _SUBJECT.search(rest[: word.start()]):
            continue
        if unreadable and (match := unreadable.match(rest, word.start())):
            return match[0]
        if not (found := parts_at(rest, word.start())) or found[0].slot not in lacking:
            continue
        first, after = found[0], rest[found[-1].end :]
        if after.strip(" .!") and first.words.lower() in _ADJECTIVES:
            continue
        # "Today" only repeats what a time of day means anyway, and "3/4" is more often an amount.
        is_idle = first.fields.get("day") in ("today", "今天") or "/" in first.words
        if not (is_idle or after.startswith("的")):
            return rest[word.start() : found[-1].end]
    return ""


def repeats(parts: Sequence[Part]) -> bool:
    """Return whether these parts name a repeating time."""
    return any(part.slot == "repeat" or "every" in part.fields for part in parts)


def _lacking(parts: Sequence[Part]) -> set[Slot]:
    """Return the kinds of part that would change this time if they were added to it."""
    slots = {part.slot for part in parts}
    if not slots & {"clock", "iso"}:
        return set() if _is_exact_delay(parts) else {"clock"}
    lacking: set[Slot] = set()
    if slots <= {"clock", "period", "zone"}:
        lacking |= {"day", "weekday", "repeat"}
    if "period" not in slots and any(part.fields.keys() - {"link"} == {"hour"} for part in parts):
        lacking.add("period")
    return lacking


def _is_exact_delay(parts: Sequence[Part]) -> bool:
    """Return whether a time is like "in 20m", which no day, clock or zone could change."""
    last = next(part for part in reversed(parts) if part.slot != "tail")
    return last.slot == "length" and last.unit < DAY and not repeats(parts)


def _time_at(text: str, position: int) -> int:
    """Return where a time that begins at a position ends, or 0 if none begins there."""
    if number := _NUMBER.match(text, position):
        return number.end()
    parts = parts_at(text, position)
    return parts[-1].end if any(part.slot != "lead" for part in parts) else 0


def _place(text: str) -> re.Match[str] | None:
    """Match a place that stands for its zone, as in "9am Eastern" and "9am New York"."""
    found = _NAME.match(text)
    names = {found[1].lower(), "".join(found.groups("")).lower()} if found else set()
    return found if names & _places() else None


@cache
def _places() -> set[str]:
    cities = {zone.rpartition("/")[2].replace("_", " ").lower() for zone in available_timezones()}
    return (cities | _REGIONS) - _ORDINARY_NAMES
