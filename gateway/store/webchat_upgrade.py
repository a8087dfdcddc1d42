"""Moving the web chat's own copy of its messages into the transcripts, for format 5.

An entry that a transcript has too only leaves its id, buttons and files there. Any other is added
in its place in time. All of this blocks, and runs in the migration's transaction.
"""

import json
import logging
import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from ...core import Audience, utf16_length
from ...core.audience import TOKEN_HOLDER, is_main_key
from ..base.errors import StoreDamaged
from .database import Executes
from .protocol import OutboxItem
from .records import dump, load
from .transcript_rows import Shown

log = logging.getLogger(__name__)

_SPACE = "plugin:webchat"
_FACTS = ("id", "markdown", "files", "buttons", "silent", "awaits_answer")
_ID = re.compile(r"(\d+)\.\d+")
_ADDED_FENCES = re.compile(r"\A(```|~~~).*\n|\n(```|~~~)[`~]*\Z")
_ADDED_TO_A_PART = 200
_SHORTEST_SPLIT = 10_000
_LONGEST_PART = 32_000
_COPIED = (
    "session_key, position, role, text, time, message_id, kind, address, suppressed, audience,"
    " author, session, delivery, shown"
)


class _Row(NamedTuple):
    """A row of a transcript, with the fingerprint of its text."""

    seq: int
    key: str
    role: str
    message_id: str
    time: float
    fingerprint: int


@dataclass(frozen=True)
class _Old:
    """An entry as the web chat stored it."""

    is_person: bool
    time: float
    key: str
    text: str
    facts: dict[str, Any]


def to_format_5(db: Executes) -> None:
    if not (chats := {key.removeprefix("chat:"): record for key, record in _scan(db, "chat:")}):
        return
    log.info("moving the messages of %d web chats into their transcripts", len(chats))
    rows, waiting = _rows_by_chat(db), _undelivered_by_chat(db)
    usual_key, adder = _usual_key(rows), _Adder(db)
    for chat, record in chats.items():
        keys = list(dict.fromkeys(row.key for row in rows[chat])) or [usual_key.format(chat)]
        matcher = _Matcher(db, chat, rows[chat])
        for entry in _take_entries(db, chat):
            if not matcher.note(entry):
                adder.add(keys, chat, entry)
        matcher.finish(waiting[chat])
        # Otherwise it goes by its first message, as it did.
        title = str(record.get("title", "")) if isinstance(record, dict) else ""
        name = title if title == chat or matcher.has_deleted_start else ""
        for key in (each for each in keys if not is_main_key(each)):
            row = (f"webchat:{chat}", name, key)
            db.execute("UPDATE summaries SET chat = ?, name = ? WHERE key = ?", row)
    adder.put_in_order()
    for prefix in ("chat:", "key:"):
        delete = "DELETE FROM storage WHERE space = ? AND key >= ? AND key < ?"
        db.execute(delete, (_SPACE, prefix, f"{prefix}\U0010ffff"))


# Reading what was stored


def _scan(db: Executes, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the web chat's keys that have a prefix, with their values. A damaged one is None."""
    query = "SELECT key, value FROM storage WHERE space = ? AND key >= ? AND key < ? ORDER BY key"
    for key, text in db.execute(query, (_SPACE, prefix, f"{prefix}\U0010ffff")).fetchall():
        try:
            yield key, json.loads(text)
        except ValueError:
            yield key, None


def _take_entries(db: Executes, chat: str) -> Iterator[_Old]:
    """Remove and yield a chat's entries. One that cannot be read stays where it is."""
    for stored_as, record in _scan(db, f"entry:{chat}:"):
        match record:
            case {"id": str(id), "role": role, "key": str(key), "text": str(text)}:
                if time := _ID.fullmatch(id):
                    delete = "DELETE FROM storage WHERE space = ? AND key = ?"
                    db.execute(delete, (_SPACE, stored_as))
                    facts = {name: record[name] for name in _FACTS if name in record}
                    yield _Old(role == "person", int(time[1]) / 1e6, key, text, facts)


def _rows_by_chat(db: Executes) -> defaultdict[str, list[_Row]]:
    """Return the messages from each web chat, and the replies that their turns sent to it."""
    found = defaultdict[str, list[_Row]](list)
    for seq, key, role, id, time, text, address in db.execute(
        "SELECT seq, session_key, role, message_id, time, text, address FROM transcript"
        " WHERE substr(message_id, 1, 8) = 'webchat:' AND suppressed IS NULL ORDER BY seq"
    ):
        chat = id.split(":")[1]
        if address in (None, f"webchat:{chat}"):
            lines = (line for line in text.split("\n") if not line.startswith("MEDIA:"))
            found[chat].append(_Row(seq, key, role, id, time, _fingerprint("\n".join(lines))))
    return found


def _fingerprint(text: str) -> int:
    """Return a number that a text has in common with its first part, if it was split."""
    words = text.strip()
    return hash(words[: _SHORTEST_SPLIT // 2] if len(words) > _SHORTEST_SPLIT else words)


def _undelivered_by_chat(db: Executes) -> defaultdict[str, list[OutboxItem]]:
    found = defaultdict[str, list[OutboxItem]](list)
    for (body,) in db.execute("SELECT body FROM outbox WHERE sent = 0 ORDER BY seq").fetchall():
        with suppress(StoreDamaged):
            if (item := load(OutboxItem, body)).to.channel == "webchat":
                found[item.to.chat].append(item)
    return found


def _usual_key(rows: dict[str, list[_Row]]) -> str:
    """Return the pattern of most chats' keys. The config, which decides it, is not at hand."""
    keys = (each[0].key.rpartition(":dm:") for each in rows.values())
    patterns = Counter(f"{start}:dm:{{}}" if start else whole for start, _, whole in keys)
    return max(patterns, key=patterns.__getitem__, default="agent:main:webchat:dm:{}")


class _Matcher:
    """Finds the rows of one chat's entries, which it is given in order, and notes them there."""

    def __init__(self, db: Executes, chat: str, rows: list[_Row]) -> None:
        self._db = db
        self._chat = chat
        self._rows = rows
        self._messages = {row.message_id: row for row in rows if row.role == "user"}
        self._unseen = dict(self._messages)
        self._replies = defaultdict[int, deque[_Row]](deque)
        self._has_begun = False
        self._rest_of_long = ""
        self.has_deleted_start = False
        """Whether the transcript begins with what was deleted from the web chat alone."""

    def note(self, entry: _Old) -> bool:
        """Note an entry on its row. Return False if it has none."""
        row = self._messages.get(f"webchat:{self._chat}:{entry.key}") if entry.is_person else None
        if not self._has_begun:
            self._begin_at(min(entry.time, row.time) if row else entry.time)
        if not entry.is_person:
            return self._note_reply(entry)
        if row:
            self._unseen.pop(row.message_id, None)
            self._show(row, row.message_id, entry, self._text_of(row))
        return row is not None

    def finish(self, waiting: list[OutboxItem]) -> None:
        """Mark the replies that are still to be delivered, and hide the presses of Stop."""
        for item in waiting:
            if row := self._take_reply("" if item.is_file else item.text, math.inf):
                update = "UPDATE transcript SET delivery = ? WHERE seq = ?"
                self._db.execute(update, (item.channel_key, row.seq))
        for row in self._unseen.values():
            if row.fingerprint == _fingerprint("/stop"):
                self._show(row, row.message_id, _Old(True, row.time, "", "", {}), "/stop")

    def _begin_at(self, time: float) -> None:
        self._has_begun = True
        self.has_deleted_start = any(row.time < time for row in self._rows)
        for row in self._rows:
            if row.role != "user" and row.time >= time:
                self._replies[row.fingerprint].append(row)

    def _note_reply(self, entry: _Old) -> bool:
        part = _ADDED_FENCES.sub("", entry.text.strip())
        if part and part in self._rest_of_long:
            self._rest_of_long = self._rest_of_long.partition(part)[2]
            return True
        if not (row := self._take_reply(entry.text, entry.time)):
            return False
        text = self._text_of(row)
        is_split = len(entry.text) > _SHORTEST_SPLIT and utf16_length(text) > _LONGEST_PART
        self._rest_of_long = text[len(entry.text) - _ADDED_TO_A_PART :] if is_split else ""
        self._show(row, entry.key, entry, entry.text if is_split else text)
        return True

    def _take_reply(self, text: str, shown_at: float) -> _Row | None:
        """Return the first row that a text shows, perhaps with a question's outcome or a label."""
        forms = (text, text.rpartition("\n\n→ ")[0] or text, text.partition(":**\n\n")[2] or text)
        for rows in filter(None, (self._replies.get(_fingerprint(each)) for each in forms)):
            asked = self._messages.get(rows[0].message_id)
            if not asked or asked.time <= shown_at:  # No reply is shown before its message.
                return rows.popleft()
        return None

    def _text_of(self, row: _Row) -> str:
        query = "SELECT text FROM transcript WHERE seq = ?"
        return str(self._db.execute(query, (row.seq,)).fetchone()[0])

    def _show(self, row: _Row, key: str, entry: _Old, stored: str) -> None:
        shown = Shown(entry.facts, None if entry.text == stored else entry.text)
        update = "UPDATE transcript SET delivery = ?, shown = ? WHERE seq = ?"
        self._db.execute(update, (key, dump(shown), row.seq))


class _Adder:
    """Adds the entries that no transcript has, and then puts them in their places."""

    def __init__(self, db: Executes) -> None:
        self._db = db
        self._since: dict[str, float] = {}
        """By key, the time from which a transcript has to be put in order."""
        self._positions: dict[str, tuple[list[float], list[int]]] = {}

    def add(self, keys: list[str], chat: str, entry: _Old) -> None:
        """Add an entry to the first of a chat's transcripts."""
        key, address, id = keys[0], f"webchat:{chat}", f"webchat:{chat}:{entry.key}"
        how: tuple[object, ...] = ("user", id, None, None, str(TOKEN_HOLDER), id)
        if not entry.is_person:
            role, kind = ("assistant", "sent") if entry.text else ("file", None)
            how = (role, None, kind, address, str(Audience("chat", address)), entry.key)
        what = (entry.text, entry.time, dump(Shown(entry.facts)))
        self._db.execute(
            "INSERT INTO transcript (session_key, position, text, time, shown, role, message_id,"
            " kind, address, audience, delivery) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, self._position_at(key, entry.time), *what, *how),
        )
        self._db.execute(
            "INSERT INTO summaries (key, messages, last_active) VALUES (?, ?, ?)"
            " ON CONFLICT (key) DO UPDATE SET messages = summaries.messages + excluded.messages,"
            " last_active = CASE WHEN excluded.last_active > summaries.last_active"
            " THEN excluded.last_active ELSE summaries.last_active END",
            (key, int(entry.is_person), entry.time),
        )
        for each in keys:
            self._since[each] = min(entry.time, self._since.get(each, math.inf))

    def _position_at(self, key: str, time: float) -> int:
        """Return the position of the last message that a transcript had at some time."""
        if key not in self._positions:
            query = "SELECT time, position FROM transcript WHERE session_key = ? ORDER BY time"
            rows = self._db.execute(query, (key,)).fetchall()
            latest = accumulate((position for _, position in rows), max, initial=0)
            self._positions[key] = [each for each, _ in rows], list(latest)
        times, positions = self._positions[key]
        return positions[bisect_right(times, time)]

    def put_in_order(self) -> None:
        """Number the entries again by their times, since they are shown by their numbers."""
        query = "SELECT time, seq FROM transcript WHERE session_key = ? AND time >= ?"
        copy = f"INSERT INTO transcript ({_COPIED}) SELECT {_COPIED} FROM transcript WHERE seq = ?"
        rows = [row for each in self._since.items() for row in self._db.execute(query, each)]
        for _, seq in sorted(rows):
            self._db.execute(copy, (seq,))
            self._db.execute("DELETE FROM transcript WHERE seq = ?", (seq,))
