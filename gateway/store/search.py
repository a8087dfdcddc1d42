"""The full-text index of the transcripts, in the SQL that both engines speak.

An entry is written with its audience, and waits in the index ``transcript_unindexed`` until its
turn has ended. It then gets a row in ``search_entries``, unless it is not to be found. The schema
deletes that row together with the entry, whether or not anything is indexing.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

from ...core import API, Address, Audience, SearchHit, SearchQuery, TranscriptEntry
from ...core.audience import audience_from_key
from ...core.pi_commands import split_slashed
from ...core.ranking import (
    MOST_CHARACTERS,
    NEIGHBOUR_WEIGHTS,
    Ranking,
    terms_of_query,
    terms_of_text,
)
from ...core.sessions import TITLE_SOURCE
from .database import Database, among, marks, transaction

NOBODY = ""
"""The audience of an entry that is not to be found."""
HIDDEN = "hidden"
"""The audience of a message whose replies are not to be found either."""

_ENTRIES_AT_ONCE = 100
_CHARACTERS_AT_ONCE = 100_000
_ENTRIES_FOR_A_TERM = 20_000
_NEIGHBOUR_CHARACTERS = 2000
_IN_TURN = "(u.session_key, u.position, u.message_id) = (t.session_key, t.position, t.message_id)"
# SQLite's substr would also cut a short text at a NUL.
_TEXT = (
    f"CASE WHEN length(text) > {MOST_CHARACTERS} THEN substr(text, 1, {MOST_CHARACTERS})"
    " ELSE text END"
)
# With EXISTS in place of the counts, PostgreSQL would read the whole table for each batch.
_WAITING = f"""
    SELECT seq, session_key, position, time, role, {_TEXT}, message_id,
        audience, author, (SELECT session FROM transcript u WHERE {_IN_TURN} AND u.role = 'user'),
        coalesce(address, (SELECT address FROM transcript u WHERE {_IN_TURN} AND u.kind <> 'sent'
            LIMIT 1)),
        role = 'system' OR suppressed IS NOT NULL
            OR (SELECT count(*) FROM transcript u WHERE {_IN_TURN} AND u.audience = '{HIDDEN}') > 0,
        (SELECT count(*) FROM transcript u WHERE {_IN_TURN} AND u.role = 'assistant') > 0
    FROM transcript t WHERE index_done IS NULL AND (
        SELECT count(*) FROM messages m JOIN messages r ON r.id = coalesce(m.merged_into, m.id)
        WHERE m.id = t.message_id AND r.result IS NULL) = 0
"""


class _Waiting(NamedTuple):
    seq: int
    key: str
    position: int
    time: float
    role: str
    text: str
    message_id: str | None
    audience: str | None
    author: str | None
    session: str | None
    answered_in: str | None
    is_withheld: bool
    reached_agent: bool


class IndexRow(NamedTuple):
    """A row of ``search_entries``, followed by its terms with a space between them."""

    seq: int
    audience: str
    session_key: str
    position: int
    time: float
    session: str | None
    length: int
    terms: str


@dataclass(frozen=True, slots=True)
class Reach:
    """The entries that a search may see. Every query on ``search_entries`` goes through this."""

    audiences: Sequence[str] | None
    """None is all of them."""
    conversation: str = ""

    def sql(self, table: str = "e") -> tuple[str, list[object]]:
        """Return a condition on a table's rows, and its parameters."""
        where, values = "true", list[object]()
        if self.audiences is not None:
            where = f"{table}.audience IN ({marks(len(self.audiences)) or 'NULL'})"
            values += self.audiences
        if self.conversation:
            where += f" AND {table}.session_key = ?"
            values.append(self.conversation)
        return where, values


class SearchIndex(ABC):
    """Reads on ``reader``, and writes on ``db`` in batches that are too short to hold a turn up."""

    _SKIP_LOCKED: ClassVar[str] = ""

    def __init__(self, db: Database, reader: Database) -> None:
        self._db = db
        self._reader = reader

    @abstractmethod
    def _insert(self, rows: Sequence[IndexRow]) -> None:
        """Add rows to the index, within a transaction. This blocks."""

    @abstractmethod
    def _with_term(self, term: str, where: str, values: Sequence[object], most: int) -> str | None:
        """Return the numbers of the latest rows ``e`` with a term, between commas. This blocks."""

    def _plan_for_batch(self) -> None:  # noqa: B027
        """Prepare the reader's transaction for finding a batch. This blocks."""

    async def purge(self) -> None:  # noqa: B027
        """Clear away what the engine still keeps of the terms of deleted rows."""

    # Indexing

    async def index_batch(self, token_channels: Container[str]) -> bool:
        """Index the latest of the entries that are waiting. Return whether any may be left."""
        batch, is_full = await self._reader.read(partial(self._prepare, token_channels))
        if batch:
            await self._write(batch)
        return is_full

    def _prepare(
        self, token_channels: Container[str]
    ) -> tuple[dict[_Waiting, IndexRow | None], bool]:
        self._plan_for_batch()
        batch, size = dict[_Waiting, IndexRow | None](), 0
        query = f"{_WAITING} ORDER BY seq DESC LIMIT {_ENTRIES_AT_ONCE}"
        for entry in map(_Waiting._make, self._reader.execute(query).fetchall()):
            batch[entry] = _row_for(entry, token_channels)
            if (size := size + len(entry.text)) > _CHARACTERS_AT_ONCE:
                return batch, True
        return batch, len(batch) == _ENTRIES_AT_ONCE

    @transaction
    def _write(self, batch: dict[_Waiting, IndexRow | None]) -> None:
        # An entry may have been edited, hidden or deleted since, or indexed by another daemon.
        query = f"{_WAITING} AND {among(each.seq for each in batch)} {self._SKIP_LOCKED}"
        same = [e for e in map(_Waiting._make, self._db.execute(query).fetchall()) if e in batch]
        if rows := [row for each in same if (row := batch[each])]:
            self._insert(rows)
        self._db.execute(f"UPDATE transcript SET index_done = 1 WHERE {among(e.seq for e in same)}")

    async def hide(self, messages: Mapping[str, str]) -> None:
        """Do as ``Search.hide``."""
        if numbers := await self._reader.read(partial(self._entries_of, messages)):
            await self._hide(numbers)
            await self.purge()

    def _entries_of(self, messages: Mapping[str, str]) -> list[int]:
        """Return the entries of some turns, with those of the requests that /retry took up."""
        ids, numbers = set(messages), list[int]()
        for id in messages:
            merged = self._reader.execute("SELECT id FROM messages WHERE merged_into = ?", (id,))
            ids.update(each for (each,) in merged)
        query = (
            "SELECT seq, message_id, CASE WHEN role = 'user' THEN substr(text, 1, 20) END"
            " FROM transcript WHERE session_key = ? ORDER BY position, seq"
        )
        for key in set(messages.values()):
            rows, last_request = self._reader.execute(query, (key,)).fetchall(), ""
            for _, id, start in (row for row in rows if row[2] is not None):
                if not (command := split_slashed(start)):
                    last_request = id
                elif command[0].lower() == "retry" and id in ids:
                    ids.add(last_request)
            numbers += (seq for seq, id, _ in rows if id in ids)
        return numbers

    @transaction
    def _hide(self, numbers: Sequence[int]) -> None:
        hide = f"UPDATE transcript SET audience = ?, index_done = 1 WHERE {among(numbers)}"
        self._db.execute(hide, (HIDDEN,))
        self._db.execute(f"DELETE FROM search_entries WHERE {among(numbers)}")

    # Searching

    async def find(self, query: SearchQuery, reach: Reach) -> list[SearchHit]:
        return await self._reader.read(partial(self._find, query, reach))

    def _find(self, query: SearchQuery, reach: Reach) -> list[SearchHit]:
        where, values = reach.sql()
        for test, instant in ((">=", query.since), ("<", query.until)):
            if instant is not None:
                where, values = f"{where} AND e.time {test} ?", [*values, instant]
        entries = f"FROM search_entries e WHERE {where}"
        if terms := terms_of_query(query.words):
            lists = (self._with_term(term, where, values, _ENTRIES_FOR_A_TERM) for term in terms)
            (total,) = self._reader.execute(f"SELECT count(*) {entries}", values).fetchone()
            ranking = Ranking([set(json.loads(f"[{each}]")) for each in lists if each], total)
            runs = list(self._runs(ranking.seeds(), reach).values())
            lengths = f"SELECT seq, length FROM search_entries WHERE {among(chain(*runs))}"
            best = ranking.best(runs, dict(self._reader.execute(lengths).fetchall()), query.limit)
            return [replace(h, matches=ranking.has_term(h.number)) for h in self._hits(best, reach)]
        if query.since is None and query.until is None:
            return []
        latest = self._reader.execute(
            f"SELECT seq {entries} ORDER BY time DESC LIMIT ?", [*values, query.limit]
        )
        return self._hits([seq for (seq,) in latest], reach)

    def _runs(self, numbers: Sequence[int], reach: Reach) -> dict[int, list[int]]:
        """Return each entry that is within reach amid such neighbours in its session, in order."""
        where, values = reach.sql("n")

        def neighbour(test: str, order: str, skipped: int) -> str:
            return (
                f"(SELECT seq FROM search_entries n WHERE {where} AND n.session_key = e.session_key"
                f" AND (n.position, n.seq) {test} (e.position, e.seq)"
                f" ORDER BY n.position {order}, n.seq {order} LIMIT 1 OFFSET {skipped})"
            )

        distances = range(len(NEIGHBOUR_WEIGHTS))
        before = ", ".join(neighbour("<", "DESC", each) for each in reversed(distances))
        after = ", ".join(neighbour(">", "ASC", each) for each in distances)
        rows = self._reader.execute(
            f"SELECT seq, {before}, seq, {after} FROM search_entries e"
            f" WHERE {among(numbers)} AND {reach.sql()[0]}",
            values * (2 * len(distances) + 1),
        ).fetchall()
        runs = {seq: [each for each in run if each is not None] for seq, *run in rows}
        query = f"SELECT seq, session FROM search_entries WHERE {among(chain(*runs.values()))}"
        session_of = dict(self._reader.execute(query).fetchall()).get
        return {
            seq: [each for each in run if session_of(each) == session_of(seq)]
            for seq, run in runs.items()
        }

    def _hits(self, numbers: Sequence[int], reach: Reach) -> list[SearchHit]:
        runs = self._runs(numbers, reach)
        rows = self._reader.execute(
            "SELECT seq, session_key, author,"
            " (SELECT session FROM search_entries e WHERE e.seq = t.seq), role,"
            f" CASE WHEN {among(numbers)} THEN {_TEXT}"
            f" ELSE substr(text, 1, {_NEIGHBOUR_CHARACTERS}) END,"
            " time, message_id, kind, address, suppressed"
            f" FROM transcript t WHERE {among(chain(*runs.values()))}"
        ).fetchall()
        entries = {row[0]: TranscriptEntry(*row[4:]) for row in rows}
        hits = {}
        for seq, key, author, session, *_ in (row for row in rows if row[0] in runs):
            run: list[Any] = [None, *runs[seq], None]
            at = run.index(seq)
            hits[seq] = SearchHit(
                number=seq,
                conversation=key,
                entry=entries[seq],
                author=author or "",
                before=entries.get(run[at - 1]),
                after=entries.get(run[at + 1]),
                session=session,
                title=self._opening(session, reach) if session else "",
            )
        return [hits[each] for each in numbers if each in hits]

    def _opening(self, session: str, reach: Reach) -> str:
        """Return the first words within reach. The session's title may be anyone's, or deleted."""
        where, values = reach.sql()
        first = (
            f"SELECT seq FROM search_entries e WHERE session = ? AND {where} ORDER BY position, seq"
        )
        query = (
            f"SELECT substr(text, 1, {TITLE_SOURCE}) FROM transcript WHERE seq = ({first} LIMIT 1)"
        )
        return "".join(text for (text,) in self._reader.execute(query, (session, *values)))

    async def hit(self, number: int, reach: Reach) -> SearchHit | None:
        """Return one entry, if it is within reach."""
        return next(iter(await self._reader.read(partial(self._hits, [number], reach))), None)

    async def is_all_within(self, key: str, reach: Reach) -> bool:
        """Return whether a conversation has messages, and all that it has is within reach."""
        where, values = reach.sql()
        own_api_chat = str(Audience("chat", str(Address(API, key))))
        query = (
            "SELECT EXISTS (SELECT 1 FROM search_entries e JOIN transcript t USING (seq)"
            f" WHERE e.session_key = ? AND role = 'user' AND {where}) AND NOT EXISTS (SELECT 1"
            f" FROM search_entries e WHERE session_key = ? AND audience <> ? AND NOT ({where}))"
        )
        parameters = (key, *values, key, own_api_chat, *values)
        return await self._reader.read(
            lambda: bool(self._reader.execute(query, parameters).fetchone()[0])
        )


def _row_for(entry: _Waiting, token_channels: Container[str]) -> IndexRow | None:
    """Return an entry's row in the index, or None if it is not to be found."""
    is_command = entry.role == "user" and not entry.reached_agent and split_slashed(entry.text)
    if entry.is_withheld or entry.audience in (NOBODY, HIDDEN) or is_command:
        return None
    audience = entry.audience or str(_audience_of_old(entry, token_channels))
    terms = terms_of_text(f"{entry.author or ''} {entry.text}")
    place = (entry.key, entry.position, entry.time, entry.session)
    return IndexRow(entry.seq, audience, *place, len(terms), " ".join(dict.fromkeys(terms)))


def _audience_of_old(entry: _Waiting, token_channels: Container[str]) -> Audience:
    chat = None
    with suppress(ValueError):
        chat = Address.parse(entry.answered_in or "")
    # The id of a message from a chat begins with its channel. A job's prompt was never shown.
    is_shown = chat and (entry.role != "user" or f"{entry.message_id}".startswith(chat.origin))
    return audience_from_key(
        entry.key, chat, was_shown_there=bool(is_shown), token_channels=token_channels
    )
