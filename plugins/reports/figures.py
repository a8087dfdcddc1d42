"""The figures in a text, in a form that lets "1,500,000" equal "1.5 million" and "150万"."""

import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal

_SCALES = {
    **{"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "bn": 10**9},
    **{
        "hundred": 100,
        "千": 10**3,
        "万": 10**4,
        "百万": 10**6,
        "千万": 10**7,
        "亿": 10**8,
        "万亿": 10**12,
    },
}
_ONES = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_ENGLISH = {
    word: n for n, word in enumerate(f"{_ONES} sixteen seventeen eighteen nineteen".split(), 1)
}
_ENGLISH |= {
    word: 10 * n
    for n, word in enumerate(
        ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2
    )
}
_CHINESE = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2}

_WORD = "|".join(sorted(_ENGLISH, key=len, reverse=True))
_TENS = rf"(?:{_WORD})(?:-(?:{_WORD}))?"
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_PERCENT = r"%|percent\b|per cent\b"
_FIGURE = re.compile(
    r"(?P<before>百分之)?"
    r"(?P<number>\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)*"
    rf"|\b(?:(?:a|{_WORD}) hundred(?:(?: and)? {_TENS})?|{_TENS}|a(?= (?:thousand|[mb]illion)))\b"
    r"|[一二两三四五六七八九十](?:[零一二两三四五六七八九十百万亿]|千(?![米克瓦卡])){0,15})"
    # The unit at the end of a range belongs to its start too.
    rf"(?=(?:\s?(?:[-–~]|to|and|至|到)\s?[\d.]{{1,12}})?\s?(?P<unit>{_PERCENT}|(?:{_SCALE})(?![a-z米克瓦卡兆])))?"
)
_MEASURE = re.compile(
    r"[ -]?(?:(?:second|minute|hour|day|week|month|year|[a-z]*byte|dollar)s?\b|[kmgt]i?b\b"
    r"|天|周|个月|年|个?小时|分钟|秒|倍|元)"
)
_LARGEST_COUNT = 10
_PLACES = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}


@dataclass(frozen=True, slots=True)
class Figure:
    """A number in a text. Two figures are equal if they have the same value, however written."""

    value: Decimal | str
    """The number, or the text of a version such as 1.2.3."""
    percent: bool
    written: str = field(compare=False)
    is_count: bool = field(compare=False)
    """Whether it may be no more than the writer's own counting, as in "3 reasons"."""


def stated_in(text: str) -> list[Figure]:
    """Return the figures that a sentence claims.

    A small number in words counts only with a unit.
    """
    return [each for each in _all_in(text) if each.written[0].isdigit() or not each.is_count]


def offered_by(text: str) -> set[Figure]:
    """Return the figures that a passage can support."""
    found = set(_all_in(text))
    versions = (each.value.rpartition(".")[0] for each in found if isinstance(each.value, str))
    return found | {shorter for version in versions for shorter in _all_in(version)}


def _all_in(text: str) -> list[Figure]:
    return [
        _figure(match) for match in _FIGURE.finditer(unicodedata.normalize("NFKC", text).lower())
    ]


def _figure(match: re.Match[str]) -> Figure:
    written, unit = match["number"], match["unit"] or ""
    percent = bool(match["before"] or re.match(_PERCENT, unit))
    if written.count(".") > 1 or len(written) > 40:
        return Figure(written, False, written, False)
    number = (
        Decimal(written.replace(",", ""))
        if written[0].isdigit()
        else Decimal(parse_number_words(written))
    )
    is_small = number <= _LARGEST_COUNT and "." not in written
    # "Three days" is a claim, though "one day" seldom is.
    measures = unit or percent or (number > 1 and _MEASURE.match(match.string, match.end()))
    return Figure(
        number * _SCALES.get(unit, 1), percent, match[0] + unit, is_small and not measures
    )


def parse_number_words(words: str) -> int:
    """Parse a number in Chinese numerals, or one below a thousand in English words."""
    if words.isascii():
        total = 0
        for word in re.findall("[a-z]+", words.replace(" and ", " ")):
            total = total * 100 if word == "hundred" else total + _ENGLISH.get(word, 1)
        return total
    for place, size in reversed(_PLACES.items()):
        if place in words:
            above, _, below = words.rpartition(place)
            # 三万五 is short for 三万五千.
            scale = size // 10 if below in _CHINESE else 1
            return (parse_number_words(above) or 1) * size + parse_number_words(below) * scale
    return _CHINESE[words[-1]]
