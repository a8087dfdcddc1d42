"""Removing the gateway's header from the start of a reply, where some models repeat it."""

import re

from ..header import HEADER, QUOTE_TITLES

_QUOTE_STARTS = tuple(f"{title}\n>" for title in QUOTE_TITLES)
_QUOTE_END = re.compile(r"\n(?=[^>])")
_OPEN_BRACKET = re.compile(r"\[[^\]\n]{0,400}")
_SPACE = re.compile(r"\s*")


class HeaderEchoFilter:
    """Drops headers, and the quotes under them, until a streaming text says something else."""

    def __init__(self) -> None:
        self._space: list[str] = []
        """What the text begins with, which stays if no header follows."""
        self._undecided = ""
        self._echoed = False
        self._in_quote = False
        self._past_start = False

    def feed(self, text: str) -> str:
        """Take the next piece, and return the text that is now known not to be an echo."""
        if self._past_start:
            return text
        text, position = self._undecided + text, 0
        while True:
            if self._in_quote:
                if not (end := _QUOTE_END.search(text, position)):
                    self._undecided = text[-1:]
                    return ""
                position, self._in_quote = end.end(), False
            if space := _SPACE.match(text, position):
                self._space.append(space[0])
                position = space.end()
            if header := HEADER.match(text, position):
                position, self._echoed = header.end(), True
            elif self._echoed and text.startswith(_QUOTE_STARTS, position):
                self._in_quote = True
            else:
                break
        rest = self._undecided = text[position:]
        may_be_quote = self._echoed and any(each.startswith(rest) for each in _QUOTE_STARTS)
        return "" if not rest or may_be_quote or _OPEN_BRACKET.fullmatch(rest) else self.finish()

    def finish(self) -> str:
        """Return the text still held back."""
        if self._past_start or self._in_quote:
            return ""
        self._past_start = True
        rest, self._undecided = self._undecided, ""
        return rest if self._echoed else "".join(self._space) + rest
