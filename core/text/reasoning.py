"""Removing ``<think>`` blocks, the same way from a stream and from a whole text."""

import re

from .code import CodeTracker

_OPEN, _CLOSE = "<think>", "</think>"
# Every spelling whose lower case is "think>". IGNORECASE would also match the dotless i.
_NAME = "[Tt][Hh][Ii][Nn][Kk\u212a]>"
_OPENING = re.compile(f"<{_NAME}")
_OPENING_OR_CUT_OFF = re.compile(rf"<(?:{_NAME}|\w{{0,5}}\Z)")
_CLOSING = re.compile(f"</{_NAME}")


class ReasoningFilter:
    """Removes ``<think>`` blocks from one streaming text, except inside code.

    Text that could be reasoning is held back until that is decided, so call ``finish`` at the end.
    The output is the same however the text is cut into pieces.
    """

    def __init__(self) -> None:
        self._code = CodeTracker()
        self._thought: list[str] = []
        """The block that is open, from its tag on. Empty outside a block."""
        self._undecided = ""
        """The end of the last piece, which is read again because a tag may begin in it."""
        self._seen_text = False

    def feed(self, text: str) -> str:
        """Take the next piece, and return the text that is now known not to be reasoning."""
        text, self._undecided = self._undecided + text, ""
        kept: list[str] = []
        position = 0
        while position < len(text):
            if self._thought:
                position = self._read_thought(text, position)
            else:
                position = self._read_words(text, position, kept)
        released = "".join(kept)
        self._seen_text = self._seen_text or bool(released.strip())
        return released

    def finish(self) -> str:
        """Return the text still held back. An unclosed block is dropped only if it came first."""
        if self._thought and not self._seen_text:
            return ""
        return "".join(self._thought) + self._undecided

    def _read_words(self, text: str, start: int, kept: list[str]) -> int:
        """Keep the text up to the next possible opening tag. Return where to read on."""
        tag = _OPENING_OR_CUT_OFF.search(text, start)
        end = tag.end() if tag else len(text)
        self._code.feed(words := text[start:end])
        if not tag or self._code.inside or not _OPEN.startswith(tag[0].lower()):
            kept.append(words)
            return end
        kept.append(text[start : tag.start()])
        if len(tag[0]) == len(_OPEN):
            self._thought.append(tag[0])
        else:
            self._undecided = tag[0]
        return end

    def _read_thought(self, text: str, start: int) -> int:
        """Drop the open block if it closes in this text, or hold it. Return where to read on."""
        if tag := _CLOSING.search(text, start):
            self._thought.clear()
            return tag.end()
        cut = max(start, len(text) - len(_CLOSE))
        self._thought.append(text[start:cut])
        self._undecided = text[cut:]
        return len(text)


def without_reasoning(text: str) -> str:
    """Return a whole text without its ``<think>`` blocks, as ``ReasoningFilter`` would."""
    if not _OPENING.search(text):
        return text
    stream = ReasoningFilter()
    return stream.feed(text) + stream.finish()
