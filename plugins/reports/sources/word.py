"""The DOCX reader. Only the parser's process imports it."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn

from . import phrases
from .blocks import Block, ParsedSource, bounded, one_line
from .passage import Unreadable
from .plain import named_row

_MAX_UNPACKED_MB = 200
_OLE = b"\xd0\xcf\x11\xe0"
# Tracked insertions and content controls wrap ordinary content, which python-docx's own
# iterators pass over, so this reader walks the XML.
_WRAPPERS = {qn(name) for name in ("w:sdt", "w:sdtContent", "w:customXml")}
_UNSHOWN = [qn("w:del"), qn("w:moveFrom"), "{*}Fallback"]


def read(data: bytes) -> ParsedSource:
    """Extract a DOCX file's text. Raise Unreadable if it is encrypted, a .doc file or too large."""
    if data.startswith(_OLE):
        raise Unreadable(phrases.LOCKED_OR_OLD)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never gives more of a member than its declared size.
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_MB * 2**20:
            raise Unreadable(phrases.INFLATES, megabytes=_MAX_UNPACKED_MB)
    document = docx.Document(io.BytesIO(data))
    heading_styles = {
        style.style_id
        for style in document.styles
        if (style.name or "").lower().startswith(("heading", "title"))
    }
    body = document.element.body
    for element in list(body.iter(*_UNSHOWN)):
        element.getparent().remove(element)
    return ParsedSource(bounded(_blocks(body, heading_styles)))


def _blocks(body: Any, heading_styles: set[str]) -> Iterator[Block]:
    heading = ""
    for element in _children(body, "w:p", "w:tbl"):
        if element.tag == qn("w:tbl"):
            yield from (Block(row, heading) for row in _rows(element))
        elif text := _text(element):
            heading = text if element.style in heading_styles else heading
            yield Block(text, heading)


def _rows(table: Any) -> list[str]:
    rows: list[list[str]] = []
    for row in _children(table, "w:tr"):
        cells: list[str] = []
        for cell in _children(row, "w:tc"):
            above = rows[-1][len(cells) : len(cells) + 1] if rows else []
            cells += above if above and cell.vMerge == "continue" else [_text(cell)]
            cells += [""] * (min(cell.grid_span, 64) - 1)
        rows.append(cells)
    # Word does not say whether the first row names the columns. With two columns it often does
    # not, and false names would mislead.
    if len(rows) > 1 and len(rows[0]) > 2 and all(rows[0][1:]):
        return [named_row(rows[0], row) for row in rows[1:]]
    return [" | ".join(filter(None, row)) for row in rows]


def _children(parent: Any, *names: str) -> Iterator[Any]:
    for child in parent:
        if child.tag in _WRAPPERS:
            yield from _children(child, *names)
        elif child.tag in map(qn, names):
            yield child


def _text(element: Any) -> str:
    parts = element.iter(qn("w:p"), qn("w:r"))
    return one_line("".join(part.text if part.tag == qn("w:r") else " " for part in parts))
