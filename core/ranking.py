"""The terms of chat messages and of queries, and how the messages that have them are ranked.

The store's index only says which entries have a term, so both engines rank alike. The score is
BM25 with each term counted once. An entry that lacks a term gets part of it from a neighbour,
because an answer seldom repeats the words of its question.
"""

import heapq
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter

from .text.terms import indexed_text, query_units

MOST_CHARACTERS = 50_000
"""How much of a message is indexed."""
NEIGHBOUR_WEIGHTS = (0.6, 0.5, 0.3, 0.3)
"""By distance, which covers two exchanges on each side."""

_MOST_TERMS = 32
_LONGEST_TERM = 64
_MOST_CANDIDATES = 5000
_SEEDS = 100
_LENGTH_WEIGHT = 0.2
_TERM = re.compile(r"[^\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
# People ask about conversations in words that say nothing of their subject.
_CONVERSATIONAL = re.compile(
    "am|any|been|but|could|d|did|had|he|her|him|his|if|ll|m|me|my|our|re|she|so|t|them|there|they|"
    "us|ve|we|where|will|would|you|your|我们|你们|[我你他她它是在有吧啊][*]"
)


def terms_of_text(text: str) -> list[str]:
    """Return the terms under which a message is indexed. They hold only letters and digits."""
    words = _TERM.findall(_without_accents(indexed_text(text[:MOST_CHARACTERS])))
    return [word[:_LONGEST_TERM] for word in words]


def terms_of_query(query: str) -> list[str]:
    """Return a query's distinct terms. Common words count only if it has no others."""
    terms = [
        word[:_LONGEST_TERM] + ("*" if term.endswith("*") else "")
        for unit in query_units(query)
        for term in unit.terms
        for word in _TERM.findall(_without_accents(term))
    ]
    telling = [term for term in terms if not _CONVERSATIONAL.fullmatch(term)]
    return list(dict.fromkeys(telling or terms or terms_of_text(query[:1000])))[:_MOST_TERMS]


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))


class Ranking:
    """Ranks entries, known by their numbers, for one query. Of equals, the later one wins."""

    def __init__(self, entries_by_term: Sequence[set[int]], total: int) -> None:
        """``total`` is the number of entries that could have been found."""
        self._terms = [
            (math.log(1 + (max(total - len(entries), 0) + 0.5) / (len(entries) + 0.5)), entries)
            for entries in sorted(filter(None, entries_by_term), key=len)
        ]

    def has_term(self, entry: int) -> bool:
        return any(entry in entries for _, entries in self._terms)

    def seeds(self) -> list[int]:
        """Return the entries that match best by themselves, whose neighbours are worth a look."""
        candidates = set[int]()
        for _, entries in self._terms:
            # A common term only adds to the entries of rarer ones, which bounds the work.
            if not candidates or len(candidates) + len(entries) <= _MOST_CANDIDATES:
                candidates |= entries
        # Whole sets are split, because a loop over their entries would keep the event loop waiting.
        groups = [(0.0, candidates)]
        for weight, entries in self._terms:
            split = (((s + weight, each & entries), (s, each - entries)) for s, each in groups)
            groups = [group for pair in split for group in pair if group[1]]
        seeds: list[int] = []
        for _, each in sorted(groups, key=itemgetter(0), reverse=True):
            seeds += sorted(each, reverse=True)[: _SEEDS - len(seeds)]
        return seeds

    def best(
        self, runs: Sequence[Sequence[int]], lengths: Mapping[int, int], limit: int
    ) -> list[int]:
        """Return the best entries in ``runs``, each of which is a seed amid its neighbours."""
        near: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for run in runs:
            for at, entry in enumerate(run):
                near[entry][entry] = 1
                for other, share in zip(run[at + 1 :], NEIGHBOUR_WEIGHTS, strict=False):
                    near[entry][other] = near[other][entry] = share
        usual = max(sum(lengths.values()) / max(len(lengths), 1), 1)
        scores, found = dict.fromkeys(near, 0.0), set[int]()
        for weight, entries in self._terms:
            shares: dict[int, float] = {}
            for entry in (having := entries.intersection(near)):
                # A long message has many words by chance. A short one gains nothing by it.
                fit = 1 / (1 + _LENGTH_WEIGHT * max(lengths.get(entry, 0) / usual - 1, 0))
                for other, share in near[entry].items():
                    if share * fit > shares.get(other, 0):
                        shares[other] = share * fit
            for entry, share in shares.items():
                scores[entry] += weight * share
            found |= having
        if len(self._terms) > 1:  # It may be a question, whose answer has none of its words.
            matched = ((run, at) for run in runs for at, entry in enumerate(run) if entry in found)
            found |= {each for run, at in matched for each in run[at + 1 : at + 3]}
        return heapq.nlargest(limit, found, key=lambda entry: (scores[entry], entry))
