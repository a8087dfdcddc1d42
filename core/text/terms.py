"""Text as search terms. Chinese has no spaces, so every pair of characters is a term."""

import re
import unicodedata
from dataclasses import dataclass

_HAN = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_RUNS = re.compile(f"[{_HAN}]+")
_WORDS = re.compile(rf"[^\W_{_HAN}]+")
_HAN_FILLER = re.compile("为什么|什么|如何|怎么样?|怎样|哪些|以及|关于|[的了和与及或吗呢]")
_FILLER = re.compile(
    "a|about|an|and|are|as|at|be|between|by|can|do|does|for|from|has|have|how|i|in|into|is|it|its|"
    "of|on|or|s|should|that|the|their|these|this|to|vs|was|were|what|when|which|who|why|with"
)
_LONGEST_QUERY = 1000


@dataclass(frozen=True)
class QueryUnit:
    """A word or a Chinese character of a query. A text has it if it has any of its terms."""

    terms: tuple[str, ...]
    """One that ends in ``*`` stands for every term that begins so."""
    words: float = 1
    is_han: bool = False


def indexed_text(text: str) -> str:
    """Return text as it is indexed, with Chinese split into overlapping pairs of characters.

    Every character starts a term, even the last of a run, so that a prefix query finds it.
    """
    return _RUNS.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", _folded(text))


def query_units(query: str) -> list[QueryUnit]:
    """Split a query into its distinct units, leaving out filler words."""
    query = _folded(query[:_LONGEST_QUERY])
    words = _WORDS.findall(query)
    units = [QueryUnit((word,)) for word in words if not _FILLER.fullmatch(word)]
    for run in _RUNS.findall(query):
        for part in _HAN_FILLER.split(run) if len(run) > 2 else [run]:
            units += _characters(part, alone=part == run)
    return list(dict.fromkeys(units))


def _characters(run: str, alone: bool) -> list[QueryUnit]:
    if len(run) == 1:
        return [QueryUnit((f"{run}*",), 1 if alone else 0.5, is_han=True)]
    pairs, words = _pairs(run), 1 if len(run) == 2 else 0.5
    # Counting characters, not pairs, spares a passage the pairs that straddle two words.
    return [
        QueryUnit(tuple(pairs[max(at - 1, 0) : at + 1]), words, is_han=True)
        for at in range(len(run))
    ]


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
