"""The two languages the gateway speaks, and how it picks one."""

import re
from dataclasses import dataclass
from typing import Literal

Language = Literal["en", "zh"]

_HAN = re.compile(r"[\u3400-\u9fff]")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
_SAMPLE = 2000


@dataclass(frozen=True, slots=True)
class Phrase:
    """One sentence in both languages, with ``str.format`` fields."""

    en: str
    zh: str

    def __call__(self, language: Language, /, **fields: object) -> str:
        return (self.zh if language == "zh" else self.en).format(**fields)


def language_of(text: str, otherwise: Language = "en") -> Language:
    """Guess a text's language. Return ``otherwise`` if it gives no clue, as a bare "ok" does."""
    sample = text[:_SAMPLE]
    han, words = len(_HAN.findall(sample)), len(_LATIN_WORD.findall(sample))
    if han and han * 2 >= words:
        return "zh"
    return "en" if words > 2 and not sample.startswith("/") else otherwise
