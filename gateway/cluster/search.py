"""The search index on PostgreSQL: a ``tsvector`` in each row of ``search_entries``."""

from collections.abc import Sequence

from ..store.database import marks
from ..store.search import IndexRow, SearchIndex

# PostgreSQL's parser is left out, because what it takes for a letter depends on the locale.
# The stemmer has nothing for a stop word, which is then kept as it is.
_STEM = "coalesce((ts_lexize('english_stem', term))[1], term)"


class PostgresIndex(SearchIndex):
    """Any daemon may index. Each passes over the entries that another is working on."""

    _SKIP_LOCKED = "FOR UPDATE OF t SKIP LOCKED"

    def _plan_for_batch(self) -> None:
        # After an upgrade it has no statistics, and would sort all that waits for every batch.
        self._reader.execute("SET LOCAL enable_sort = off; SET LOCAL jit = off")

    def _insert(self, rows: Sequence[IndexRow]) -> None:
        vector = f"array_to_tsvector(ARRAY(SELECT {_STEM} FROM string_to_table(column8, ' ') term))"
        values = ", ".join(f"({marks(len(row))})" for row in rows)
        self._db.execute(
            "INSERT INTO search_entries SELECT column1, column2, column3, column4, column5,"
            f" column6, column7, {vector} FROM (VALUES {values}) given",
            [value for row in rows for value in row],
        )

    def _with_term(self, term: str, where: str, values: Sequence[object], most: int) -> str | None:
        stem = f"SELECT (quote_literal({_STEM}) || ?)::tsquery FROM CAST(? AS text) term"
        query = (  # The sum keeps PostgreSQL from reading the whole table in its key's order.
            "SELECT string_agg(seq::text, ',') FROM (SELECT seq FROM search_entries e"
            f" WHERE terms @@ ({stem}) AND {where} ORDER BY seq + 0 DESC LIMIT ?) latest"
        )
        wanted = (":*" if term.endswith("*") else "", term.removesuffix("*"))
        found: str | None = self._reader.execute(query, (*wanted, *values, most)).fetchone()[0]
        return found
