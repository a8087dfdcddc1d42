"""The SQL for edits and deletions. Each function blocks, and runs in its caller's transaction.

A message's row holds at most one revision, and its transcript entry holds its latest words.
"""

import logging

from ...core.revisions import Revision
from ..base.errors import StoreDamaged
from .database import Database
from .records import dump, load

log = logging.getLogger(__name__)

_OWN_ENTRY = (
    "role = 'user'"
    " AND (session_key, position) = (SELECT session_key, seq FROM messages WHERE id = ?)"
)


def words_of(db: Database, id: str) -> str | None:
    row = db.execute(f"SELECT text FROM transcript WHERE {_OWN_ENTRY}", (id,)).fetchone()
    return str(row[0]) if row else None


def reword(db: Database, id: str, text: str) -> None:
    db.execute(f"UPDATE transcript SET text = ? WHERE {_OWN_ENTRY}", (text, id))


def add(db: Database, revision: Revision) -> None:
    id = revision.message_id
    revision = revision.after(next(iter(_stored(db, "id = ?", id).values()), None))
    db.execute("UPDATE messages SET revision = ? WHERE id = ?", (dump(revision), id))
    if revision.text is not None:
        reword(db, id, revision.text)


def of_conversation(db: Database, key: str) -> list[Revision]:
    return list(_stored(db, "session_key = ?", key).values())


def forget(db: Database, revision: Revision) -> None:
    """Remove a revision, but not a newer one, which another daemon may store at any moment."""
    clear = "UPDATE messages SET revision = NULL WHERE id = ? AND revision = ?"
    for text, stored in _stored(db, "id = ?", revision.message_id).items():
        if stored == revision:
            db.execute(clear, (revision.message_id, text))


def _stored(db: Database, where: str, value: str) -> dict[str, Revision]:
    """Return revisions in the order of their messages, by the text that is stored for each."""
    query = f"SELECT seq, revision FROM messages WHERE revision IS NOT NULL AND {where}"
    found = {}
    for seq, text in sorted(db.execute(query, (value,)).fetchall()):
        try:
            found[text] = load(Revision, text)
        except StoreDamaged as error:
            log.error("an edit is dropped, because %s", error)
            db.execute("UPDATE messages SET revision = NULL WHERE seq = ?", (seq,))
    return found
