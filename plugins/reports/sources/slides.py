"""The PPTX reader. Only the parser's process imports it."""

import io
from collections.abc import Iterator
from typing import Any

import pptx
from pptx.oxml.ns import qn
from pptx.shapes.group import GroupShape

from . import office, phrases
from .blocks import Block, ParsedSource, listed, one_line
from .equations import OFFICE, equation_text
from .flow import Item, blocks_of
from .number_formats import shown
from .passage import Unreadable
from .superscripts import raised
from .tables import Row, Table

_ON = ("1", "true")
_FURNITURE = ("sldNum", "dt", "ftr", "hdr")


def read(data: bytes) -> ParsedSource:
    """Extract the text, tables, charts' data and speaker's notes. A slide counts as a page."""
    author, date = office.author_and_date(office.opened(data, ".ppt"))
    items: list[Item] = []
    hidden, only_pictures, unread = [], [], list[Any]()
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(data)).slides, 1):
        if slide.element.get("show") in ("0", "false"):
            hidden.append(number)
            continue
        found = list(_slide_items(slide, number, unread))
        has_text = any(isinstance(each, Table) or each.text != each.heading for each in found)
        if not has_text and slide.element.find(f".//{qn('p:pic')}") is not None:
            only_pictures.append(number)
        items += found
    parsed = ParsedSource(blocks_of(items), author=author, date=date)
    if hidden:
        parsed.left_out.append(Unreadable(phrases.HIDDEN_SLIDES, slides=listed(hidden)))
    if only_pictures:
        parsed.left_out.append(Unreadable(phrases.PICTURE_SLIDES, slides=listed(only_pictures)))
    if unread:
        parsed.left_out.append(Unreadable(phrases.OBJECTS, count=len(unread)))
    return parsed


def _slide_items(slide: Any, page: int, unread: list[Any]) -> Iterator[Item]:
    title = slide.shapes.title
    heading = "" if title is None else _text(title.element)
    yield Block(heading, heading, page)
    for shape in _shapes(slide.shapes):
        if shape == title:
            continue
        if getattr(shape, "has_table", False):
            yield _table(shape.table, heading, page)
        elif getattr(shape, "has_chart", False) and (table := _chart(shape.chart, heading, page)):
            yield table
        elif shape.element.tag == qn("p:graphicFrame"):
            unread.append(shape)
        else:
            yield from (Block(text, heading, page) for text in _paragraphs(shape.element))
    # python-pptx passes over these, which hold text with equations and the newer kinds of chart.
    for choice in slide.element.iterfind(".//{*}AlternateContent/{*}Choice"):
        unread += choice.findall(qn("p:graphicFrame"))
        for element in choice.findall(qn("p:sp")):
            yield from (Block(text, heading, page) for text in _paragraphs(element))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
        yield from (Block(text, heading, page) for text in _paragraphs(notes.element))


def _shapes(shapes: Any) -> Iterator[Any]:
    """Yield the visible shapes from top to bottom, without slide numbers and footers."""
    for shape in sorted(shapes, key=lambda each: (each.top or 0, each.left or 0)):
        if any(each in _ON for each in shape.element.xpath("./*/p:cNvPr/@hidden")):
            continue
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif not any(each in _FURNITURE for each in shape.element.xpath("./*/p:nvPr/p:ph/@type")):
            yield shape


def _table(table: Any, heading: str, page: int) -> Table:
    rows: list[Row] = []
    for row in table.rows:
        texts: Row = []
        for cell in row.cells:
            element = cell._tc
            if element.hMerge:
                texts.append(None)
            else:
                texts.append(rows[-1][len(texts)] if element.vMerge and rows else _text(element))
        rows.append(texts)
    # Every new table has its first row styled, so that is a hint and no promise.
    return Table(rows, heading, page, has_bold_top=table.first_row)


def _chart(chart: Any, heading: str, page: int) -> Table | None:
    """Return the data of a chart with categories, or None for another kind, such as a scatter."""
    try:
        labels = [" ".join(levels) for levels in chart.plots[0].categories.flattened_labels]
        series = [each for plot in chart.plots for each in plot.series]
    except (NotImplementedError, ValueError, IndexError):
        return None
    if not labels or not series:
        return None
    root = series[0]._element.getroottree()
    if (code := root.findtext(".//{*}cat//{*}formatCode")) and "yy" in code.lower():
        labels = [_day(label, code) for label in labels]
    rows: list[Row] = [[label] for label in ("", *labels)]
    for each in series:
        code = each._element.findtext("{*}val//{*}formatCode") or "General"
        values = dict(enumerate(each.values))
        rows[0].append(each.name)
        for at, row in enumerate(rows[1:]):
            row.append(shown(values.get(at), code))
    titles = filter(None, map(_text, root.iter(qn("c:title"))))
    return Table(rows, heading, page, " · ".join(titles), header_rows=1)


def _day(serial: str, code: str) -> str:
    from openpyxl.utils.datetime import from_excel

    return (
        shown(from_excel(float(serial)), code) if serial.replace(".", "", 1).isdigit() else serial
    )


def _text(element: Any) -> str:
    return one_line("\n".join(_paragraphs(element)))


def _paragraphs(element: Any) -> Iterator[str]:
    for paragraph in element.iter(qn("a:p")):
        if text := one_line("".join(map(_run, paragraph))):
            yield text


def _run(run: Any) -> str:
    if run.tag == qn("a:br"):
        return "\n"
    if (equation := run.find(f".//{OFFICE}oMath")) is not None:
        return equation_text(equation)
    formats: Any = next((each.attrib for each in run.iterchildren(qn("a:rPr"))), {})
    if formats.get("strike", "noStrike") != "noStrike":
        return ""
    text = str(run.findtext(qn("a:t")) or "")
    return raised(text) if float(formats.get("baseline", "0").rstrip("%")) > 0 else text
