"""Choosing a section's charts. Every value in them is a cell of a table row that it cites."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .claims.agreement import is_same_amount
from .claims.figure import Figure
from .claims.figures import figures_in, periods_in
from .claims.recompute import series_of
from .claims.units import unit_in_label
from .document import Chart, Series
from .rows import cells_of
from .sources.passage import Passage

_FEWEST_VALUES = 3
_MOST_LABELS = 12
_MOST_SERIES = 4
_MOST_CHARTS = 2
_TOTAL = re.compile(r"(?i:(?:grand |sub)?total|sum|all)\b|合计|总计|小计")
_NO_MEASURE = re.compile(r"(?i:\b(?:id|no|code|zip|rank|port|version|year)\b)|号|排名|代码")
_ANY_MEASURE = re.compile(r"(?i:value|amount|figure|result)?|数值|值")


class CitedRow(NamedTuple):
    """A source's sentence or row, with the sentence that cites it and its reference's number."""

    text: str
    passage: Passage
    claim: str
    reference: int


class _Point(NamedTuple):
    figure: Figure
    written: str
    reference: int
    is_stated: bool
    """Whether the sentence that cites its row gives this very value."""
    is_ambiguous: bool
    """Whether it can be read as two numbers, as 1.250 can."""


def charts_of(cited: Sequence[CitedRow]) -> list[Chart]:
    """Return a chart for each measure that a section states and cites three or more cells of."""
    measures: dict[tuple[str, ...], list[_Point]] = {}
    for row in (each for each in cited if cells_of(each.text)):
        table = (row.passage.heading, row.passage.source, cells_of(row.text)[0].name)
        for point in _points(row):
            # Under columns such as "2024" or "Value", each row is a measure of its own.
            series = series_of(point.figure)
            measure = point.figure.row if _ANY_MEASURE.fullmatch(series) else series
            measures.setdefault((*table, measure), []).append(point)
    by_weight = sorted(measures.items(), key=lambda item: -sum(p.is_stated for p in item[1]))
    charts = (_chart(points, heading) for (heading, *_), points in by_weight)
    return list(filter(None, charts))[:_MOST_CHARTS]


def _points(row: CitedRow) -> Iterator[_Point]:
    cells, claimed = cells_of(row.text), figures_in(row.claim)
    for place, group in groupby(figures_in(row.text, row.passage.heading), lambda each: each.place):
        figure, *_ = readings = list(group)
        if figure.row and not (_TOTAL.match(figure.row) or _NO_MEASURE.search(figure.column)):
            yield _Point(
                figure,
                cells[place.cell].value,
                row.reference,
                any(is_same_amount(each, reading) for each in claimed for reading in readings),
                any(each.digits != figure.digits for each in readings),
            )


def _is_fair(points: list[_Point]) -> bool:
    """Return whether cells can share an axis without giving a false picture."""
    places = {each.figure.place for each in points}
    # Rows that share a label differ in some other column, which a chart would hide.
    if not _FEWEST_VALUES <= len(places) == len({(p.figure.row, p.figure.column) for p in points}):
        return False
    may_be_thousands = any("." not in each.written for each in points)
    is_alike = len({(each.figure.unit, each.figure.scale) for each in points}) == 1
    return is_alike and not (may_be_thousands and any(each.is_ambiguous for each in points))


def _chart(points: list[_Point], heading: str) -> Chart | None:
    if not (_is_fair(points) and any(each.is_stated for each in points)):
        return None
    cells = {(each.figure.row, each.figure.column): each for each in points}
    rows, columns = (list(dict.fromkeys(each)) for each in zip(*cells, strict=True))
    title = _shared_words(columns) or rows[0]
    is_across = len(columns) > len(rows)
    labels, names = (columns, rows) if is_across else (rows, columns)
    if len(labels) > _MOST_LABELS or len(names) > _MOST_SERIES:
        return None
    if is_timed := all(map(_is_dated, labels)):
        labels.sort(key=lambda label: sorted(periods_in(label), reverse=True))
    series = []
    for name in names:
        found = [cells.get((name, label) if is_across else (label, name)) for label in labels]
        values = [each and float(each.figure.digits) * (each.figure.sign or 1) for each in found]
        written = [each.written if each else "" for each in found]
        series.append(Series(name=_without(name, title), values=values, written=written))
    return Chart(
        kind="line" if is_timed and len(labels) > 3 else "bar",
        title=_with_unit(title, heading, points[0].figure),
        labels=[_without(label, title) for label in labels],
        series=series,
        references=sorted({each.reference for each in points}),
    )


def _with_unit(title: str, heading: str, figure: Figure) -> str:
    """Add the part of a table's heading that gives a figure its unit, if there is one."""
    parts = [] if unit_in_label(title) else heading.split(" · ")
    giving = (each for each in parts if unit_in_label(each) == (figure.scale, figure.unit))
    return " · ".join([title, *giving])


def _is_dated(label: str) -> bool:
    """Return whether a label has a sure place in time, as "March" and "3/4/2024" have not."""
    periods = periods_in(label, certain=True)
    return periods == periods_in(label) and any(each.kind == "year" for each in periods)


def _shared_words(columns: list[str]) -> str:
    """Return what columns' names have in common: "Sales" of "2023 Sales" and "2024 Sales"."""
    first, *others = (each.split() for each in columns)
    return " ".join(word for word in first if all(word in each for each in others))


def _without(name: str, title: str) -> str:
    return " ".join(word for word in name.split() if word not in title.split()) or name
