"""The SQL that changes transcripts. Each function blocks, and runs in its caller's transaction.

An entry is stored with its audience, which decides who can find it. Each transcript has a row in
``summaries``, which changes together with it.
"""

import time
from collections import Counter
from dataclasses import dataclass

from pydantic import JsonValue

from ...core import API, Address, Attachment, Audience, Message, Reply, ToolRun
from ...core.audience import is_main_key
from ...core.header import person
from ...core.transcripts import EntryRole
from .database import Database
from .records import dump
from .search import NOBODY

IS_SPOKEN = "role IN ('user', 'assistant', 'system')"
"""The condition that an entry is a message or a reply, and no record of work."""


@dataclass(frozen=True, slots=True)
class Details:
    """What an entry has besides its words. Its field names are stored."""

    markdown: bool = True
    attachments: tuple[Attachment, ...] = ()
    tool: ToolRun | None = None


@dataclass(frozen=True, slots=True)
class Shown:
    """How a channel shows an entry. Its field names are stored."""

    facts: dict[str, JsonValue]
    text: str | None = None
    """What stands in place of the entry's own text, if that differs."""


def add_message(db: Database, message: Message) -> None:
    """Add the entry of a message that has just been put in the inbox."""
    # The chat of scheduled work has not been shown its prompt.
    audience = None if message.background else Audience.of(message)
    author, now = person(message.sender_name) if message.group else None, time.time()
    details = dump(Details(attachments=message.attachments)) if message.attachments else None
    key = message.id if message.platform_id else None
    db.execute(
        "INSERT INTO transcript (session_key, position, role, text, time, message_id, audience,"
        " author, details, delivery)"
        " SELECT session_key, seq, 'user', ?, ?, id, ?, ?, ?, ? FROM messages WHERE id = ?",
        (message.text, now, str(audience or NOBODY), author, details, key, message.id),
    )
    _add_to_summary(db, message.session_key, 1, now)
    if key and not (message.delegated_by or is_main_key(message.session_key)):
        chat = str(message.address)
        update = "UPDATE summaries SET chat = ? WHERE key = ? AND chat <> ?"
        db.execute(update, (chat, message.session_key, chat))


def add_reply(
    db: Database, reply: Reply, delivery: str | None, message: Message | None, last_position: str
) -> None:
    """Add a reply. ``last_position`` is the query for where one without a message stands."""
    role = "system" if reply.kind in ("notice", "question") else "assistant"
    now, its_chat = time.time(), Audience("chat", str(reply.to))
    details = None if reply.markdown else dump(Details(markdown=False))

    def add(key: str, id: str | None, audience: Audience | None) -> None:
        how = (reply.kind, str(reply.to), reply.suppressed, str(audience or NOBODY))
        db.execute(
            "INSERT INTO transcript (session_key, position, role, text, time, message_id, kind,"
            " address, suppressed, audience, details, delivery)"
            " VALUES (?, coalesce((SELECT seq FROM messages WHERE id = ?),"
            f" ({last_position}), 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, id, role, reply.text, now, id, *how, details, delivery),
        )
        _add_to_summary(db, key, 0, now)

    if message:
        is_scheduled = message.background and not message.delegated_by
        add(message.session_key, message.id, its_chat if is_scheduled else Audience.of(message))
    # An API chat has no inbox other than its transcript.
    elsewhere = not message or message.session_key != reply.to.chat
    if reply.to.channel == API and elsewhere and not reply.suppressed:
        add(reply.to.chat, None, its_chat)


def add_work(
    db: Database,
    message: Message,
    role: EntryRole,
    text: str,
    delivery: str | None = None,
    tool: ToolRun | None = None,
) -> int | None:
    """Add a record of a turn's work, which is never searched. Return its number."""
    details = tool and dump(Details(tool=tool))
    db.execute(
        "INSERT INTO transcript (session_key, position, role, text, time, message_id, address,"
        " audience, index_done, details, delivery)"
        " SELECT session_key, seq, ?, ?, ?, id, ?, ?, 1, ?, ? FROM messages WHERE id = ?",
        (role, text, time.time(), str(message.address), NOBODY, details, delivery, message.id),
    )
    latest = db.execute(
        "SELECT seq FROM transcript WHERE session_key = ? AND message_id = ? AND role = ?"
        " ORDER BY seq DESC LIMIT 1",
        (message.session_key, message.id, role),
    )
    return next((seq for (seq,) in latest.fetchall()), None)


def add_delivered(
    db: Database, key: str, chat: Address, delivery: str, text: str, last_position: str
) -> None:
    """Add what a chat was sent from outside its conversation. Without a text, it is a file."""
    role, kind, audience = "assistant", "sent", str(Audience("chat", str(chat)))
    how, now = (role, kind, audience) if text else ("file", None, NOBODY), time.time()
    db.execute(
        "INSERT INTO transcript (session_key, position, text, time, address, delivery, role, kind,"
        f" audience) VALUES (?, coalesce(({last_position}), 0), ?, ?, ?, ?, ?, ?, ?)",
        (key, text, now, str(chat), delivery, *how),
    )
    _add_to_summary(db, key, 0, now)


def note_session(db: Database, message: Message, history_start: int | None) -> None:
    """Record the session in which a turn has run, and where its history stood before that.

    The session of scheduled work is nobody's.
    """
    key, id = message.session_key, message.id
    db.execute(
        "UPDATE transcript SET history_start = ?, session = coalesce(?,"
        " (SELECT max(id) FROM sessions WHERE conversation = ? AND is_current = 1))"
        " WHERE session_key = ? AND role = 'user'"
        " AND position IN (SELECT seq FROM messages WHERE id = ? OR merged_into = ?)",
        (history_start, "" if message.background else None, key, key, id, id),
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
        "INSERT INTO summaries (key, messages, last_active) VALUES (?, ?, ?)"
        " ON CONFLICT (key) DO UPDATE SET"
        " messages = summaries.messages + excluded.messages,"
        " last_active = excluded.last_active",
        (key, messages, now),
    )
