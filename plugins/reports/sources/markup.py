"""The HTML reader. Only the parser's process imports it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import lxml.etree
import lxml.html
import trafilatura
from trafilatura.settings import Document

from . import phrases
from .blocks import Block, ParsedSource, bounded, one_line
from .passage import Unreadable
from .plain import decode, named_row

_DECLARED = re.compile(rb"""<meta[^<>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)
# Browsers read these labels as their supersets, and pages rely on it.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso-8859-1": "cp1252"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_INLINE = {"hi", "ref", "del", "code"}


def read(data: bytes, charset: str = "") -> ParsedSource:
    """Extract the main text of an HTML page, without its navigation and other boilerplate."""
    text = _decode(data, charset)
    if not text.strip():
        raise Unreadable(phrases.EMPTY)
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    tree = lxml.html.document_fromstring(text.encode(), parser)
    title = one_line(tree.findtext(".//title") or "")
    _free_headings(tree)
    _unlink_content(tree)
    blocks = _extract(tree)
    if not any(block.heading for block in blocks) and _mark_article(tree):
        blocks = max(_extract(tree), blocks, key=lambda found: sum(len(b.text) for b in found))
    return ParsedSource(blocks, title)


def _extract(tree: Any) -> list[Block]:
    found = trafilatura.bare_extraction(deepcopy(tree), favor_recall=True, include_comments=False)
    return bounded(_blocks(found.body)) if isinstance(found, Document) else []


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
    """Remove links from sentences and tables, which trafilatura would take for navigation."""
    sentences = (p for p in tree.iter("p") if p.text_content().rstrip().endswith((".", "。")))
    for element in [*sentences, *tree.xpath("//table[thead] | //li/p")]:
        lxml.etree.strip_tags(element, "a")
    for anchor in tree.xpath("//a[not(@href)]"):
        anchor.drop_tag()


def _blocks(body: Any) -> Iterator[Block]:
    heading = ""
    for element in body:
        text = _text(element)
        if element.tag == "head":
            heading = text
        if element.tag == "table":
            yield from (Block(row, heading) for row in _rows(element))
        elif element.tag == "list":
            yield from (Block(f"- {item}", heading) for each in element if (item := _text(each)))
        elif element.tag in ("code", "quote"):
            yield Block("".join(_fragments(element)).strip("\n"), heading)
        else:
            yield Block(text, heading)
        yield Block(one_line(element.tail or ""), heading)


def _rows(table: Any) -> Iterator[str]:
    names: list[str] = []
    for row in table:
        cells = [_text(cell) for cell in row] or [_text(row)]
        roles = [cell.get("role") for cell, text in zip(row, cells, strict=False) if text]
        if not names and set(roles) == {"head"} and row.getnext() is not None:
            names = cells
        else:
            yield named_row(names, cells) if names else " | ".join(filter(None, cells))


def _text(element: Any) -> str:
    return one_line("".join(_fragments(element)))


def _fragments(element: Any) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = "" if child.tag in _INLINE else "\n"
        yield from (gap, *_fragments(child), gap, child.tail or "")
