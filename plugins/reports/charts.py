"""Choosing a section's charts. Every value in them is a cell of a table row that it cites."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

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
_IDENTIFIER = re.compile(
    r"(?i:\b(?:id|no|number|code|zip|rank|index|port|version|#)\b)|号|排名|代码"
)


class CitedRow(NamedTuple):
    """A sentence or table row that is cited, with the number of its reference."""

    text: str
    passage: Passage
    reference: int


class _Point(NamedTuple):
    label: str
    figure: Figure
    written: str
    caption: str
    """Its table's caption, if that gives a unit."""
    reference: int


def charts_of(cited: Sequence[CitedRow]) -> list[Chart]:
    """Return a chart for each measure of which three or more cells are cited, two at most."""
    measures: dict[tuple[object, ...], list[_Point]] = {}
    for row in {(each.text, each.passage): each for each in reversed(cited)}.values():
        for point in _points(row):
            figure, passage = point.figure, row.passage
            table = (passage.source, passage.heading, cells_of(row.text)[0].name)
            # Under columns that are only periods, each row is a measure of its own.
            measure = (series_of(figure) or point.label, figure.unit, figure.scale)
            measures.setdefault((*table, *measure), []).insert(0, point)
    charts = (_chart(points) for points in reversed(measures.values()))
    return list(filter(None, charts))[:_MOST_CHARTS]


def _points(row: CitedRow) -> Iterator[_Point]:
    """Yield a row's numbers, last first."""
    cells = cells_of(row.text)
    caption = row.passage.heading if unit_in_label(row.passage.heading) else ""
    first_readings = {
        each.place: each for each in reversed(figures_in(row.text, row.passage.heading))
    }
    for figure in first_readings.values():
        if figure.row and not _TOTAL.match(figure.row) and not _IDENTIFIER.search(figure.column):
            written = cells[figure.place.cell].value
            yield _Point(figure.row, figure, written, caption, row.reference)


def _chart(points: list[_Point]) -> Chart | None:
    rows = list(dict.fromkeys(each.label for each in points))
    columns = list(dict.fromkeys(each.figure.column for each in points))
    cells = {(each.label, each.figure.column): each for each in points}
    # Rows that share a label differ in some other column, which a chart would hide.
    if not _FEWEST_VALUES <= len(points) == len(cells):
        return None
    title = _shared_words(columns) or rows[0]
    is_across = len(columns) > len(rows)
    labels, names = (columns, rows) if is_across else (rows, columns)
    if len(labels) > _MOST_LABELS or len(names) > _MOST_SERIES:
        return None
    if is_timed := all(map(periods_in, labels)):
        labels.sort(key=lambda label: sorted(periods_in(label), reverse=True))
    kind: Literal["bar", "line"] = "line" if is_timed and len(labels) > 3 else "bar"
    series = []
    for name in names:
        found = [cells.get((name, label) if is_across else (label, name)) for label in labels]
        series.append(
            Series(
                name=_without(name, title),
                values=[
                    each and float(each.figure.digits) * (each.figure.sign or 1) for each in found
                ],
                written=[each.written if each else "" for each in found],
            )
        )
    return Chart(
        kind=kind,
        title=f"{title} · {points[0].caption}" if points[0].caption else title,
        labels=[_without(label, title) for label in labels],
        series=series,
        references=sorted({each.reference for each in points}),
    )


def _shared_words(columns: list[str]) -> str:
    """Return what columns' names have in common: "Sales" of "2023 Sales" and "2024 Sales"."""
    first, *others = (each.split() for each in columns)
    return " ".join(word for word in first if all(word in each for each in others))


def _without(name: str, title: str) -> str:
    return " ".join(word for word in name.split() if word not in title.split()) or name
