"""Putting someone else's text into Markdown so that it stays text."""

import re
import unicodedata

from .backslashes import literal_backslashes
from .latex import formula_at, likely_formula_at

_BACKTICKS = re.compile(r"`+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(
    r"[\\`*\[\]<>~|]|&(?=#?\w+;)|^(?:[-+](?= |-[- ]|$)|#(?=#* ))"
    r"|(?<![^\W_])_|_(?![^\W_])"  # One inside a word is no mark, and escaped it would be a path.
)
_MARKUP_OR_DOLLAR = re.compile(rf"{_MARKUP.pattern}|\$")
_FORMULA_START = re.compile(r"\$|\\\[")


def fenced(text: str) -> str:
    """Return text as a code block, with characters that would hide or reorder others escaped."""
    visible = "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf") and c not in "\n\t" else c
        for c in text
    )
    fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
    return f"{fence}\n{visible}\n{fence}"


def printable(text: str) -> str:
    """Remove control characters, so that text cannot move a terminal's cursor or retitle it."""
    return _CONTROL.sub("", text)


def escaped(text: str) -> str:
    """Return text as one line of Markdown in which nothing is read as markup."""
    line = " ".join(text.split())
    marked = _MARKUP.sub(r"\\\g<0>", line)
    starts = (found.start() for found in _FORMULA_START.finditer(marked))
    finders = formula_at, likely_formula_at
    has_formula = any(find(marked, at, len(marked)) for at in starts for find in finders)
    if literal_backslashes(marked) or has_formula:
        # It would pass for a path or a formula. Entities are harder to read, but never mistaken.
        return _MARKUP_OR_DOLLAR.sub(lambda found: f"&#{ord(found[0])};", line)
    return marked
