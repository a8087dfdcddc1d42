"""The report as DOCX, in named styles so that it can be edited further."""

from datetime import UTC, datetime
from io import BytesIO
from typing import Any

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
from .blocks import INDENT, STYLES, Kind, Paragraph, ParagraphStyle, Table
from .text import Run

_STYLE_NAMES: dict[Kind, str] = {
    "title": "Title",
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
_LATIN, _MONO, _EAST_ASIAN = "Arial", "Courier New", "Microsoft YaHei"


def as_docx(document: Document) -> bytes:
    writer = _Writer(document)
    for block in blocks.blocks_of(document):
        if isinstance(block, Table):
            writer.table(block)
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
    def __init__(self, document: Document) -> None:
        self.file = docx.Document()
        self._bookmarks: dict[str, int] = {}
        self._lists: dict[int, int] = {}
        self._styles: dict[str, str] = {}
        for kind, name in _STYLE_NAMES.items():
            self._add_style(name, kind, STYLES[kind], document)
        self._add_style("Table Text", "body", ParagraphStyle(9.5, before=3, after=3), document)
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
        if block.anchor is None:
            self._write(paragraph, block.runs)
            return
        name = self._bookmark(block.anchor)
        paragraph._p.append(_xml("bookmarkStart", id=self._bookmarks[block.anchor], name=name))
        self._write(paragraph, block.runs)
        paragraph._p.append(_xml("bookmarkEnd", id=self._bookmarks[block.anchor]))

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
        widths = [Pt(width) for width in blocks.column_widths(block)]
        table = self.file.add_table(0, len(widths))
        table.autofit, table.alignment = False, WD_TABLE_ALIGNMENT.CENTER
        borders = _xml("tblBorders", *(_line(side, blocks.RULE) for side in ("bottom", "insideH")))
        table._tbl.tblPr.find(qn("w:tblLayout")).addprevious(borders)
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for index, cells in enumerate(block.rows):
            row, is_header = table.add_row(), block.has_header and index == 0
            row._tr.get_or_add_trPr().append(_xml("tblHeader" if is_header else "cantSplit"))
            for cell, runs, side in zip(row.cells, cells, block.alignments, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = self._styles["Table Text"]
                paragraph.alignment = WD_ALIGN_PARAGRAPH.from_xml(side)
                self._write(paragraph, runs)
                if is_header:
                    paragraph.paragraph_format.keep_with_next = True
                    cell._tc.get_or_add_tcPr().append(_shading(blocks.SHADE))
        # A table has no space after it, and two in a row would merge.
        spacer = self.file.add_paragraph().paragraph_format
        spacer.line_spacing, spacer.space_after = Pt(9), Pt(0)

    def _write(self, paragraph: WordParagraph, runs: list[Run]) -> None:
        for run in runs:
            written = paragraph.add_run(run.text)
            font = written.font
            font.bold, font.italic = run.bold or None, run.italic or None
            font.strike = run.struck or None
            if run.code:
                font.name = _MONO
            if run.unsupported:
                font.color.rgb = RGBColor.from_string(blocks.WARNING_INK)
                written._r.get_or_add_rPr().append(_shading(blocks.WARNING))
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
