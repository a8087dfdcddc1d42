"""Search over passages, in English and Chinese. It blocks, and any thread may call it."""

import math
import sqlite3
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable

from ....core import QueryUnit, indexed_text, query_units
from .passage import Passage

# The share of a query that a passage must hold. A few passages lack most words, even on their own
# topic, while among thousands some will hold a part of any query by chance.
_FLOOR_FOR_FEW = 0.15
_FLOOR_FOR_MANY = 0.26
_MANY = 1000
# One word in common is chance, unless it is about half of the query.
_MIN_WORDS = 1.5
_SHARE_OF_ONE_WORD = 0.45
# No passage has every word of a long query, so it is scored as if it had only this many.
_PLENTY_OF_WORDS = 8


class Index:
    """An in-memory full-text index. It holds each passage once, and a lock makes it thread-safe."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self._lock = threading.Lock()
        self._passages: list[Passage] = []
        self._known: set[Passage] = set()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages"
            " USING fts5(place, text, content='', tokenize='porter unicode61')"
        )
        self.add(passages)

    def add(self, passages: Iterable[Passage]) -> None:
        """Index passages, ignoring those that are already indexed."""
        with self._lock, self._db:
            for passage in passages:
                if passage in self._known:
                    continue
                place = indexed_text(f"{passage.source} {passage.heading}")
                self._db.execute(
                    "INSERT INTO passages (rowid, place, text) VALUES (?, ?, ?)",
                    (len(self._passages), place, indexed_text(passage.text)),
                )
                self._known.add(passage)
                self._passages.append(passage)

    def search(self, query: str, limit: int) -> list[Passage]:
        """Return the passages that match enough of the query to count as evidence, best first."""
        units = query_units(query)
        with self._lock:
            if not units or not self._passages:
                return []
            relevant = self._relevant(units)
            # A query in both languages can only be met in the one that a passage is in.
            for is_han in (True, False):
                part = [unit for unit in units if unit.is_han == is_han]
                if len(part) < len(units) and sum(unit.words for unit in part) >= 3:
                    relevant |= self._relevant(part)
            terms = dict.fromkeys(term for unit in units for term in unit.terms)
            ranked = self._rows(terms, order="bm25(passages, 2, 1)")
            return [self._passages[row] for row in ranked if row in relevant][: max(limit, 0)]

    def _relevant(self, units: list[QueryUnit]) -> set[int]:
        count = len(self._passages)
        weights: defaultdict[int, float] = defaultdict(float)
        words: defaultdict[int, float] = defaultdict(float)
        whole = 0.0
        for unit in units:
            rows = self._rows(unit.terms)
            weight = unit.words * math.log(1 + count / max(len(rows), 1) + 5)
            whole += weight
            for row in rows:
                weights[row] += weight
                words[row] += unit.words
        whole *= min(1, _PLENTY_OF_WORDS / sum(unit.words for unit in units))
        floor = _FLOOR_FOR_FEW + (_FLOOR_FOR_MANY - _FLOOR_FOR_FEW) * min(1, math.log(count, _MANY))
        return {
            row
            for row, weight in weights.items()
            if weight / whole >= (floor if words[row] >= _MIN_WORDS else _SHARE_OF_ONE_WORD)
        }

    def _rows(self, terms: Iterable[str], order: str = "rowid") -> list[int]:
        select = f"SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY {order}"
        quoted = (f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"' for term in terms)
        return [row for (row,) in self._db.execute(select, [" OR ".join(quoted)])]
