"""The DOCX reader. Only the parser's process imports it."""

import io
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from . import office, phrases
from .blocks import Block, ParsedSource, one_line
from .equations import OFFICE, equation_text
from .flow import Item, blocks_of
from .passage import Unreadable
from .superscripts import note_mark, raised
from .tables import Row, Table, check_size

# Tracked insertions and content controls wrap ordinary content, which python-docx's own
# iterators pass over, so this reader walks the XML.
_WRAPPERS = {qn(name) for name in ("w:sdt", "w:sdtContent", "w:customXml", "w:ins", "w:moveTo")}
_UNSHOWN = [qn("w:del"), qn("w:moveFrom"), "{*}Fallback", qn("w:rt")]
_NOTES = {qn("w:footnoteReference"): "footnote", qn("w:endnoteReference"): "endnote"}
_CHARACTERS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# The signs of the Symbol font that change what a figure means.
_SYMBOLS = {"2D": "−", "B1": "±", "B4": "×", "A3": "≤", "B3": "≥", "BB": "≈", "B0": "°", "6D": "μ"}
_OFF = ("0", "false", "off")
_VALUE = qn("w:val")
_PROPERTIES = qn("w:rPr")
_OBJECTS = ("{*}chart", "{*}relIds", "{*}OLEObject", qn("w:altChunk"))


def read(data: bytes) -> ParsedSource:
    """Extract a DOCX file's text. Raise Unreadable if it is encrypted, a .doc file or too large."""
    author, date = office.author_and_date(office.opened(data, ".doc"))
    document = docx.Document(io.BytesIO(data))
    body = _shown(document.element.body)
    reader = _Reader(document)
    items = list(reader.items(body))
    parsed = ParsedSource(blocks_of(items, reader.notes), author=author, date=date)
    if count := len(list(body.iter(*_OBJECTS))):
        parsed.left_out.append(Unreadable(phrases.OBJECTS, count=count))
    if count := sum(map(_is_picture, body.iter(qn("w:p")))):
        parsed.left_out.append(Unreadable(phrases.PICTURES, count=count))
    return parsed


def _shown(root: Any) -> Any:
    for row in root.findall(f".//{qn('w:trPr')}/{qn('w:del')}/../.."):
        row.getparent().remove(row)
    for element in list(root.iter(*_UNSHOWN)):
        element.getparent().remove(element)
    return root


def _is_picture(paragraph: Any) -> bool:
    """Return whether a paragraph is only a picture. One among words is an icon or a logo."""
    has_picture = paragraph.find(".//{*}pic") is not None
    return has_picture and paragraph.find(f".//{qn('w:t')}") is None


class _Reader:
    """Walks a document. ``notes`` gains each footnote and endnote as its mark is passed."""

    def __init__(self, document: Any) -> None:
        self.notes: dict[str, str] = {}
        self._heading = ""
        self._styles = {style.style_id: style.element for style in document.styles}
        self._unmarked = {
            (kind, note.get(qn("w:id"))): note
            for link in document.part.rels.values()
            for kind in _NOTES.values()
            if link.reltype.endswith(f"/{kind}s") and not link.is_external
            for note in _shown(parse_xml(link.target_part.blob))
        }
        self._counts = dict.fromkeys(_NOTES.values(), 0)

    def items(self, parent: Any) -> Iterator[Item]:
        for element in _children(parent, "w:p", "w:tbl"):
            if element.tag == qn("w:p"):
                if text := one_line(self._paragraph(element)):
                    self._heading = text if self._is_heading(element) else self._heading
                    yield Block(text, self._heading)
                for box in _text_boxes(element):
                    yield from self.items(box)
            elif _is_layout(element):
                for row in _children(element, "w:tr"):
                    for cell in _children(row, "w:tc"):
                        yield from self.items(cell)
            else:
                yield self._table(element)

    def _table(self, table: Any) -> Table:
        rows: list[Row] = []
        elements = list(_children(table, "w:tr"))
        size = 0
        for element in elements:
            check_size(size + element.grid_before)
            row: Row = [""] * element.grid_before
            for cell in _children(element, "w:tc"):
                check_size(size + len(row) + cell.grid_span)
                above = rows[-1][len(row) : len(row) + 1] if rows else []
                merge = cell.find(f"{qn('w:tcPr')}/{qn('w:hMerge')}")
                if row and merge is not None and merge.get(_VALUE) != "restart":
                    row.append(None)
                else:
                    row += above if above and cell.vMerge == "continue" else [self._text(cell)]
                row += [None] * (cell.grid_span - 1)
            size += len(row)
            rows.append(row)
        repeats = (each.find(f"{qn('w:trPr')}/{qn('w:tblHeader')}") for each in elements)
        marked = sum(map(_is_on, repeats))
        is_bold = len(rows) > 1 and self._is_bold(elements[0]) and not self._is_bold(elements[1])
        return Table(rows, self._heading, header_rows=marked, has_bold_top=is_bold)

    def _is_bold(self, row: Any) -> bool:
        runs = [run for run in row.iter(qn("w:r")) if run.findtext(qn("w:t"), "").strip()]
        return bool(runs) and all(_is_on(self._format(run).get(qn("w:b"))) for run in runs)

    def _text(self, element: Any) -> str:
        return one_line("\n".join(map(self._paragraph, element.iter(qn("w:p")))))

    def _paragraph(self, element: Any) -> str:
        parts = []
        for child in element:
            if child.tag == qn("w:r"):
                parts.append(self._run(child))
            elif child.tag == f"{OFFICE}oMath":
                parts.append(equation_text(child) + " " * (element.tag == f"{OFFICE}oMathPara"))
            elif len(child):
                parts.append(self._paragraph(child))
        return "".join(parts)

    def _run(self, run: Any) -> str:
        formats = self._format(run)
        if any(_is_on(formats.get(qn(name))) for name in ("w:strike", "w:dstrike", "w:vanish")):
            return ""
        text = "".join(map(self._content, run))
        for child in run.iterchildren(*_NOTES):
            return self._note(_NOTES[child.tag], child.get(qn("w:id")), own_mark=text.strip())
        align, shift = formats.get(qn("w:vertAlign")), formats.get(qn("w:position"))
        is_raised = align is not None and align.get(_VALUE) == "superscript"
        half_points = shift.get(_VALUE, "") if shift is not None and len(text) <= 3 else ""
        return (
            raised(text) if is_raised or (half_points.isdigit() and int(half_points) > 4) else text
        )

    def _content(self, child: Any) -> str:
        if child.tag == qn("w:t"):
            return str(child.text or "")
        if child.tag == qn("w:sym") and child.get(qn("w:font")) == "Symbol":
            return _SYMBOLS.get(child.get(qn("w:char"), "")[-2:].upper(), " ")
        return (
            self._paragraph(child) if child.tag == qn("w:ruby") else _CHARACTERS.get(child.tag, "")
        )

    def _note(self, kind: str, key: str, own_mark: str) -> str:
        self._counts[kind] += not own_mark
        count = self._counts[kind]
        name = own_mark or (str(count) if kind == "footnote" else _roman(count))
        if (note := self._unmarked.pop((kind, key), None)) is not None:
            self.notes[name] = self._text(note)
        return note_mark(name)

    def _format(self, run: Any) -> dict[str, Any]:
        """Return a run's properties: its paragraph's style's, then its style's, then its own."""
        paragraph = next(run.iterancestors(qn("w:p")))
        styles = [*self._lineage(run.style), *self._lineage(paragraph.style)]
        owners = [*reversed(styles), run]
        return {each.tag: each for owner in owners for each in owner.iterfind(f"{_PROPERTIES}/*")}

    def _lineage(self, style_id: str | None) -> list[Any]:
        styles: list[Any] = []
        while (style := self._styles.get(style_id)) is not None and style not in styles:
            styles.append(style)
            style_id = style.basedOn_val
        return styles

    def _is_heading(self, paragraph: Any) -> bool:
        names = (style.name_val or "" for style in self._lineage(paragraph.style))
        return any(name.lower().startswith(("heading", "title")) for name in names)


def _children(parent: Any, *names: str) -> Iterator[Any]:
    for child in parent:
        if child.tag in _WRAPPERS:
            yield from _children(child, *names)
        elif child.tag in map(qn, names):
            yield child


def _text_boxes(element: Any) -> Iterator[Any]:
    for child in element:
        yield from [child] if child.tag == qn("w:txbxContent") else _text_boxes(child)


def _is_layout(table: Any) -> bool:
    """Return whether a table only arranges the page: it has one cell, or another table in it."""
    return table.find(f".//{qn('w:tbl')}") is not None or len(list(table.iter(qn("w:tc")))) == 1


def _is_on(switch: Any) -> bool:
    return switch is not None and switch.get(_VALUE) not in _OFF


def _roman(number: int) -> str:
    """Return an endnote's mark as Word shows it, which keeps it apart from the footnotes'."""
    digits = (("i", "v", "x"), ("x", "l", "c"), ("c", "d", "m"))
    shapes = ("", "0", "00", "000", "01", "1", "10", "100", "1000", "02")
    places = (
        "".join(letters[int(each)] for each in shapes[number // 10**power % 10])
        for power, letters in reversed(list(enumerate(digits)))
    )
    return "m" * (number // 1000) + "".join(places)
