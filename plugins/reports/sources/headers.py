"""Working out from their content which rows of a table are titles, column names and data."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

from .superscripts import NOTE
from .tables import Row

_SAMPLE = 20
_MOST_LEVELS = 4
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥￥₹]|USD|EUR|GBP|RMB|CNY|CHF|JPY)"
_FIGURE = re.compile(
    rf"[-+−–(（<>≈~约 ]*{_CURRENCY}?[-+−( ]*\.?\d[\d.,'’ ]*(?:[eE][-+]?\d+|\^-?\d+)? ?"
    rf"(?:[%％‰x×]|k|m|mn|bn|million|billion|pp|bps|[万亿]?美?元|[万亿])? ?{_CURRENCY}?[-)）%* ]*"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}")
_NO_VALUE = re.compile(r"[-–—−/.…?*]*|n[./]?[am]\.?|nan|null|none|tb[dc]|#.*[!?a0]|无|不适用", re.I)
_MONEY = rf"(?:{_CURRENCY}|(?:U\.?S\.? )?dollars|euros?|pounds|yuan|yen)"
_SCALE = r"(?:thousands?|millions?|billions?|trillions?|['’]?000s?)"
_SHORT_SCALE = rf"(?:{_SCALE}|mn?|mm|bn|k)"
_UNITS = re.compile(
    rf"\bin (?:{_MONEY} ?)?{_SCALE}\b|\bin (?:{_MONEY}|%|per ?cent|tonnes)(?! ?[\w.]*\d)(?![a-z])"
    rf"|(?<![a-z]){_MONEY} ?{_SHORT_SCALE}\b|(?<![\d ]) ?\b{_SCALE} of {_MONEY}|\({_SCALE}\b"
    rf"|\((?:%|{_MONEY})\)|\bunits? ?:|(?<![制报填位])单位 ?[:：为是]|币种[:：]"
    r"|[(（](?:人民币)?[十百千万亿]*(?:[美欧港日]?元|吨|人|%)[)）]|以.{0,4}[千万亿].{0,2}(?:计|为单位|列示)",
    re.IGNORECASE,
)


def is_figure(text: str) -> bool:
    """Return whether a cell holds one number, with its sign, currency or scale."""
    return len(text) < 50 and bool(_FIGURE.fullmatch(NOTE.sub("", text)))


def names_units(text: str) -> bool:
    """Return whether text says what figures are counted in, as "in $ million" does."""
    return bool(_UNITS.search(text))


def filled(row: Row) -> list[str]:
    """Return the cells of a row that have text."""
    return [cell for cell in row if cell]


def is_data(row: Row, below: list[Row]) -> bool:
    """Return whether a row holds values. Years and dates do only above others of their form."""
    are_periods = _counts_years(row) and not all(map(_counts_years, below))
    for column, cell in enumerate(row):
        if not cell or "0" not in (form := _form(cell)) or (are_periods and _YEAR.fullmatch(cell)):
            continue
        others = [_form(each) for each in _column(below, column)]
        if form == "0" or others.count(form) * 2 > len(others):
            return True
    return False


def title_rows(rows: list[Row]) -> int:
    """Return how many of the first rows stand above the table, as titles and notes do."""
    for number, (row, following) in enumerate(pairwise(rows[: _SAMPLE + 1])):
        cells, below = filled(row), rows[number + 1 : number + _SAMPLE]
        widest = max(len(filled(each)) for each in below)
        if len(cells) == 1 and widest > 1:
            is_title = bool(row[0]) or _is_remark(cells[0])
            is_title = is_title or (len(filled(following)) == 1 and widest > 2)
        else:
            # Such as "Prepared by, Finance". The top level of a header has gaps or a gap below.
            is_pair = len(cells) == 2 and bool(row[0] and row[1] and following[0])
            is_pair = is_pair and following[0] != row[0] and None not in row
            is_title = len(cells) < widest and all(map(_is_remark, cells))
            is_title = is_title or (is_pair and widest > 2 and _has_header_below(below, widest))
        if not is_title:
            return number
    return min(len(rows) - 1, _SAMPLE) if len(filled(rows[-1])) > 1 else 0


def header_rows(rows: list[Row], marked: int, is_usual: bool) -> int:
    """Return how many of the first rows name the columns.

    ``marked`` is how many the file says do. ``is_usual`` settles the case of words above words.
    """
    if len(rows) < 2 or (not marked and all(len(filled(row)) < 2 for row in rows[:_SAMPLE])):
        return 0
    first, below = rows[0], rows[1:_SAMPLE]
    has_corner = not first[0] and all(row[0] for row in below[1:] or below) and all(first[1:])
    if not marked and not has_corner:
        if is_data(first, below):
            return 0
        if not is_usual and not _stands_over_figures(first, below) and not _has_gaps(first):
            return 0
    count = marked if 0 < marked < len(rows) else 1
    while count < min(_MOST_LEVELS, len(rows) - 1) and _is_next_level(rows, count):
        count += 1
    return count


def column_names(levels: list[Row]) -> list[str]:
    """Join a header's rows into one name for each column, such as "2023 Revenue"."""
    names: list[list[str]] = [[] for _ in levels[0]] if levels else []
    has_spans = any(None in level for level in levels)
    for depth, level in enumerate(levels):
        text = ""
        for column, cell in enumerate(level):
            # CSV has no spans: the name stands over the first of its columns, then come gaps.
            is_gap = not cell and not has_spans and column > 0
            goes_on = is_gap and all(
                any(lower[each] for lower in levels[depth + 1 :]) for each in (column - 1, column)
            )
            if cell is not None and not (goes_on and not any(up[column] for up in levels[:depth])):
                text = cell
            if text.strip("-–—") and text not in names[column][-1:]:
                names[column].append(text)
    return [" ".join(parts) for parts in names]


def tables_in(sheet: list[Row]) -> Iterator[list[Row]]:
    """Split a sheet into its tables, each with its titles and without empty rows."""
    rows = [row for row in sheet if any(row)]
    after_gap = [not any(above) for above, row in pairwise([[], *sheet]) if any(row)]
    start = 0
    data: deque[int] = deque(maxlen=_SAMPLE)  # The latest rows of values in the current table.
    for number, row in enumerate(rows):
        if len(filled(row)) < 2:
            continue
        if data:
            # Lines between two tables are the titles of the second, from the first empty row on.
            gap = next((at for at in range(data[-1] + 1, number + 1) if after_gap[at]), 0)
            if _starts_table(rows, number, (rows[at] for at in data), after_gap=gap > 0):
                yield from _side_by_side(rows[start : gap or data[-1] + 1])
                start = gap or data[-1] + 1
                data.clear()
        if data or _follows_header(rows, start, number):
            data.append(number)
    if rows:
        yield from _side_by_side(rows[start:])


def is_new_header(row: Row, above: list[Row], below: list[Row]) -> bool:
    """Return whether a row that follows a table's rows names the columns of another table."""
    if is_data(row, below):
        return False
    return _stands_over_figures(row, below) or _stands_over_figures(row, above[-3:])


def _follows_header(rows: list[Row], start: int, number: int) -> bool:
    if number - start > _SAMPLE + _MOST_LEVELS:
        return True
    table = rows[start : start + 2 * _SAMPLE]
    titles = title_rows(table)
    return number - start >= titles + header_rows(table[titles:], 0, is_usual=True)


def _starts_table(rows: list[Row], number: int, latest: Iterable[Row], after_gap: bool) -> bool:
    row = rows[number]
    if not after_gap and any(map(is_figure, filled(row))):
        return False
    above, below = list(latest), rows[number + 1 : number + 4]
    if after_gap:
        is_wider = _extent(row) > max(map(_extent, above))
        is_narrower = bool(below) and max(map(_extent, [row, *below])) < min(map(_extent, above))
        has_title = len(filled(rows[number - 1])) == 1 and bool(below)
        looks_apart = (is_narrower or has_title) and not is_data(row, below)
        return is_wider or looks_apart or (bool(below) and is_new_header(row, above, below))
    # With nothing between them, only several different words in place of figures show it.
    words = {cell for cell in row[1:] if cell and not cell[0].isdigit()}
    if len(words) < 2 or not below or is_data(row, below):
        return False
    return len(_over_figures(row, above[-3:]) & _over_figures(row, below)) > 1


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """Split at an empty column, if there are labels to its right and figures on both sides."""
    start, top = 0, rows[: 2 * _SAMPLE]
    for column in range(2, len(rows[0]) - 2):
        if column - start < 2 or any(row[column] for row in rows):
            continue
        labels = _column(top, column + 1)
        sides = ([row[start:column] for row in top], [row[column + 2 :] for row in top])
        has_figures = all(any(is_figure(c) for row in side for c in filled(row)) for side in sides)
        has_labels = len(labels) > 1 and sum(_form(each) == "0" for each in labels) == 0
        if has_figures and has_labels and any(map(str.isalpha, labels[-1])):
            yield [part for row in rows if any(part := row[start:column])]
            start = column + 1
    yield [part for row in rows if any(part := row[start:])]


def _is_next_level(rows: list[Row], number: int) -> bool:
    above, row, below = rows[number - 1], rows[number], rows[number + 1 : number + _SAMPLE]
    if not any(row[1:]) or is_data(row, below):
        return False
    has_no_label = not row[0] or row[0] == above[0]
    if names := [row[column] or "" for column in _over_figures(row, below)]:
        # One word among figures, such as "pending", is more likely a value.
        are_units = all(names_units(f"({name})") for name in names)
        return _has_gaps(above) or not row[0] or len(set(names)) > 1 or are_units
    is_over_more = not row[0] and not below[0][0] and not is_data(below[0], below[1:])
    is_under_gaps = _has_gaps(above) and (all(row[1:]) or is_over_more)
    return has_no_label and (None in above or is_under_gaps)


def _has_header_below(rows: list[Row], widest: int) -> bool:
    at = next(number for number, row in enumerate(rows) if len(filled(row)) > 2)
    return len(filled(rows[at])) >= widest - 1 and not is_data(rows[at], rows[at + 1 :])


def _counts_years(row: Row) -> bool:
    years = [int(cell) for cell in filled(row) if _YEAR.fullmatch(cell)]
    return {right - left for left, right in pairwise(years)} in ({1}, {-1})


def _has_gaps(row: Row) -> bool:
    return not all(row[1:]) or any(left == right for left, right in pairwise(row))


def _stands_over_figures(row: Row, others: list[Row]) -> bool:
    return bool(_over_figures(row, others))


def _over_figures(row: Row, others: list[Row]) -> set[int]:
    """Return the columns in which a row has a name and the other rows mostly have figures."""
    years = [int(cell) for cell in filled(row) if _YEAR.fullmatch(cell)]
    are_names = all(abs(left - right) <= 10 for left, right in pairwise(years))
    return {
        column
        for column, cell in enumerate(row)
        if cell and not _NO_VALUE.fullmatch(cell) and (are_names or not is_figure(cell))
        if sum(map(is_figure, values := _column(others, column))) * 3 > len(values) * 2
    }


def _column(rows: list[Row], column: int) -> list[str]:
    cells = (row[column] for row in rows if column < len(row))
    return [cell for cell in cells if cell and not _NO_VALUE.fullmatch(cell)]


def _form(cell: str) -> str:
    """Return "0" for a figure, and otherwise the text with a 0 in place of each number."""
    cell = NOTE.sub("", cell)
    if _YEAR.fullmatch(cell):
        return "0 (year)"
    return "0" if is_figure(cell) and not _DATE.fullmatch(cell) else re.sub(r"\d+", "0", cell)


def _is_remark(text: str) -> bool:
    return names_units(text) or bool(re.search(r"[:：]", text))


def _extent(row: Row) -> int:
    return max((column for column, cell in enumerate(row, 1) if cell), default=0)
