"""Copying a SQLite store, with its histories, into an empty PostgreSQL one. This blocks."""

import sqlite3
from collections import Counter

from ..base.errors import GatewayError
from ..base.home import Home
from ..conversations import history
from ..store import OutboxItem
from ..store.records import load
from ..store.sql import UNFINISHED
from .connection import Connection, to_stored
from .histories import StoredHistories
from .schema import queue_unfinished
from .store import chat_of

_NUMBERED = ("messages", "transcript", "outbox")


def copy_store(source: sqlite3.Connection, home: Home, target: Connection) -> Counter[str]:
    """Copy everything or nothing, and return how many rows of each kind were copied."""
    query = (
        "SELECT name FROM sqlite_master"
        " WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'search%'"
    )
    tables, copied = [name for (name,) in source.execute(query)], Counter[str]()
    with target.transaction():
        target.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        target.execute(f"LOCK TABLE {', '.join(tables)}")
        if used := next(
            (each for each in tables if target.execute(f"SELECT 1 FROM {each} LIMIT 1").rowcount),
            None,
        ):
            raise GatewayError(
                f"the database has {used} already; copy into a new one, before any daemon uses it"
            )
        for table in tables:
            rows = source.execute(f"SELECT * FROM {table}")
            columns = ", ".join(column[0] for column in rows.description)
            with target.raw.cursor().copy(f"COPY {table} ({columns}) FROM STDIN".encode()) as copy:
                for row in rows:
                    copy.write_row(to_stored(list(row)))
                    copied[table] += 1
        # Each engine has an index of its own kind, so the first daemon builds it again.
        target.execute("UPDATE transcript SET index_done = NULL WHERE index_done = 1")
        stored = StoredHistories(target, home.histories)
        for path in history.files_in(home.histories):
            stored.save(path.name, history.length(path))
            copied["histories"] += 1
        _hand_over(source, target)
    return copied


def _hand_over(source: sqlite3.Connection, target: Connection) -> None:
    """Leave unfinished work as node 0's, which counts as dead, for the first daemon to take."""
    used = dict(source.execute("SELECT name, seq FROM sqlite_sequence").fetchall())
    for table in _NUMBERED:
        last = f"greatest((SELECT max(seq) FROM {table}), ?, 1)"
        target.execute(f"SELECT setval('{table}_seq_seq', {last})", (used.get(table, 0),))
    for key, body in source.execute("SELECT key, body FROM outbox"):
        target.execute(
            "UPDATE outbox SET node = 0, chat = ? WHERE key = ?",
            (chat_of(load(OutboxItem, body).to), key),
        )
    target.execute(
        f"INSERT INTO claims (key, node) SELECT DISTINCT session_key, 0 FROM messages"
        f" WHERE {UNFINISHED}"
    )
    queue_unfinished(target)
