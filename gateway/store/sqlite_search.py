"""The search index on SQLite: the FTS5 table ``search_terms``, with the numbers of the entries."""

from collections.abc import Sequence

from .database import marks, transaction
from .search import IndexRow, SearchIndex

_PAGES_MERGED_AT_ONCE = 64


class SqliteIndex(SearchIndex):
    """FTS5 stems the terms, and splits them only at spaces."""

    def _insert(self, rows: Sequence[IndexRow]) -> None:
        for *entry, terms in rows:
            self._db.execute(f"INSERT INTO search_entries VALUES ({marks(len(entry))})", entry)
            insert = "INSERT INTO search_terms (rowid, terms) VALUES (?, ?)"
            self._db.execute(insert, (entry[0], terms))

    def _with_term(self, term: str, where: str, values: Sequence[object], most: int) -> str | None:
        query = (  # CROSS JOIN keeps SQLite from looking the term up once for every entry.
            "SELECT group_concat(seq) FROM (SELECT seq FROM search_terms t"
            " CROSS JOIN search_entries e ON e.seq = t.rowid"
            f" WHERE search_terms MATCH ? AND {where} ORDER BY t.rowid DESC LIMIT ?)"
        )
        # A term has only letters and digits, and FTS5's operators are in capitals.
        found: str | None = self._reader.execute(query, (term, *values, most)).fetchone()[0]
        return found

    async def purge(self) -> None:
        # FTS5 only marks a row's terms as deleted, until the parts of its index are merged.
        pages = -_PAGES_MERGED_AT_ONCE  # A negative number begins a merge of all parts.
        while await self._merge(pages):
            pages = _PAGES_MERGED_AT_ONCE

    @transaction
    def _merge(self, pages: int) -> bool:
        """Do some of a merge, and return whether there was anything to do."""
        (before,) = self._db.execute("SELECT total_changes()").fetchone()
        merge = "INSERT INTO search_terms (search_terms, rank) VALUES ('merge', ?)"
        self._db.execute(merge, (pages,))
        return bool(self._db.execute("SELECT total_changes()").fetchone()[0] > before + 1)
