"""Turning what a reader found into blocks: tables become named rows, and notes follow marks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, pairwise, tee

from ..rows import Cell, row_text
from . import headers
from .blocks import LONGEST_LABEL, MAX_PASSAGE_LENGTH, Block, bounded, one_line, pieces
from .superscripts import NOTE, written_out
from .tables import Row, Table, check_size

CAPTION = re.compile(
    r"[*_]*(?:Table|Exhibit|Schedule|Tab\.|附?表) ?[A-Z]?[\d一二三四五六七八九十:：]"
)

_NOTE_BELOW = re.compile(
    r"[*_]*(?:[(（*]|\[note|notes?\b|source|all |amounts|figures|注|单位)", re.I
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|(?<=[。！？])")
_SHORT_LINE = 80
_NEIGHBOURS = 3
_LONGEST_NAME = 150

Item = Block | Table


def blocks_of(items: Iterable[Item], notes: Mapping[str, str] | None = None) -> list[Block]:
    """Return a source's blocks. Raise Unreadable if there is too much of it.

    ``notes`` holds the text of footnotes by their marks. Each follows the first block that has
    its mark, so that a passage shows a statement together with what qualifies it.
    """
    return bounded(_with_notes(_blocks(items), dict(notes or {})))


@dataclass
class _Header:
    names: list[str]
    captions: list[str]
    last_rows: list[Row]


def _blocks(items: Iterable[Item]) -> Iterator[Block]:
    current, ahead = tee(each for each in items if isinstance(each, Table) or each.text.strip())
    following = pairwise(chain(islice(ahead, 1, None), [None, None]))
    before: list[Block] = []
    earlier: _Header | None = None
    for item, (after, then) in zip(current, following, strict=False):
        if isinstance(item, Block):
            block = _written_out(item)
            before = [*before[1 - _NEIGHBOURS :], block]
            yield block
            continue
        grid = _cleaned(item.rows)
        parts = list(headers.tables_in(grid)) if item.is_sheet else [[r for r in grid if any(r)]]
        captions = [*_captions_above(item, before), one_line(written_out(item.caption))]
        if isinstance(after, Block) and after.text != after.heading:
            captions += _captions_below(written_out(after.text), any(captions), then)
        for rows in filter(None, parts):
            earlier, blocks = _table(item, _without_empty_columns(rows, item), captions, earlier)
            yield from blocks
        before = []


def _written_out(block: Block) -> Block:
    if block.text.isascii() and block.heading.isascii():
        return block
    return block._replace(text=written_out(block.text), heading=written_out(block.heading))


def _with_notes(blocks: Iterable[Block], notes: dict[str, str]) -> Iterator[Block]:
    for block in blocks:
        yield block
        for mark in NOTE.findall(f"{block.heading} {block.text}") if notes else ():
            if text := notes.pop(mark, ""):
                yield Block(f"[note {mark}] {written_out(text)}", block.heading, block.page)


def _cleaned(rows: list[Row]) -> list[Row]:
    width = max(map(len, rows), default=0)
    check_size(width * len(rows))
    return [[cell and _cell_text(cell) for cell in row] + [""] * (width - len(row)) for row in rows]


def _cell_text(text: str) -> str:
    return " ".join(text.split()) if text.isascii() else one_line(written_out(text))


def _without_empty_columns(rows: list[Row], table: Table) -> list[Row]:
    """Drop a sheet's margins and spacers. Elsewhere an empty column is a part of the table."""
    kept = [n for n in range(len(rows[0])) if not table.is_sheet or any(row[n] for row in rows)]
    return rows if len(kept) == len(rows[0]) else [[row[n] for n in kept] for row in rows]


def _captions_above(table: Table, before: list[Block]) -> list[str]:
    """Return the caption and the notes on units among the paragraphs just above a table."""
    found: list[str] = []
    for block in reversed(before):
        if block.heading != written_out(table.heading):
            break
        if CAPTION.match(block.text) and len(block.text) <= LONGEST_LABEL:
            return [block.text, *found]
        found[:0] = _units_in(block.text)
        if len(block.text) > _SHORT_LINE:
            break
    return found


def _captions_below(text: str, has_caption: bool, then: Item | None) -> list[str]:
    """Return what the paragraph below a table says of it, unless it opens the next table."""
    is_between = isinstance(then, Table) or (then is not None and _is_unit_line(then.text))
    if CAPTION.match(text):
        return [] if has_caption or is_between or len(text) > LONGEST_LABEL else [text]
    is_note = _NOTE_BELOW.match(text) and not (is_between and _is_unit_line(text))
    return _units_in(text) if is_note else []


def _is_unit_line(text: str) -> bool:
    is_note = re.match(r"\W*(?:note|source|注)", text, re.IGNORECASE)
    return len(text) <= _SHORT_LINE and not is_note and headers.names_units(text)


def _units_in(text: str) -> list[str]:
    sentences = _SENTENCE_END.split(text[-2 * LONGEST_LABEL :])[-2:]
    return [each for each in sentences if headers.names_units(each)]


def _table(
    table: Table, rows: list[Row], captions: list[str], earlier: _Header | None
) -> tuple[_Header, Iterator[Block]]:
    """Return what a table's next page would need of it, and its blocks."""
    width = len(rows[0])
    titles = headers.title_rows(rows)
    if table.header_rows and None not in rows[0] and table.header_rows <= titles:
        titles = 0  # It is marked as the header, and has a name for only one column.
    lines = list(dict.fromkeys(" ".join(headers.filled(row)) for row in rows[:titles]))
    rows = rows[titles:]
    # Two columns of words in a document are most often names and their values.
    is_usual = width > 2 or (width == 2 and (table.is_sheet or table.has_bold_top))
    count = headers.header_rows(rows, max(table.header_rows - titles, 0), is_usual)
    names, captions = headers.column_names(rows[:count]), [*captions, *lines]
    if table.continues and earlier and len(earlier.names) == width:
        if not count or not _has_own_header(names, rows, earlier):
            names, count = earlier.names, 0
        if names == earlier.names:
            captions = [*earlier.captions, *captions]
    for row in reversed(rows[count:][-_NEIGHBOURS:]):
        if len(cells := headers.filled(row)) > 1:
            break
        captions = captions + _units_in(cells[0])
    # A unit in the corner, as in "$ million | 2023 | 2024", holds for the whole table.
    if names and headers.names_units(names[0]) and not headers.is_figure(rows[-1][0] or ""):
        captions = [*captions, names[0]]
    heading = _heading([written_out(table.heading), *captions])
    too_long = dict.fromkeys(name for name in names if len(name) > _LONGEST_NAME)
    above = [one_line(written_out(table.caption)), *lines, *too_long]
    blocks = chain(
        (Block(line, heading, table.page) for line in above),
        _rows(rows[:count], rows[count:], names, heading, table.page),
    )
    return _Header(names, captions, rows[-_NEIGHBOURS:]), blocks


def _has_own_header(names: list[str], rows: list[Row], earlier: _Header) -> bool:
    return names == earlier.names or headers.is_new_header(rows[0], earlier.last_rows, rows[1:20])


def _heading(parts: list[str]) -> str:
    """Join a heading and captions. If they are too long, what names the units is cut last."""
    parts = list(dict.fromkeys(filter(None, (part.strip("*_ ") for part in parts))))
    while len(heading := " · ".join(parts)) > LONGEST_LABEL and len(parts) > 1:
        longest = max(parts, key=lambda each: (not headers.names_units(each), len(each)))
        at, room = parts.index(longest), len(longest) - (len(heading) - LONGEST_LABEL)
        keeps_some = room > 20 and not headers.names_units(longest)
        parts[at : at + 1] = [longest[: room - 1] + "…"] if keeps_some else []
    is_cut_at_start = not headers.names_units(heading[:LONGEST_LABEL])
    return heading[-LONGEST_LABEL:] if is_cut_at_start and headers.names_units(heading) else heading


def _rows(
    header: list[Row], rows: list[Row], names: list[str], heading: str, page: int | None
) -> Iterator[Block]:
    names = [name[:_LONGEST_NAME] for name in names] or [""] * len(rows[0])
    place = heading
    end = next((n for n in range(len(rows), 0, -1) if any(rows[n - 1][1:])), len(rows))
    for number, row in enumerate(rows):
        if row in header:  # Repeated, as on each page of a printout.
            continue
        cells = _named(row, names)
        is_alone = len(cells) == 1 and len(row) > 1 and bool(row[0])
        if is_alone and row[-1] is None and number < end:  # The title of a group of rows.
            place = _heading([heading, cells[0].value])
        if is_alone and (row[1] is None or number >= end or _NOTE_BELOW.match(cells[0].value)):
            cells = [Cell("", cells[0].value)]
        yield from (Block(line, place, page, is_row=True) for line in row_lines(cells))


def _named(row: Row, names: list[str]) -> list[Cell]:
    cells: list[Cell] = []
    start = 0
    for column, (name, text) in enumerate(zip(names, row, strict=True)):
        if text is not None:
            start = column
            cells.append(Cell(name, text))
        elif start and name and name != names[column - 1]:  # One value for several columns.
            both = " / ".join(filter(None, (cells[-1].name, name)))
            cells[-1] = Cell(both[:_LONGEST_NAME], cells[-1].value)
    return [cell for cell in cells if cell.value]


def row_lines(cells: list[Cell]) -> Iterator[str]:
    """Write a row as one line or, if no passage could hold that, as several with its label."""
    if len(line := row_text(cells)) <= MAX_PASSAGE_LENGTH:
        yield line
        return
    lead = cells[:1] if len(row_text(cells[:1])) <= 2 * _LONGEST_NAME else []
    room = MAX_PASSAGE_LENGTH - len(row_text(lead)) - len("; ")
    taken: list[Cell] = []
    size = 0
    for name, value in cells[len(lead) :]:
        for part in pieces(value, room - len(name) - len(": ; ")):
            length = len(name) + len(part) + len(": ; ")
            if (size := size + length) > room:
                yield row_text(lead + taken)
                taken, size = [], length
            taken.append(Cell(name, part))
    yield row_text(lead + taken)
