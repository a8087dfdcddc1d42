"""Masking secrets in what a model or a plugin says, the same way in a stream and a whole text."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..messages import well_formed

MASK = "********"

# A secret that could be a word or a number in any sentence, such as "postgres" or "123456".
# Masking it everywhere would spoil answers, and the gaps would give it away.
_ORDINARY = re.compile(r"[A-Za-z][a-z]{0,12}|[A-Z]{1,13}|\d{1,8}")
_INTRODUCES_SECRET = re.compile(
    r"(?:://[^/:@\s]*:"
    r"""|(?:token|secret|password|key|密码|密钥)["'*`]*(?: ?[:=：是]| is)[ "'*`]*)\Z""",
    re.IGNORECASE,
)
_INTRODUCTION_LENGTH = 80

# Rendering drops these marks and a link's address, which joins the text on both sides of them.
_MARKS = "*_~`\\[\u00ad\u200b\u200c\u200d\u2060\ufeff"
_UNIT = re.compile(r"&#?\w{1,8};|\]\([^)\s]{0,200}\)|.", re.DOTALL)
_UNFINISHED_UNIT = re.compile(r"(?:&#?\w{0,8}|\](?:\([^)\s]{0,200})?)?\Z")
_MARKUP_OR_END = rf"[{re.escape(_MARKS)}&\]]|\Z"
_MOST_MARKUP = 1000

_NO_MATCH, _UNDECIDED = 0, -1


class SecretMask:
    """Masks a fixed set of secrets, even where Markdown stands between their characters.

    One that looks like an ordinary word is masked only where the text presents it as a secret, as
    in ``password: postgres`` or in a URL.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        """Each secret must have at least three characters."""
        self._secrets = sorted(set(secrets), key=len, reverse=True)
        self._ordinary = set(filter(_ORDINARY.fullmatch, self._secrets))
        beginnings = {
            f"{a}(?:{b}(?:{c}|{_MARKUP_OR_END})|{_MARKUP_OR_END})"
            for a, b, c in (map(re.escape, secret[:3]) for secret in self._secrets)
        }
        self._candidate = re.compile("|".join([*sorted(beginnings), r"&(?:#\w|#?\Z)"]))

    def __call__(self, text: str) -> str:
        return self.read(text, 0, is_last=True)[0]

    def within(self, value: Any) -> Any:
        """Return a JSON value with every string masked."""
        return masked_within(value, self)

    def occurs_in(self, data: bytes) -> bool:
        """Return whether a file's content holds a secret that is no ordinary word."""
        telling = (secret for secret in self._secrets if secret not in self._ordinary)
        return any(secret.encode(errors="replace") in data for secret in telling)

    def read(self, text: str, start: int, *, is_last: bool) -> tuple[str, int]:
        """Mask a text from ``start`` as far as that can be decided. Also return how far that is."""
        kept, position = list[str](), start
        while found := self._candidate.search(text, position):
            end = self._secret_end(text, found.start(), is_last)
            if end == _UNDECIDED:
                return "".join([*kept, text[start : found.start()]]), found.start()
            if end == _NO_MATCH:
                position = found.start() + 1
            else:
                kept += [text[start : found.start()], MASK]
                start = position = end
        return "".join([*kept, text[start:]]), len(text)

    def _secret_end(self, text: str, start: int, is_last: bool) -> int:
        for secret in self._secrets:
            if text[start] not in (secret[0], "&"):
                continue
            match = _word_end if secret in self._ordinary else _rendered_end
            if end := match(secret, text, start, is_last):
                return end
        return _NO_MATCH


class SecretFilter:
    """Masks one streaming text. It holds back only an end that could begin a secret."""

    def __init__(self, mask: SecretMask) -> None:
        self._mask = mask
        self._before = ""
        self._held = ""

    def feed(self, text: str) -> str:
        """Take the next piece, and return the text that is now safe to show."""
        text = self._before + self._held + text
        shown, end = self._mask.read(text, len(self._before), is_last=False)
        self._before, self._held = text[max(0, end - _INTRODUCTION_LENGTH) : end], text[end:]
        return shown

    def finish(self) -> str:
        """Return the text still held back."""
        return self._mask.read(self._before + self._held, len(self._before), is_last=True)[0]


def masked_within(value: Any, mask: Callable[[str], str]) -> Any:
    """Apply a mask to every string in a JSON value, before escapes can disguise a secret."""
    if isinstance(value, Mapping):
        return {masked_within(key, mask): masked_within(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked_within(item, mask) for item in value]
    return mask(well_formed(value)) if isinstance(value, str) else value


def _word_end(word: str, text: str, start: int, is_last: bool) -> int:
    """Return where a word ends, if it stands whole at ``start`` and is introduced as a secret."""
    end = start + len(word)
    if not word.startswith(text[start:end]) or re.match("[A-Za-z0-9]", text[end : end + 1]):
        return _NO_MATCH
    if not _INTRODUCES_SECRET.search(text, max(0, start - _INTRODUCTION_LENGTH), start):
        return _NO_MATCH
    if end >= len(text) and not is_last:
        return _UNDECIDED
    return end if end <= len(text) else _NO_MATCH


def _rendered_end(secret: str, text: str, start: int, is_last: bool) -> int:
    """Return where a secret ends, if the text from ``start`` on is it or would render as it."""
    written = text[start : start + len(secret)]
    if written == secret:
        return start + len(secret)
    if secret.startswith(written) and not is_last:
        return _UNDECIDED
    position, matched = start, 0
    while matched < len(secret):
        if not is_last and _UNFINISHED_UNIT.match(text, position):
            return _UNDECIDED
        if not (unit := _UNIT.match(text, position)):
            return _NO_MATCH
        position = unit.end()
        if html.unescape(unit[0]) == secret[matched]:
            matched += 1
        elif not (unit[0] in _MARKS or unit[0].startswith("](")):
            return _NO_MATCH
        if position - start > len(secret) + _MOST_MARKUP:
            return _NO_MATCH
    return position
