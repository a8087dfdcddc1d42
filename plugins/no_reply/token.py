"""Judging a finished message: where the token means silence, and where it is only a word."""

import re

from ...core import ends_in_code

WORD = "no_reply"
SPACE = (
    " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\u200b\u2060\ufeff"
)
OPENING_BRACKETS = "[［【〔"
# The inside of a character class, with the ranges of emoji.
SENTENCE_ENDS = ".!?。！？．…\ufe0f\u2600-\u27bf\U0001f300-\U0001faff"
_EMPHASIS = "*_~"
_CLOSERS = "\"'”’」』»)）"
WRAPPING = SPACE + OPENING_BRACKETS + "]］】〕" + _EMPHASIS + _CLOSERS + "“‘「『«(（<>.。．\\"
# Code marks and headings may wrap a token that stands alone, but beside text they show a quote.
WRAPPING_ALONE = WRAPPING + "`#!！"
MAX_LABEL_LENGTH = 40

# Explicit pairs, because IGNORECASE would also match letters such as the dotless i.
_TOKEN = re.compile(r"[Nn][Oo]\\?_[Rr][Ee][Pp][Ll][Yy]")
# A pattern that begins with a fixed character is searched for many times faster.
_TOKEN_END = re.compile(r"_[Rr][Ee][Pp][Ll][Yy]")
_SENTENCE_END = re.compile(f"[{SENTENCE_ENDS}]")
_REVERSED_TAIL = re.compile(rf"(?:[Yy][Ll][Pp][Ee][Rr]_\\?[Oo][Nn]|[{re.escape(WRAPPING)}])*+")
_FENCE_LABEL = re.compile(rf"\A(?:```|~~~)[\w-]{{1,{MAX_LABEL_LENGTH}}}\r?\n")
_ONE_KEY_OBJECT = re.compile(
    rf"""\{{\s*["']?[\w-]{{1,{MAX_LABEL_LENGTH}}}["']?\s*:(.*)\}}""", re.DOTALL
)
_BULLET = re.compile(r"\s*\*\s")


def visible_text(text: str) -> str:
    """Return what a person should see of a finished message. An empty result means silence."""
    text = text.strip(SPACE)
    if not _TOKEN_END.search(text):
        return text
    if _is_only_token(text):
        return ""
    text = _without_closing_token(without_opening_lines(text))
    return "" if _is_only_token(text) else text


def ends_sentence(character: str) -> bool:
    """Return whether a character ends a sentence. In a chat, an emoji does too."""
    return _SENTENCE_END.match(character) is not None


def without_opening_lines(text: str) -> str:
    """Drop the complete lines at the start that hold nothing but the token."""
    text, start = text.lstrip(SPACE), 0
    while (end := text.find("\n", start)) >= 0:
        line = text[start:end]
        if line.strip(SPACE) and (_BULLET.match(line) or not _is_wrapped_token(line, WRAPPING)):
            break
        start = end + 1
    return text[start:].lstrip(SPACE)


def _is_wrapped_token(text: str, wrapping: str) -> bool:
    opens_with_token = _TOKEN.match(text.lstrip(wrapping)) is not None
    return opens_with_token and not _TOKEN.sub("", text).strip(wrapping)


def _is_only_token(text: str) -> bool:
    unlabelled = _FENCE_LABEL.sub("", text)
    if envelope := _ONE_KEY_OBJECT.fullmatch(unlabelled.strip(WRAPPING_ALONE)):
        unlabelled = envelope[1]
    return _is_wrapped_token(text, WRAPPING_ALONE) or _is_wrapped_token(unlabelled, WRAPPING_ALONE)


def _without_closing_token(text: str) -> str:
    tail = _REVERSED_TAIL.match(text[::-1])
    tail_start = len(text) - (tail.end() if tail else 0)
    gap_start = max(tail_start - 1, 0)  # One more, to take in a "!" or a "?".
    for token in _TOKEN.finditer(text, tail_start):
        kept = _kept_before_token(text[gap_start : token.start()], text[-1])
        if kept is not None:
            if ends_in_code(text[: token.start() + 1]):
                return text
            return (text[:gap_start] + kept).rstrip(SPACE)
        gap_start = token.end()
    return text


def _kept_before_token(gap: str, last_character: str) -> str | None:
    """Return what stays of the text before a final token, or None if that token is only a word."""
    earlier, newline, line = gap.rpartition("\n")
    if newline:
        return None if _BULLET.match(line) else earlier
    gap = gap.rstrip(SPACE)
    if not gap.endswith(tuple(OPENING_BRACKETS)):
        return None
    kept = gap[:-1].removesuffix("\\")
    if last_character in _EMPHASIS:
        kept = kept.rstrip(_EMPHASIS)
    sentence = kept.rstrip(SPACE).rstrip(_CLOSERS + _EMPHASIS)
    return kept if sentence and ends_sentence(sentence[-1]) else None
