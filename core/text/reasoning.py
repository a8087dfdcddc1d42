"""Removing ``<think>`` blocks, the same way from a stream and from a whole text."""

from .code import CodeTracker

_OPEN, _CLOSE = "<think>", "</think>"


class ReasoningFilter:
    """Removes ``<think>`` blocks from one streaming text, except inside code.

    Text that could be reasoning is held back until that is decided, so call ``finish`` at the end.
    The output is the same however the text is cut into pieces.
    """

    def __init__(self) -> None:
        self._code = CodeTracker()
        self._held: list[str] = []
        self._thinking = False
        self._seen_text = False

    def feed(self, text: str) -> str:
        """Take the next piece, and return the text that is now known not to be reasoning."""
        return "".join([self._step(character) for character in text])

    def finish(self) -> str:
        """Return the text still held back. An unclosed block is dropped only if it came first."""
        return "" if self._thinking and not self._seen_text else "".join(self._held)

    def _step(self, character: str) -> str:
        held = self._held
        if self._thinking:
            held.append(character)
            if character == ">" and "".join(held[-len(_CLOSE) :]).lower() == _CLOSE:
                held.clear()
                self._thinking = False
            return ""
        if held and character.lower() == _OPEN[len(held)]:
            held.append(character)
            self._thinking = len(held) == len(_OPEN)
            return ""
        released = "".join(held)
        held.clear()
        self._code.feed(character)
        if character == "<" and not self._code.inside:
            held.append(character)
        else:
            released += character
        self._seen_text = self._seen_text or bool(released.strip())
        return released


def without_reasoning(text: str) -> str:
    """Return a whole text without its ``<think>`` blocks, as ``ReasoningFilter`` would."""
    if _OPEN not in text.lower():
        return text
    stream = ReasoningFilter()
    return stream.feed(text) + stream.finish()
