"""Measuring text that may be in English, Chinese or both."""

import re

from ...core import Language

_HAN = r"[\u3400-\u9fff]"
_WORD = re.compile(
    rf"{_HAN}|[\u3040-\u30ff]|[^\W\u3040-\u30ff\u3400-\u9fff]+(?:['’.,-][A-Za-z0-9]+)*"
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_RUN = 8
_REPEATED_SHARE = 0.3


def word_count(text: str) -> int:
    """Count words. A Chinese character counts as one, as it does in word processors."""
    return len(_WORD.findall(text))


def is_in(language: Language, text: str) -> bool:
    """Return whether a text is mostly in a language, allowing for borrowed technical terms."""
    words = _WORD.findall(_CODE.sub(" ", text))
    letters = [word for word in words if not word[0].isdigit()]
    if len(letters) < 10:
        return True
    share = sum(bool(re.match(_HAN, word)) for word in letters) / len(letters)
    return share >= 0.4 if language == "zh" else share <= 0.3


def repeats(text: str, other: str) -> bool:
    """Return whether a good part of ``text`` appears word for word in ``other``."""
    runs = _runs(text)
    return bool(runs) and len(runs & _runs(other)) / len(runs) >= _REPEATED_SHARE


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text.casefold())
    return {tuple(words[start : start + _RUN]) for start in range(len(words) - _RUN + 1)}
