"""Moving the web chat's own copy of its messages into the transcripts, for format 5.

An entry that a transcript has too only leaves its id, buttons and files there. Any other is added
in its place in time. All of this blocks, and runs in the migration's transaction.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core import Audience
from ...core.audience import TOKEN_HOLDER, is_main_key
from .database import Executes
from .records import dump
from .transcript_rows import Shown

_SPACE = "plugin:webchat"
_FACTS = ("id", "key", "markdown", "files", "buttons", "silent", "awaits_answer")
_ADDED_FENCES = re.compile(r"\A(```|~~~).*\n|\n(```|~~~)[`~]*\Z")
_SHORTEST_SPLIT = 10_000
_ADDED_TO_A_PART = 200
_LOOKED_AHEAD = 20
_COPIED = (
    "session_key, position, role, text, time, message_id, kind, address, suppressed, audience,"
    " author, session, delivery, shown"
)


class _Row(NamedTuple):
    seq: int
    key: str
    role: str
    message_id: str
    time: float


@dataclass(frozen=True)
class _Old:
    """An entry as the web chat stored it."""

    is_person: bool
    time: float
    key: str
    text: str
    facts: dict[str, Any]


def to_format_5(db: Executes) -> None:
    rows, added = _rows_by_chat(db), dict[str, float]()
    for stored_as, record in _scan(db, "chat:"):
        chat = stored_as.removeprefix("chat:")
        keys = list(dict.fromkeys(row.key for row in rows[chat]))
        home = keys[0] if keys else f"agent:main:webchat:dm:{chat}"
        for entry in _unmatched(db, chat, rows[chat]):
            _add(db, home, chat, entry)
            added[home] = min(entry.time, added.get(home, entry.time))
        name = chat if isinstance(record, dict) and record.get("title") == chat else ""
        for key in (each for each in {home, *keys} if not is_main_key(each)):
            row = (f"webchat:{chat}", name, key)
            db.execute("UPDATE summaries SET chat = ?, name = ? WHERE key = ?", row)
    for key, since in added.items():
        _put_in_order(db, key, since)
    for prefix in ("chat:", "key:"):
        delete = "DELETE FROM storage WHERE space = ? AND key >= ? AND key < ?"
        db.execute(delete, (_SPACE, prefix, f"{prefix}\U0010ffff"))


def _rows_by_chat(db: Executes) -> defaultdict[str, list[_Row]]:
    """Return the messages from each web chat, and the replies that their turns sent to it."""
    found = defaultdict[str, list[_Row]](list)
    for *row, address in db.execute(
        "SELECT seq, session_key, role, message_id, time, address FROM transcript"
        " WHERE substr(message_id, 1, 8) = 'webchat:' AND suppressed IS NULL ORDER BY seq"
    ).fetchall():
        chat = row[3].split(":")[1]
        if address in (None, f"webchat:{chat}"):
            found[chat].append(_Row(*row))
    return found


def _scan(db: Executes, prefix: str) -> list[tuple[str, Any]]:
    """Return the values under a prefix. A damaged one is None."""
    query = "SELECT key, value FROM storage WHERE space = ? AND key >= ? AND key < ? ORDER BY key"
    found = []
    for key, text in db.execute(query, (_SPACE, prefix, f"{prefix}\U0010ffff")).fetchall():
        try:
            found.append((key, json.loads(text)))
        except ValueError:
            found.append((key, None))
    return found


def _take_entries(db: Executes, chat: str) -> list[_Old]:
    """Remove and return a chat's entries. One that cannot be read stays where it is."""
    found = []
    for stored_as, record in _scan(db, f"entry:{chat}:"):
        match record:
            case {"id": str(id), "role": role, "key": str(key), "text": str(text)} if id.partition(
                "."
            )[0].isdecimal():
                facts = {name: record[name] for name in _FACTS if name in record}
                time = int(id.partition(".")[0]) / 1e6
                found.append(_Old(role == "person", time, key, text, facts))
                db.execute("DELETE FROM storage WHERE space = ? AND key = ?", (_SPACE, stored_as))
    return found


def _unmatched(db: Executes, chat: str, rows: list[_Row]) -> list[_Old]:
    """Note each of a chat's entries on its row in a transcript, and return those that have none."""
    messages = {row.message_id: row for row in rows if row.role == "user"}
    replies, next_reply = [row for row in rows if row.role != "user"], 0
    unmatched, rest_of_long = [], ""
    for entry in _take_entries(db, chat):
        if entry.is_person:
            if row := messages.get(f"webchat:{chat}:{entry.key}"):
                _note(db, row, row.message_id, Shown(entry.facts))
            else:
                unmatched.append(entry)
            continue
        if (core := _core_of(entry.text)) and core in rest_of_long:
            rest_of_long = rest_of_long.partition(core)[2]
            continue
        for index, row in enumerate(replies[next_reply : next_reply + _LOOKED_AHEAD], next_reply):
            (text,) = db.execute("SELECT text FROM transcript WHERE seq = ?", (row.seq,)).fetchone()
            # A reply's id is that of its preview, so it is never older than its message.
            asked = messages.get(row.message_id)
            if _is_form_of(entry, text) and (not asked or asked.time <= entry.time + 1):
                is_split = len(entry.text) > _SHORTEST_SPLIT and len(text) > len(entry.text)
                shown = None if is_split or text == entry.text else entry.text
                _note(db, row, entry.key, Shown(entry.facts, shown))
                next_reply = index + 1
                rest_of_long = text[len(entry.text) - _ADDED_TO_A_PART :] if is_split else ""
                break
        else:
            unmatched.append(entry)
    return unmatched


def _core_of(part: str) -> str:
    """Return a part of a long reply without the fences that splitting may have added to it."""
    return _ADDED_FENCES.sub("", part.strip())


def _is_form_of(entry: _Old, stored: str) -> bool:
    """Return whether an entry shows a reply, perhaps with a label, an outcome or no file lines."""
    words = "\n".join(line for line in stored.split("\n") if not line.startswith("MEDIA:")).strip()
    if not words:
        return not entry.text and bool(entry.facts.get("files"))
    if len(entry.text) > _SHORTEST_SPLIT:
        return words[:1000] in entry.text
    asked = entry.text.rpartition("\n\n→ ")[0]
    return words in (entry.text.strip(), asked.strip(), entry.text.partition(":**\n\n")[2].strip())


def _note(db: Executes, row: _Row, key: str, shown: Shown) -> None:
    update = "UPDATE transcript SET delivery = ?, shown = ? WHERE seq = ?"
    db.execute(update, (key, dump(shown), row.seq))


def _add(db: Executes, key: str, chat: str, entry: _Old) -> None:
    address, id = f"webchat:{chat}", f"webchat:{chat}:{entry.key}"
    how: tuple[object, ...] = ("user", id, None, None, str(TOKEN_HOLDER), id)
    if not entry.is_person:
        role, kind = ("assistant", "sent") if entry.text else ("file", None)
        how = (role, None, kind, address, str(Audience("chat", address)), entry.key)
    db.execute(
        "INSERT INTO transcript (session_key, position, text, time, shown,"
        " role, message_id, kind, address, audience, delivery) VALUES (?, coalesce((SELECT position"
        " FROM transcript WHERE session_key = ? AND time <= ? ORDER BY position DESC LIMIT 1), 0),"
        " ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (key, key, entry.time, entry.text, entry.time, dump(Shown(entry.facts)), *how),
    )
    db.execute(
        "INSERT INTO summaries (key, messages, last_active) VALUES (?, ?, ?)"
        " ON CONFLICT (key) DO UPDATE SET messages = summaries.messages + excluded.messages,"
        " last_active = CASE WHEN excluded.last_active > summaries.last_active"
        " THEN excluded.last_active ELSE summaries.last_active END",
        (key, int(entry.is_person), entry.time),
    )


def _put_in_order(db: Executes, key: str, since: float) -> None:
    """Number a transcript's entries again from a time on, since they are shown by their numbers."""
    query = "SELECT seq FROM transcript WHERE session_key = ? AND time >= ? ORDER BY time, seq"
    for (seq,) in db.execute(query, (key, since)).fetchall():
        copy = f"INSERT INTO transcript ({_COPIED}) SELECT {_COPIED} FROM transcript WHERE seq = ?"
        db.execute(copy, (seq,))
        db.execute("DELETE FROM transcript WHERE seq = ?", (seq,))
