"""The report as DOCX, in named styles so that it can be edited further."""

from datetime import UTC, datetime
from functools import cached_property
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_TABLE_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from ..document import Document
from . import blocks
from .blocks import INDENT, STYLES, Figure, Kind, Paragraph, ParagraphStyle
from .charts import WIDE
from .drawing import Drawing, draw
from .equations import as_equation
from .failure import ExportFailed
from .maths import formula_of
from .tables import PADDING, SIZES, FittedTable, Table, fitted, is_long
from .text import Run

if TYPE_CHECKING:
    from .typesetter import Typesetter

_STYLE_NAMES: dict[Kind, str] = {
    "title": "Title",
    "tally": "Subtitle",
    "caption": "Caption",
    "contents": "TOC Heading",
    "entry": "Contents Entry",
    "h1": "Heading 1",
    "h2": "Heading 2",
    "h3": "Heading 3",
    "body": "Body Text",
    "item": "List Item",
    "quote": "Block Text",
    "code": "Code",
    "rule": "Rule",
    "note": "Note",
    "warning": "Warning",
    "reference": "Reference",
    "address": "Reference Address",
    "quotation": "Reference Quotation",
}
_TABLE_STYLES = dict(zip(SIZES, ("Table Text", "Table Small", "Table Tiny"), strict=True))
_SIDES = {"number": "right", "notes": "left"}
_LATIN, _MONO, _EAST_ASIAN = "Arial", "Courier New", "Microsoft YaHei"


def as_docx(document: Document, font: Path | None) -> bytes:
    writer = _Writer(document, font)
    for block in blocks.blocks_of(document):
        if isinstance(block, Table):
            writer.table(block)
        elif isinstance(block, Figure):
            writer.figure(block)
        else:
            writer.paragraph(block)
    writer.file.save(buffer := BytesIO())
    return buffer.getvalue()


def _xml(tag: str, *children: Any, **attributes: object) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{k}"): str(v) for k, v in attributes.items()})
    element.extend(children)
    return element


def _shading(colour: str) -> Any:
    return _xml("shd", val="clear", color="auto", fill=colour)


def _line(side: str, colour: str, eighths: int = 4, space: int = 0) -> Any:
    return _xml(side, val="single", sz=eighths, space=space, color=colour)


def _inset(spec: ParagraphStyle) -> float:
    """Return a paragraph's left indent, with room for the bar or fill that Word draws outside."""
    return spec.indent + (9 if spec.bar or spec.fill else 0)


def _define(style: Any, kind: Kind, spec: ParagraphStyle, language: str) -> None:
    # The template's own formatting names theme fonts, which would win over ours.
    for old in style.element.xpath("w:rPr | w:pPr"):
        style.element.remove(old)
    font, layout = style.font, style.paragraph_format
    font.name, font.size, font.bold = _MONO if kind == "code" else _LATIN, Pt(spec.size), spec.bold
    font.color.rgb = RGBColor.from_string(spec.colour)
    style.element.rPr.rFonts.set(qn("w:eastAsia"), _EAST_ASIAN)
    if language == "zh":  # So that quotation marks and dashes are the wide ones.
        style.element.rPr.rFonts.set(qn("w:hint"), "eastAsia")
    style.element.rPr.append(_xml("lang", val="en-US", eastAsia="zh-CN"))

    properties = style.element.get_or_add_pPr()
    if kind == "rule":
        properties.append(_xml("pBdr", _line("bottom", blocks.ACCENT, 8)))
    elif spec.fill:
        top, bottom, right = (_line(side, spec.fill, 4, 4) for side in ("top", "bottom", "right"))
        left = _line("left", spec.bar or spec.fill, 18, 6)
        properties.extend([_xml("pBdr", top, left, bottom, right), _shading(spec.fill)])
        layout.right_indent = Pt(4)
    elif spec.bar:
        properties.append(_xml("pBdr", _line("left", spec.bar, 18, 6)))
    layout.space_before, layout.space_after = Pt(spec.before), Pt(spec.after)
    layout.left_indent = Pt(_inset(spec))
    layout.line_spacing = 1.15 if language == "zh" else 1.2
    layout.keep_with_next = spec.bold or kind in ("reference", "address")
    layout.widow_control = True
    if kind == "reference":
        layout.first_line_indent = Pt(-spec.indent)
    if kind in ("h1", "h2", "h3"):
        properties.append(_xml("outlineLvl", val=int(kind[1]) - 1))


class _Writer:
    def __init__(self, document: Document, font: Path | None) -> None:
        self.file = docx.Document()
        self._font, self._language = font, document.language
        self._bookmarks: dict[str, int] = {}
        self._lists: dict[int, int] = {}
        self._styles: dict[str, str] = {}
        for kind, name in _STYLE_NAMES.items():
            self._add_style(name, kind, STYLES[kind], document)
        for size, name in _TABLE_STYLES.items():
            self._add_style(name, "body", ParagraphStyle(size, before=3, after=3), document)
        self._add_style(
            "Footer", "body", ParagraphStyle(8.5, after=0, colour=blocks.MUTED), document
        )

        about = self.file.core_properties
        about.title, about.language = document.title[:255], document.language
        about.author = about.comments = ""
        about.created = about.modified = datetime.now(UTC)
        page = self.file.sections[0]
        page.page_width, page.page_height = Pt(blocks.PAGE_WIDTH), Pt(blocks.PAGE_HEIGHT)
        page.left_margin = page.right_margin = Pt(blocks.MARGIN)
        page.top_margin = page.bottom_margin = Pt(blocks.MARGIN)
        footer = page.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        footer._p.append(_xml("fldSimple", footer.add_run("1")._r, instr="PAGE"))

    def _add_style(self, name: str, kind: Kind, spec: ParagraphStyle, document: Document) -> None:
        styles = self.file.styles
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        _define(style, kind, spec, document.language)
        self._styles[name] = style.style_id

    def paragraph(self, block: Paragraph) -> None:
        paragraph, spec = self.file.add_paragraph(), STYLES[block.kind]
        paragraph._p.style = self._styles[_STYLE_NAMES[block.kind]]
        if block.depth:
            paragraph.paragraph_format.left_indent = Pt(_inset(spec) + INDENT * min(block.depth, 8))
        if block.closes_list:
            paragraph.paragraph_format.space_after = Pt(block.space_after)
        if block.kind == "reference":
            paragraph.add_run(f"{block.marker}\t")
        elif block.marker:
            self._number(paragraph, block)
        self._write(paragraph, block.runs, STYLES[block.kind].size)
        if block.anchor is not None:
            self._place_bookmark(paragraph, block.anchor)

    def figure(self, block: Figure) -> None:
        drawing = draw(block.chart, WIDE)
        if picture := self._picture(drawing):
            run = self.file.add_paragraph().add_run()
            shape = run.add_picture(BytesIO(picture), width=Pt(blocks.TEXT_WIDTH))
            shape._inline.docPr.set("descr", drawing.description)
            shape._inline.attrib.update({"distL": "0", "distR": "0"})
        if not (picture and drawing.is_complete):
            self.table(block.values)

    def _picture(self, drawing: Drawing) -> bytes | None:
        """Return a chart as PNG, or None if this machine cannot draw its text.

        The rest of a DOCX needs no font here, so it is what is left to those who have none.
        """
        if not find_spec("typst"):
            return None
        try:
            self._typesetter.require(drawing.svg)
        except ExportFailed:
            return None
        return self._typesetter.png(drawing.svg)

    @cached_property
    def _typesetter(self) -> "Typesetter":
        from .typesetter import Typesetter

        return Typesetter(self._font, self._language)

    def _place_bookmark(self, paragraph: WordParagraph, anchor: str) -> None:
        name, number = self._bookmark(anchor), self._bookmarks[anchor]
        paragraph._p.get_or_add_pPr().addnext(_xml("bookmarkStart", id=number, name=name))
        paragraph._p.append(_xml("bookmarkEnd", id=number))

    def _bookmark(self, anchor: str) -> str:
        """Return an anchor's bookmark name. Word needs short names without hyphens."""
        return f"_Ref{self._bookmarks.setdefault(anchor, len(self._bookmarks) + 1):06}"

    def _number(self, paragraph: WordParagraph, block: Paragraph) -> None:
        if block.opens_list:  # Each list has its own definition, so that it counts afresh.
            numbering = self.file.part.numbering_part.element
            start, identity = block.marker[:-1], 100 + len(numbering)
            level = _xml(
                "lvl",
                _xml("start", val=start or 1),
                _xml("numFmt", val="decimal" if start else "bullet"),
                _xml("lvlText", val="%1." if start else block.marker),
                ilvl=0,
            )
            numbering.insert(0, _xml("abstractNum", level, abstractNumId=identity))
            numbering.append(_xml("num", _xml("abstractNumId", val=identity), numId=identity))
            self._lists[block.depth] = identity
        number = paragraph._p.get_or_add_pPr().get_or_add_numPr()
        number.extend([_xml("ilvl", val=0), _xml("numId", val=self._lists[block.depth])])
        paragraph.paragraph_format.first_line_indent = Pt(-INDENT)

    def table(self, block: Table) -> None:
        for part in fitted(block, blocks.TEXT_WIDTH):
            self._fitted_table(part)

    def _fitted_table(self, part: FittedTable) -> None:
        block, widths = part.table, [Pt(width) for width in part.widths]
        table = self.file.add_table(0, len(widths))
        table.autofit, table.alignment = False, WD_TABLE_ALIGNMENT.CENTER
        borders = _xml("tblBorders", *(_line(side, blocks.RULE) for side in ("bottom", "insideH")))
        table._tbl.tblPr.find(qn("w:tblLayout")).addprevious(borders)
        twips = round(PADDING * part.size * 20)
        margins = (_xml(side, w=twips, type="dxa") for side in ("left", "right"))
        table._tbl.tblPr.find(qn("w:tblLayout")).addnext(_xml("tblCellMar", *margins))
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for index, cells in enumerate(block.rows):
            row, is_header = table.add_row(), block.has_header and index == 0
            if not is_long(cells):  # Word cuts off what does not fit on a page.
                row._tr.get_or_add_trPr().append(_xml("tblHeader" if is_header else "cantSplit"))
            for cell, runs, side in zip(row.cells, cells, block.alignments, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = self._styles[_TABLE_STYLES[part.size]]
                paragraph.alignment = WD_ALIGN_PARAGRAPH.from_xml(_SIDES.get(side, side))
                if side == "notes":
                    paragraph.paragraph_format.left_indent = Pt(-PADDING * part.size)
                self._write(paragraph, runs, part.size)
                if is_header:
                    paragraph.paragraph_format.keep_with_next = True
                    cell._tc.get_or_add_tcPr().append(_shading(blocks.SHADE))
            if block.anchors:
                self._place_bookmark(row.cells[0].paragraphs[0], block.anchors[index])
        # A table has no space after it, and two in a row would merge.
        spacer = self.file.add_paragraph().paragraph_format
        spacer.line_spacing, spacer.space_after = Pt(9), Pt(0)

    def _write(self, paragraph: WordParagraph, runs: list[Run], size: float) -> None:
        for run in runs:
            if run.formula and (formula := formula_of(run.text)):
                paragraph._p.append(as_equation(formula, is_alone=len(runs) == 1))
                continue
            written = paragraph.add_run(run.text)
            font = written.font
            font.bold, font.italic = run.bold or None, run.italic or None
            font.strike = run.struck or None
            if run.code or run.formula:
                font.name = _MONO
            if run.standing:
                ink, fill = blocks.MARK_COLOURS.get(run.standing, (blocks.MUTED, ""))
                font.color.rgb, font.size = RGBColor.from_string(ink), Pt(round(size * 0.8))
                if fill:
                    written._r.get_or_add_rPr().append(_shading(fill))
            elif run.link:
                font.color.rgb = RGBColor.from_string(blocks.ACCENT)
                font.superscript = run.is_citation or None
                font.underline = not run.link.startswith("#") or None
            if run.link.startswith("#"):
                anchor = self._bookmark(run.link[1:])
                paragraph._p.append(_xml("hyperlink", written._r, anchor=anchor))
            elif run.link:
                target = self.file.part.relate_to(run.link, RELATIONSHIP_TYPE.HYPERLINK, True)
                paragraph._p.append(link := _xml("hyperlink", written._r))
                link.set(qn("r:id"), target)
