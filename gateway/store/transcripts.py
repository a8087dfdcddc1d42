"""Whole transcripts and their list, in the SQL that both engines speak.

Reads use the ``reader``, so that a long one holds up no message.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ...core import Address, ConversationListing, Entry, Message, ToolRun
from ...core.audience import is_main_key
from ...core.messages import OPTION_PREFIX
from ...core.sessions import TITLE_SOURCE
from ..base.errors import StoreDamaged
from . import transcript_rows
from .database import Database, marks, transaction
from .records import dump, load
from .transcript_rows import Details, Shown

log = logging.getLogger(__name__)

_COLUMNS = (
    "seq, session_key, role, text, time, message_id, address, author, delivery,"
    " history_start IS NOT NULL, details, shown"
)
_FIRST = (
    "(SELECT {what} FROM transcript t WHERE t.session_key = s.key AND {where} ORDER BY seq LIMIT 1)"
)
_WORDS = f"substr(text, 1, {TITLE_SOURCE})"
# Neither a command nor a pressed button, whose id has that mark, says what a conversation is about.
_IS_REQUEST = (
    "role = 'user' AND substr(text, 1, 1) <> '/'"
    f" AND coalesce(replace(message_id, ':{OPTION_PREFIX}', '') = message_id, true)"
)
_OPENING = ", ".join(
    _FIRST.format(what=what, where=where)
    for what, where in ((_WORDS, _IS_REQUEST), ("details", _IS_REQUEST), (_WORDS, "role = 'user'"))
)


class TranscriptTables:
    """Reads and annotates transcripts, and tells this daemon's watchers of every change."""

    def __init__(self, db: Database, reader: Database, last_position: str) -> None:
        self._db = db
        self._reader = reader
        self._last_position = last_position
        self._watchers: list[Callable[[str, bool], object]] = []

    # Changes

    @contextmanager
    def watching(self, changed: Callable[[str, bool], object]) -> Iterator[None]:
        self._watchers.append(changed)
        try:
            yield
        finally:
            self._watchers.remove(changed)

    def note_change(self, key: str, *, is_erased: bool = False) -> None:
        """Tell the watchers that a write to a conversation has been committed."""
        for watcher in self._watchers:
            try:
                watcher(key, is_erased)
            except Exception:
                log.exception("a watcher of transcripts failed")

    # Reading

    async def keys_of(self, chat: Address) -> list[str]:
        rows = await self._read("SELECT key FROM summaries WHERE chat = ?", str(chat))
        return [key for (key,) in rows]

    async def entries(
        self, keys: Sequence[str], count: int, before: int, after: int | None
    ) -> list[Entry]:
        test, bound, order = (
            ("<", before or 2**62, "DESC") if after is None else (">", after, "ASC")
        )
        query = (
            f"SELECT {_COLUMNS} FROM transcript WHERE session_key = ? AND seq {test} ?"
            f" AND suppressed IS NULL ORDER BY seq {order} LIMIT ?"
        )

        def read() -> list[Entry]:
            # With one query for each key, the index gives the order.
            rows = [row for key in keys for row in self._reader.execute(query, (key, bound, count))]
            rows.sort(key=lambda row: row[0])
            return [_entry(row) for row in (rows[-count:] if after is None else rows[:count])]

        return await self._reader.read(read)

    async def find(self, keys: Sequence[str], key: str) -> Entry | None:
        return await self._reader.read(partial(_find, self._reader, keys, key))

    async def history_before(self, key: str, number: int) -> tuple[str, int] | None:
        """Return the session that a message went to, and its history's length before that."""
        query = (
            "SELECT session, history_start FROM transcript"
            " WHERE seq = ? AND session_key = ? AND history_start IS NOT NULL"
        )
        return next(map(tuple, await self._read(query, number, key)), None)

    async def named(self) -> dict[str, str]:
        """Return the name of each conversation that has one."""
        return dict(await self._read("SELECT key, name FROM summaries WHERE name <> ''"))

    async def listings(
        self,
        count: int,
        after: tuple[bool, float, str] | None,
        channel: str,
        keys: Sequence[str] | None,
    ) -> list[ConversationListing]:
        """Return a page of the conversations of a channel or with these keys, or else of all.

        Their titles are neither masked nor cut to size.
        """
        chosen, values = [], list[object]()
        if channel:
            chosen.append("substr(chat, 1, ?) = ?")
            values += [len(channel) + 1, f"{channel}:"]
        if keys is not None:
            chosen.append(f"key IN ({marks(len(keys)) or 'NULL'})")
            values += keys
        where = f"({' OR '.join(chosen) or 'true'})"
        if after:
            where += " AND (pinned, last_active, key) < (?, ?, ?)"
            values += [int(after[0]), *after[1:]]
        order = "ORDER BY pinned DESC, last_active DESC, key DESC"
        query = (
            f"SELECT key, name, chat, last_active, pinned, unread, question, {_OPENING}"
            f" FROM (SELECT * FROM summaries WHERE {where} {order} LIMIT ?) s {order}"
        )
        return await self._reader.read(partial(self._listings, query, [*values, count]))

    def _listings(self, query: str, values: Sequence[object]) -> list[ConversationListing]:
        db, found = self._reader, []
        running = dict(
            db.execute(
                "SELECT session_key, id FROM messages"
                " WHERE result IS NULL AND merged_into IS NULL ORDER BY seq DESC"
            ).fetchall()
        )
        for row in db.execute(query, values).fetchall():
            key, name, chat, last_active, pinned, unread, question, words, details, command = row
            files = " ".join(each.name for each in _details(details).attachments)
            asked = f"SELECT {_COLUMNS} FROM transcript WHERE seq = ? AND session_key = ?"
            row = question and db.execute(asked, (question, key)).fetchone()
            found.append(
                ConversationListing(
                    key=key,
                    title=name or (words or "").strip() or files or command or "",
                    chat=chat,
                    last_active=last_active,
                    pinned=bool(pinned),
                    unread=unread,
                    running=running.get(key, ""),
                    question=_entry(row) if row else None,
                )
            )
        return found

    async def _read(self, query: str, *parameters: object) -> list[Any]:
        return await self._reader.read(lambda: list(self._reader.execute(query, parameters)))

    # Writing

    async def add_tool_call(self, message: Message, text: str, run: ToolRun) -> int | None:
        """Add a call that has begun, and return its entry's number. A power cut may lose it."""
        add = partial(transcript_rows.add_work, self._db, message, "tool", text, tool=run)
        number = await self._db.run(add, synced=False)
        self.note_change(message.session_key)
        return number

    async def end_tool_call(self, message: Message, number: int, run: ToolRun) -> None:
        update = "UPDATE transcript SET details = ? WHERE seq = ? AND message_id = ?"
        row = (dump(Details(tool=run)), number, message.id)
        await self._db.run(lambda: self._db.execute(update, row).rowcount, synced=False)
        self.note_change(message.session_key)

    async def remove_open_calls(self, message: Message) -> None:
        """Remove the calls that were waiting to run when their turn had to start again."""
        await self._remove_open_calls(message)
        self.note_change(message.session_key)

    @transaction
    def _remove_open_calls(self, message: Message) -> None:
        query = (
            "SELECT seq, details FROM transcript"
            " WHERE session_key = ? AND message_id = ? AND role = 'tool'"
        )
        for seq, details in self._db.execute(query, (message.session_key, message.id)).fetchall():
            if (run := _details(details).tool) and run.seconds is None:
                self._db.execute("DELETE FROM transcript WHERE seq = ?", (seq,))

    @transaction
    def note_shown(
        self,
        chat: Address,
        keys: Sequence[str],
        key: str,
        shown: Shown,
        *,
        awaits_answer: bool,
        may_add: bool,
    ) -> Entry | None:
        """Do as ``Transcripts.note_shown``, in these conversations."""
        db = self._db
        if not (entry := _find(db, keys, key)) and may_add:
            self._add_delivered(chat, keys[0], key, shown.text or "")
            entry = _find(db, keys, key)
        if not entry:
            return None
        number, conversation = entry.number, entry.conversation
        (stored,) = db.execute("SELECT text FROM transcript WHERE seq = ?", (number,)).fetchone()
        shown = replace(shown, text=None if shown.text == stored else shown.text)
        db.execute("UPDATE transcript SET shown = ? WHERE seq = ?", (dump(shown), number))
        summary = "UPDATE summaries SET {} WHERE key = ? AND {}".format
        if entry.role != "user" and entry.shown is None:
            db.execute(summary("unread = ?", "unread < ?"), (number, conversation, number))
        if awaits_answer:
            db.execute(summary("question = ?", "true"), (number, conversation))
        else:
            db.execute(summary("question = NULL", "question = ?"), (conversation, number))
        return _find(db, keys, key)

    def _add_delivered(self, chat: Address, conversation: str, key: str, text: str) -> None:
        db = self._db
        is_new = not db.execute("SELECT 1 FROM summaries WHERE key = ?", (conversation,)).fetchone()
        transcript_rows.add_delivered(db, conversation, chat, key, text, self._last_position)
        if not is_main_key(conversation):
            row = (str(chat), conversation)
            db.execute("UPDATE summaries SET chat = ? WHERE key = ?", row)
            if is_new:  # One that the agent starts is called what it was addressed as.
                db.execute("UPDATE summaries SET name = ? WHERE key = ?", (chat.chat, conversation))

    @transaction
    def label(self, key: str, name: str | None, pinned: bool | None, read: int | None) -> bool:
        """Do as ``Transcripts.label``."""
        update = (
            "UPDATE summaries SET name = coalesce(?, name), pinned = coalesce(?, pinned),"
            " unread = CASE WHEN unread <= ? THEN 0 ELSE unread END WHERE key = ?"
        )
        row = (name, None if pinned is None else int(pinned), read or 0, key)
        return bool(self._db.execute(update, row).rowcount)


def _find(db: Database, keys: Sequence[str], key: str) -> Entry | None:
    rows = db.execute(f"SELECT {_COLUMNS} FROM transcript WHERE delivery = ?", (key,)).fetchall()
    return next((_entry(row) for row in rows if row[1] in keys), None)


def _entry(row: Sequence[Any]) -> Entry:
    number, conversation, role, text, time, message_id, to, author, key, can_fork, *stored = row
    details, shown = _details(stored[0]), _shown(stored[1])
    return Entry(
        number=number,
        conversation=conversation,
        role=role,
        text=text if shown is None or shown.text is None else shown.text,
        time=time,
        message_id=message_id,
        to=to,
        author=author,
        key=key,
        shown=shown.facts if shown else None,
        markdown=details.markdown and role not in ("user", "tool"),
        attachments=details.attachments,
        tool=details.tool,
        can_fork=bool(can_fork),
    )


def _details(text: str | None) -> Details:
    try:
        return load(Details, text) if text else Details()
    except StoreDamaged as damage:  # The entry's words can still be read.
        log.error("%s", damage)
        return Details()


def _shown(text: str | None) -> Shown | None:
    try:
        return load(Shown, text) if text else None
    except StoreDamaged as damage:
        log.error("%s", damage)
        return Shown({})
