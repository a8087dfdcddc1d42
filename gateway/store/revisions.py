"""The SQL for edits and deletions. Each function blocks, and runs in its caller's transaction.

A message's ``body`` is what its turn runs, which may stand for several merged messages. Where the
message alone, as its sender now has it, is something else, that is kept in ``piece``. Its row also
holds at most one revision, and its transcript entry holds its latest words.
"""

import logging
from dataclasses import replace

from ...core import Message
from ...core.revisions import Revision
from ..base.errors import StoreDamaged
from .database import Database
from .records import dump, load
from .search import NOBODY

log = logging.getLogger(__name__)


def piece(db: Database, id: str) -> Message | None:
    row = db.execute("SELECT coalesce(piece, body) FROM messages WHERE id = ?", (id,)).fetchone()
    return load(Message, row[0]) if row else None


def pieces(db: Database, id: str) -> list[Message]:
    query = "SELECT seq, coalesce(piece, body) FROM messages WHERE id = ? OR merged_into = ?"
    return [load(Message, text) for _, text in sorted(db.execute(query, (id, id)).fetchall())]


def add(db: Database, piece: Message, revision: Revision) -> None:
    revision = revision.after(next((each for _, each in _stored(db, "id = ?", piece.id)), None))
    row = (dump(piece), dump(revision), piece.id)
    db.execute("UPDATE messages SET piece = ?, revision = ? WHERE id = ?", row)
    entry = (
        "role = 'user'"
        " AND (session_key, position) = (SELECT session_key, seq FROM messages WHERE id = ?)"
    )
    column, value = ("audience", NOBODY) if revision.text is None else ("text", piece.text)
    update = f"UPDATE transcript SET {column} = ?, index_done = NULL WHERE {entry}"
    db.execute(update, (value, piece.id))
    outdated = f"DELETE FROM search_entries WHERE seq IN (SELECT seq FROM transcript WHERE {entry})"
    db.execute(outdated, (piece.id,))


def of_conversation(db: Database, key: str) -> list[Revision]:
    return [each for _, each in _stored(db, "session_key = ?", key)]


def forget(db: Database, revision: Revision) -> None:
    """Remove a revision, but not a newer one, which another daemon may store at any moment."""
    clear = "UPDATE messages SET revision = NULL WHERE id = ? AND revision = ?"
    for text, stored in _stored(db, "id = ?", revision.message_id):
        if stored == revision:
            db.execute(clear, (revision.message_id, text))


def _stored(db: Database, where: str, value: str) -> list[tuple[str, Revision]]:
    """Return revisions in the order of their messages, each with the text that is stored for it."""
    query = (
        "SELECT seq, revision, coalesce(merged_into, id) FROM messages"
        f" WHERE revision IS NOT NULL AND {where}"
    )
    found = []
    for seq, text, turn_id in sorted(db.execute(query, (value,)).fetchall()):
        try:
            found.append((text, replace(load(Revision, text), turn_id=turn_id)))
        except StoreDamaged as error:
            log.error("an edit is dropped, because %s", error)
            db.execute("UPDATE messages SET revision = NULL WHERE seq = ?", (seq,))
    return found
