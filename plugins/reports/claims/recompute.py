"""Figures that a source does not give, but that follow from it: sums, changes, shares and means.

A sentence has to say which of these it means. Otherwise, among all that a few figures can be
combined to, some result would match any invented one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, permutations

from . import wording
from .figure import Figure
from .figures import periods_in
from .units import PERCENT, POINTS, TIMES, unit_named

_MOST_FIGURES = 24
_YEARS = unit_named("year")
_TOTAL = re.compile(
    r"(?i:\b(?:together|total\w*|combined|in all|altogether|sum|both|overall|jointly|cumulative\w*"
    r"|between them)\b)|合计|总计|总共|总额|总数|总量|共|之和|累计|加起来"
)
_CHANGE = re.compile(
    r"(?i:\b(?:differ\w+|gap|change\w*|than|ahead|behind|short|exceed\w*|yoy|improv\w+|added"
    r"|leaving|remain\w+)\b|\bby \W?\d)|差|比|多|少|变化|变动"
)
_SHARE = re.compile(r"(?i:\b(?:of|share|margin|rate|ratio|account\w*|proportion)\b)|占|率|比重")
_MEAN = re.compile(r"(?i:\b(?:averag\w+|mean)\b)|均")
_IN_PERIOD = re.compile(r"(?i:FY|[QH])?\d+|第?[一二三四]季度|[年月]|[\W_]")

Derived = tuple[Figure, Sequence[Figure]]
"""A result, and the figures that it was computed from."""


def recomputed(claimed: Figure, sentence: str, offered: Sequence[Figure]) -> Iterator[Derived]:
    """Yield what follows from the offered figures by the sums that a sentence speaks of."""
    first_readings = {each.place: each for each in reversed(offered)}.values()
    amounts = [each for each in reversed(first_readings) if each.kind in ("amount", "count")]
    amounts = amounts[:_MOST_FIGURES]
    groups = [*_grouped(amounts, series_of), *_grouped(amounts, lambda each: each.column)]
    words = f"{sentence} {claimed.column}"
    speaks_of_change = wording.TREND.search(words) or _CHANGE.search(words)
    is_change = (speaks_of_change and not claimed.role) or claimed.sign or claimed.unit == TIMES
    for group in groups:
        total = sum(map(_signed, group), Decimal(0))
        if _TOTAL.search(words):
            yield from _sums(group)
        elif total == _signed(claimed):  # The exact sum of them all is no chance.
            yield _result(group[0], total), group
        if _MEAN.search(words):
            yield _result(group[0], total / len(group)), group
        if is_change:
            for old, new in permutations(group, 2):
                yield from _changes(claimed, old, new)
    if claimed.unit == PERCENT and not claimed.trend and _SHARE.search(words):
        yield from _shares(amounts, groups)
    for each in amounts:
        if each.unit == TIMES and claimed.trend > 0:  # To double is to rise by 100%.
            yield _result(replace(each, unit=PERCENT), (each.value - 1) * 100), [each]
    years = [each for each in offered if each.kind == "year"][:_MOST_FIGURES]
    for first, last in combinations(years if claimed.unit == _YEARS else [], 2):
        yield Figure("", first.place, abs(last.value - first.value), unit=_YEARS), [first, last]


def order_of(one: Figure, other: Figure) -> int:
    """Return 1 if a source shows that ``other`` is the later figure, -1 if ``one`` is, else 0."""
    if (one.role == "old") != (other.role == "old"):
        return 1 if one.role == "old" else -1
    first, second = (sorted(periods_in(each.clause), reverse=True) for each in (one, other))
    if [each.kind for each in first] != [each.kind for each in second]:
        return 0
    return (first < second) - (first > second)


def series_of(figure: Figure) -> str:
    """Return a column's name without its period, which "2023 Sales" and "2024 Sales" share."""
    return _IN_PERIOD.sub("", figure.column)


def _grouped(figures: list[Figure], name: Callable[[Figure], str]) -> list[list[Figure]]:
    groups: dict[tuple[str, str], list[Figure]] = {}
    for figure in figures:
        groups.setdefault((figure.unit.kind, name(figure)), []).append(figure)
    return [each for each in groups.values() if len(each) > 1]


def _signed(figure: Figure) -> Decimal:
    is_below_zero = figure.sign < 0 or figure.outcome < 0
    return figure.value * figure.unit.size * (-1 if is_below_zero else 1)


def _result(like: Figure, amount: Decimal, trend: int = 0) -> Figure:
    digits = abs(amount) / like.unit.size
    sign = -1 if amount < 0 else 0
    return Figure(f"{digits:.4g}", like.place, digits, unit=like.unit, sign=sign, trend=trend)


def _sums(group: list[Figure]) -> Iterator[Derived]:
    sizes = range(2, len(group) if len(group) <= 5 else 3)
    for parts in (group, *(each for size in sizes for each in combinations(group, size))):
        yield _result(group[0], sum(map(_signed, parts), Decimal(0))), parts


def _changes(claimed: Figure, old: Figure, new: Figure) -> Iterator[Derived]:
    order = order_of(old, new)
    if order < 0:
        return
    step = _signed(new) - _signed(old)
    if old.outcome < 0 and new.outcome < 0:  # A loss that grows is said to rise.
        step = -step
    trend = 1 if step > 0 else -1
    difference = _result(old, abs(step), trend if order else 0)
    yield replace(difference, unit=POINTS) if old.unit == PERCENT else difference, (old, new)
    if base := abs(_signed(old)):
        yield _result(replace(old, unit=PERCENT), abs(step) / base * 100, trend), (old, new)
        yield _result(replace(old, unit=TIMES), abs(_signed(new)) / base), (old, new)
        if claimed.written.endswith("倍") and claimed.trend > 0:  # 增长了 2 倍 is to triple.
            yield _result(replace(old, unit=TIMES), abs(step) / base, trend), (old, new)


def _shares(amounts: list[Figure], groups: list[list[Figure]]) -> Iterator[Derived]:
    wholes = [(_signed(whole), [whole]) for whole in amounts]
    wholes += [(sum(map(_signed, group), Decimal(0)), group) for group in groups]
    for part in amounts:
        for whole, figures in wholes:
            is_alike = part.unit.kind == figures[0].unit.kind != PERCENT.kind
            if is_alike and abs(_signed(part)) < whole:
                share = _result(replace(part, unit=PERCENT), _signed(part) / whole * 100)
                yield share, [part, *figures]
