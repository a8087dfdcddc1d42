"""The figures and periods of a sentence, or of a table row with the units of its headers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from ..rows import Cell, cells_of
from . import units, wording
from .clauses import rate_unit
from .figure import Figure, Place
from .periods import Period, dates_in
from .sentence_figures import figures_in_sentence, plain
from .units import NONE, PERCENT, Unit

UNSTATED = Unit("unstated")
"""The unit of a cell to which its table's caption may not apply, such as a count of staff."""

_DATE_COLUMN = re.compile(
    r"(?i:\A\Z|year|date|period|jahr|\bFY\b|founded)|年份|年度|日期|时间|\A年\Z"
)
_GROUPED_BY_SPACES = re.compile(r"\W?\d{1,3}(?: \d{3})+(?:[.,]\d\d?)?")
_UNIT_COLUMN = re.compile(r"(?i:units?|currency)|单位|币种")
_CHANGE_COLUMN = re.compile(r"(?i:\b(?:change|yoy|qoq)\b)|同比|环比|变动|增减|涨跌")
_RATE_COLUMN = re.compile(r"(?i:margin|rate|share|growth|change|yoy|ratio)|率|占比|比重|同比|环比")


@lru_cache(maxsize=1024)
def figures_in(text: str, caption: str = "") -> tuple[Figure, ...]:
    """Return the figures of a sentence, or of a row whose table has the given caption."""
    cells = cells_of(text)
    found = _in_row(cells, caption) if cells else figures_in_sentence(text)
    return tuple(replace(each, place=each.place._replace(text=text)) for each in found)


@lru_cache(maxsize=1024)
def periods_in(text: str, *, certain: bool = False) -> frozenset[Period]:
    """Return the years, quarters, months and days that a text names.

    With ``certain``, a date that can be read in two ways gives only its year.
    """
    named = {
        period
        for mention in dates_in(plain(text))
        for period in mention.periods
        if mention.is_certain or not certain or period.kind == "year"
    }
    columns = (figure for cell in cells_of(text) for figure in figures_in_sentence(cell.name))
    years = (each for each in (*figures_in(text), *columns) if each.kind == "year")
    return frozenset(named | {Period("year", int(each.digits)) for each in years})


def _in_row(cells: list[Cell], caption: str) -> Iterator[Figure]:
    of_row = [f"({value})" for name, value in cells if _UNIT_COLUMN.fullmatch(name)]
    dates = (value for name, value in cells if _DATE_COLUMN.search(name) or dates_in(value))
    # A change without a sign is a rise, unless the row has words for its direction.
    has_a_fall = any(wording.BELOW_ZERO.search(f"{name} {value}") for name, value in cells)
    when = " ".join(dates)[:200]
    for number, (name, value) in enumerate(cells):
        labels = [name, *of_row, cells[0].value if number else ""]
        given = next(filter(None, map(units.unit_in_label, labels)), None)
        is_rate = _RATE_COLUMN.search(f"{name} {cells[0].value}")
        if _GROUPED_BY_SPACES.fullmatch(value):
            value = value.replace(" ", "\u00a0")
        for figure in figures_in_sentence(value):
            figure = replace(figure, place=Place("", number, figure.place.start))
            is_whole_cell = len(value) <= len(figure.written) + 2
            if not is_whole_cell or (figure.kind == "year" and _DATE_COLUMN.search(name)):
                yield figure
                continue
            is_rise = bool(figure.digits and _CHANGE_COLUMN.search(name)) and not has_a_fall
            is_dated = bool(periods_in(name))
            about = f"{name} {cells[0].value}" if number and is_dated else name
            figure = replace(
                figure,
                kind="amount",
                clause=name if is_dated else f"{name} {when}",
                column=name,
                row=cells[0].value if number else "",
                sign=figure.sign or int(is_rise),
                trend=_only_direction(wording.TREND, name),
                outcome=_only_direction(wording.OUTCOME, about),
                per=rate_unit(name),
            )
            if given:
                yield _with_unit(figure, *given)
            elif is_rate and figure.unit == NONE:
                yield from (figure, replace(figure, unit=PERCENT))
            elif (of_table := units.unit_in_label(caption)) and figure.unit != PERCENT:
                yield _with_unit(figure, *of_table)
                yield replace(figure, unit=figure.unit if figure.unit.kind else UNSTATED)
            else:
                yield figure


def _with_unit(figure: Figure, scale: Decimal, unit: Unit) -> Figure:
    """Give a cell its header's scale and unit, where it has none of its own."""
    if figure.unit.kind and not figure.unit.agrees_with(unit) and unit.kind:
        return figure
    if figure.scale != 1 or figure.unit == PERCENT:
        scale = figure.scale
    return replace(figure, scale=scale, unit=figure.unit if figure.unit.kind else unit)


def _only_direction(words: re.Pattern[str], label: str) -> int:
    """Return a label's direction, unless it names both, as "Profit or loss" does."""
    found = {wording.direction_of(each) for each in words.finditer(label)}
    return found.pop() if len(found) == 1 else 0
