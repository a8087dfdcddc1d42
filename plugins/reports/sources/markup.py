"""The HTML reader. Only the parser's process imports it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import lxml.etree
import lxml.html
import trafilatura
from trafilatura.settings import Document

from . import phrases
from .blocks import Block, ParsedSource, one_line
from .decoding import decode
from .flow import Item, blocks_of
from .headers import filled, is_figure
from .html_cleaning import clean
from .html_metadata import author_and_date
from .html_tables import html_table
from .passage import Unreadable
from .tables import Table

_DECLARED = re.compile(rb"""<meta[^<>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)
# Browsers read these labels as their supersets, and pages rely on it.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso-8859-1": "cp1252"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_INLINE = {"hi", "ref", "del", "code"}
_TABLE_PLACE = re.compile(r"⟦table (\d+) stands in this place of the page, and is read apart\.⟧")


def read(data: bytes, charset: str = "") -> ParsedSource:
    """Extract the main text of an HTML page, without its navigation and other boilerplate."""
    text = _decode(data, charset)
    if not text.strip():
        raise Unreadable(phrases.EMPTY)
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    tree = lxml.html.document_fromstring(text.encode(), parser)
    title = one_line(tree.findtext(".//title") or "")
    author, date = author_and_date(tree)
    notes = clean(tree)
    _free_headings(tree)
    tables, expected = _take_tables(tree)
    _unlink_content(tree)
    blocks = _extract(tree)
    if not any(block.heading for block in blocks) and _mark_article(tree):
        blocks = max(_extract(tree), blocks, key=lambda found: sum(len(b.text) for b in found))
    parsed = ParsedSource(
        blocks_of(_with_tables(blocks, tables, expected), notes), title, author, date
    )
    if count := len(tree.xpath("//figure[.//img or .//svg or .//canvas][not(.//p)]")):
        parsed.left_out.append(Unreadable(phrases.PICTURES, count=count))
    if count := len(tree.xpath("//object | //embed[not(ancestor::object)]")):
        parsed.left_out.append(Unreadable(phrases.OBJECTS, count=count))
    return parsed


def _extract(tree: Any) -> list[Block]:
    found = trafilatura.bare_extraction(deepcopy(tree), favor_recall=True, include_comments=False)
    blocks = _blocks(found.body) if isinstance(found, Document) else ()
    return [block for block in blocks if block.text]


def _take_tables(tree: Any) -> tuple[dict[int, Table], set[int]]:
    """Read the tables of data, whose spans trafilatura loses, and leave a sentence for each.

    Return them by number, with the numbers of those that count even if their sentence is dropped.
    """
    tables: dict[int, Table] = {}
    expected = set()
    heading = ""
    for element in list(tree.iter("table", *_HEADINGS)):
        if element.tag != "table":
            heading = one_line(element.text_content())
        elif not _is_layout(element):
            number = len(tables)
            markup = lxml.html.tostring(element, encoding="unicode", with_tail=False)
            table = tables[number] = html_table(markup, heading)
            top = element.xpath("(.//tr)[1]/*[normalize-space()]")
            table.has_bold_top = all(cell.xpath(".//b | .//strong") for cell in top)
            is_aside = next(element.iterancestors("nav", "aside", "footer"), None) is not None
            if not is_aside and any(is_figure(c) for row in table.rows for c in filled(row)):
                expected.add(number)
            element.clear(keep_tail=True)
            element.tag = "p"
            element.text = f"⟦table {number} stands in this place of the page, and is read apart.⟧"
    for element in list(tree.iter("table", "thead", "tbody", "tfoot", "tr", "td", "th")):
        element.tag = "div" if len(element) or element.tag not in ("td", "th") else "p"
    return tables, expected


def _is_layout(table: Any) -> bool:
    """Return whether a table only arranges the page, or links, or the lines of some code."""
    if table.get("role") == "presentation" or table.xpath(".//table | .//h1 | .//h2"):
        return True
    if table.xpath(".//th") and table.xpath("not(contains(@summary, 'Navigation'))"):
        return False
    links = sum(len(link.text_content().strip()) for link in table.iter("a"))
    is_menu = links * 2 > len("".join(table.text_content().split()))
    has_articles = any(len(cell.text_content()) > 2000 for cell in table.iter("td"))
    return is_menu or has_articles or not table.xpath(".//tr[*[2]]") or bool(table.xpath(".//pre"))


def _with_tables(
    blocks: list[Block], tables: dict[int, Table], expected: set[int]
) -> Iterator[Item]:
    for block in blocks:
        for at, part in enumerate(_TABLE_PLACE.split(block.text)):
            if at % 2 == 0 and part.strip("- \n"):
                yield block._replace(text=part)
            elif at % 2 and (table := tables.pop(int(part), None)):
                yield replace(table, heading=block.heading or table.heading)
    yield from (table for number, table in tables.items() if number in expected)


def _mark_article(tree: Any) -> bool:
    """Wrap a body that has headings in ``<article>``, and return whether it did.

    This is because trafilatura keeps headings only inside what it recognises as an article.
    """
    body = tree.find("body")
    if body is None or next(body.iter(*_HEADINGS), None) is None:
        return False
    article = lxml.html.Element("article")
    article.text, body.text = body.text, None
    article.extend(list(body))
    body.append(article)
    return True


def _decode(data: bytes, charset: str) -> str:
    declared = _DECLARED.search(data[:4096])
    # UTF-8 comes first: text in another encoding is hardly ever valid as it, and labels go stale.
    labels = ["utf-8-sig", charset.lower(), declared[1].decode().lower() if declared else ""]
    if b"\0" not in data[:4096]:
        for label in labels:
            with suppress(LookupError, ValueError):
                return data.decode(_SUPERSETS.get(label, label))
    return decode(data)


def _free_headings(tree: Any) -> None:
    """Lift headings out of wrappers, such as DocBook's, that trafilatura takes for boilerplate."""
    for heading in list(tree.iter(*_HEADINGS)):
        text = heading.text_content()
        heading.clear(keep_tail=True)
        heading.text = text.strip().rstrip("¶")
        while (wrapper := heading.getparent()) is not None and wrapper.tag == "div":
            if len(wrapper) > 1 or (wrapper.text or "").strip() or (heading.tail or "").strip():
                break
            wrapper.drop_tag()


def _unlink_content(tree: Any) -> None:
    """Remove links from sentences, which trafilatura would take for navigation."""
    sentences = (p for p in tree.iter("p") if p.text_content().rstrip().endswith((".", "。")))
    for element in [*sentences, *tree.xpath("//li/p")]:
        lxml.etree.strip_tags(element, "a")
    for anchor in tree.xpath("//a[not(@href)]"):
        anchor.drop_tag()


def _blocks(body: Any) -> Iterator[Block]:
    heading = ""
    for element in body:
        text = _text(element)
        if element.tag == "head":
            heading = text
        if element.tag == "list":
            yield from (Block(f"- {item}", heading) for each in element if (item := _text(each)))
        elif element.tag in ("code", "quote"):
            yield Block("".join(_fragments(element)).strip("\n"), heading)
        else:
            yield Block(text, heading)
        yield Block(one_line(element.tail or ""), heading)


def _text(element: Any) -> str:
    return one_line("".join(_fragments(element)))


def _fragments(element: Any) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = "" if child.tag in _INLINE else "\n"
        yield from (gap, *_fragments(child), gap, child.tail or "")
