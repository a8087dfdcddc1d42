"""Finding the tables of a PDF page that have no borders, by figures that line up."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from .blocks import one_line
from .flow import CAPTION
from .headers import is_data, is_figure, names_units
from .pdf_tables import Column, Found, cell_text, holds_figure, holds_year
from .pdf_words import Word
from .tables import Row

_Line = list[Word]

_HEADER_LINES = 4
_LONG = 14
"""A phrase this many times as wide as its font's size is more likely prose than a cell."""
_CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥￥]")
_BULLET = re.compile(r"[•▪●◦·\uf0b7]|\d{1,2}[.)、]|\(\w\)")
_SUFFIX = re.compile(r"[%)]+")
_CONTENTS_LINE = re.compile(r"(?:\. ?){2}\d{1,4}$")
_LEADER = re.compile(r"(?: ?\.){4,}|…{2,}")


def aligned_tables(phrases: list[Word], earlier: list[Column]) -> Iterator[Found]:
    """Yield the tables without borders. ``earlier`` are the columns of one that may go on here."""
    for flow in _flows(phrases):
        for run in _runs(_lines(flow)):
            start = _header_start(run)
            for part in (run[:start], run[start:]):
                lines = _trimmed(part)
                if found := lines and _table(lines, earlier):
                    size = lines[0][0].size
                    top = min(each.baseline for each in lines[0]) - 0.4 * size
                    bottom = max(each.baseline for each in lines[-1]) + 0.4 * size
                    yield replace(found, words=[w for w in flow if top < w.baseline < bottom])


def _flows(phrases: list[Word]) -> Iterator[list[Word]]:
    """Split a page where one column of prose ends and the next starts."""
    flow: list[Word] = []
    for phrase in phrases:
        if flow and flow[-1].baseline - phrase.baseline > 4 * phrase.size:
            beside = (each for each in flow if each.baseline > phrase.baseline - phrase.size)
            if sum(map(_is_long, beside)) > 3:
                yield flow
                flow = []
        flow.append(phrase)
    yield flow


def _lines(flow: list[Word]) -> list[_Line]:
    lines: list[_Line] = []
    for phrase in sorted(flow, key=lambda each: each.baseline):
        if not lines or phrase.baseline - lines[-1][0].baseline > 0.4 * phrase.size:
            lines.append([])
        lines[-1].append(phrase)
    return [cells for line in lines if (cells := _cells(line))]


def _cells(line: _Line) -> _Line:
    """Order a line's phrases, and join those that belong together, such as "$" and its figure."""
    cells: _Line = []
    line = sorted(line, key=lambda each: each.left)
    if _CONTENTS_LINE.search(" ".join(each.text for each in line)):
        return [replace(line[0], right=line[-1].right)]
    for phrase in line:
        if not (text := _LEADER.sub(" ", phrase.text).strip()):
            continue
        if cells and _CURRENCY.fullmatch(cells[-1].text) and is_figure(text):
            cells[-1] = replace(phrase, text=cells[-1].text + text)
        elif len(cells) == 1 and _BULLET.fullmatch(cells[0].text) and not is_figure(text):
            cells[0] = replace(phrase, text=f"{cells[0].text} {text}")
        elif cells and _SUFFIX.fullmatch(text) and cells[-1].text[-1].isdigit():
            cells[-1] = replace(cells[-1], text=cells[-1].text + text)
        else:
            cells.append(replace(phrase, text=text))
    return cells


def _runs(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Yield the stretches of lines that have gaps in them, with the short lines among them."""
    run: list[_Line] = []
    for line in [*lines, []]:
        is_near = bool(line and run) and line[0].baseline - run[-1][0].baseline < 3.6 * line[0].size
        gapped = [each for each in run[-4:] if len(each) > 1]
        has_values = any(map(_has_value, run[-3:]))
        is_across = len(line) == 1 and bool(gapped) and _crosses(line[0], gapped[-1])
        is_across = is_across and (has_values or not _is_unit_line(line))
        is_across = is_across or (len(line) == 1 and bool(CAPTION.match(line[0].text)))
        is_header = has_values and len(line) > 1 and not _has_value(line) and not is_across
        is_header = is_header and line[0].baseline - run[-1][0].baseline > 2.4 * line[0].size
        if run and (not is_near or is_across or not gapped or is_header):
            held = run[-1:] if is_near and not gapped else []
            yield run
            run = held
        run.append(line)


def _crosses(phrase: Word, line: _Line) -> bool:
    return phrase.left < line[0].right + phrase.size and phrase.right > line[1].left


def _is_unit_line(line: _Line) -> bool:
    return len(line) == 1 and names_units(line[0].text)


def _has_value(line: _Line) -> bool:
    return any(holds_figure(cell) and not holds_year(cell) for cell in line[1:])


def _header_start(run: list[_Line]) -> int:
    """Return where the header above a run's first figures starts. What is higher is no part."""
    first = next((at for at, line in enumerate(run) if _has_value(line)), 0)
    start, levels = first, 0
    while start and levels < _HEADER_LINES:
        line = run[start - 1]
        is_at_margin = len(line) == 1 and line[0].left < run[first][0].right
        # A name that spans two levels of the header stands halfway between them.
        is_halfway = run[start][0].baseline - line[0].baseline < 1.1 * line[0].size
        is_halfway = is_halfway or (
            start > 1 and run[start][0].baseline - run[start - 2][0].baseline < 2.3 * line[0].size
        )
        if (levels and is_at_margin and not is_halfway) or (
            len(line) > 1 and _crosses(line[0], run[first])
        ):
            break
        start, levels = start - 1, levels + (not is_at_margin and not _is_unit_line(line))
    return start


def _trimmed(run: list[_Line]) -> list[_Line]:
    """Return a run without the titles above its table and the prose below."""
    gapped = [at for at, line in enumerate(run) if len(line) > 1]
    if len(gapped) < 2:
        return []
    top, bottom = gapped[0], gapped[-1] + 1
    has_header = not _has_value(run[top])
    while top and has_header and _is_over_figures(run[top - 1][0], run[gapped[-1]]):
        top -= 1
    while bottom < len(run) and _is_rest_of_row(run[bottom], run[bottom - 1], run[top:bottom]):
        bottom += 1
    return run[top:bottom]


def _table(lines: list[_Line], earlier: list[Column]) -> Found | None:
    top = list(takewhile(lambda line: not _has_value(line), lines))[: _HEADER_LINES + 1]
    units = [line for line in top if _is_unit_line(line)]
    lines = [line for line in lines if line not in units]
    gapped = [at for at, line in enumerate(lines) if len(line) > 1]
    valued = [at for at in gapped if _has_value(lines[at])]
    if not valued:  # Words alone make a table only if they plainly stand in columns.
        first, *others = (lines[at] for at in gapped)
        names = [(cell.left, cell.right) for cell in first]
        fit = (lines_up([(cell.left, cell.right) for cell in line], names) for line in others)
        if len(others) < 2 or len(first) < 3 or any(map(_is_long, first)) or not all(fit):
            return None
        valued = gapped[1:]
    start = valued[0]
    while start - 1 > gapped[0] and len(lines[start - 1]) == 1:
        if _is_over_figures(lines[start - 1][0], lines[valued[0]]):
            break
        start -= 1
    head, body = lines[:start], lines[start:]
    columns = _columns([line for line in body if len(line) > 1], head, earlier)
    rows = _body(body, columns)
    if rows is None or len(columns) < 2:
        return Found([], columns, []) if len(valued) > 2 and _has_value(lines[-1]) else None
    header = _header(head, columns)
    if len(valued) == 1 and not (header and not is_data(header[-1], rows) and all(header[-1][1:])):
        return None
    titles: list[Row] = [[line[0].text] for line in units]
    return Found([*titles, *header, *rows], columns, [])


def _is_over_figures(phrase: Word, line: _Line) -> bool:
    return phrase.left > line[0].right and not (CAPTION.match(phrase.text) or _is_long(phrase))


def _is_rest_of_row(line: _Line, above: _Line, table: list[_Line]) -> bool:
    """Return whether a line below the last row is the rest of one of its cells, and no prose."""
    text = line[0].text
    if line[0].left < above[0].right and (text[0].isupper() or re.search("[。：:⸢]", text)):
        return False
    rows = [each[0].baseline for each in table if len(each) > 1]
    pitch = min(lower - upper for upper, lower in pairwise(rows))
    return line[0].baseline - above[0].baseline < min(0.9 * pitch, 1.6 * line[0].size)


def _columns(body: list[_Line], head: list[_Line], earlier: list[Column]) -> list[Column]:
    columns: list[Column] = []
    fullest = max(map(len, body))
    # A cell that spans columns would join them, so the fullest rows are placed first.
    for line in sorted(body, key=len, reverse=True):
        for cell in line:
            met = _overlapping((cell.left, cell.right), columns)
            if len(met) < 2 or len(line) == fullest:
                edges = [cell.left, cell.right, *(x for at in met for x in columns[at])]
                columns = [each for at, each in enumerate(columns) if at not in met]
                columns = sorted([*columns, (min(edges), max(edges))])
    names = [(cell.left, cell.right) for cell in head[-1]] if head else earlier
    lacks_corner = bool(names) and names[0][0] > columns[0][1]
    if len(names) + lacks_corner > len(columns) and (head or lines_up(columns, earlier)):
        # Some columns have a name and no value.
        columns = sorted(columns + [each for each in names if not _overlapping(each, columns)])
    if head and len(head[-1]) > 1:
        columns = _under_names(columns, names, body)
    return columns


def _under_names(columns: list[Column], names: list[Column], body: list[_Line]) -> list[Column]:
    """Join two columns under one name, if no row has both: short centred values may not overlap."""
    for name in names:
        met = _overlapping(name, columns)
        if len(met) > 1:
            whole = (columns[met[0]][0], columns[met[-1]][1])
            if all(sum(whole[0] <= cell.middle <= whole[1] for cell in line) < 2 for line in body):
                columns = [*columns[: met[0]], whole, *columns[met[-1] + 1 :]]
    return columns


def lines_up(columns: list[Column], earlier: list[Column]) -> bool:
    """Return whether each column stands where one of an earlier table did."""
    met = [tuple(_overlapping(each, earlier)) for each in columns]
    return all(met) and len(set(met)) == len(met)


def _overlapping(span: Column, columns: list[Column]) -> list[int]:
    return [at for at, (left, right) in enumerate(columns) if left < span[1] and span[0] < right]


def _nearest(cell: Word, columns: list[Column]) -> int:
    gaps = [max(left - cell.right, cell.left - right) for left, right in columns]
    return gaps.index(min(gaps))


def _body(lines: list[_Line], columns: list[Column]) -> list[Row] | None:
    """Return the rows, or None if two figures fall into one cell."""
    full = [at for at, line in enumerate(lines) if len(line) > 1]
    if any(map(_has_value, lines)):
        full = [at for at in full if _has_value(lines[at]) or lines[at][0].left < columns[0][1]]
    gaps = [lower[0].baseline - upper[0].baseline for upper, lower in pairwise(lines)]
    pitch = max((gaps[at - 1] for at in full if at), default=0)
    owners = list(range(len(lines)))
    for at, line in enumerate(lines):
        if at in full:
            continue
        # A line of a wrapped cell is nearer to its row than rows are to each other.
        above = gaps[at - 1] if at else pitch + 1
        below = gaps[at] if at < len(gaps) else pitch + 1
        is_label = line[0].left < columns[0][1]
        goes_on = at + 1 < len(lines) and is_label and lines[at + 1][0].text[0].islower()
        if at and (not is_label or above < 0.9 * pitch) and (above <= below or not is_label):
            owners[at] = -1
        elif at < len(gaps) and (below < 0.9 * pitch or goes_on):
            owners[at] = len(lines)
    rows: list[list[list[Word]]] = []
    is_open = False
    for line, owner in zip(lines, owners, strict=True):
        if not rows or not (is_open or owner < 0):
            rows.append([[] for _ in columns])
        is_open = owner == len(lines)
        for cell in line:
            met = _overlapping((cell.left, cell.right), columns)
            rows[-1][met[0] if met else _nearest(cell, columns)].append(cell)
            if holds_figure(cell) and len(met) > 1 and len(line) == len(columns):
                return None
    if any(sum(map(holds_figure, cell)) > 1 for row in rows for cell in row):
        return None
    return [[cell_text(cell) for cell in row] for row in rows]


def _header(lines: list[_Line], columns: list[Column]) -> list[Row]:
    """Return a header of one row, in which each column has the words of all the lines above it."""
    names: list[list[str]] = [[] for _ in columns]
    lower: list[str] = []
    for line in reversed(lines):
        for cell, covered in zip(line, _covered(line, columns, lower), strict=True):
            for at in covered:
                names[at].insert(0, cell.text)
        lower = [" ".join(each) for each in names]
    return [[one_line("\n".join(each)) for each in names]] if lines else []


def _covered(line: _Line, columns: list[Column], lower: list[str]) -> list[list[int]]:
    """Return the columns that each name of a header's line stands over."""
    met = [_overlapping((cell.left, cell.right), columns) for cell in line]
    if not lower:
        if len(columns) - len(line) in (0, 1) and not all(len(each) == 1 for each in met):
            return [[at] for at in range(len(columns) - len(line), len(columns))]
        return [each or [_nearest(cell, columns)] for cell, each in zip(line, met, strict=True)]
    corner = [[0]] if line[0].left < columns[0][1] else []
    cells = line[len(corner) :]
    # "Revenue, Profit, Revenue, Profit" shows how far each name above reaches.
    for start in range(1, len(columns)):
        for width in range(2, (len(columns) - start) // max(len(cells), 2) + 1):
            groups = [range(start + n * width, start + (n + 1) * width) for n in range(len(cells))]
            repeats = len({tuple(lower[at] for at in group) for group in groups}) == 1
            ends = groups[-1][-1] + 1 if groups else 0
            is_whole = len(cells) > 1 and lower[start] and lower[start] not in lower[ends:]
            if repeats and is_whole and len(set(lower[start : start + width])) > 1:
                return corner + [list(group) for group in groups]
    spans = [_around(cell, columns) for cell in cells]
    is_over_all = len(cells) == 1 and len(spans[0]) > 1
    return corner + ([list(range(1, len(columns)))] if is_over_all else spans)


def _around(cell: Word, columns: list[Column]) -> list[int]:
    met = _overlapping((cell.left, cell.right), columns)
    after = bisect_left(columns, (cell.middle, 0))
    return met or [at for at in (after - 1, after) if 0 < at < len(columns)]


def _is_long(phrase: Word) -> bool:
    return phrase.right - phrase.left > _LONG * phrase.size
