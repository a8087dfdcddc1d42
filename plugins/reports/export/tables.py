"""Tables as every format lays them out: which columns hold numbers, and how they fit a page."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..document import Document
from .text import Anchors, Run, ems

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

Cell = list[Run]

PADDING = 0.5
"""The space on each side of a cell's text, in ems."""
LONGEST_WORD = 18
"""The most characters of a word that a column makes room for. A longer one may be broken."""

SIZES = (9.5, 8.5, 7.5)
_MOST_EMS_KEPT_TOGETHER = 150
# static/tables.js has the same two patterns.
_NUMBER = re.compile(r"(?:[A-Z]{0,3}[^\w]{0,4}|约)\d[\d\s.,'%‰/:–-]*[^\d]{0,6}")
_NO_VALUE = re.compile(r"[-–—]?|n/?a", re.IGNORECASE)
_WORD = re.compile(r"[^\s\u2e80-\uffef]+|\S")


@dataclass(frozen=True)
class Table:
    """A table whose cells are lists of styled runs."""

    rows: list[list[Cell]]
    alignments: list[str]
    """``left``, ``center``, ``right``, ``number``, or ``notes`` for the citations of numbers."""
    has_header: bool
    anchors: list[str] = field(default_factory=list)
    """Each row's anchor, if links lead to the rows."""


@dataclass(frozen=True)
class FittedTable:
    """A table with its font size and its columns' widths, in points."""

    table: Table
    size: float
    widths: list[float]


def table_of(node: SyntaxTreeNode, anchors: Anchors) -> Table:
    """Read a Markdown table. Columns of numbers are aligned, whatever the Markdown asks for."""
    rows = [row.children for group in node.children for row in group.children]
    columns: list[tuple[str, list[Cell]]] = []
    for head, *body in zip(*rows, strict=True):
        heading = list(anchors.runs(head, Run("", bold=True)))
        cells = [list(anchors.runs(cell)) for cell in body]
        values, notes = [[_value_and_notes(cell)[side] for cell in cells] for side in (0, 1)]
        # The first column names the rows, even if the names are years.
        if columns and _are_numbers(values):
            columns.append(("number", [heading, *values]))
            if any(notes):  # Beside the numbers they would push the digits out of line.
                columns.append(("notes", [[], *notes]))
        else:
            side = str(head.attrs.get("style", "left")).removeprefix("text-align:")
            columns.append((side, [heading, *cells]))
    alignments, content = zip(*columns, strict=True)
    return Table([list(row) for row in zip(*content, strict=True)], list(alignments), True)


def key_table(document: Document, anchors: Anchors) -> Table:
    """Return the key to the marks, with a row for each standing."""
    rows = [
        [
            [Run(each.label, bold=True)],
            [Run(each.mark, standing=each.name)] if each.mark else [],
            [Run(f"{each.count:,}")],
            [Run(each.meaning)],
        ]
        for each in document.standings
    ]
    targets = [anchors.target(each.anchor) for each in document.standings]
    return Table(rows, ["left", "left", "number", "left"], False, targets)


def text_of(cell: Cell) -> str:
    return "".join(run.text for run in cell)


def is_long(row: list[Cell]) -> bool:
    """Return whether a row could be too tall to keep on one page."""
    return max(ems(text_of(cell)) for cell in row) > _MOST_EMS_KEPT_TOGETHER


def fitted(table: Table, width: float) -> Iterator[FittedTable]:
    """Fit a table into a width in points, so that no number or ordinary word is broken.

    If small type is not enough, it becomes several tables that each repeat the first column.
    """
    columns = zip(zip(*table.rows, strict=True), table.alignments, strict=True)
    least, wanted = zip(*(_column_ems(*column) for column in columns), strict=True)
    groups = _column_groups(table.alignments, least, width / SIZES[-1])
    # Long cells read badly in columns that are one word wide.
    comfortable = max(sum(max(least[i], min(wanted[i], 11)) for i in group) for group in groups)
    size = next((size for size in SIZES if size * comfortable <= width), SIZES[-1])
    for group in groups:
        rows = [[row[index] for index in group] for row in table.rows]
        sides = [table.alignments[index] for index in group]
        shares = _shared([least[i] for i in group], [wanted[i] for i in group], sides, width / size)
        part = replace(table, rows=rows, alignments=sides)
        yield FittedTable(part, size, [share * size for share in shares])


def _value_and_notes(cell: Cell) -> tuple[Cell, Cell]:
    end = len(cell)
    while end and (cell[end - 1].is_citation or cell[end - 1].standing or _is_blank(cell[end - 1])):
        end -= 1
    value = (
        [*cell[: end - 1], replace(cell[end - 1], text=cell[end - 1].text.rstrip())] if end else []
    )
    return value, [run for run in cell[end:] if not _is_blank(run)]


def _is_blank(run: Run) -> bool:
    return not run.text.strip()


def _are_numbers(cells: list[Cell]) -> bool:
    texts = [text for text in map(text_of, cells) if not _NO_VALUE.fullmatch(text)]
    return bool(texts) and all(len(text) <= 30 and _NUMBER.fullmatch(text) for text in texts)


def _column_ems(cells: Sequence[Cell], side: str) -> tuple[float, float]:
    """Return the least width of a column, and the width at which nothing in it would wrap."""
    least = wanted = 0.0 if side == "notes" else 1.0
    for number, cell in enumerate(cells):
        scales = [1.12 if run.bold else 0.8 if run.is_citation else 1 for run in cell]
        whole = sum(scale * ems(run.text) for run, scale in zip(cell, scales, strict=True))
        wanted = max(wanted, min(whole, 10) if side == "number" else whole)
        least = max(least, whole if side == "number" and number else min(whole, 4))
        for run, scale in zip(cell, scales, strict=True):
            words = [run.text] if run.standing else _WORD.findall(run.text)
            least = max([least, *(scale * ems(word[:LONGEST_WORD]) for word in words)])
    return least + 2 * PADDING, max(least, min(wanted, 45)) + 2 * PADDING


def _column_groups(sides: list[str], least: Sequence[float], room: float) -> list[list[int]]:
    """Return the columns of each table that a wide one is split into, about evenly."""
    total, free = sum(least[1:]), max(room - least[0], 1)
    share = total / (total // free + 1)
    groups, used = [[0]], 0.0
    for index in range(1, len(sides)):
        if sides[index] != "notes":
            with_notes = 2 if sides[index + 1 : index + 2] == ["notes"] else 1
            needed = sum(least[index : index + with_notes])
            if used and (used + needed > free or used >= share):
                groups.append([0])
                used = 0
            used += needed
        groups[-1].append(index)
    return groups


def _shared(least: list[float], wanted: list[float], sides: list[str], room: float) -> list[float]:
    """Share out the room: first to the columns that need little more, then evenly."""
    if sum(least) > room:
        return [each * room / sum(least) for each in least]
    widths = list(least)
    order = sorted(range(len(least)), key=lambda index: wanted[index] - least[index])
    for done, index in enumerate(order):
        widths[index] += min(
            wanted[index] - least[index], (room - sum(widths)) / (len(order) - done)
        )
    spare = (room - sum(widths)) / (len(sides) - sides.count("notes"))
    return [width + spare * (side != "notes") for width, side in zip(widths, sides, strict=True)]
