"""A table's row as one line of text that names its columns: ``Region: Europe; Revenue: 120``.

Readers write rows in this form, so that a row makes sense wherever a passage is cut. The claim
check and the charts read it back.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

_SENTENCE_END = re.compile(r"[.!?。！？] ")
_NUMBER = re.compile(r"\W{0,3}[\d.,]+ ?\S{0,3}")
_LONGEST_NAME = 200


class Cell(NamedTuple):
    """One value of a row. ``name`` is its column's, and is empty if the table has no header."""

    name: str
    value: str


def row_text(cells: Iterable[Cell]) -> str:
    """Write a row as one line, without its empty cells."""
    filled = ((_plain(re.sub(r":\s", " ", name)), _plain(value)) for name, value in cells)
    return "; ".join(f"{name}: {value}" if name else value for name, value in filled if value)


def cells_of(line: str) -> list[Cell]:
    """Return the cells of a row whose columns are named, or none if the line is something else."""
    cells = []
    for piece in line.strip().split("; "):
        name, colon, value = piece.partition(": ")
        cells.append(Cell(name, value) if colon else Cell("", piece))
    # The corner of a header is often empty, so the first cell may lack a name.
    is_row = all(0 < len(name) <= _LONGEST_NAME for name, _ in cells[1:])
    if len(cells) == 1:
        is_row = bool(cells[0].name and _NUMBER.fullmatch(cells[0].value))
    return cells if is_row and not _SENTENCE_END.search(cells[0].name) else []


def _plain(text: str) -> str:
    return " ".join(text.split()).replace("; ", ", ").removesuffix(";")
