"""Figures that a source does not give, but that follow from it: sums, changes, shares and means.

A sentence has to say which of these it means. Otherwise, among all that a few figures can be
combined to, some result would match any invented one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import chain, combinations, permutations

from . import wording
from .figure import Figure
from .figures import figures_in, periods_in
from .periods import Period, dates_in
from .units import PERCENT, POINTS, TIMES, unit_named

MOST_FIGURES = 200

_LARGEST_GROUP = 24
"""The most figures that are combined in pairs."""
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
_SINCE = re.compile(r"(?i:\b(?:since|from|over|than|compared|vs)\b)|[自较从]|比(?=\d)")

Derived = tuple[Figure, Sequence[Figure]]
"""A result, and the figures that it was computed from."""


def recomputed(claimed: Figure, sentence: str, offered: Sequence[Figure]) -> Iterator[Derived]:
    """Yield what follows from the offered figures, by the sums and periods in a sentence."""
    known = {period for each in offered if each.column for period in periods_in(each.clause)}
    named = (periods_in(claimed.clause) or periods_in(sentence)) & known
    for result, parts in _results(claimed, sentence, offered, named):
        used = {period for each in parts for period in periods_in(each.clause)}
        if not used or named <= used or used <= named:
            yield result, parts
    if claimed.unit in (PERCENT, TIMES):
        # The other figures of a sentence are checked too, so a rate may follow from them.
        own = [each for each in figures_in(sentence) if each.unit not in (PERCENT, TIMES)]
        yield from _results(claimed, sentence, own, frozenset())


def _results(
    claimed: Figure, sentence: str, offered: Sequence[Figure], named: frozenset[Period]
) -> Iterator[Derived]:
    first_readings = {each.place: each for each in reversed(offered)}.values()
    amounts = [each for each in reversed(first_readings) if each.kind in ("amount", "count")]
    amounts = amounts[:MOST_FIGURES]
    cells = [each for each in amounts if each.column]
    along_rows = _grouped(cells, lambda each: f"{each.place.text} {series_of(each)}")
    groups = [*along_rows, *_grouped(amounts, lambda each: each.column)]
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
            for old, new in permutations(group[:_LARGEST_GROUP], 2):
                if _is_meant(old, new, group, named, sentence):
                    yield from _changes(claimed, old, new, sentence)
    if claimed.unit == PERCENT and not claimed.trend and _SHARE.search(words):
        yield from _shares(amounts, groups)
    for each in amounts:
        if each.unit == TIMES and claimed.trend > 0:  # To double is to rise by 100%.
            yield _result(replace(each, unit=PERCENT), (each.value - 1) * 100), [each]
    years = [each for each in offered if each.kind == "year"][:_LARGEST_GROUP]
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
    return _without_periods(figure.column)


@lru_cache(maxsize=256)
def _without_periods(name: str) -> str:
    for start, end, *_ in dates_in(name):
        name = name[:start] + " " * (end - start) + name[end:]
    return re.sub(r"(?:1\d|20)\d\d|[年\W_]", "", name)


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
    for parts in (
        group,
        *(each for size in sizes for each in combinations(group[:_LARGEST_GROUP], size)),
    ):
        yield _result(group[0], sum(map(_signed, parts), Decimal(0))), parts


def _is_meant(
    old: Figure, new: Figure, group: list[Figure], named: frozenset[Period], sentence: str
) -> bool:
    """Return whether a sentence that names these periods can mean the change from old to new."""
    if (order := order_of(old, new)) <= 0 or not old.column:
        return order >= 0
    is_last = not any(order_of(new, each) > 0 for each in group)
    is_next = not any(order_of(old, each) > 0 and order_of(each, new) > 0 for each in group)
    if not named:
        return is_last and (is_next or not any(order_of(each, old) > 0 for each in group))
    if named & (periods_in(old.clause) - periods_in(new.clause)):
        return bool(named & periods_in(new.clause) or (is_last and _SINCE.search(sentence)))
    return is_next


def _changes(claimed: Figure, old: Figure, new: Figure, sentence: str) -> Iterator[Derived]:
    # "Higher in March than in April" looks back from the later figure.
    is_ordered = order_of(old, new) > 0 and not re.search(r"\bin [^.]+ than in\b", sentence)
    step = _signed(new) - _signed(old)
    if old.outcome < 0 and new.outcome < 0:  # A loss that grows is said to rise.
        step = -step
    trend = 1 if step > 0 else -1
    difference = _result(old, abs(step), trend if is_ordered else 0)
    yield replace(difference, unit=POINTS) if old.unit == PERCENT else difference, (old, new)
    if base := abs(_signed(old)):
        yield _result(replace(old, unit=PERCENT), abs(step) / base * 100, trend), (old, new)
        yield _result(replace(old, unit=TIMES), abs(_signed(new)) / base), (old, new)
        if claimed.noun in ("faster", "cheaper", "smaller") and new.value:
            yield _result(replace(old, unit=TIMES), base / abs(_signed(new))), (old, new)
        if claimed.written.endswith("倍") and claimed.trend > 0:  # 增长了 2 倍 is to triple.
            yield _result(replace(old, unit=TIMES), abs(step) / base, trend), (old, new)


def _shares(amounts: list[Figure], groups: list[list[Figure]]) -> Iterator[Derived]:
    """Yield each figure as a share of its group, and of each other in its group or its row."""
    rows = _grouped(amounts, lambda each: each.place.text)
    pairs = (pair for each in (*rows, *groups) for pair in permutations(each[:_LARGEST_GROUP], 2))
    of_groups = ((part, group) for group in groups for part in group)
    for part, figures in chain(((part, [whole]) for part, whole in pairs), of_groups):
        whole = sum(map(_signed, figures), Decimal(0))
        if part.unit != PERCENT and abs(_signed(part)) < whole:
            share = _result(replace(part, unit=PERCENT), _signed(part) / whole * 100)
            yield share, [part, *figures]
