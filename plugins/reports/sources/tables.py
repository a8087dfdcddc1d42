"""The table that every reader returns, and laying out cells that span rows and columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from . import phrases
from .passage import Unreadable

MAX_CELLS = 5_000_000

Row = list[str | None]
"""A text for each column. None stands where the cell to the left spans this column too."""


@dataclass
class Table:
    """Rows as a person sees them. A cell that spans several rows is repeated in each."""

    rows: list[Row]
    heading: str = ""
    page: int | None = None
    caption: str = ""
    header_rows: int = 0
    """How many rows the file marks as the header. If it marks none, the content decides."""
    has_bold_top: bool = False
    """Whether its first row is styled apart, which makes words there the columns' names."""
    is_sheet: bool = False
    """Whether it is a CSV file or worksheet, which can hold several tables and their titles."""
    continues: bool = False
    """Whether it stands where the table of the page before would go on."""


class Span(NamedTuple):
    """A cell's text, and how many columns and rows it covers."""

    text: str
    columns: int = 1
    rows: int = 1


def check_size(cells: int) -> None:
    """Raise Unreadable if a table has too many cells, as a few bytes of spans can give it."""
    if cells > MAX_CELLS:
        raise Unreadable(phrases.TOO_MANY_CELLS, most=MAX_CELLS)


def laid_out(rows: Iterable[Iterable[Span]]) -> list[Row]:
    """Place cells as HTML does: each takes the first column that no cell above it covers."""
    grid: list[Row] = []
    hanging: dict[int, tuple[str | None, int]] = {}
    size = 0
    for number, cells in enumerate(rows):
        hanging = {column: held for column, held in hanging.items() if held[1] > number}
        column = 0
        for cell in cells:
            while column in hanging:
                column += 1
            check_size(size + column + cell.columns)
            for offset in range(cell.columns):
                hanging[column + offset] = (None if offset else cell.text, number + cell.rows)
        width = max(hanging, default=-1) + 1
        check_size(size := size + width)
        grid.append([hanging[each][0] if each in hanging else "" for each in range(width)])
    return grid
