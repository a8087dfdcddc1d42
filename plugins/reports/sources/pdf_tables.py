"""A table that was found on a PDF page, and reading its cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .blocks import one_line
from .headers import is_figure
from .pdf_words import Word
from .superscripts import written_out
from .tables import Row

Column = tuple[float, float]


@dataclass
class Found:
    """A table, and the words or phrases that it takes from the page. No rows if it is unclear."""

    rows: list[Row]
    columns: list[Column]
    words: list[Word]

    @property
    def order(self) -> int:
        return min(word.order for word in self.words)


def cell_text(parts: Iterable[Word]) -> str:
    """Join the lines of a cell, and a long number that its width has cut in two."""
    text = ""
    for part in sorted(parts, key=lambda each: (round(each.baseline / each.size), each.left)):
        is_cut_number = re.search(r"\d,\d{3}[\d,.]*$", text) and re.fullmatch(r"[\d,.]+", part.text)
        is_cut_number = is_cut_number and re.fullmatch(
            r"-?\d{1,3}(,\d{3})+(\.\d+)?", text + part.text
        )
        text += part.text if is_cut_number or not text else f"\n{part.text}"
    return one_line(text.replace("\xad\n", ""))


def holds_figure(cell: Word) -> bool:
    """Return whether a phrase is one number, whatever note marks it has."""
    return is_figure(written_out(cell.text))


def holds_year(cell: Word) -> bool:
    """Return whether a phrase is a year, which may name a column."""
    return bool(re.fullmatch(r"(?:19|20)\d\d\*?(?:⸢.*)?", cell.text))
