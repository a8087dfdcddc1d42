"""What all formats agree on: which characters survive, which links are live, and the anchors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ..document import Document, Reference

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# What XML forbids, and the overrides that would show text in another order than it has.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")
_LINE_END = re.compile(r"\r\n?|[\x0b\x0c\u2028\u2029]")
_WEB = re.compile(r"https?://[^/\s]\S*", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"(\[unsupported\]|\[未证实\])")
_SUB_HEADING = re.compile(r"^#{3,6} +(.+)", re.MULTILINE)


@dataclass(frozen=True)
class Run:
    """A stretch of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    unsupported: bool = False
    link: str = ""
    """A web address, or ``#`` and an anchor that exists."""

    @property
    def is_citation(self) -> bool:
        return self.link.startswith("#ref-") and self.text.strip("[]").isdigit()


def cleaned(document: Document) -> Document:
    """Return the document without the characters that some format cannot hold."""
    return Document.model_validate(_clean(document.model_dump()))


def _clean(value: Any) -> Any:
    match value:
        case str():
            return _FORBIDDEN.sub("", _LINE_END.sub("\n", value))
        case dict():
            return {_clean(key): _clean(each) for key, each in value.items()}
        case list() | tuple():
            return [_clean(each) for each in value]
    return value


def one_line(text: str) -> str:
    return " ".join(text.split())


def web_link(url: str) -> str:
    """Return a URL if it is an http or https address that may be linked, or else ""."""
    url = url.strip().replace(" ", "%20")
    return url if _WEB.fullmatch(url) else ""


def place_of(reference: Reference, document: Document) -> str:
    """Return the page or heading to append to a source's name, with its comma, or ""."""
    comma = "，" if document.language == "zh" else ", "
    return comma + one_line(reference.place) if reference.place else ""


class Anchors:
    """A document's link targets and table of contents. A link to any other anchor becomes text."""

    def __init__(self, document: Document) -> None:
        self._known = {part.anchor for part in document.parts}
        self._known |= {reference.anchor for reference in document.references}
        # GitHub numbers a repeated slug, whatever the level of the earlier heading.
        earlier = [document.title, document.contents_heading]
        earlier += [text for part in document.parts for text in _SUB_HEADING.findall(part.markdown)]
        self._taken = self._known | set(map(_slug, earlier))
        self.contents = [(part.anchor, part.heading) for part in document.parts]
        self.references = self._add(document.references_heading) if document.references else ""
        self.about = self._add(document.about_heading) if document.about else ""

    def _add(self, heading: str) -> str:
        anchor, repeats = _slug(heading), 0
        while anchor in self._taken:
            repeats += 1
            anchor = f"{_slug(heading)}-{repeats}"
        self._taken.add(anchor)
        self._known.add(anchor)
        self.contents.append((anchor, heading))
        return anchor

    def runs(self, node: SyntaxTreeNode, style: Run | None = None) -> Iterator[Run]:
        """Yield the styled text of a paragraph, heading or cell.

        An image becomes at most a link.
        """
        style = style or Run("")
        for child in node.children:
            match child.type:
                case "text":
                    for index, text in enumerate(_UNSUPPORTED.split(_clean(child.content))):
                        if text:
                            yield replace(style, text=text, unsupported=index % 2 == 1)
                case "code_inline":
                    yield replace(style, text=child.content, code=True)
                case "softbreak" | "hardbreak":
                    yield Run("\n")
                case "strong":
                    yield from self.runs(child, replace(style, bold=True))
                case "em":
                    yield from self.runs(child, replace(style, italic=True))
                case "s":
                    yield from self.runs(child, replace(style, struck=True))
                case "link" | "image":
                    link = self._safe_link(
                        str(child.attrs.get("href") or child.attrs.get("src", ""))
                    )
                    if child.type == "image" and link.startswith("#"):
                        yield replace(style, text="!")  # An exclamation, then its citation.
                    yield from self.runs(child, replace(style, link=link))
                case "inline":
                    yield from self.runs(child, style)
                case _:
                    yield replace(style, text=_clean(child.content))

    def _safe_link(self, url: str) -> str:
        if not url.startswith("#"):
            return web_link(url)
        return unquote(url) if unquote(url[1:]) in self._known else ""


def _slug(heading: str) -> str:
    return re.sub(r"[^\w -]", "", one_line(heading).lower()).replace(" ", "-")


def alignment(cell: SyntaxTreeNode) -> str:
    """Return a table cell's alignment: ``left``, ``center`` or ``right``."""
    return str(cell.attrs.get("style", "left")).removeprefix("text-align:")
