"""The blocks of text that every reader returns, and cutting them into passages."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import NamedTuple

from . import phrases
from .passage import Passage, Unreadable

MAX_PASSAGE_LENGTH = 1200
MAX_CHARACTERS = 10_000_000
LONGEST_LABEL = 200

_WIDE = r"\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
_WIDE_BREAK = re.compile(rf"(?<=[{_WIDE}]) ?\n ?(?=[{_WIDE}“‘])|(?<=[”’])\n(?=[{_WIDE}])")
_SPACES = re.compile(r"[^\S\n]+")
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|"  # The colour codes of a log.
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\ud800-\udfff\ufeff\ufffe\uffff]"
)
# Best first: a paragraph, a line, a sentence, a clause, a word.
_BREAKS = [re.compile(each) for each in (r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"[，；、]", r"\s")]


class Block(NamedTuple):
    """A paragraph, list item, table row or piece of code."""

    text: str
    heading: str = ""
    page: int | None = None
    is_row: bool = False
    """A table's row is never cut in two."""


@dataclass
class ParsedSource:
    """The text of one file or page, who wrote it and when, and what of it could not be read."""

    blocks: list[Block]
    title: str = ""
    author: str = ""
    date: str = ""
    left_out: list[Unreadable] = field(default_factory=list)
    parts: list["ParsedSource"] = field(default_factory=list)
    """The search results that a file holds. Each is cited by its own ``title`` and ``url``."""
    url: str = ""


def bounded(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that have text.

    Raise Unreadable as soon as there is too much, since a small file can unpack to a huge text.
    """
    kept, size = [], 0
    for block in blocks:
        if (size := size + len(block.text)) > MAX_CHARACTERS:
            raise Unreadable(phrases.TOO_MUCH_TEXT, most=MAX_CHARACTERS)
        if block.text.strip():
            kept.append(block._replace(heading=block.heading[:LONGEST_LABEL]))
    return kept


def one_line(text: str) -> str:
    """Join wrapped lines: with a space, but between Chinese characters with none."""
    return " ".join(_WIDE_BREAK.sub("", _SPACES.sub(" ", text)).split())


def passages_of(parsed: ParsedSource, source: str, url: str = "") -> list[Passage]:
    """Cut a source into passages. None spans two pages or headings, so each has one location."""
    about = {"source": label(source), "url": url, "author": parsed.author, "date": parsed.date}
    places = groupby(parsed.blocks, lambda block: (block.heading, block.page))
    return [
        Passage(text=text, heading=label(heading), page=page, **about)
        for (heading, page), group in places
        for text in _passage_texts(list(group))
    ] + [
        each for part in parsed.parts for each in passages_of(part, part.title or source, part.url)
    ]


def label(text: str) -> str:
    """Return text as one short line of visible characters, for use as a name or heading."""
    return _INVISIBLE.sub("", one_line(text))[:LONGEST_LABEL]


def listed(names: Iterable[object]) -> str:
    """Return names or numbers as one short line, for a note on what was left out."""
    text = ", ".join(map(str, names))
    return label(text) if len(text) < LONGEST_LABEL else label(text).rpartition(", ")[0] + ", …"


def pieces(text: str, longest: int) -> Iterator[str]:
    """Cut text at its best breaks into pieces of at most ``longest`` characters."""
    start = 0
    while start < len(text):
        end = _cut(text, start, longest)
        yield text[start:end].strip()
        start = end


def _passage_texts(blocks: list[Block]) -> Iterator[str]:
    texts = [_INVISIBLE.sub("", block.text) for block in blocks]
    starts = [0, *accumulate(len(text) + 2 for text in texts)]
    text, start = "\n\n".join(texts), 0
    while start < len(text):
        end = _cut(text, start, MAX_PASSAGE_LENGTH)
        at = bisect_right(starts, end) - 1
        if blocks[at].is_row and end < starts[at + 1] - 2:
            end = starts[at] if starts[at] > start else starts[at + 1]
        if piece := text[start:end].strip():
            yield piece
        start = end


def _cut(text: str, start: int, longest: int) -> int:
    if len(text) - start <= longest:
        return len(text)
    # Leave enough for the last piece to stand alone.
    latest = min(start + longest, len(text) - longest // 4)
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, start + longest // 2, latest)]:
            return ends[-1]
    return latest
