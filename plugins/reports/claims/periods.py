"""Years, quarters, months and days, in a form that lets "Q3" equal "第三季度"."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from .numerals import parse_number_words

Kind = Literal["year", "half", "quarter", "month", "day"]


class Period(NamedTuple):
    """A part of a date. A day's number is that of its month times 100, plus its own."""

    kind: Kind
    number: int


class Mention(NamedTuple):
    """A date in a text, with each period that it names."""

    start: int
    end: int
    periods: list[Period]
    is_certain: bool = True
    """False for 3/4/2021, which has the periods of both its readings."""


_MONTHS = (
    "Jan(?:uary)? Feb(?:ruary)? Mar(?:ch)? Apr(?:il)? May June? July? Aug(?:ust)? "
    "Sep(?:t(?:ember)?)? Oct(?:ober)? Nov(?:ember)? Dec(?:ember)?"
)
_MONTH = rf"(?:{_MONTHS.replace(' ', '|')})\b"
_ORDINALS = {"fir": 1, "sec": 2, "thi": 3, "fou": 4, "fin": 4, "上": 1, "下": 2}
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d|[.,]\d\d?(?!\d)| ?%)"
_YEAR = r"(?:1\d|20)\d\d(?!\d)"
_SMALL = r"(?:\d{1,2}|[一二三四五六七八九十]{1,3})"
_FORMS = [
    rf"(?P<year>{_YEAR})[-/.](?P<month>1[0-2]|0?[1-9])[-/.](?P<day>{_DAY})(?:T[\d:.]+Z?)?",
    rf"(?P<either>{_DAY}|\d\d?(?=\.\d\d?\.))[/.](?P<other>\d\d?)[/.](?P<year>{_YEAR})",
    rf"(?P<year>{_YEAR}) ?[-–/] ?(?P<until>\d\d)(?![\d%]|[.,]\d| ?月)",
    rf"(?P<day>{_DAY})(?:st|nd|rd|th)?(?:(?: ?[-–] ?| to | and )(?P<last>{_DAY})(?:st|nd|rd|th)?)?"
    rf"(?: of |[ -])(?P<month>{_MONTH}|(?ai:{_MONTH})(?= {_YEAR}))",
    rf"(?P<month>{_MONTH}|(?ai:{_MONTH})(?= \d\d? ?, {_YEAR}))\.? (?P<day>{_DAY})(?:st|nd|rd|th)?"
    rf"(?:(?: ?[-–] ?| to | and )(?P<last>{_DAY})(?:st|nd|rd|th)?)?",
    # Without a number beside them, these three are often a verb or somebody's name.
    rf"(?P<month>(?!May|Mar\b|Jan\b){_MONTH}|(?ai:{_MONTH})(?=\.?,? {_YEAR})"
    r"|(?:(?<=[a-z,:;] )|(?<=-))May\b(?! [a-z]+ed\b)|(?:May|Mar|Jan)\Z)",
    rf"(?P<month>{_SMALL})(?: ?月?[-–—~至到](?P<final>{_SMALL}))? ?月份?"
    rf"(?: ?(?P<day>{_SMALL})(?: ?日?[-–—~至到](?P<last>{_SMALL}))? ?[日号])?",
    r"(?:Q(?P<quarter>[1-4])|H(?P<half>[12]))(?:(?: ?FY| ?['’])(?P<year>\d\d))?(?![A-Za-z\d])",
    r"(?:(?P<quarter>[1-4])Q|(?P<half>[12])H)(?P<year>\d\d(?:\d\d)?)?(?![A-Za-z\d])",
    rf"(?P<year>{_YEAR})(?:Q(?P<quarter>[1-4])|H(?P<half>[12]))",
    r"(?ai:(?P<quarter>first|second|third|fourth|final|[1-4](?:st|nd|rd|th))[ -](?:fiscal )?quarter"
    r"|(?P<half>first|second)[ -]half)",
    r"第?(?<!前)(?P<quarter>[一二三四1-4]) ?季度|(?P<half>[上下])半年",
    rf"(?:FY|CY) ?['’]?(?P<year>{_YEAR}|\d\d(?!\d))(?:[-–/](?P<until>\d\d)(?!\d))?",
    r"(?P<year>\d\d) ?财年",
    # Decades and centuries name no period that is compared, and are no amounts either.
    rf"{_SMALL} ?世纪|(?:{_YEAR}|{_SMALL}) ?年代|{_YEAR}['’]?s\b|\d\d?(?:st|nd|rd|th)[ -]century",
    r"(?P<year>[一二][〇零一二三四五六七八九]{3})年",
]
_PATTERNS = [re.compile(rf"(?<![A-Za-z\d])(?<!\d[.,])(?:{form})") for form in _FORMS]


def dates_in(text: str) -> list[Mention]:
    """Return a text's dates, apart from years that stand alone, which may be amounts."""
    found: list[Mention] = []
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            parts = {name: value for name, value in match.groupdict().items() if value}
            found.append(Mention(*match.span(), list(_periods(parts)), "either" not in parts))
        text = pattern.sub(lambda match: " " * len(match[0]), text)
    return found


def _periods(parts: dict[str, str]) -> Iterator[Period]:
    numbers = {name: _number(name, text) for name, text in parts.items()}
    if year := numbers.get("year"):
        yield Period("year", year)
        until = numbers.get("until", 0)
        if until > year % 100:
            yield Period("year", year - year % 100 + until)
        elif 1 <= until <= 12:
            yield Period("month", until)
    kinds: tuple[Kind, ...] = ("half", "quarter", "month")
    yield from (Period(kind, numbers[kind]) for kind in kinds if kind in numbers)
    if "final" in numbers:
        yield Period("month", numbers["final"])
    for name in {"day", "last"} & numbers.keys():
        yield Period("day", numbers["month"] * 100 + numbers[name])
    if "either" in numbers:
        one, other = numbers["either"], numbers["other"]
        for month, day in ((one, other), (other, one)):
            yield from (Period("month", month), Period("day", month * 100 + day))


def _number(name: str, text: str) -> int:
    if name == "year":
        year = int(text.translate(str.maketrans("〇零一二三四五六七八九", "00123456789")))
        return year if year > 99 else year + (1900 if year > 69 else 2000)
    if digits := re.match(r"\d+", text):
        return int(digits[0])
    if name == "month" and text.isascii():
        months = enumerate(_MONTHS.split(), 1)
        return next(number for number, month in months if re.match(month, text, re.IGNORECASE))
    return _ORDINALS.get(text[:3].lower()) or parse_number_words(text)


def with_enclosing(periods: Iterable[Period]) -> set[Period]:
    """Return periods, with the calendar quarter and half that each month lies in."""
    found = set(periods)
    for month in [each.number for each in found if each.kind == "month"]:
        found |= {Period("quarter", (month + 2) // 3), Period("half", (month + 5) // 6)}
    return found
