"""Removing what a model writes around its answer, the same way from a stream and a whole text.

That is its reasoning, tool calls written as text, control tokens and an echo of the gateway's
header. A marker stays if it is in code, or if the words beside it show that it is talked about.
"""

import re

from .code import CodeTracker
from .header_echo import HeaderEchoFilter
from .markers import BLOCKS, CONTROL_TOKENS, Block, any_of

_OPENED_BY = {marker: block for block in BLOCKS for marker in block.openers}
_CLOSED_BY = {marker: block for block in BLOCKS for marker in block.closers}
# An XML element such as <thought id="1"> opens no block, and its closing tag closes none.
_ELEMENTS = {
    f"<{tag[2:-1]} ": block for tag, block in _CLOSED_BY.items() if re.fullmatch(r"</\w+>", tag)
}
_MARKERS = (*_OPENED_BY, *_CLOSED_BY, *_ELEMENTS, *CONTROL_TOKENS)
_MARKER = any_of(_MARKERS)
_MARKER_START = re.compile(r"[<\[◁]")
_UNFINISHED = {marker[:length] for marker in _MARKERS for length in range(1, len(marker))}
_LONGEST = max(map(len, _MARKERS))
# A search keeps the interpreter's lock, so even a thread must take a long text in slices.
_SLICE = 16_384

# A marker is judged by the few characters before it, and by the next word and mark after it.
_BEFORE_LENGTH = 24
_AFTER = re.compile(r"\s{0,24}+(?:[\w.-]{1,64}+\s?+)?+(.)?", re.DOTALL | re.ASCII)

_ENDS_SENTENCE = re.compile(
    r"""(?:\n|[.!?。！？…\]\ufe0f\u2600-\u27bf\U0001f300-\U0001faff]["'”)*]* *)\Z"""
)
_ENDS_IN_COLON = re.compile(r"[:：]\s*\Z")
_ENDS_IN_ELEMENT = re.compile(r"(?:>\s*|\n[ \t]+)\Z")
_TOUCHES = re.compile(r"""[\w)"'*`%$]\Z""", re.ASCII)
_QUOTES = ('""', "''", "“”", "‘’", "「」", "**", "__")
_NAMES_IT = re.compile(r" (?:tags?|tokens?|blocks?|markers?|is|and|or|opens|closes)\b| ?标")
_PUNCTUATION = re.compile(r"[,.:;)…，。、：；）]")
_GOES_ON = re.compile(r" [a-z]")
_BEGINS_ITEM = re.compile(r"(?:(?:\A|\n) *(?:[-*]|\d+\.)|\||\w[:：]) ?\Z")
_LOG_LINE = re.compile(r" [\w.-]+:")
_ARGUMENTS = re.compile(r"\s*(?:[\w.-]+\s?)?(?:[{<\[(:]|\Z)")


class ScaffoldingFilter:
    """Removes scaffolding from one streaming text. Call ``finish`` at its end.

    The result is the same however the text is cut into pieces, and takes linear time.
    """

    def __init__(self) -> None:
        self._undecided = ""
        """The end of the last piece, which is read again because a marker may begin in it."""
        self._block: Block | None = None
        self._if_unclosed: list[str] | None = None
        """The open block's text, if it will count as part of the answer unless it is closed."""
        self._mentioned: set[Block] = set()
        self._has_reasoned = False
        self.took_back = False
        """Turns True, at most once, when a closing tag shows that all before it was reasoning.

        The call that sets it returns the new start of the text. Discard what earlier ones returned.
        """
        self._begin_answer()

    def feed(self, text: str) -> str:
        """Take the next piece, and return the text that is not scaffolding so far as is known."""
        return self._read(self._undecided + text, is_last=False)

    def finish(self) -> str:
        """Return the text still held back."""
        rest = self._read(self._undecided, is_last=True)
        return rest + self._echo.feed("".join(self._if_unclosed or ())) + self._echo.finish()

    def _begin_answer(self) -> None:
        self._code = CodeTracker()
        self._echo = HeaderEchoFilter()
        self._kept: list[str] = []
        self._before = ""
        """The last few characters of the answer. Empty until it has more than spaces."""
        self.saw_tool_call = False

    def _read(self, text: str, *, is_last: bool) -> str:
        position, self._undecided = 0, ""
        while position < len(text):
            if self._block:
                position = self._read_block(self._block, text, position, is_last)
            else:
                position = self._read_words(text, position, is_last)
        kept, self._kept = "".join(self._kept), []
        return self._echo.feed(kept)

    def _read_block(self, block: Block, text: str, start: int, is_last: bool) -> int:
        """Skip to the end of the open block. Return where to read on."""
        if closer := block.end.search(text, start):
            self._block = self._if_unclosed = None
            return closer.end()
        cut = len(text) if is_last else max(start, len(text) - _LONGEST)
        if self._if_unclosed is not None:
            self._if_unclosed.append(text[start:cut])
        self._undecided = text[cut:]
        return len(text)

    def _read_words(self, text: str, start: int, is_last: bool) -> int:
        """Keep the text up to the next marker, and deal with that. Return where to read on."""
        found = _MARKER.search(text, start)
        end = found.start() if found else len(text)
        cut = len(text) if is_last else _unfinished_marker(text, start)
        after = _AFTER.match(text, found.end()) if found and end < cut else None
        if not (found and after and (after[1] or is_last)):
            self._keep(text[start : min(end, cut)])
            self._undecided = text[min(end, cut) :]
            return len(text)
        self._keep(text[start:end])
        self._code.feed("<")  # Backticks are counted only once another character follows.
        if self._code.inside or not self._removes(found[0], after[0]):
            self._keep(found[0])
        return found.end()

    def _keep(self, words: str) -> None:
        self._code.feed(words)
        self._kept.append(words)
        self._before = (self._before + words if self._before else words.lstrip())[-_BEFORE_LENGTH:]

    def _removes(self, written: str, after: str) -> bool:
        """Act on a marker outside code. Return False if it is part of the answer."""
        marker, before = written.lower(), self._before
        if block := _OPENED_BY.get(marker) or _ELEMENTS.get(marker):
            if marker in _ELEMENTS or not _opens(block, marker, before, after):
                self._mentioned.add(block)
                return False
            self._block = block
            if block.kind == "call":
                self.saw_tool_call = True
            else:
                self._has_reasoned = True
                self._if_unclosed = [written] if before and before[-1] != "\n" else None
            return True
        if marker in CONTROL_TOKENS:
            return not _shows_token(marker, before, after)
        block = _CLOSED_BY[marker]
        if block in self._mentioned or not _closes(block, before, after):
            return False
        if block.kind == "reasoning" and not self._has_reasoned:
            # The chat template wrote the opening tag, so the model did not.
            self._has_reasoned = self.took_back = True
            self._begin_answer()
        return True


def without_scaffolding(text: str) -> str:
    """Return a whole text without reasoning, tool calls written as text or an echoed header."""
    return read_answer(text)[0]


def read_answer(text: str) -> tuple[str, bool]:
    """Return a text without scaffolding, and whether it had a tool call outside its reasoning."""
    stream, kept = ScaffoldingFilter(), list[str]()
    for start in range(0, len(text) + _SLICE, _SLICE):
        took_back = stream.took_back
        piece = stream.feed(text[start : start + _SLICE]) if start < len(text) else stream.finish()
        if stream.took_back != took_back:
            kept.clear()
        kept.append(piece)
    return "".join(kept), stream.saw_tool_call


def _unfinished_marker(text: str, start: int) -> int:
    """Return where the end of a text could begin a marker, or its length if it cannot."""
    for found in _MARKER_START.finditer(text, max(start, len(text) - _LONGEST)):
        if text[found.start() :].lower() in _UNFINISHED:
            return found.start()
    return len(text)


def _opens(block: Block, marker: str, before: str, after: str) -> bool:
    """Return whether an opening marker begins a block, rather than being shown or talked about."""
    if _is_named(before, after):
        return False
    if block.kind == "call" and marker[-1] in ">]" and not _ARGUMENTS.match(after):
        return False
    if marker[0] == "[" and block.kind == "call" and _LOG_LINE.match(after):
        return False
    if not before:
        return True
    if block.first_only or _ENDS_IN_ELEMENT.search(before):
        return False
    if _ENDS_IN_COLON.search(before):  # It announces a call, but an example of reasoning.
        return block.kind == "call"
    if _ENDS_SENTENCE.search(before):
        return True
    if block.kind == "call":
        return before[-1].isalnum() or after.startswith("\n")
    is_in_use = marker == "<think>" or before[-1].isalnum()
    return is_in_use and after[:1].isascii() and (after[:1].isalnum() or after[:1] == "\n")


def _closes(block: Block, before: str, after: str) -> bool:
    """Return whether a closing marker that nothing has opened is scaffolding."""
    if _is_named(before, after):
        return False
    if not before:
        return True
    if block.first_only or (block.kind == "call" and _ENDS_IN_ELEMENT.search(before)):
        return False
    is_mid_sentence = _GOES_ON.match(after)
    return bool(_ENDS_SENTENCE.search(before) or (_TOUCHES.search(before) and not is_mid_sentence))


def _shows_token(token: str, before: str, after: str) -> bool:
    """Return whether a control token is a word of a sentence, or an item of a list or a table."""
    if _is_quoted(before, after) or _BEGINS_ITEM.search(before):
        return True
    # A token that ends a turn is followed by nothing, but one that ends a box may be.
    is_apart = before.endswith(" ") or not token.endswith("_box|>")
    return is_apart and not _ENDS_SENTENCE.search(before) and _is_named(before, after)


def _is_named(before: str, after: str) -> bool:
    """Return whether the words around a marker make it a part of their sentence."""
    return _is_quoted(before, after) or bool(before and _PUNCTUATION.match(after))


def _is_quoted(before: str, after: str) -> bool:
    return before[-1:] + after[:1] in _QUOTES or bool(_NAMES_IT.match(after))
