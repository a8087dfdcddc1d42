"""Looking for damage in a store from outside, whether or not a daemon has it open. This blocks."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ...core.conversation import Progress, Session
from ...core.messages import Message
from ..base.errors import StoreDamaged
from .database import Executes
from .migrations import STEPS
from .protocol import REPAIRED, OutboxItem
from .records import load, load_conversation
from .sql import UNFINISHED
from .sqlite import connect


def fault_in(path: Path) -> str | None:
    """Return why this pi-gateway could not use a SQLite store, as the end of a sentence."""
    try:
        with closing(connect(path, read_only=True)) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > len(STEPS):
                return "was written by a newer pi-gateway"
            db.execute("SELECT 1 FROM messages, conversations LIMIT 1")
    except sqlite3.Error as error:
        return f"cannot be read ({error})"
    return None if verdict == "ok" else f"is damaged ({' '.join(verdict.split())})"


def is_blank(path: Path) -> bool:
    """Return whether a SQLite store is missing, or knows of no message and no conversation."""
    if not (path.exists() and path.stat().st_size):
        return True
    query = "SELECT EXISTS (SELECT 1 FROM messages) OR EXISTS (SELECT 1 FROM conversations)"
    try:
        with closing(connect(path, read_only=True)) as db:
            return not db.execute(query).fetchone()[0]
    except sqlite3.Error:
        return False  # It is damaged, which opening it will say.


def is_outdated(path: Path) -> bool:
    """Return whether opening a SQLite store would migrate it."""
    with closing(connect(path, read_only=True)) as db:
        return bool(db.execute("PRAGMA user_version").fetchone()[0] < len(STEPS))


def damaged_rows(db: Executes) -> Iterator[tuple[str, str]]:
    """Yield what each unreadable row is, and what the gateway does about it."""
    for key, body in db.execute("SELECT key, body FROM conversations"):
        try:
            load_conversation(key, body)
        except StoreDamaged:
            yield (
                f"the conversation {key!r}",
                "its next message resets its model, thinking and role",
            )
    for id, body, stage in db.execute(
        f"SELECT id, body, progress FROM messages WHERE {UNFINISHED}"
    ):
        try:
            load(Message, body), load(Progress, stage)
        except StoreDamaged:
            yield f"the waiting message {id!r}", "it ends as failed, so send it again"
    for key, body in db.execute("SELECT key, body FROM outbox"):
        try:
            load(OutboxItem, body)
        except StoreDamaged:
            yield f"the undelivered reply {key[:8]}", "`pi-gateway outbox drop` removes it"
    for space, key, text in db.execute("SELECT space, key, value FROM storage"):
        try:
            json.loads(text)
        except ValueError:
            yield f"the value {key!r} of {space}", "it counts as absent until it is set again"


def damaged_sessions(db: Executes) -> Iterator[tuple[str, str]]:
    """Do as ``damaged_rows`` for the table of sessions, which format 1 does not have."""
    for key, id, file in db.execute("SELECT conversation, id, file FROM sessions"):
        if (session := Session.of(key, id.partition("-")[2])).id != id or session.file != file:
            yield f"the session {id!r}", "the model may not remember it, so send /new in its chat"
    query = "SELECT conversation FROM sessions GROUP BY 1 HAVING sum(is_current) != 1"
    for (key,) in db.execute(query):
        yield f"the current session of {key!r}", "an earlier one may be used, so send /new there"


def repaired_conversations(db: Executes) -> list[str]:
    """Return the keys of the conversations that were lately found damaged, and reset."""
    return [key for (key,) in db.execute("SELECT key FROM storage WHERE space = ?", (REPAIRED,))]
