"""Cutting a long text into messages that each fit, in whatever unit the platform counts."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from .blocks import Block, find_blocks

# Best first. Each is only used in the later half of a part, so that no part is needlessly short.
_BREAKS = (
    re.compile(r"\n\s*\n"),
    re.compile(r"\n"),
    re.compile(r"[.!?] |[。！？；][”’」）]?"),
    re.compile(r"[ \t，、]"),
)
_SPAN = re.compile(
    r"`[^`\n]{1,500}`|!?\[[^\[\]\n]{0,300}\]\([^()\n]{0,900}\)|\*\*[^*\n]{1,500}\*\*"
    r"|~~[^~\n]{1,500}~~|\$[^$\n]{1,200}\$|\\\([^\n]{1,200}?\\\)"
    r"|https?://[\w!-~]{1,900}|&#?\w{1,30};|\\."
)
_SPAN_REACH = 1300
# At the start of a part, the sign in "10 - 3" would become a bullet.
_OPENS_BLOCK = re.compile(r"[ \t]{0,9}(?:[-+*][ \t]|>|#{1,6}[ \t]|```|~~~)")


@dataclass(frozen=True, slots=True)
class Part:
    """One message's worth of a long text, ready to send."""

    text: str
    end: int
    """Where in the whole text the next part begins."""


class Splitter:
    """Cuts one text into parts that each fit a limit.

    ``measure`` returns the size of a part as it would be sent, reopened fences included. A part
    depends only on where it starts, so a delivery can resume from a stored offset.
    """

    def __init__(
        self, text: str, limit: int, measure: Callable[[str], int], *, markdown: bool = True
    ) -> None:
        self._text = text
        self._limit = limit
        self._measure = measure
        self._markdown = markdown
        # A head that fills half a message would leave too little room under each copy of it.
        blocks = find_blocks(text) if markdown else ()
        self._blocks = [each for each in blocks if each.body - each.start < limit // 2]
        self._starts = [block.start for block in self._blocks]

    def part_at(self, start: int) -> Part:
        """Return the part that begins at ``start``, which is 0 or an earlier part's ``end``."""
        if not self._text:
            return Part("", 0)
        for marked in (True, False):
            room = self._limit
            while room:
                end = self._cut(start, start + room)
                text = self._with_block_markers(start, end) if marked else self._text[start:end]
                if (size := self._measure(text)) <= self._limit:
                    return Part(text, end)
                room = min(room - 1, (end - start) * self._limit // size)
        return Part(self._text[start], start + 1)

    def _block_around(self, position: int) -> Block | None:
        index = bisect_left(self._starts, position) - 1
        return self._blocks[index] if index >= 0 and position < self._blocks[index].end else None

    def _with_block_markers(self, start: int, end: int) -> str:
        """Return a slice with the fence or table that it starts in reopened, and a fence closed."""
        text = self._text[start:end]
        if (opened := self._block_around(start)) and start >= opened.body:
            text = self._text[opened.start : opened.body] + text
        if (cut := self._block_around(end)) and cut.closer and end >= cut.body:
            text = text.removesuffix("\n") + "\n" + cut.closer
        return text

    def _cut(self, start: int, latest: int) -> int:
        if latest >= len(self._text):
            return len(self._text)
        earliest = (start + latest) // 2
        block = self._block_around(latest)
        if block and block.start > start and (block.start > earliest or latest <= block.body):
            return block.start
        if block and block.closer:
            # Stay clear of the closing line, or the next part would open with an empty block.
            latest = max(min(latest, self._text.rfind("\n", 0, block.end - 1) - 1), start + 1)
        if block:
            earliest = max(earliest, block.body)
        for pattern in _BREAKS:
            ends = [match.end() for match in pattern.finditer(self._text, earliest, latest)]
            if end := next((end for end in reversed(ends) if not self._opens_block(end)), None):
                latest = end
                break
        if self._markdown and not (block and block.closer):
            latest = self._outside_spans(start, latest)
        return self._between_characters(start, latest)

    def _opens_block(self, position: int) -> bool:
        """Return whether the rest of a line would be read as a block if a part began with it."""
        is_inside_line = self._markdown and self._text[position - 1] != "\n"
        return is_inside_line and bool(_OPENS_BLOCK.match(self._text, position))

    def _outside_spans(self, start: int, position: int) -> int:
        line = max(self._text.rfind("\n", start, position) + 1, start)
        for span in _SPAN.finditer(self._text, line, position + _SPAN_REACH):
            if start < span.start() < position < span.end():
                return span.start()
        return position

    def _between_characters(self, start: int, position: int) -> int:
        """Move a cut back so that it splits no grapheme, such as a flag or an accented letter."""
        if self._text[position - 1] == "\n":
            return position
        import regex  # Only a long message needs it.

        ends = (each.end() for each in regex.finditer(r"\X", self._text[start : position + 1]))
        return max((start + end for end in ends if start + end <= position), default=position)
