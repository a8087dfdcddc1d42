"""The report as a flat series of paragraphs and tables, which is how DOCX and PDF see it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from markdown_it.tree import SyntaxTreeNode

from ....core import markdown_tree
from ..document import Document, Reference
from .text import Anchors, Run, alignment, one_line, place_of, web_link

Kind = Literal[
    "title", "contents", "entry", "h1", "h2", "h3", "body", "item", "quote", "code", "rule",
    "note", "warning", "reference", "address", "quotation",
]  # fmt: skip

INK, MUTED, ACCENT, RULE = "1F2933", "566270", "1D4E89", "D3DAE2"
SHADE, NOTE, WARNING, WARNING_INK = "F3F5F8", "EAF1FA", "FFF4DC", "8A4B00"
PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595.28, 841.89, 65.0
TEXT_WIDTH = PAGE_WIDTH - 2 * MARGIN
INDENT = 20.0


@dataclass(frozen=True)
class ParagraphStyle:
    """How a kind of paragraph is formatted. Like all lengths here, these are in points."""

    size: float = 10.5
    before: float = 0
    after: float = 7
    indent: float = 0
    bold: bool = False
    """Bold paragraphs are headings, and stay with what follows them."""
    colour: str = INK
    fill: str = ""
    bar: str = ""


STYLES: dict[Kind, ParagraphStyle] = {
    "title": ParagraphStyle(23, after=6, bold=True),
    "contents": ParagraphStyle(13, before=14, after=5, bold=True),
    "entry": ParagraphStyle(after=3),
    "h1": ParagraphStyle(15.5, before=20, after=6, bold=True, colour=ACCENT),
    "h2": ParagraphStyle(12, before=12, after=4, bold=True),
    "h3": ParagraphStyle(before=10, after=3, bold=True),
    "body": ParagraphStyle(),
    "item": ParagraphStyle(after=3),
    "quote": ParagraphStyle(before=7, colour=MUTED, bar=RULE),
    "code": ParagraphStyle(9, before=7, after=9, fill=SHADE),
    "rule": ParagraphStyle(2, after=12),
    "note": ParagraphStyle(10, fill=NOTE, bar=ACCENT),
    "warning": ParagraphStyle(10, after=9, colour=WARNING_INK, fill=WARNING, bar=WARNING_INK),
    "reference": ParagraphStyle(9.5, before=7, after=1, indent=30),
    "address": ParagraphStyle(9, after=2, indent=30),
    "quotation": ParagraphStyle(9.5, before=2, indent=30, colour=MUTED, bar=RULE),
}


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of styled runs, with its place in any list."""

    kind: Kind
    runs: list[Run]
    depth: int = 0
    """How many lists it is nested in."""
    marker: str = ""
    """A bullet or a number, which hangs in the indent."""
    opens_list: bool = False
    closes_list: bool = False
    anchor: str | None = None

    @property
    def space_after(self) -> float:
        return STYLES["body" if self.closes_list else self.kind].after


@dataclass(frozen=True)
class Table:
    """A table whose cells are lists of styled runs."""

    rows: list[list[list[Run]]]
    alignments: list[str]
    has_header: bool


Block = Paragraph | Table


def blocks_of(document: Document) -> Iterator[Block]:
    anchors = Anchors(document)
    yield _plain("title", document.title)
    yield Paragraph("rule", [])
    yield from (_plain("note", note) for note in document.notes)
    if anchors.contents:
        yield _plain("contents", document.contents_heading)
    for anchor, heading in anchors.contents:
        yield Paragraph("entry", [Run(one_line(heading), link=f"#{anchor}")])
    for part in document.parts:
        yield _plain("h1", part.heading, part.anchor)
        yield from (_plain("warning", warning) for warning in part.warnings)
        if tree := markdown_tree(part.markdown):
            yield from _body(tree, anchors, "body", 0)
        else:
            yield Paragraph("code", [Run(part.markdown, code=True)])
    if document.references:
        yield _plain("h1", document.references_heading, anchors.references)
    for reference in document.references:
        yield from _reference(reference, document)
    if document.about:
        yield _plain("h1", document.about_heading, anchors.about)
        rows = [[[Run(name, bold=True)], [Run(value)]] for name, value in document.about]
        yield Table(rows, ["left", "left"], has_header=False)


def _plain(kind: Kind, text: str, anchor: str | None = None) -> Paragraph:
    return Paragraph(kind, [Run(one_line(text))], anchor=anchor)


def _reference(reference: Reference, document: Document) -> Iterator[Paragraph]:
    runs = [Run(one_line(reference.source), bold=True), Run(place_of(reference, document))]
    yield Paragraph("reference", runs, marker=f"[{reference.number}]", anchor=reference.anchor)
    if reference.url:
        yield Paragraph("address", [Run(one_line(reference.url), link=web_link(reference.url))])
    if reference.quotation:
        yield _plain("quotation", reference.quotation)


def _body(parent: SyntaxTreeNode, anchors: Anchors, kind: Kind, depth: int) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "paragraph":
                yield Paragraph(kind, list(anchors.runs(node)), depth)
            case "heading":
                yield Paragraph("h2" if node.tag <= "h3" else "h3", list(anchors.runs(node)), depth)
            case "fence" | "code_block":
                code = node.content.rstrip("\n").expandtabs(4)
                yield Paragraph("code", [Run(code, code=True)], depth)
            case "blockquote":
                yield from _body(node, anchors, "quote", depth)
            case "bullet_list" | "ordered_list":
                *items, last = _list(node, anchors, depth + 1)
                if isinstance(last, Paragraph) and not depth:
                    last = replace(last, closes_list=True)
                yield from (*items, last)
            case "hr":
                yield Paragraph("rule", [])
            case "table":
                rows = [row.children for group in node.children for row in group.children]
                cells = [
                    [list(anchors.runs(cell, Run("", bold=cell.type == "th"))) for cell in row]
                    for row in rows
                ]
                yield Table(cells, [alignment(cell) for cell in rows[0]], has_header=True)


def _list(node: SyntaxTreeNode, anchors: Anchors, depth: int) -> Iterator[Block]:
    for item in node.children:
        bullet = "•" if depth % 2 else "–"
        marker = f"{item.info}." if node.type == "ordered_list" else bullet
        blocks = list(_body(item, anchors, "item", depth))
        first = Paragraph("item", [], depth)
        if blocks and isinstance(head := blocks[0], Paragraph) and not head.marker:
            first, blocks = head, blocks[1:]
        counts_afresh = item is node.children[0] or "value" in item.attrs
        yield replace(first, marker=marker, opens_list=counts_afresh)
        yield from blocks


def column_widths(table: Table) -> list[float]:
    """Return column widths in points that follow the content, but leave no column too narrow."""
    wanted = []
    for column in zip(*table.rows, strict=True):
        texts = ("".join(run.text for run in cell) for cell in column)
        longest = max(sum(2 if c >= "\u2e80" else 1 for c in text) for text in texts)
        wanted.append((min(longest, 60) + 4) ** 0.75)
    scale = TEXT_WIDTH / sum(wanted)
    return [width * scale for width in wanted]
