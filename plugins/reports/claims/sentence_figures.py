"""Reading the figures of a sentence, each with its sign, scale and unit."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Literal

from . import numerals, units
from .clauses import with_clause
from .figure import Figure, Place
from .periods import dates_in
from .units import NONE, PERCENT, TIMES, Unit

NOTE_MARK = re.compile(r" ?\[note [^\]\n]{1,12}\]")

_LARGEST_COUNT = 10
_NARROW = str.maketrans("０１２３４５６７８９％＄￥￡＋－−．（）", "0123456789%$¥£+--.()")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_FIGURE = re.compile(
    r"(?P<sign>(?:(?<![\w%)\]/.+-])|(?<=[\u3400-\u9fff])(?<![年月日万亿元]))[-–+]"
    r"|(?i:minus |negative )|负|零下)?(?P<bracket>\()?"
    rf"(?P<currency>(?<![A-Za-z])(?:{units.CURRENCY_BEFORE}) ?)?(?P<inner>[-(])?(?P<share>百分之)?"
    rf"(?P<number>{numerals.DIGITS}|{numerals.WORDS})"
    r"(?:(?:[eE]|(?: ?[×x*] ?10)?\^)(?P<power>[-+]?\d{1,2})(?!\d))?(?P<more>[多余+](?!\d))?"
)
_SUFFIX = re.compile(
    rf"(?P<closed>\))?(?:[ -]?(?P<scale>{units.SCALE}))?(?P<more>[多余])?"
    rf"(?:(?!s\b)[ -]?(?P<unit>{units.UNIT})|(?P<letter>[bT])\b)?(?P<late>\))?"
)
_RANGE = re.compile(
    rf" ?(?:[-–—~～]|to|and|or|至|到) ?(?:{units.CURRENCY_BEFORE})?(?P<end>{numerals.DIGITS})"
)
_FRACTION = re.compile(
    r"(?ai:\b(?P<above>an?|one|two|three|four)[ -](?P<below>third|quarter|fifth|tenth)s?\b"
    r"|\b(?P<half>half|halved)\b(?!-)|\b(?P<twice>doubl(?:e|ed|es|ing)|twice)\b(?!-)"
    r"|\b(?P<thrice>tripl(?:e|ed|es|ing))\b(?!-))"
    r"|(?P<parts>[二三四五六七八九十])分之(?P<part>[一二三四五六七八九])"
    r"|(?P<tenths>[一二两三四五六七八九])成(?![不员本为立])|(?P<一半>一半|减半)|(?P<翻倍>翻了?一?[倍番])"
)
_PARTS = {"third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_SIGNED_BRACKET = re.compile(r"(?:\A|\b(?:was|were|is|are|of|to|at|from) |[为是]) ?\Z")
_NAME_BEFORE = re.compile(r"(?:[A-Za-z][-_/]?|(?<=[\w,] )[A-Z][A-Za-z]*\.? |[#§:]|第 ?)\Z")


def plain(text: str) -> str:
    """Return a text without emphasis and note marks, and with its digits and signs narrow."""
    text = re.sub("[*`\\\\]", "", NOTE_MARK.sub("", text)).translate(_NARROW)
    text = re.sub(r"\bhalf an? (?=[mb]illion|(?:percentage )?point|hour|year)", "0.5 ", text)
    return re.sub(r"(?<=\b10)[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: f"^{power[0].translate(_RAISED)}", text)


def figures_in_sentence(text: str) -> list[Figure]:
    """Return each reading of each figure, in order. Of a date, only a bare year is one."""
    text = rest = plain(text)
    for start, end, *_ in dates_in(text):
        rest = rest[:start] + " " * (end - start) + rest[end:]
    found = [
        with_clause(_fraction(match), text, *match.span()) for match in _FRACTION.finditer(rest)
    ]
    rest, position = _FRACTION.sub(lambda match: " " * len(match[0]), rest), 0
    while match := _FIGURE.search(rest, position):
        suffix = _suffix_at(rest, match.end())
        position = suffix.end()
        found += [with_clause(each, text, match.start(), position) for each in _read(match, suffix)]
    return sorted(found, key=lambda each: each.place)


def _suffix_at(text: str, position: int) -> re.Match[str]:
    suffix = _SUFFIX.match(text, position)
    assert suffix  # Every part of it is optional.
    return suffix


def _fraction(match: re.Match[str]) -> Figure:
    count = numerals.parse_number_words
    if match["twice"] or match["翻倍"] or match["thrice"]:
        digits, unit = Decimal(3 if match["thrice"] else 2), TIMES
    elif match["above"]:
        digits = Decimal(100 * count(match["above"].lower())) / _PARTS[match["below"].lower()]
        unit = PERCENT
    elif match["parts"]:
        digits, unit = Decimal(100 * count(match["part"])) / count(match["parts"]), PERCENT
    else:
        digits, unit = Decimal(10 * count(match["tenths"] or "五")), PERCENT
    place = Place("", 0, match.start())
    return Figure(match[0], place, round(digits, 0), unit=unit, kind="count", bound="about")


def _read(match: re.Match[str], suffix: re.Match[str]) -> Iterator[Figure]:
    """Yield each reading of a number with its sign, scale and unit."""
    text, number = match.string, match["number"]
    before = text[max(match.start() - 40, 0) : match.start()]
    is_closed = bool(suffix["closed"] or suffix["late"])
    is_bracketed = is_closed and bool(
        (match["inner"] == "(" and match["currency"])
        or (match["bracket"] and _SIGNED_BRACKET.search(before))
    )
    has_minus = match["sign"] not in (None, "+") or (match["inner"] == "-" and match["currency"])
    written = text[match.start() : suffix.end()]
    bare = Figure(
        written if is_bracketed else written.strip("()" if has_minus else "()-"),
        Place("", 0, match.start()),
        Decimal(0),
        sign=-1 if has_minus or is_bracketed else int(match["sign"] == "+"),
        is_bracketed=is_bracketed,
        bound="above" if match["more"] or suffix["more"] else "",
    )
    if not (values := numerals.values_of(number)):
        yield replace(bare, written=number, kind="name")
    is_year = bool(re.fullmatch(r"(?:1\d|20)\d\d", number)) and not match["currency"]
    if is_year and (suffix["unit"] in (None, "年") and not suffix["scale"]):
        yield Figure(number, bare.place, values[0], kind="year")
        return
    for digits in values:
        if power := match["power"]:
            is_base = "^" in match[0] and not re.search("[×x*]", match[0])
            digits = digits ** int(power) if is_base and digits else digits.scaleb(int(power))
        for scale, unit in _measures(match, _range_end(suffix, digits) or suffix):
            figure = replace(bare, digits=digits, scale=scale, unit=unit)
            if scale == 1 and not figure.sign:
                figure = replace(figure, kind=_kind(match, digits, unit))
            yield figure


def _range_end(suffix: re.Match[str], start: Decimal) -> re.Match[str] | None:
    """Return the suffix that ends a range such as "5 to 7 million", since its start shares it."""
    if suffix[0] or not (joined := _RANGE.match(suffix.string, suffix.end())):
        return None
    last = _suffix_at(suffix.string, joined.end())
    # In "from 800 to 1.2 million", the scale is the end's alone.
    is_own = last["scale"] and all(start > 10 * each for each in numerals.values_of(joined["end"]))
    return None if is_own else last


def _measures(match: re.Match[str], suffix: re.Match[str]) -> Iterator[tuple[Decimal, Unit]]:
    name = suffix["unit"] or suffix["letter"] or ""
    scale = units.scale_named(suffix["scale"]) if suffix["scale"] else Decimal(1)
    unit = units.unit_named(suffix["unit"]) if suffix["unit"] else NONE
    if match["currency"]:
        money = units.unit_named(match["currency"].strip())
        if name in units.MONEY_SCALES and not suffix["scale"]:
            scale = units.scale_named(units.MONEY_SCALES[name])
        yield scale, unit if unit.kind.startswith(money.kind) else money
    elif name == "m" and not suffix["scale"]:
        after = _suffix_at(suffix.string, suffix.end())["unit"]
        yield units.scale_named("M"), units.unit_named(after) if after else NONE
        yield scale, unit
    else:
        yield scale, PERCENT if match["share"] else unit
        if not name and suffix.string.startswith(" point", suffix.end()):
            yield scale, units.POINTS
        if name.lower().startswith("pound"):
            yield scale, units.unit_named("lb")


def _kind(match: re.Match[str], digits: Decimal, unit: Unit) -> Literal["amount", "count", "name"]:
    start, is_digits = match.start("number"), match["number"][-1].isdecimal()
    is_small = digits <= _LARGEST_COUNT and digits.as_tuple().exponent == 0
    if unit.kind:
        # "Three days" is a claim, though "one day" and 一天 seldom are.
        is_vague = not is_digits and (digits == 1 or unit == TIMES) and unit != PERCENT
        return "count" if is_vague else "amount"
    is_ordinal = re.match(r"st|nd|rd|th|s\b|[A-Za-z]|:\d", match.string[match.end() :][:3])
    if is_digits and (is_ordinal or _NAME_BEFORE.search(match.string, max(start - 40, 0), start)):
        return "name"
    return "count" if is_small else "amount"
