"""The SQL that changes transcripts. Each function blocks, and runs in its caller's transaction.

An entry is stored with its audience, which decides who can find it. Each transcript has a row in
``summaries``, which changes together with it.
"""

import time
from collections import Counter

from ...core import API, Audience, Message, Reply
from ...core.header import person
from .database import Database
from .search import NOBODY


def add_message(db: Database, message: Message) -> None:
    """Add the entry of a message that has just been put in the inbox."""
    # The chat of scheduled work has not been shown its prompt.
    audience = None if message.background else Audience.of(message)
    author, now = person(message.sender_name) if message.group else None, time.time()
    db.execute(
        "INSERT INTO transcript"
        " (session_key, position, role, text, time, message_id, audience, author)"
        " SELECT session_key, seq, 'user', ?, ?, id, ?, ? FROM messages WHERE id = ?",
        (message.text, now, str(audience or NOBODY), author, message.id),
    )
    _add_to_summary(db, message.session_key, 1, now)


def add_reply(db: Database, reply: Reply, message: Message | None, last_position: str) -> None:
    """Add a reply. ``last_position`` is the query for where one without a message stands."""
    role = "system" if reply.kind in ("notice", "question") else "assistant"
    now, its_chat = time.time(), Audience("chat", str(reply.to))

    def add(key: str, id: str | None, audience: Audience | None) -> None:
        how = (reply.kind, str(reply.to), reply.suppressed, str(audience or NOBODY))
        db.execute(
            "INSERT INTO transcript (session_key, position, role, text, time, message_id, kind,"
            " address, suppressed, audience)"
            " VALUES (?, coalesce((SELECT seq FROM messages WHERE id = ?),"
            f" ({last_position}), 0), ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, id, role, reply.text, now, id, *how),
        )
        _add_to_summary(db, key, 0, now)

    if message:
        is_scheduled = message.background and not message.delegated_by
        add(message.session_key, message.id, its_chat if is_scheduled else Audience.of(message))
    # An API chat has no inbox other than its transcript.
    elsewhere = not message or message.session_key != reply.to.chat
    if reply.to.channel == API and elsewhere and not reply.suppressed:
        add(reply.to.chat, None, its_chat)


def note_session(db: Database, message: Message) -> None:
    """Record the session in which a turn has run. That of scheduled work is nobody's."""
    key, id = message.session_key, message.id
    db.execute(
        "UPDATE transcript SET session = coalesce(?,"
        " (SELECT max(id) FROM sessions WHERE conversation = ? AND is_current = 1))"
        " WHERE session_key = ? AND role = 'user'"
        " AND position IN (SELECT seq FROM messages WHERE id = ? OR merged_into = ?)",
        ("" if message.background else None, key, key, id, id),
    )


def delete(db: Database, where: str, *parameters: object) -> None:
    """Delete entries, and keep their summaries true."""
    query = f"SELECT session_key, role FROM transcript WHERE {where}"
    deleted = Counter(db.execute(query, parameters).fetchall())
    db.execute(f"DELETE FROM transcript WHERE {where}", parameters)
    for key in {key for key, _ in deleted}:
        row = (deleted[key, "user"], key)
        db.execute("UPDATE summaries SET messages = messages - ? WHERE key = ?", row)
        db.execute(
            "DELETE FROM summaries WHERE key = ?"
            " AND NOT EXISTS (SELECT 1 FROM transcript WHERE session_key = ?)",
            (key, key),
        )


def _add_to_summary(db: Database, key: str, messages: int, now: float) -> None:
    db.execute(
        "INSERT INTO summaries VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET"
        " messages = summaries.messages + excluded.messages,"
        " last_active = excluded.last_active",
        (key, messages, now),
    )
