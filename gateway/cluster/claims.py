"""Which daemon runs which message: the half of the shared store that the inbox uses."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ...core import Message, Refused, Result
from ..base.home import Home
from ..pi import history
from ..store import Pending, Values
from ..store.records import load
from ..store.sql import UNFINISHED, SqlStore, transaction
from . import histories
from .connection import DEAD_AFTER_SECONDS, Connection
from .peers import CHANNEL, envelopes
from .queue import defer, lock_of
from .schema import CONVERSATION_LOCKS, NODE_LOCKS

_LIVING = (
    f"SELECT objid::integer FROM pg_locks WHERE locktype = 'advisory' AND classid = {NODE_LOCKS}"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
# Just after the database has started, nobody has had the time to show that they are alive.
_SETTLED = f"pg_postmaster_start_time() < now() - interval '{DEAD_AFTER_SECONDS} s'"
_IN_LINE = f"{UNFINISHED} AND runner IS NULL"
_COPIES_REMEMBERED = 10_000


def is_dead(column: str) -> str:
    """SQL that tells whether a column holds the number of a dead node."""
    return f"({column} = 0 OR ({_SETTLED} AND {column} NOT IN ({_LIVING})))"


@dataclass(frozen=True, slots=True)
class Claim:
    taken_over: bool
    """From a daemon that may have been in the middle of a turn."""
    history_name: str
    """Set if the file had to be written anew."""


@dataclass(frozen=True, slots=True)
class Work:
    """What this daemon has to take up, beyond the messages that it has open."""

    in_line: list[Pending]
    at_once: list[Pending]
    stops: dict[str, str]
    lost: set[str]


class ClaimStore(SqlStore):
    _LAST_POSITION = "SELECT last_value FROM messages_seq_seq"

    def __init__(
        self, db: Connection, thread: ThreadPoolExecutor, url: str, node: int, home: Home
    ) -> None:
        super().__init__(db, thread)
        self.url = url
        self.node = node
        self.connection = db
        self.on_fenced: Callable[[Message | None, str], object] = lambda message, key: None
        self._home = home
        self._attempts: dict[str, int] = {}
        self._copies: dict[str, tuple[int, int]] = {}
        """The version of each history file here that is known to equal the stored one."""

    def _transaction(self) -> AbstractContextManager[object]:
        return self.connection.transaction()

    def _tell(self, topic: str, payload: object) -> None:
        """The others hear it if and when the transaction commits."""
        for envelope in envelopes(self.node, topic, payload):
            self._db.execute("SELECT pg_notify(?, ?)", (CHANNEL, envelope))

    def _lock(self, key: str) -> None:
        # Numbers from a sequence can become visible out of order, unless the writers take turns.
        self._db.execute("SELECT pg_advisory_xact_lock(?, hashtext(?))", (CONVERSATION_LOCKS, key))

    @transaction
    def admit(
        self,
        message: Message,
        values: Values,
        at_once: str | None,
        check: Callable[[int, int], Refused | None],
    ) -> bool:
        """``accept``, with its job. ``at_once`` is ``here``, or ``holder`` for the claim's node."""
        key = message.session_key
        self._lock(key)
        if not self._accept(message, values):
            return False
        unfinished, in_line = self._db.execute(
            "SELECT count(*), count(*) FILTER (WHERE session_key = ? AND runner IS NULL)"
            f" FROM messages WHERE {UNFINISHED}",
            (key,),
        ).fetchone()
        if refusal := check(unfinished - 1, in_line - 2):
            raise refusal
        if at_once:
            self._db.execute(
                "UPDATE messages SET runner = coalesce((SELECT node FROM claims WHERE key = ? AND ?"
                f" AND NOT {is_dead('node')}), ?) WHERE id = ?",
                (key, at_once == "holder", self.node, message.id),
            )
        else:
            defer(self.connection, key)
        self._tell("work", [key, bool(at_once)])
        return True

    @transaction
    def claim(self, key: str) -> Claim | None:
        """None if nothing waits there, or a living daemon is at work on it."""
        self._lock(key)
        holder = self._db.execute(
            f"SELECT node, {is_dead('node')} FROM claims WHERE key = ?", (key,)
        ).fetchone()
        if holder and holder[0] != self.node and not holder[1]:
            return None
        self._db.execute("DELETE FROM claims WHERE key = ?", (key,))
        if not self._has_line(key):
            return None
        insert = "INSERT INTO claims (key, node) VALUES (?, ?) RETURNING attempt"
        (self._attempts[key],) = self._db.execute(insert, (key, self.node)).fetchone()
        name = self._conversation(key).history_name
        path, stored = self._home.histories / name, histories.version(self.connection, name)
        if self._copies.pop(name, None) != stored or history.length(path) != stored[1]:
            histories.restore(self.connection, path)
        else:
            name = ""
        if holder:
            self._tell("work", [key, False])
        return Claim(holder is not None, name)

    @transaction
    def release(self, key: str) -> None:
        """After a turn that ended, so that the history file here is the stored one."""
        self._lock(key)
        mine = (key, self._attempts.get(key))
        if self._db.execute("DELETE FROM claims WHERE key = ? AND attempt = ?", mine).rowcount:
            if len(self._copies) > _COPIES_REMEMBERED:
                self._copies.clear()
            name = self._conversation(key).history_name
            self._copies[name] = histories.version(self.connection, name)
            if self._has_line(key):
                defer(self.connection, key)

    def forget(self, key: str) -> None:
        self._attempts.pop(key, None)

    def _has_line(self, key: str) -> bool:
        return bool(
            self._db.execute(
                f"SELECT 1 FROM messages WHERE session_key = ? AND {_IN_LINE} LIMIT 1", (key,)
            ).rowcount
        )

    @transaction
    def work(self, held: list[str], known: list[str]) -> Work:
        claims = self._db.execute("SELECT key, attempt FROM claims WHERE node = ?", (self.node,))
        kept = [
            key for key, attempt in claims if key in held and self._attempts.get(key) == attempt
        ]
        stops = f"SELECT id, stopping FROM messages WHERE {UNFINISHED} AND "
        stops += "session_key = ANY(?) AND stopping IS NOT NULL"
        return Work(
            self._pending("runner IS NULL AND session_key = ANY(?) AND id <> ALL(?)", kept, known),
            self._pending("runner = ? AND id <> ALL(?)", self.node, known),
            dict(self._db.execute(stops, (kept,)).fetchall()),
            set(held) - set(kept),
        )

    @transaction
    def line(self, key: str) -> list[Pending]:
        return self._pending("runner IS NULL AND session_key = ?", key)

    @transaction
    def ask_to_stop(self, id: str, ending: str) -> bool:
        query = (
            f"UPDATE messages SET stopping = ? WHERE id = ? AND {UNFINISHED} RETURNING session_key"
        )
        if found := self._db.execute(query, (ending, id)).fetchone():
            self._tell("work", [found[0], False])
        return bool(found)

    @transaction
    def is_running(self, id: str) -> bool:
        query = (
            "SELECT 1 FROM messages m JOIN claims ON key = session_key WHERE id = ? AND seq ="
            f" (SELECT min(seq) FROM messages WHERE session_key = m.session_key AND {_IN_LINE})"
        )
        return bool(self._db.execute(query, (id,)).rowcount)

    @transaction
    def running(self) -> list[Message]:
        rows = self._db.execute(
            "SELECT body FROM messages WHERE seq IN (SELECT min(seq) FROM messages"
            f" JOIN claims ON key = session_key WHERE {_IN_LINE} GROUP BY key)"
        )
        return [load(Message, body) for (body,) in rows]

    @transaction
    def is_served_elsewhere(self, ids: list[str]) -> bool:
        """Whether another daemon is on its way to the outcome of any of these messages."""
        query = (
            "SELECT 1 FROM messages LEFT JOIN claims ON key = session_key WHERE id = ANY(?)"
            f" AND {UNFINISHED} AND coalesce(runner, node) IN ({_LIVING} AND objid <> ?::oid)"
        )
        return bool(self._db.execute(query, (ids, self.node)).rowcount)

    @transaction
    def counts(self) -> tuple[int, int]:
        """Of running messages, and of all unfinished ones."""
        running, unfinished = self._db.execute(
            f"SELECT count(DISTINCT key), count(*) FROM messages "
            f"LEFT JOIN claims ON key = session_key WHERE {UNFINISHED}"
        ).fetchone()
        return running, unfinished

    @transaction
    def results(self, ids: Collection[str]) -> list[Result]:
        rows = self._db.execute(
            "SELECT result FROM messages WHERE id = ANY(?) AND result IS NOT NULL", (list(ids),)
        )
        return [load(Result, text) for (text,) in rows]

    @transaction
    def living(self) -> set[str] | None:
        """None while that cannot be told."""
        is_settled = self._db.execute(f"SELECT {_SETTLED}").fetchone()[0]
        return {str(node) for (node,) in self._db.execute(_LIVING)} if is_settled else None

    @transaction
    def adopt_strays(self) -> None:
        """Messages that have lost their node, or their job."""
        self._db.execute(
            f"UPDATE messages SET runner = ? WHERE {UNFINISHED} AND {is_dead('runner')} "
            " AND runner IS NOT NULL",
            (self.node,),
        )
        unclaimed = self._db.execute(
            f"SELECT DISTINCT session_key FROM messages LEFT JOIN claims ON key = session_key"
            f" WHERE {_IN_LINE} AND (node IS NULL OR {is_dead('node')})"
        ).fetchall()
        queued = {
            lock
            for (lock,) in self._db.execute(
                "SELECT lock FROM procrastinate_jobs WHERE status IN ('todo', 'doing')"
            )
        }
        for (key,) in unclaimed:
            if lock_of(key) not in queued:
                defer(self.connection, key)
