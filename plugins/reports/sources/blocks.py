"""The blocks of text that every reader returns, and cutting them into passages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from . import phrases
from .passage import Passage, Unreadable

MIN_PASSAGE_LENGTH = 600
MAX_PASSAGE_LENGTH = 1200
MAX_CHARACTERS = 10_000_000
_LONGEST_LABEL = 200

_WIDE = r"\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
_WIDE_BREAK = re.compile(rf"(?<=[{_WIDE}]) ?\n ?(?=[{_WIDE}“‘])|(?<=[”’])\n(?=[{_WIDE}])")
_SPACES = re.compile(r"[^\S\n]+")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\ud800-\udfff\ufeff\ufffe\uffff]")
# Best first: a paragraph, a line, a sentence, a clause, a word.
_BREAKS = [re.compile(each) for each in (r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"[，；、]", r"\s")]


class Block(NamedTuple):
    """A paragraph, list item, table row or piece of code."""

    text: str
    heading: str = ""
    page: int | None = None


@dataclass
class ParsedSource:
    """The text of one file or page, and the numbers of any pages that are only pictures."""

    blocks: list[Block]
    title: str = ""
    scanned_pages: list[int] = field(default_factory=list)


def bounded(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that have text.

    Raise Unreadable as soon as there is too much, since a small file can unpack to a huge text.
    """
    kept, size = [], 0
    for block in blocks:
        if (size := size + len(block.text)) > MAX_CHARACTERS:
            raise Unreadable(phrases.TOO_MUCH_TEXT, most=MAX_CHARACTERS)
        if block.text.strip():
            kept.append(block._replace(heading=block.heading[:_LONGEST_LABEL]))
    return kept


def one_line(text: str) -> str:
    """Join wrapped lines: with a space, but between Chinese characters with none."""
    return " ".join(_WIDE_BREAK.sub("", _SPACES.sub(" ", text)).split())


def passages_of(blocks: Iterable[Block], source: str, url: str = "") -> list[Passage]:
    """Cut blocks into passages. None spans two pages or headings, so each has one location."""
    source = label(source)
    return [
        Passage(source=source, text=text, heading=label(heading), page=page, url=url)
        for (heading, page), group in groupby(blocks, lambda block: (block.heading, block.page))
        for text in _pieces(_INVISIBLE.sub("", "\n\n".join(block.text for block in group)))
    ]


def label(text: str) -> str:
    """Return text as one short line of visible characters, for use as a name or heading."""
    return _INVISIBLE.sub("", one_line(text))[:_LONGEST_LABEL]


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= MAX_PASSAGE_LENGTH else _cut(text, start)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _cut(text: str, start: int) -> int:
    # Leave enough for the last piece to stand alone.
    latest = min(start + MAX_PASSAGE_LENGTH, len(text) - MIN_PASSAGE_LENGTH // 2)
    for pattern in _BREAKS:
        if ends := [
            found.end() for found in pattern.finditer(text, start + MIN_PASSAGE_LENGTH, latest)
        ]:
            return ends[-1]
    return latest
