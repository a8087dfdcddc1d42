"""The store, in the SQL that both engines speak."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from functools import partial
from itertools import zip_longest
from typing import Any, Literal

import anyio
from pydantic import JsonValue

from ...core.changes import Change
from ...core.conversation import Conversation, Progress, Session
from ...core.conversation_service import TranscriptEntry
from ...core.endings import Ending
from ...core.messages import API, Address, Message, Reply, Result, Usage
from ...core.revisions import Revision
from ..base.errors import StoreDamaged
from . import revisions, transcript_rows
from .database import Database, among, transaction
from .protocol import (
    OUTBOX_FILES,
    Charge,
    Commit,
    DeliveryPermission,
    OutboxItem,
    Overview,
    Pending,
    Values,
)
from .records import dump, load, load_conversation, load_value
from .search import SearchIndex
from .transcripts import TranscriptTables

log = logging.getLogger(__name__)

UNFINISHED = "result IS NULL AND merged_into IS NULL"

_SESSION_COLUMNS = "id, conversation, file, title, project, parent, created"
_SUMS = (
    "CAST(sum(input) AS BIGINT), CAST(sum(output) AS BIGINT), CAST(sum(cached) AS BIGINT),"
    " sum(cost)"
)
_UNKNOWN_CHAT = Address("unknown", "unknown")
_STOPS = "stops"
_ALL = 2**62
_PRUNED_AT_ONCE = 2000
_BLANKED_AT_ONCE = 200


class SqlStore:
    """The ``Store`` that SQLite's and PostgreSQL's are built on.

    Every write, and every read that a turn makes, is one transaction on ``db``. Listings use the
    ``reader``, so that a long one holds up no message.
    """

    _LAST_POSITION: str
    """A query for the latest message's number, even if it has been pruned."""

    def __init__(self, db: Database, reader: Database, search: SearchIndex) -> None:
        self.search = search
        self.transcripts = TranscriptTables(db, reader, self._LAST_POSITION)
        self._db = db
        self._reader = reader
        self._unconfirmed: dict[str, anyio.Event] = {}

    async def _list(self, query: str, *parameters: object) -> list[Any]:
        return await self._reader.read(lambda: list(self._reader.execute(query, parameters)))

    async def share_token(self) -> None:
        return

    async def check_hold(self, message: Message) -> None:
        await self._until_confirmed(message)

    async def delivery_permission(self, item: OutboxItem) -> DeliveryPermission:
        return "go"

    async def set_aside(self, item: OutboxItem) -> None:
        return

    async def is_sending_elsewhere(self, to: Address) -> bool:
        return False

    async def history_times(self, files: Sequence[str]) -> dict[str, float]:
        return {}

    async def restore_history(self, file: str) -> int | None:
        return None

    async def history_tail(self, file: str, size: int) -> bytes | None:
        return None

    def note_mended_history(self, file: str) -> None:
        return

    async def prune_histories(self, before: float) -> None:
        return

    @transaction
    def accept(self, message: Message, values: Values = (), change: Change | None = None) -> bool:
        return self.insert_message(message, values, change)

    async def accept_ahead(
        self,
        message: Message,
        values: Values,
        begin: Callable[[], None],
        change: Change | None = None,
    ) -> bool:
        if is_new := await self.accept(message, values, change):
            begin()
        return is_new

    @contextmanager
    def unconfirmed(self, message: Message) -> Iterator[None]:
        confirmed = self._unconfirmed[message.id] = anyio.Event()
        try:
            yield
        finally:
            del self._unconfirmed[message.id]
            confirmed.set()

    async def _until_confirmed(self, message: Message | None) -> None:
        if message and (confirmed := self._unconfirmed.get(message.id)):
            await confirmed.wait()

    @transaction
    def withdraw(self, id: str) -> None:
        place = "(session_key, position) = (SELECT session_key, seq FROM messages WHERE id = ?)"
        transcript_rows.delete(self._db, f"{place} AND message_id = ?", id, id)
        self._db.execute("DELETE FROM messages WHERE id = ?", (id,))
        self._put(_STOPS, id, None)

    def insert_message(self, message: Message, values: Values, change: Change | None) -> bool:
        """Do the work of ``accept`` within the caller's transaction. This blocks."""
        added = self._db.execute(
            "INSERT INTO messages (id, session_key, body, change) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            (message.id, message.session_key, dump(message), change and dump(change)),
        )
        if not added.rowcount:
            return False
        transcript_rows.add_message(self._db, message)
        for value in values:
            self._put(*value)
        return True

    async def merge(self, message: Message, others: Sequence[str]) -> None:
        await self._merge(message, others)
        self.transcripts.note_change(message.session_key)

    @transaction
    def _merge(self, message: Message, others: Sequence[str]) -> None:
        self._replace_body(message)
        merge = "UPDATE messages SET merged_into = ? WHERE id = ? OR merged_into = ?"
        for id in others:
            self._db.execute(merge, (message.id, id, id))

    def _replace_body(self, message: Message) -> None:
        update = "UPDATE messages SET piece = coalesce(piece, body), body = ? WHERE id = ?"
        self._db.execute(update, (dump(message), message.id))

    @transaction
    def piece(self, id: str) -> Message | None:
        return revisions.piece(self._db, id)

    @transaction
    def pieces(self, id: str) -> list[Message]:
        return revisions.pieces(self._db, id)

    async def revise(self, piece: Message, revision: Revision) -> None:
        await self._db.run(partial(revisions.add, self._db, piece, revision))
        self.transcripts.note_change(piece.session_key)

    @transaction
    def revisions(self, key: str) -> list[Revision]:
        return revisions.of_conversation(self._db, key)

    @transaction
    def apply_revisions(self, message: Message, applied: Sequence[Revision]) -> None:
        self._replace_body(message)
        for each in applied:
            revisions.forget(self._db, each)

    async def commit(self, commit: Commit) -> None:
        await self._until_confirmed(commit.message)
        await self._db.run(partial(self._commit, commit))
        if commit.message:
            self.transcripts.note_change(commit.message.session_key)
        for reply in (each for each in commit.replies if each.to.channel == API):
            self.transcripts.note_change(reply.to.chat)

    def _commit(self, commit: Commit) -> None:
        self._add_entries(commit)
        for item in commit.items:
            body = dump(
                replace(item, conversation=commit.message.session_key) if commit.message else item
            )
            self._db.execute("INSERT INTO outbox (key, body) VALUES (?, ?)", (item.key, body))
        for key, data in commit.files.items():
            self._put_bytes(OUTBOX_FILES, key, data)
        if commit.conversation:
            row = (commit.conversation.key, dump(commit.conversation))
            self._db.execute(
                "INSERT INTO conversations VALUES (?, ?)"
                " ON CONFLICT (key) DO UPDATE SET body = excluded.body",
                row,
            )
        for session in commit.sessions:
            self._add_session(session)
        for charge in commit.charges:
            self._spend(charge)
        for value in commit.values:
            self._put(*value)
        for revision in commit.revisions:
            revisions.forget(self._db, revision)
        if commit.message and commit.progress:
            row = (dump(commit.progress), commit.message.id)
            self._db.execute("UPDATE messages SET progress = ? WHERE id = ?", row)
        if commit.successor:
            row = (dump(Progress(started_tool=True)), commit.successor)
            self._db.execute("UPDATE messages SET progress = ? WHERE id = ?", row)
        if commit.result:
            row = (dump(commit.result), commit.result.id)
            self._db.execute("UPDATE messages SET result = ? WHERE id = ?", row)
        if commit.result and commit.message:
            transcript_rows.note_session(self._db, commit.message, commit.history_start)

    def _add_entries(self, commit: Commit) -> None:
        db, message = self._db, commit.message
        if message and commit.partial:
            transcript_rows.add_work(db, message, "partial", commit.partial)
        for reply, item in zip_longest(commit.replies, commit.first_items):
            key = item.channel_key if item else None
            transcript_rows.add_reply(db, reply, key, message, self._LAST_POSITION)
        if message and commit.summary:
            text, item = commit.summary
            key = item.channel_key if item else None
            transcript_rows.add_work(db, message, "summary", text, key)

    def _add_session(self, session: Session) -> None:
        self._db.execute(
            "UPDATE sessions SET is_current = 0 WHERE conversation = ? AND is_current = 1",
            (session.conversation,),
        )
        self._db.execute(
            f"INSERT INTO sessions ({_SESSION_COLUMNS}, is_current) VALUES (?, ?, ?, ?, ?, ?, ?, 1)"
            " ON CONFLICT (id) DO UPDATE SET is_current = 1, title = excluded.title",
            astuple(session),
        )

    def _spend(self, charge: Charge) -> None:
        usage, payer = charge.usage, (charge.session_key, charge.day, charge.agent, charge.model)
        self._db.execute(
            "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (session_key, day, agent, model) DO UPDATE SET"
            " input = usage.input + excluded.input, output = usage.output + excluded.output,"
            " cached = usage.cached + excluded.cached, cost = usage.cost + excluded.cost",
            (*payer, usage.input, usage.output, usage.cached, usage.cost),
        )

    @transaction
    def save_stops(self, endings: Mapping[str, Ending]) -> None:
        self._db.execute(  # Old ones go now, which spares every turn's outcome a statement.
            "DELETE FROM storage WHERE space = ?"
            f" AND key NOT IN (SELECT id FROM messages WHERE {UNFINISHED})",
            (_STOPS,),
        )
        for id, ending in endings.items():
            insert = "INSERT INTO storage VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self._db.execute(insert, (_STOPS, id, dump(ending)))

    @transaction
    def pending(self) -> list[Pending]:
        return self.read_pending("true")

    def read_pending(self, where: str, *parameters: object) -> list[Pending]:
        """Do the work of ``pending`` for some rows, in the caller's transaction. This blocks."""
        found = []
        query = (
            "SELECT seq, id, session_key, body, progress, change,"
            f" (SELECT value FROM storage WHERE space = '{_STOPS}' AND key = id) FROM messages"
            f" WHERE {UNFINISHED} AND {where} ORDER BY seq"
        )
        rows = self._db.execute(query, parameters).fetchall()
        for seq, id, key, body, progress, change, stop in rows:
            try:
                message = load(Message, body)
                if (message.id, message.session_key) != (id, key):
                    raise StoreDamaged("a stored Message is damaged: it has another id or key")
                stage, asked = load(Progress, progress), load(Change, change) if change else None
                ending = load(Ending, stop) if stop else None
                found.append(Pending(message, stage, self._replies_to(message, seq), asked, ending))
            except (StoreDamaged, ValueError) as error:
                log.error("the message %r cannot be taken up, so it has failed: %s", id, error)
                result = dump(Result(id, key, "failed", (), 0.0, str(error)))
                self._db.execute("UPDATE messages SET result = ? WHERE seq = ?", (result, seq))
        return found

    def _replies_to(self, message: Message, position: int) -> tuple[Reply, ...]:
        rows = self._db.execute(
            "SELECT kind, text, address, suppressed FROM transcript WHERE session_key = ?"
            " AND position = ? AND message_id = ? AND kind IS NOT NULL ORDER BY seq",
            (message.session_key, position, message.id),
        )
        own = {str(message.address): message.address}
        return tuple(
            Reply(kind, text, own.get(to) or Address.parse(to), suppressed)
            for kind, text, to, suppressed in rows
        )

    @transaction
    def message(self, id: str) -> Message | None:
        row = self._db.execute("SELECT body FROM messages WHERE id = ?", (id,)).fetchone()
        return load(Message, row[0]) if row else None

    @transaction
    def result(self, id: str) -> Result | None:
        query = "SELECT result, merged_into FROM messages WHERE id = ?"
        while (row := self._db.execute(query, (id,)).fetchone()) and row[1]:
            id = row[1]
        return load(Result, row[0]) if row and row[0] else None

    @transaction
    def conversation(self, key: str) -> Conversation:
        row = self._db.execute("SELECT body FROM conversations WHERE key = ?", (key,)).fetchone()
        return load_conversation(key, row[0]) if row else Conversation(key)

    @transaction
    def session(self, key: str) -> Session | None:
        return next(iter(self._sessions(key, current=True)), None)

    @transaction
    def earlier_sessions(self, key: str) -> list[Session]:
        return self._sessions(key, current=False)

    @transaction
    def projects(self) -> list[str]:
        query = "SELECT DISTINCT project FROM sessions WHERE project <> ''"
        return [project for (project,) in self._db.execute(query)]

    @transaction
    def drop_sessions(self, sessions: Sequence[Session]) -> None:
        self._drop_sessions(sessions)

    def _drop_sessions(self, sessions: Sequence[Session]) -> None:
        for session in sessions:
            self._db.execute("DELETE FROM sessions WHERE id = ?", (session.id,))

    def _sessions(self, key: str, *, current: bool) -> list[Session]:
        query = f"SELECT {_SESSION_COLUMNS} FROM sessions WHERE conversation = ? AND is_current = ?"
        return [Session(*row) for row in self._db.execute(query, (key, int(current)))]

    async def transcript(self, key: str, last: int) -> list[TranscriptEntry]:
        rows = await self._list(
            "SELECT role, text, time, message_id, kind, address, suppressed FROM transcript"
            f" WHERE session_key = ? AND {transcript_rows.IS_SPOKEN}"
            " ORDER BY position DESC, seq DESC LIMIT ?",
            key,
            last,
        )
        return [TranscriptEntry(*row) for row in reversed(rows)]

    async def overviews(self, last: int, key: str = "") -> list[Overview]:
        query = "SELECT key, messages, last_active FROM summaries"
        if key:
            rows = await self._list(f"{query} WHERE key = ?", key)
        else:
            rows = await self._list(f"{query} ORDER BY last_active DESC LIMIT ?", last)
        return [Overview(*row) for row in rows]

    async def keys_containing(self, text: str) -> list[str]:
        query = "SELECT key FROM summaries WHERE replace(key, ?, '') <> key"
        return [key for (key,) in await self._list(query, text)]

    async def erase(self, key: str, through: str) -> None:
        # No index leads from a conversation to its messages, so the reader looks for them.
        last = "(SELECT seq FROM messages WHERE id = ?)"
        query = f"SELECT seq FROM messages WHERE session_key = ? AND seq <= {last}"
        numbers = [seq for (seq,) in await self._list(query, key, through)]
        for start in range(0, len(numbers), _BLANKED_AT_ONCE):
            await self._blank_messages(numbers[start : start + _BLANKED_AT_ONCE])
        await self._erase_entries(key, through)
        self.transcripts.note_change(key, is_erased=True)
        await self.search.purge()

    @transaction
    def _blank_messages(self, numbers: list[int]) -> None:
        """Remove the words of finished messages. Their ids stay, so that none can run twice."""
        query = (
            "SELECT seq, id, session_key, body, result FROM messages"
            f" WHERE {among(numbers)} AND NOT ({UNFINISHED})"
        )
        for seq, id, key, body, result in self._db.execute(query).fetchall():
            blank = Message(address=Address(API, key), text="", id=id, session_key=key)
            with suppress(StoreDamaged):  # A thread under the message stays with its agent.
                blank = replace(blank, agent=load(Message, body).agent)
            with suppress(StoreDamaged):
                result = result and dump(replace(load(Result, result), messages=()))
            self._db.execute(
                "UPDATE messages SET body = ?, result = ?, piece = NULL, revision = NULL,"
                " change = NULL WHERE seq = ?",
                (dump(blank), result, seq),
            )

    @transaction
    def _erase_entries(self, key: str, through: str) -> None:
        self._db.execute(  # The messages remain, and ``prune`` will need to know their age.
            "UPDATE messages SET time = (SELECT min(t.time) FROM transcript t"
            " WHERE t.session_key = messages.session_key AND t.position = messages.seq)"
            " WHERE seq IN (SELECT position FROM transcript"
            " WHERE session_key = ? AND role = 'user')",
            (key,),
        )
        where = "session_key = ? AND position <= (SELECT seq FROM messages WHERE id = ?)"
        transcript_rows.delete(self._db, where, key, through)

    async def usage(self, key: str) -> Usage:
        query = "SELECT input, output, cached, cost FROM usage WHERE session_key = ?"
        return sum((Usage(*row) for row in await self._list(query, key)), Usage())

    @transaction
    def spent_since(self, day: str) -> Usage:
        (used,) = self._db.execute(f"SELECT {_SUMS} FROM usage WHERE day >= ?", (day,))
        return Usage(*(each or 0 for each in used))

    async def spending(
        self, by: Literal["day", "agent", "model", "session_key"], since: str
    ) -> dict[str, Usage]:
        query = f"SELECT {by}, {_SUMS} FROM usage WHERE day >= ? GROUP BY 1"
        return {name: Usage(*used) for name, *used in await self._list(query, since)}

    async def daily_spending(self, since: str) -> dict[tuple[str, str], Usage]:
        query = f"SELECT day, model, {_SUMS} FROM usage WHERE day >= ? GROUP BY 1, 2"
        return {(day, model): Usage(*used) for day, model, *used in await self._list(query, since)}

    async def undelivered(self) -> list[OutboxItem]:
        return await self.outgoing()

    @transaction
    def outgoing(self) -> list[OutboxItem]:
        return [item for item, _ in self._outbox_items("error IS NULL")]

    @transaction
    def undeliverable(self) -> list[tuple[OutboxItem, str]]:
        return self._outbox_items("error IS NOT NULL")

    def _outbox_items(self, where: str) -> list[tuple[OutboxItem, str]]:
        query = f"SELECT key, body, sent, error FROM outbox WHERE {where} ORDER BY seq"
        found = []
        for key, body, sent, error in self._db.execute(query).fetchall():
            try:
                found.append((replace(load(OutboxItem, body), key=key, sent=sent), error))
            except StoreDamaged as damage:
                # It is listed as undeliverable, where the owner can see it and drop it.
                self._db.execute("UPDATE outbox SET error = ? WHERE key = ?", (str(damage), key))
                if error:
                    found.append((OutboxItem(_UNKNOWN_CHAT, str(body), key), error))
        return found

    @transaction
    def save_progress(self, item: OutboxItem, sent_as: str = "") -> None:
        self._note_sent(sent_as, item.agent)
        row = (item.sent, item.key)
        self._db.execute("UPDATE outbox SET sent = ?, error = NULL WHERE key = ?", row)

    @transaction
    def settle(self, item: OutboxItem, error: str | None, sent_as: str = "") -> None:
        self._note_sent(sent_as, item.agent)
        if error is None:
            self._db.execute("DELETE FROM outbox WHERE key = ?", (item.key,))
            for key in (item.key, *(key for key, _ in item.attached)):
                self._put_bytes(OUTBOX_FILES, key, None)
        else:
            self._db.execute("UPDATE outbox SET error = ? WHERE key = ?", (error, item.key))

    @transaction
    def note_sent(self, id: str, agent: str) -> None:
        self._note_sent(id, agent)

    def _note_sent(self, id: str, agent: str) -> None:
        if id:
            insert = "INSERT INTO sent VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self._db.execute(insert, (id, agent, time.time()))

    @transaction
    def sender_of(self, id: str) -> str | None:
        row = self._db.execute("SELECT agent FROM sent WHERE id = ?", (id,)).fetchone()
        return str(row[0]) if row else None

    async def prune(self, inbox_before: float, transcripts_before: float) -> int:
        # A message is as old as its transcript entry. ``erase`` moves that date to its own row.
        messages = await self._batch(
            f"SELECT seq FROM messages m WHERE NOT ({UNFINISHED}) AND coalesce((SELECT min(t.time)"
            " FROM transcript t WHERE t.session_key = m.session_key AND t.position = m.seq),"
            " m.time) < ?",
            inbox_before,
        )
        if messages:
            delete = f"DELETE FROM messages WHERE {among(messages)}"
            await self.save_stops({})  # An id that is used again must not find an old stop.
            await self._db.run(partial(self._db.execute, delete))
        entries = await self._batch(
            "SELECT seq FROM transcript t WHERE time < ?"
            " AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = t.message_id)",
            transcripts_before,
        )
        if entries:
            await self._db.run(partial(transcript_rows.delete, self._db, among(entries)))
        return len(messages) + len(entries) + await self._prune_sent(inbox_before)

    @transaction
    def _prune_sent(self, before: float) -> int:
        old = f"SELECT id FROM sent WHERE time < ? LIMIT {_PRUNED_AT_ONCE}"
        return int(self._db.execute(f"DELETE FROM sent WHERE id IN ({old})", (before,)).rowcount)

    async def _batch(self, query: str, before: float) -> list[int]:
        """Find rows to prune. The search reads whole tables, so it is left to the reader."""
        rows = await self._list(f"{query} LIMIT {_PRUNED_AT_ONCE}", before) if before else []
        return [seq for (seq,) in rows]

    @transaction
    def get(self, space: str, key: str) -> JsonValue:
        return load_value(space, key, self._get(space, key))

    def _get(self, space: str, key: str) -> str:
        row = self._db.execute(
            "SELECT value FROM storage WHERE space = ? AND key = ?", (space, key)
        ).fetchone()
        return str(row[0]) if row else "null"

    @transaction
    def put(self, space: str, key: str, value: JsonValue) -> None:
        self._put(space, key, value)

    @transaction
    def remove(self, space: str, key: str) -> bool:
        delete = "DELETE FROM storage WHERE space = ? AND key = ?"
        return bool(self._db.execute(delete, (space, key)).rowcount)

    @transaction
    def put_if_absent(self, space: str, key: str, value: JsonValue) -> bool:
        insert = "INSERT INTO storage VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.execute(insert, (space, key, json.dumps(value))).rowcount)

    def _put(self, space: str, key: str, value: JsonValue) -> None:
        if value is None:
            self._db.execute("DELETE FROM storage WHERE space = ? AND key = ?", (space, key))
        else:
            row = (space, key, json.dumps(value))
            self._db.execute(
                "INSERT INTO storage VALUES (?, ?, ?)"
                " ON CONFLICT (space, key) DO UPDATE SET value = excluded.value",
                row,
            )

    @transaction
    def scan(
        self, space: str, prefix: str = "", last: int = -1, before: str = ""
    ) -> dict[str, JsonValue]:
        end = prefix + "\U0010ffff"
        rows = self._db.execute(
            "SELECT key, value FROM storage WHERE space = ? AND key >= ? AND key < ?"
            " ORDER BY key DESC LIMIT ?",
            (space, prefix, min(before or end, end), _ALL if last < 0 else last),
        ).fetchall()
        values = ((key, load_value(space, key, text)) for key, text in reversed(rows))
        return {key: value for key, value in values if value is not None}

    @transaction
    def get_bytes(self, space: str, key: str) -> bytes | None:
        query = "SELECT data FROM files WHERE space = ? AND key = ?"
        row = self._db.execute(query, (space, key)).fetchone()
        return bytes(row[0]) if row else None

    @transaction
    def put_bytes(self, space: str, key: str, data: bytes | None) -> None:
        self._put_bytes(space, key, data)

    def _put_bytes(self, space: str, key: str, data: bytes | None) -> None:
        if data is None:
            self._db.execute("DELETE FROM files WHERE space = ? AND key = ?", (space, key))
        else:
            self._db.execute(
                "INSERT INTO files VALUES (?, ?, ?)"
                " ON CONFLICT (space, key) DO UPDATE SET data = excluded.data",
                (space, key, data),
            )
