"""The XLSX reader. Only the parser's process imports it."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import range_boundaries

from . import office, phrases
from .blocks import ParsedSource, listed
from .flow import blocks_of
from .number_formats import shown
from .passage import Unreadable
from .superscripts import raised
from .tables import Row, Table, check_size

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_RECALCULATE = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
_OBJECT = re.compile(r"xl/(?:charts/chart(?:Ex)?\d+\.xml|embeddings/.+|diagrams/data\d+\.xml)")
# Chinese Excel writes dates with built-in formats that openpyxl lacks, and would give as numbers.
BUILTIN_FORMATS.update(dict.fromkeys([*range(27, 32), 36, *range(50, 55), 57, 58], "yyyy-mm-dd"))
BUILTIN_FORMATS.update(dict.fromkeys([27, 36, 50, 52, 57], "yyyy-mm"))
BUILTIN_FORMATS.update(dict.fromkeys([32, 33, 34, 35, 55, 56], "h:mm:ss"))
# openpyxl's copy of the accounting format lacks the semicolons between its parts.
BUILTIN_FORMATS[44] = '"$"#,##0.00;"$"(#,##0.00);"$"-'


def read(data: bytes) -> ParsedSource:
    """Extract the visible cells of a workbook, each as its number format shows it."""
    archive = office.opened(data, ".xls")
    _check_merges(archive)
    book = openpyxl.load_workbook(io.BytesIO(data), rich_text=True, keep_links=False)
    without_value = _fill_in_values(book, data, archive)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    partly_hidden: list[str] = []
    blocks = blocks_of(_table(sheet, partly_hidden) for sheet in visible)
    parsed = ParsedSource(blocks, "", *office.author_and_date(archive))
    if hidden := [sheet.title for sheet in book.worksheets if sheet not in visible]:
        parsed.left_out.append(Unreadable(phrases.HIDDEN_SHEETS, sheets=listed(hidden)))
    if partly_hidden:
        parsed.left_out.append(Unreadable(phrases.HIDDEN_CELLS, sheets=listed(partly_hidden)))
    if without_value:
        parsed.left_out.append(Unreadable(phrases.NO_VALUES, cells=listed(without_value)))
    if count := sum(bool(_OBJECT.fullmatch(name)) for name in archive.namelist()):
        parsed.left_out.append(Unreadable(phrases.OBJECTS, count=count))
    if count := sum(name.startswith("xl/media/image") for name in archive.namelist()):
        parsed.left_out.append(Unreadable(phrases.PICTURES, count=count))
    return parsed


def _check_merges(archive: zipfile.ZipFile) -> None:
    """Refuse huge merged ranges before openpyxl makes an object for each of their cells."""
    size = 0
    for name in archive.namelist():
        for found in _MERGE.finditer(archive.read(name) if name.endswith(".xml") else b""):
            left, top, right, bottom = range_boundaries(found[1].decode())
            check_size(size := size + (abs(right - left) + 1) * (abs(bottom - top) + 1))


def _cells(sheet: Any) -> Iterator[Any]:
    # iter_rows would make a cell for every gap, and one stray value can leave billions of gaps.
    return (cell for cell in sheet._cells.values() if cell.value is not None)


def _fill_in_values(book: Any, data: bytes, archive: zipfile.ZipFile) -> list[str]:
    """Replace each formula by the value saved with it, and return the cells that have none."""
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    formulas = [cell for sheet in visible for cell in _cells(sheet) if cell.data_type == "f"]
    if not formulas:
        return []
    values = openpyxl.load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    sheets = {sheet.title: sheet for sheet in values.worksheets}
    saved = [sheets[cell.parent.title].cell(cell.row, cell.column) for cell in formulas]
    # Programs that cannot calculate save a 0 for every formula, and ask Excel to recalculate.
    settings = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    are_blanks = any(map(_RECALCULATE.search, settings)) and not any(c.value for c in saved)
    missing = []
    for cell, result in zip(formulas, saved, strict=True):
        cell.value = None if are_blanks else result.value
        if are_blanks or (result.value is None and result.data_type != "str"):
            missing.append(f"{cell.parent.title}!{cell.coordinate}")
    return missing


def _table(sheet: Any, partly_hidden: list[str]) -> Table:
    texts: dict[tuple[int, int], str | None] = {
        (cell.row, cell.column): _text(cell) for cell in _cells(sheet)
    }
    hidden_rows = {number for number, row in sheet.row_dimensions.items() if row.hidden}
    groups = (each for each in sheet.column_dimensions.values() if each.hidden)
    hidden_columns = {number for each in groups for number in range(each.min, each.max + 1)}
    if any(row in hidden_rows or column in hidden_columns for row, column in texts):
        partly_hidden.append(sheet.title)
    for merged in sheet.merged_cells.ranges:
        text = texts.get((merged.min_row, merged.min_col), "")
        covered = [n for n in range(merged.min_col, merged.max_col + 1) if n not in hidden_columns]
        for row in range(merged.min_row, merged.max_row + 1):
            texts.update({(row, n): None if n > covered[0] else text for n in covered})
    rows = _with_gaps({row for row, _ in texts} - hidden_rows, hidden_rows)
    columns = _with_gaps({column for _, column in texts} - hidden_columns, hidden_columns)
    check_size(len(rows) * len(columns))
    grid: list[Row] = [[texts.get((row, column), "") for column in columns] for row in rows]
    return Table(grid, sheet.title, is_sheet=True)


def _with_gaps(used: set[int], hidden: set[int]) -> list[int]:
    """Return the rows or columns in use, in order, with one empty one for each gap between them."""
    numbers: list[int] = []
    for number in sorted(used):
        between = range(numbers[-1] + 1, number) if numbers else ()
        numbers += [0, number] if any(each not in hidden for each in between) else [number]
    return numbers


def _text(cell: Any) -> str:
    if isinstance(cell.value, CellRichText):
        parts = ((str(part), getattr(part, "font", cell.font)) for part in cell.value)
        return "".join(_formatted(text, font) for text, font in parts)
    return _formatted(shown(cell.value, cell.number_format), cell.font)


def _formatted(text: str, font: Any) -> str:
    if font is not None and font.strike:
        return ""
    return raised(text) if font is not None and font.vertAlign == "superscript" else text
