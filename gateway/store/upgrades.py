"""The parts of a migration that are the same for both engines."""

import re

from ...core.conversation import Session
from .database import Executes

_EPOCH = re.compile(r'"epoch": ?(\d{1,6})\b')


def to_format_2(db: Executes) -> None:
    _add_sessions(db)
    _rename_spaces(db)


def _add_sessions(db: Executes) -> None:
    """Give a row to each history of format 1, which numbered them by a counter in the body."""
    for key, body in db.execute("SELECT key, body FROM conversations").fetchall():
        # A pattern also finds the counter in a body that is damaged somewhere else.
        if found := _EPOCH.search(str(body)):
            sessions = [Session.of(key, str(number)) for number in range(int(found[1]) + 1)]
        else:  # Any numbered history could be from before a /new, so none may come back.
            sessions = [Session.of(key), Session.of(key, "new")]
        for each in sessions:
            db.execute(
                "INSERT INTO sessions (id, conversation, file, is_current) VALUES (?, ?, ?, ?)",
                (each.id, key, each.file, int(each is sessions[-1])),
            )


def _rename_spaces(db: Executes) -> None:
    """Hand the values of the OpenAI adapter, which is a plugin now, to that plugin."""
    db.execute(
        "UPDATE storage SET space = 'plugin:openai-api' WHERE space = 'openai-attempts'"
        " AND key NOT IN (SELECT key FROM storage WHERE space = 'plugin:openai-api')"
    )
