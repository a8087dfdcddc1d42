"""What all formats agree on: which characters survive, which links are live, and the anchors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width
from urllib.parse import unquote

from ..document import Document, Reference, slug_of
from ..standings import WORDING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# What XML forbids, and the overrides that would show text in another order than it has.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")
_LINE_END = re.compile(r"\r\n?|[\x0b\x0c\u2028\u2029]")
_WEB = re.compile(r"https?://[^/\s]\S*", re.IGNORECASE)
_SUB_HEADING = re.compile(r"^[ >]*#{1,6} +(.+)", re.MULTILINE)
_CITATION = re.compile(r"#ref[-.]\d+")
_MARK = re.compile(rf"#standing-({'|'.join(WORDING)})")
# A repeated heading gets a number, so the second "Ref" is "ref-1".
_CLASHES = re.compile(rf"ref(-\d+)?|standing-({'|'.join(WORDING)})")


@dataclass(frozen=True)
class Run:
    """A stretch of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    formula: bool = False
    """Whether the text is LaTeX, with its delimiters."""
    standing: str = ""
    """The name of the standing whose mark this is."""
    link: str = ""
    """A web address, or ``#`` and an anchor that exists."""

    @property
    def is_citation(self) -> bool:
        return bool(_CITATION.fullmatch(self.link)) and self.text.strip("[]").isdigit()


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


def fenced_formula(fence: SyntaxTreeNode) -> Run:
    """Return the formula in a code block whose language is ``math``."""
    return Run(f"$${fence.content.strip()}$$", formula=True)


def details_of(reference: Reference, document: Document) -> str:
    """Return the place, author and date to append to a source's name, each after a comma."""
    comma = "，" if document.language == "zh" else ", "
    details = map(one_line, (reference.place, reference.author, reference.date))
    return "".join(comma + detail for detail in details if detail)


class Anchors:
    """A document's link targets and table of contents. A link to any other anchor becomes text."""

    def __init__(self, document: Document) -> None:
        # GitHub numbers a repeated slug, whatever the level of the earlier heading.
        earlier = [document.title, document.contents_heading]
        earlier += [text for part in document.parts for text in _SUB_HEADING.findall(part.markdown)]
        self._targets = {part.anchor: part.anchor for part in document.parts}
        self._taken = {*self._targets, *map(slug_of, earlier)}
        # No heading's anchor has a dot in it.
        joint = "." if any(map(_CLASHES.fullmatch, self._taken)) else "-"
        self.contents = [(part.anchor, part.heading) for part in document.parts]
        self.references = self._add(document.references_heading) if document.references else ""
        self.standings = self._add(document.standings_heading) if document.standings else ""
        self.about = self._add(document.about_heading) if document.about else ""
        entries = [each.anchor for each in document.references]
        entries += [each.anchor for each in document.standings]
        self._targets |= {anchor: anchor.replace("-", joint) for anchor in entries}

    def target(self, anchor: str) -> str:
        """Return the anchor of a reference or standing, changed if a heading could have it too."""
        return self._targets.get(anchor, anchor)

    def citation(self, number: int) -> Run:
        return Run(f"[{number}]", link=self._safe_link(f"#ref-{number}"))

    def _add(self, heading: str) -> str:
        anchor, repeats = slug_of(heading), 0
        while anchor in self._taken:
            repeats += 1
            anchor = f"{slug_of(heading)}-{repeats}"
        self._taken.add(anchor)
        self._targets[anchor] = anchor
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
                    if text := _clean(child.content):
                        yield replace(style, text=text)
                case "formula":
                    yield replace(style, text=str(child.attrs["data-formula"]), formula=True)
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
                    url = str(child.attrs.get("href") or child.attrs.get("src", ""))
                    link, mark = self._safe_link(url), _MARK.fullmatch(url)
                    if child.type == "image" and link.startswith("#"):
                        yield replace(style, text="!")  # An exclamation, then its citation.
                    linked = Run("", standing=mark[1]) if mark else style
                    yield from self.runs(child, replace(linked, link=link))
                case "inline":
                    yield from self.runs(child, style)
                case _:
                    yield replace(style, text=_clean(child.content))

    def _safe_link(self, url: str) -> str:
        if not url.startswith("#"):
            return web_link(url)
        target = self._targets.get(unquote(url[1:]))
        return f"#{target}" if target else ""


def ems(text: str) -> float:
    """Estimate the width of text in ems, in the widest of the usual sans-serif fonts."""
    return sum(map(_character_ems, text))


@cache
def _character_ems(character: str) -> float:
    if east_asian_width(character) in "WF" or character in "%@MWmw—…‰":
        return 1.0
    if character in " \xa0.,:;'!|()[]/-Ifijlrt":
        return 0.38
    return 0.78 if character.isupper() or character in "+−±<>=~≈✓" else 0.64
