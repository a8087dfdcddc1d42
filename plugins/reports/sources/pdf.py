"""The PDF reader. Only the parser's process imports it."""

import re
import time
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium

from . import phrases
from .blocks import Block, ParsedSource, listed, one_line
from .flow import CAPTION, Item, blocks_of
from .headers import names_units
from .metadata import author_of, saved_on
from .passage import Unreadable
from .pdf_aligned_tables import aligned_tables, lines_up
from .pdf_ruled_tables import ruled_tables
from .pdf_tables import Column, Found
from .pdf_words import Word, page_content, phrases_of
from .tables import Table

_FULL_LINE = 0.7
_ITEM = re.compile(r"\s*([•▪●–*$#-]\s|\d+[.)]\s|\d+、|⸢)")
_CONTINUED = re.compile(r"continued|cont['’.]|续", re.IGNORECASE)
# How many lines a page's header, or its notes and footer, may have.
_LINES_ABOVE = 2
_LINES_BELOW = 6
_FEW_CHARACTERS = 60
# The rest of the parser's time is left for reading further pages as plain text, which is quick.
LAYOUT_SECONDS = 35


def read(data: bytes) -> ParsedSource:
    """Extract a PDF's text and tables. Raise Unreadable if it is encrypted or has no text layer."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable(phrases.ENCRYPTED) from None
        raise
    reader = _Reader()
    with closing(document):
        blocks = blocks_of(reader.items(document))
        about = document.get_metadata_dict()
    if not blocks:
        raise Unreadable(phrases.SCANNED)
    date = saved_on(about["CreationDate"], about["ModDate"])
    parsed = ParsedSource(blocks, author=author_of(about["Author"]), date=date)
    if reader.scanned:
        parsed.left_out.append(Unreadable(phrases.PARTLY_SCANNED, pages=listed(reader.scanned)))
    if reader.unclear:
        parsed.left_out.append(Unreadable(phrases.UNCLEAR_TABLES, pages=listed(reader.unclear)))
    if reader.plain_from:
        parsed.left_out.append(Unreadable(phrases.PLAIN_PAGES, page=reader.plain_from))
    return parsed


class _Reader:
    """Reads pages in order, and notes the numbers of those that it could not read in full."""

    def __init__(self) -> None:
        self.scanned: list[int] = []
        self.unclear: list[int] = []
        self.plain_from = 0
        self._open_columns: list[Column] = []
        """The columns of the table that the page before ended with."""

    def items(self, document: Any) -> Iterator[Item]:
        deadline = time.monotonic() + LAYOUT_SECONDS
        for number, page in enumerate(document, 1):
            with closing(page):
                if time.monotonic() >= deadline:
                    self.plain_from = self.plain_from or number
                    text = page.get_textpage().get_text_bounded()
                    if _is_picture(page, len(text.strip())):
                        self.scanned.append(number)
                    yield Block(one_line("\n".join(text.splitlines())), page=number)
                    continue
                content = page_content(page)
                if _is_picture(page, sum(len(word.text) for word in content.words)):
                    self.scanned.append(number)
            tables = list(ruled_tables(content))
            rest = phrases_of(_without(content.words, tables))
            aligned = list(aligned_tables(rest, self._open_columns))
            if not all(each.rows for each in aligned):
                self.unclear.append(number)
            aligned = [each for each in aligned if each.rows]
            yield from self._page(_without(rest, aligned), [*tables, *aligned], number)
            yield Block(content.turned, page=number)

    def _page(self, prose: list[Word], tables: list[Found], number: int) -> Iterator[Item]:
        lines = _lines(prose)
        widths = sorted(_width(line.text) for line in lines)
        full = widths[len(widths) * 3 // 4] * _FULL_LINE if widths else 0
        earlier, self._open_columns = self._open_columns, []
        waiting, previous = lines, list[Column]()
        for table in sorted(tables, key=lambda each: each.order):
            top = min(word.baseline for word in table.words)
            bottom = max(word.baseline for word in table.words)
            # Some programs draw a page's tables before or after all of its text.
            before = [line for line in waiting if not _follows(line, table, bottom)]
            waiting = [line for line in waiting if _follows(line, table, bottom)]
            if previous:  # In the next column of the same page.
                is_beside = not before and table.columns[0][0] > previous[-1][1]
                goes_on = is_beside and len(table.columns) == len(previous)
            else:
                above = [line.text for line in lines if line.baseline < top]
                is_new = any(CAPTION.match(text) and not _CONTINUED.search(text) for text in above)
                is_at_top = len(above) <= _LINES_ABOVE and not is_new
                goes_on = is_at_top and lines_up(table.columns, earlier)
            yield from _paragraphs(before, full, number)
            yield Table(table.rows, page=number, continues=goes_on)
            previous = table.columns
            is_last = sum(line.baseline > bottom for line in lines) <= _LINES_BELOW
            self._open_columns = table.columns if is_last else []
        yield from _paragraphs(waiting, full, number)


def _follows(line: Word, table: Found, bottom: float) -> bool:
    if line.left > table.columns[-1][1]:
        return line.order > table.order
    is_just_below = line.baseline - bottom < 3 * line.size and line.right > table.columns[0][0]
    return line.baseline > bottom and (line.order > table.order or is_just_below)


def _is_picture(page: Any, characters: int) -> bool:
    """Return whether a page is a picture, with at most a stamp or a page number as its text."""
    if characters > _FEW_CHARACTERS:
        return False
    kinds = [pdfium.raw.FPDF_PAGEOBJ_IMAGE, pdfium.raw.FPDF_PAGEOBJ_PATH]
    objects = list(page.get_objects(kinds))
    boxes = [each.get_bounds() for each in objects if each.type == kinds[0]]
    if not characters:  # Text that was turned into outlines is many small shapes.
        return bool(boxes) or len(objects) > 20
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > page.get_width() * page.get_height() / 4)


def _without(words: list[Word], tables: list[Found]) -> list[Word]:
    taken = {word.order for table in tables for word in table.words}
    return [word for word in words if word.order not in taken]


def _lines(prose: list[Word]) -> list[Word]:
    lines: list[Word] = []
    for phrase in prose:
        if lines and abs(phrase.baseline - lines[-1].baseline) < 0.5 * phrase.size:
            lines[-1].text += f" {phrase.text}"
        else:
            lines.append(phrase)
    return lines


def _paragraphs(lines: list[Word], full: float, page: int) -> Iterator[Block]:
    """Group lines into paragraphs. A line of at least the ``full`` width goes on in the next."""
    groups: list[list[str]] = []
    steps = ((lower.baseline - upper.baseline) / lower.size for upper, lower in pairwise(lines))
    pitch = min((step for step in steps if step > 1), default=1) if len(lines) > 2 else 1.2
    for at, line in enumerate(lines):
        above = lines[at - 1]
        is_apart = line.baseline - above.baseline > max(1.35 * pitch, 1.9) * line.size
        is_resized = not 0.85 < line.size / above.size < 1.18
        starts = _ITEM.match(line.text) or (at >= len(lines) - 2 and _is_table_title(line.text))
        if not at or _width(above.text) < full or is_apart or is_resized or starts:
            groups.append([])
        groups[-1].append(line.text)
    for group in groups:
        yield Block(one_line("\n".join(group).replace("\xad\n", "")), page=page)


def _is_table_title(text: str) -> bool:
    return bool(CAPTION.match(text)) or (text.startswith(("单位", "（", "(")) and names_units(text))


def _width(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in line)
