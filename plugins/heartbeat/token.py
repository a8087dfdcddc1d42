"""Keeping HEARTBEAT_OK out of every chat."""

import re

from ...core import HEARTBEAT_OK

_OPENING = r"""(?:<\w{1,9}>|[*_`"'“\[【(]){0,6}"""
_CLOSING = r"""(?:</\w{1,9}>|[*_`"'”\]】).。!！]){0,6}"""
_WORD = r"HEARTBEAT\\?_OK"
# With a space it is also plain English, so only capitals count, and never inside a sentence.
_LOOSE = rf"{_WORD}|(?-i:HEARTBEAT[^\S\n]OK|HEARTBEAT-?OK)"
_TOKEN = re.compile(rf"{_OPENING}(?:{_LOOSE}){_CLOSING}", re.IGNORECASE)
_ALONE = re.compile(rf"\s*{_OPENING}HEARTBEAT[\s-]?OK{_CLOSING}\s*", re.IGNORECASE)
# Beside this token the other one passes for a mere word, and would then be left on its own.
_EITHER = re.compile(rf"{_OPENING}(?:{_WORD}|NO\\?_REPLY){_CLOSING}", re.IGNORECASE)
_SENTENCE_ENDS = ".!?。！？"
_AFTER_LAST_SENTENCE = re.compile(
    rf"(?<=[{_SENTENCE_ENDS}]) ?{_TOKEN.pattern}[^\S\n]*$", re.IGNORECASE
)
_REST_OF_SENTENCE = re.compile(rf"[^\n{_SENTENCE_ENDS}]+")
# Every form of the token leaves this in a text's lower-case ASCII, where it is quick to find.
_TRACE = re.compile(rb"heartbeat(?:\\?_o|.?ok)")
_NO_LETTER = re.compile(r"</?\w{0,9}(?:>|\Z)|[\W_]")
_LETTERS = HEARTBEAT_OK.replace("_", "")
_MAX_HELD = 80


def without_token(text: str, *, anywhere: bool) -> str:
    """Remove HEARTBEAT_OK from a reply, and return "" if no words are left.

    Unless ``anywhere`` is set, a sentence that only mentions the token is left alone.
    """
    if _ALONE.fullmatch(text):
        return ""
    lines = text.split("\n") if _TRACE.search(text.encode("ascii", "ignore").lower()) else []
    # Line by line, because no other thread can run during one search.
    if not any(_TOKEN.search(line) for line in lines):
        return text
    rest = "\n".join(_cleared(line, anywhere) for line in lines).strip()
    return rest if _has_words(re.sub(r"```\w*", "", rest)) else ""


def _cleared(line: str, anywhere: bool) -> str:
    if not _has_words(bare := _TOKEN.sub("", _EITHER.sub("", line))):
        return bare
    return _AFTER_LAST_SENTENCE.sub("", _EITHER.sub("", line) if anywhere else line)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


class TokenPreviewFilter:
    """Keeps HEARTBEAT_OK out of a streaming preview.

    It holds back the start of a line, or the text after a sentence, for as long as that could still
    become the token.
    """

    def __init__(self) -> None:
        self._held: str | None = ""
        self._line_shows = False

    def feed(self, text: str) -> str:
        """Take the next piece of the reply, and return the text that is now safe to show."""
        shown, index = [], 0
        while index < len(text):
            if self._held is None and (rest := _REST_OF_SENTENCE.match(text, index)):
                shown.append(rest[0])
                index = rest.end()
            else:
                shown.append(self._step(text[index]))
                index += 1
        return "".join(shown)

    def _step(self, character: str) -> str:
        text = (self._held or "") + character
        letters = _NO_LETTER.sub("", text).upper() if self._held is not None else ""
        rest = letters.replace(_LETTERS, "").replace("NOREPLY", "")
        if character == "\n":
            is_token, line_shows = _LETTERS in letters and not rest, self._line_shows
            self._held, self._line_shows = "", False
            if not is_token:
                return text
            return "\n" if line_shows else ""
        could_be = _LETTERS.startswith(rest) or "NOREPLY".startswith(rest)
        if self._held is not None and could_be and len(text) <= _MAX_HELD:
            self._held = text
            return ""
        # What was held may itself have ended a sentence, as in "No. H".
        start = max(map(text.rfind, _SENTENCE_ENDS)) + 1
        self._line_shows = True
        if not start:
            self._held = None
            return text
        self._held = ""
        return text[:start] + self.feed(text[start:])
