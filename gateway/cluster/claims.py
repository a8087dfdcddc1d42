"""Fencing: which daemon holds a conversation, and under which number.

Procrastinate hands a silent daemon's job to another, but cannot keep the first from writing when it
wakes. So a job takes a claim with a new number, which every write of its turns checks.

A conversation with queued messages always has a job or a claim. Whoever ends a claim queues a job
if messages are left, so a message that arrives during a claim needs no job of its own.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import anyio

from ...core import Message, Result
from ...core.endings import Ending
from ..base.errors import StoreDamaged
from ..queue.coordinator import Arrival, QueueEntry
from ..store import Pending
from ..store.database import transaction
from ..store.records import dump, load
from ..store.sql import UNFINISHED
from .jobs import defer
from .liveness import CONVERSATION_LOCKS, LIVING, SETTLED, is_dead
from .store import Hold, PostgresStore

_QUEUED = f"{UNFINISHED} AND runner IS NULL"


@dataclass(frozen=True, slots=True)
class Work:
    """What has been stored for this daemon, beyond the messages that it has open."""

    queued: list[Pending]
    immediate: list[Pending]
    stops: dict[str, str]
    """By message id, how a turn was asked to end."""
    lost: set[str]
    """The conversations that this daemon has lost by being taken for dead."""


class Claims:
    """The cluster's queries about who runs what. They share the store's connection."""

    def __init__(self, store: PostgresStore) -> None:
        self._store = store
        self._db = store.connection
        self._node = store.node

    @transaction
    def admit(self, arrival: Arrival) -> bool:
        """Store a message and see that a daemon takes it. Return False if its id is known."""
        message = arrival.pending.message
        key = message.session_key
        self._lock(key)
        if not self._store.insert_message(message, arrival.values, arrival.pending.change):
            return False
        unfinished, queued = self._db.execute(
            "SELECT count(*), count(*) FILTER (WHERE session_key = ? AND runner IS NULL)"
            f" FROM messages WHERE {UNFINISHED} AND id <> ?",
            (key, message.id),
        ).fetchone()
        if refusal := arrival.refusal(unfinished, queued):
            raise refusal
        holder = self._living_holder(key)
        if arrival.immediate:
            # A command may concern the running turn. An answer needs only the question, known here.
            runner = holder if holder and arrival.is_command else self._node
            self._db.execute("UPDATE messages SET runner = ? WHERE id = ?", (runner, message.id))
        elif not holder:
            defer(self._db, key)
        self._store.publish("work", [key, arrival.immediate])
        return True

    @transaction
    def claim(self, key: str, scope: anyio.CancelScope) -> Hold | None:
        """Claim a conversation, and fetch its history. ``scope`` is cancelled if it is lost.

        Return None if nothing is queued there, or if a living daemon is still at work on it. The
        second happens after a database restart, which stops the workers but not their turns.
        """
        self._lock(key)
        if self._living_holder(key) not in (None, self._node):
            return None
        taken_over = bool(self._db.execute("DELETE FROM claims WHERE key = ?", (key,)).rowcount)
        if not self._has_queued(key):
            return None
        insert = "INSERT INTO claims (key, node) VALUES (?, ?) RETURNING attempt"
        (attempt,) = self._db.execute(insert, (key, self._node)).fetchone()
        self._store.histories.fetch(self._store.history_file(key))
        if taken_over:
            self._store.publish("work", [key, False])
        hold = self._store.holds[key] = Hold(attempt, scope, taken_over)
        return hold

    @transaction
    def release(self, key: str, hold: Hold) -> None:
        """End a claim between two turns."""
        self._lock(key)
        delete = "DELETE FROM claims WHERE key = ? AND attempt = ?"
        if self._db.execute(delete, (key, hold.attempt)).rowcount and self._has_queued(key):
            defer(self._db, key)

    @transaction
    def give_up(self, key: str) -> None:
        """Leave a conversation as a crash would, with a job for whoever takes it over."""
        self._db.execute("UPDATE claims SET node = 0 WHERE key = ? AND node = ?", (key, self._node))
        defer(self._db, key)

    @transaction
    def adopt_from_the_dead(self) -> None:
        """Take the immediate messages of dead daemons, and queue a job for each of their claims."""
        self._db.execute(
            f"UPDATE messages SET runner = ? WHERE {UNFINISHED} AND runner IS NOT NULL"
            f" AND {is_dead('runner')}",
            (self._node,),
        )
        # The claim stays as the mark of a crash, and node 0 says that its job has been queued.
        orphan = f"UPDATE claims SET node = 0 WHERE node <> 0 AND {is_dead('node')} RETURNING key"
        for (key,) in self._db.execute(orphan).fetchall():
            defer(self._db, key)

    def _lock(self, key: str) -> None:
        # Numbers from a sequence can become visible out of order, unless the writers take turns.
        self._db.execute("SELECT pg_advisory_xact_lock(?, hashtext(?))", (CONVERSATION_LOCKS, key))

    def _living_holder(self, key: str) -> int | None:
        query = f"SELECT node FROM claims WHERE key = ? AND NOT {is_dead('node')}"
        row = self._db.execute(query, (key,)).fetchone()
        return row[0] if row else None

    def _has_queued(self, key: str) -> bool:
        query = f"SELECT 1 FROM messages WHERE session_key = ? AND {_QUEUED} LIMIT 1"
        return bool(self._db.execute(query, (key,)).rowcount)

    @transaction
    def work(self, held: dict[str, Hold], known: list[str]) -> Work:
        """Return what is new for the conversations held here, given the ids that are open here."""
        claims = self._db.execute(
            "SELECT key, attempt FROM claims WHERE key = ANY(?) AND node = ?", ([*held], self._node)
        )
        kept = [key for key, attempt in claims if held[key].attempt == attempt]
        stops = self._db.execute(
            f"SELECT id, stopping FROM messages WHERE {UNFINISHED} AND stopping IS NOT NULL"
            " AND (session_key = ANY(?) OR runner = ?)",
            (kept, self._node),
        ).fetchall()
        read = self._store.read_pending
        return Work(
            read("runner IS NULL AND session_key = ANY(?) AND id <> ALL(?)", kept, known),
            read("runner = ? AND id <> ALL(?)", self._node, known),
            dict(stops),
            set(held) - set(kept),
        )

    @transaction
    def request_stops(self, endings: Mapping[str, Ending]) -> bool:
        """Ask whichever daemon gets these messages to stop them. Return whether any is open."""
        query = (
            "UPDATE messages SET stopping = coalesce(stopping, ?)"
            f" WHERE id = ? AND {UNFINISHED} RETURNING session_key, runner IS NOT NULL"
        )
        found = {
            row for id, each in endings.items() for row in self._db.execute(query, (dump(each), id))
        }
        for row in found:
            self._store.publish("work", list(row))
        return bool(found)

    @transaction
    def entries(self, key: str) -> list[QueueEntry]:
        """Return a conversation's queue. Its first message counts as running if it is claimed."""
        is_claimed = bool(self._db.execute("SELECT 1 FROM claims WHERE key = ?", (key,)).rowcount)
        rows = self._db.execute(
            f"SELECT body, stopping FROM messages WHERE session_key = ? AND {_QUEUED} ORDER BY seq",
            (key,),
        )
        return [
            QueueEntry(load(Message, body), is_claimed and index == 0, stopping is not None)
            for index, (body, stopping) in enumerate(rows)
        ]

    @transaction
    def line(self) -> list[Message]:
        """Return the first message of each conversation that no daemon has taken, in order."""
        rows = self._db.execute(
            "SELECT body FROM messages WHERE seq IN (SELECT min(seq) FROM messages"
            f" LEFT JOIN claims ON key = session_key WHERE key IS NULL AND {_QUEUED}"
            " GROUP BY session_key) ORDER BY seq"
        )
        found = []
        for (body,) in rows:
            with suppress(StoreDamaged):  # Whoever takes it up deals with it.
                found.append(load(Message, body))
        return found

    @transaction
    def is_running(self, id: str) -> bool:
        query = (
            "SELECT 1 FROM messages m JOIN claims ON key = session_key WHERE id = ? AND seq ="
            f" (SELECT min(seq) FROM messages WHERE session_key = m.session_key AND {_QUEUED})"
        )
        return bool(self._db.execute(query, (id,)).rowcount)

    @transaction
    def running(self) -> list[Message]:
        rows = self._db.execute(
            "SELECT body FROM messages WHERE seq IN (SELECT min(seq) FROM messages"
            f" JOIN claims ON key = session_key WHERE {_QUEUED} GROUP BY key)"
        )
        return [load(Message, body) for (body,) in rows]

    @transaction
    def counts(self) -> tuple[int, int]:
        """Return how many messages are running, and how many are waiting."""
        running, unfinished = self._db.execute(
            "SELECT count(DISTINCT key), count(*) FROM messages"
            f" LEFT JOIN claims ON key = session_key WHERE {UNFINISHED}"
        ).fetchone()
        return running, unfinished - running

    @transaction
    def is_served_elsewhere(self, ids: list[str]) -> bool:
        """Return whether another daemon is on its way to the outcome of any of these messages."""
        query = (
            "SELECT 1 FROM messages LEFT JOIN claims ON key = session_key WHERE id = ANY(?)"
            f" AND {UNFINISHED} AND coalesce(runner, node) IN ({LIVING} AND objid <> ?::oid)"
        )
        return bool(self._db.execute(query, (ids, self._node)).rowcount)

    @transaction
    def results(self, ids: Collection[str]) -> list[Result]:
        """Return the results of those of the messages that have one."""
        rows = self._db.execute(
            "SELECT result FROM messages WHERE id = ANY(?) AND result IS NOT NULL", (list(ids),)
        )
        return [load(Result, text) for (text,) in rows]

    @transaction
    def living(self) -> set[str] | None:
        """Return the daemons that are alive, or None while that cannot be told."""
        is_settled = self._db.execute(f"SELECT {SETTLED}").fetchone()[0]
        return {str(node) for (node,) in self._db.execute(LIVING)} if is_settled else None
