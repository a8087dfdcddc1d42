"""The report as DOCX and PDF see it: a flat series of paragraphs, tables and charts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, groupby
from typing import Literal

from markdown_it.tree import SyntaxTreeNode

from ....core import markdown_tree
from ..document import Chart, Document, Reference
from .charts import caption_runs, values_table
from .maths import is_display_formula
from .tables import Table, key_table, table_of
from .text import Anchors, Run, details_of, fenced_formula, one_line, web_link

Kind = Literal[
    "title", "contents", "entry", "h1", "h2", "h3", "body", "item", "quote", "code", "rule",
    "note", "warning", "reference", "address", "quotation", "tally", "caption",
]  # fmt: skip

INK, MUTED, ACCENT, RULE = "1F2933", "566270", "1D4E89", "D3DAE2"
SHADE, NOTE, WARNING, WARNING_INK = "F3F5F8", "EAF1FA", "FFF4DC", "8A4B00"
PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595.28, 841.89, 65.0
TEXT_WIDTH = PAGE_WIDTH - 2 * MARGIN
INDENT = 20.0
MARK_COLOURS = {
    "supported": ("1B7048", ""),
    "uncited": (MUTED, ""),
    "unsupported": (WARNING_INK, "FFECC2"),
    "contradicted": ("FFFFFF", "B3261E"),
}
"""The ink and the fill of each standing's mark."""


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
    "tally": ParagraphStyle(9.5, after=4, colour=MUTED),
    "caption": ParagraphStyle(10, before=12, after=4, bold=True),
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
class Figure:
    """A chart, and the table that stands in for whatever its drawing cannot show."""

    chart: Chart
    values: Table


Block = Paragraph | Table | Figure


def blocks_of(document: Document) -> Iterator[Block]:
    anchors = Anchors(document)
    yield _plain("title", document.title)
    if document.tally:
        yield _plain("tally", document.tally)
    yield Paragraph("rule", [])
    yield from (_plain("note", note) for note in document.notes)
    if anchors.contents:
        yield _plain("contents", document.contents_heading)
    for anchor, heading in anchors.contents:
        yield Paragraph("entry", [Run(one_line(heading), link=f"#{anchor}")])
    for part in document.parts:
        yield _plain("h1", part.heading, part.anchor)
        yield from (_plain("warning", warning) for warning in part.warnings)
        if tree := markdown_tree(part.markdown, rich=True):
            yield from _body(tree, anchors, "body", 0)
        else:
            yield Paragraph("code", [Run(part.markdown, code=True)])
        for chart in part.charts:
            yield Paragraph("caption", caption_runs(chart, anchors))
            yield Figure(chart, values_table(chart))
    if document.references:
        yield _plain("h1", document.references_heading, anchors.references)
    for reference in document.references:
        yield from _reference(reference, document, anchors)
    if document.standings:
        yield _plain("h1", document.standings_heading, anchors.standings)
        yield key_table(document, anchors)
    if document.about:
        yield _plain("h1", document.about_heading, anchors.about)
        rows = [[[Run(name, bold=True)], [Run(value)]] for name, value in document.about]
        yield Table(rows, ["left", "left"], has_header=False)


def _plain(kind: Kind, text: str, anchor: str | None = None) -> Paragraph:
    return Paragraph(kind, [Run(one_line(text))], anchor=anchor)


def _reference(reference: Reference, document: Document, anchors: Anchors) -> Iterator[Paragraph]:
    runs = [Run(one_line(reference.source), bold=True), Run(details_of(reference, document))]
    anchor = anchors.target(reference.anchor)
    yield Paragraph("reference", runs, marker=f"[{reference.number}]", anchor=anchor)
    if reference.url:
        yield Paragraph("address", [Run(one_line(reference.url), link=web_link(reference.url))])
    if reference.quotation:
        yield _plain("quotation", reference.quotation)


def _body(parent: SyntaxTreeNode, anchors: Anchors, kind: Kind, depth: int) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "paragraph":
                yield from (Paragraph(kind, runs, depth) for runs in _split(anchors.runs(node)))
            case "heading":
                yield Paragraph("h2" if node.tag <= "h3" else "h3", list(anchors.runs(node)), depth)
            case "fence" if node.info == "math":
                yield Paragraph(kind, [fenced_formula(node)], depth)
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
                yield table_of(node, anchors)


def _split(runs: Iterable[Run]) -> Iterator[list[Run]]:
    """Split a paragraph so that each display formula stands alone."""
    for is_display, group in groupby(
        runs, lambda run: run.formula and is_display_formula(run.text)
    ):
        if is_display:
            yield from ([run] for run in group)
            continue
        text = list(dropwhile(lambda run: not run.text.strip(), group))
        while text and not text[-1].text.strip():
            text.pop()
        if text:
            yield [replace(text[0], text=text[0].text.lstrip()), *text[1:]]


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
