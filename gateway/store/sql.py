"""The store in SQL that both engines speak, on one connection in a thread of its own."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar

import anyio
from pydantic import JsonValue

from ...core.conversation import Conversation, Progress
from ...core.conversation_service import TranscriptEntry
from ...core.messages import API, Address, Message, Reply, Result, Usage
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
from .records import dump, load

P = ParamSpec("P")
T = TypeVar("T")

S = TypeVar("S", bound="SqlStore")

UNFINISHED = "result IS NULL AND merged_into IS NULL"

_ALL = 2**62


class Database(Protocol):
    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        """With ``?`` for each parameter. Returns a cursor."""


def transaction(
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """Run a method as one transaction, off the event loop, after those called before it."""

    @wraps(method)
    async def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with self._transaction():
                return method(self, *args, **kwargs)

        # anyio's shared threads would do, at twice the cost for every turn. The shield makes sure
        # that the caller always learns of a write that happened.
        with anyio.CancelScope(shield=True):
            result = await asyncio.get_running_loop().run_in_executor(self._thread, run)
        return result  # noqa: RET504 - mypy takes a cancel scope to swallow the return

    return call


class SqlStore(ABC):
    _LAST_POSITION: str
    """A query for the latest message's number, even if it has been pruned."""

    def __init__(self, db: Database, thread: ThreadPoolExecutor) -> None:
        self._db = db
        self._thread = thread

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[object]:
        """Turns the engine's errors into StoreUnavailable."""

    async def delivery_permission(self, item: OutboxItem) -> DeliveryPermission:
        return "go"

    async def prune_histories(self, before: float) -> None:
        return

    @transaction
    def accept(self, message: Message, values: Values = ()) -> bool:
        return self._accept(message, values)

    async def accept_ahead(
        self, message: Message, values: Values, begin: Callable[[], None]
    ) -> bool:
        if is_new := await self.accept(message, values):
            begin()
        return is_new

    def _accept(self, message: Message, values: Values) -> bool:
        added = self._db.execute(
            "INSERT INTO messages (id, session_key, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (message.id, message.session_key, dump(message)),
        )
        if added.rowcount:
            self._db.execute(
                "INSERT INTO transcript (session_key, position, role, text, time, message_id)"
                " SELECT session_key, seq, 'user', ?, ?, id FROM messages WHERE id = ?",
                (message.text, time.time(), message.id),
            )
            for value in values:
                self._put(*value)
        return bool(added.rowcount)

    @transaction
    def merge(self, message: Message, others: Sequence[str]) -> None:
        self._merge(message, others)

    def _merge(self, message: Message, others: Sequence[str]) -> None:
        self._db.execute("UPDATE messages SET body = ? WHERE id = ?", (dump(message), message.id))
        for id in others:
            self._db.execute("UPDATE messages SET merged_into = ? WHERE id = ?", (message.id, id))

    @transaction
    def commit(self, commit: Commit) -> None:
        self._commit(commit)

    def _commit(self, commit: Commit) -> None:
        for reply in commit.replies:
            self._record(reply, commit.message)
        for item in commit.items:
            self._db.execute("INSERT INTO outbox (key, body) VALUES (?, ?)", (item.key, dump(item)))
        for key, data in commit.files.items():
            self._put_bytes(OUTBOX_FILES, key, data)
        if commit.conversation:
            row = (commit.conversation.key, dump(commit.conversation))
            self._db.execute(
                "INSERT INTO conversations VALUES (?, ?)"
                " ON CONFLICT (key) DO UPDATE SET body = excluded.body",
                row,
            )
        for charge in commit.charges:
            self._spend(charge)
        for value in commit.values:
            self._put(*value)
        if commit.message and commit.progress:
            row = (dump(commit.progress), commit.message.id)
            self._db.execute("UPDATE messages SET progress = ? WHERE id = ?", row)
        if commit.result:
            row = (dump(commit.result), commit.result.id)
            self._db.execute("UPDATE messages SET result = ? WHERE id = ?", row)

    def _record(self, reply: Reply, message: Message | None) -> None:
        insert = (
            "INSERT INTO transcript"
            " (session_key, position, role, text, time, message_id, kind, address, suppressed)"
            " VALUES (?, coalesce((SELECT seq FROM messages WHERE id = ?),"
            f" ({self._LAST_POSITION}), 0), ?, ?, ?, ?, ?, ?, ?)"
        )
        role = "system" if reply.kind in ("notice", "question") else "assistant"
        what, how = (role, reply.text, time.time()), (reply.kind, str(reply.to), reply.suppressed)
        if message:
            self._db.execute(insert, (message.session_key, message.id, *what, message.id, *how))
        # An API chat has no inbox other than its transcript.
        elsewhere = not message or message.session_key != reply.to.chat
        if reply.to.channel == API and elsewhere and not reply.suppressed:
            self._db.execute(insert, (reply.to.chat, None, *what, None, *how))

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
    def pending(self) -> list[Pending]:
        return self._pending("true")

    def _pending(self, where: str, *parameters: object) -> list[Pending]:
        found = []
        query = (
            f"SELECT seq, body, progress FROM messages WHERE {UNFINISHED} AND {where} ORDER BY seq"
        )
        for seq, body, progress in self._db.execute(query, parameters).fetchall():
            message = load(Message, body)
            rows = self._db.execute(
                "SELECT kind, text, address, suppressed FROM transcript WHERE session_key = ?"
                " AND position = ? AND message_id = ? AND kind IS NOT NULL ORDER BY seq",
                (message.session_key, seq, message.id),
            )
            own = {str(message.address): message.address}
            replies = tuple(
                Reply(kind, text, own.get(to) or Address.parse(to), suppressed)
                for kind, text, to, suppressed in rows
            )
            found.append(Pending(message, load(Progress, progress), replies))
        return found

    @transaction
    def message(self, id: str) -> Message | None:
        return self._one(Message, "SELECT body FROM messages WHERE id = ?", id)

    @transaction
    def result(self, id: str) -> Result | None:
        query = "SELECT result, merged_into FROM messages WHERE id = ?"
        while (row := self._db.execute(query, (id,)).fetchone()) and row[1]:
            id = row[1]
        return load(Result, row[0]) if row and row[0] else None

    @transaction
    def conversation(self, key: str) -> Conversation:
        return self._conversation(key)

    def _conversation(self, key: str) -> Conversation:
        found = self._one(Conversation, "SELECT body FROM conversations WHERE key = ?", key)
        return found or Conversation(key)

    def _one(self, kind: type[T], query: str, key: str) -> T | None:
        row = self._db.execute(query, (key,)).fetchone()
        return load(kind, row[0]) if row and row[0] else None

    @transaction
    def transcript(self, key: str, last: int) -> list[TranscriptEntry]:
        rows = self._db.execute(
            "SELECT role, text, time, message_id, kind, address, suppressed FROM transcript"
            " WHERE session_key = ? ORDER BY position DESC, seq DESC LIMIT ?",
            (key, last),
        ).fetchall()
        return [TranscriptEntry(*row) for row in reversed(rows)]

    @transaction
    def overviews(self, last: int, key: str = "") -> list[Overview]:
        rows = self._db.execute(
            "SELECT session_key, count(CASE WHEN role = 'user' THEN 1 END), max(time)"
            f" FROM transcript {'WHERE session_key = ?' if key else ''}"
            " GROUP BY session_key ORDER BY max(time) DESC LIMIT ?",
            (key, last) if key else (last,),
        )
        return [Overview(*row) for row in rows]

    @transaction
    def erase(self, key: str, through: str) -> None:
        self._db.execute(
            "DELETE FROM transcript WHERE session_key = ?"
            " AND position <= (SELECT seq FROM messages WHERE id = ?)",
            (key, through),
        )

    @transaction
    def usage(self, key: str) -> Usage:
        rows = self._db.execute(
            "SELECT input, output, cached, cost FROM usage WHERE session_key = ?", (key,)
        )
        return sum((Usage(*row) for row in rows), Usage())

    @transaction
    def spending(self, by: Literal["day", "agent", "session_key"], since: str) -> dict[str, Usage]:
        sums = ", ".join(f"CAST(sum({each}) AS BIGINT)" for each in ("input", "output", "cached"))
        rows = self._db.execute(
            f"SELECT {by}, {sums}, sum(cost) FROM usage WHERE day >= ? GROUP BY 1", (since,)
        )
        return {name: Usage(*used) for name, *used in rows}

    @transaction
    def undelivered(self) -> list[OutboxItem]:
        return [item for item, _ in self._outbox_items("error IS NULL")]

    @transaction
    def undeliverable(self) -> list[tuple[OutboxItem, str]]:
        return self._outbox_items("error IS NOT NULL")

    def _outbox_items(self, where: str) -> list[tuple[OutboxItem, str]]:
        rows = self._db.execute(f"SELECT body, sent, error FROM outbox WHERE {where} ORDER BY seq")
        return [(replace(load(OutboxItem, body), sent=sent), error) for body, sent, error in rows]

    @transaction
    def save_progress(self, item: OutboxItem) -> None:
        row = (item.sent, item.key)
        self._db.execute("UPDATE outbox SET sent = ?, error = NULL WHERE key = ?", row)

    @transaction
    def settle(self, item: OutboxItem, error: str | None) -> None:
        if error is None:
            self._db.execute("DELETE FROM outbox WHERE key = ?", (item.key,))
            self._put_bytes(OUTBOX_FILES, item.key, None)
        else:
            self._db.execute("UPDATE outbox SET error = ? WHERE key = ?", (error, item.key))

    @transaction
    def prune(self, inbox_before: float, transcripts_before: float) -> int:
        messages = self._db.execute(
            "DELETE FROM messages WHERE seq IN (SELECT m.seq FROM transcript t"
            " JOIN messages m ON m.seq = t.position WHERE t.role = 'user' AND t.time < ?"
            " AND (m.result IS NOT NULL OR m.merged_into IS NOT NULL) LIMIT 2000)",
            (inbox_before,),
        )
        lines = self._db.execute(
            "DELETE FROM transcript WHERE seq IN (SELECT t.seq FROM transcript t WHERE t.time < ?"
            " AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = t.message_id) LIMIT 2000)",
            (transcripts_before,),
        )
        return int(messages.rowcount + lines.rowcount)

    @transaction
    def get(self, space: str, key: str) -> JsonValue:
        value: JsonValue = json.loads(self._get(space, key))
        return value

    def _get(self, space: str, key: str) -> str:
        row = self._db.execute(
            "SELECT value FROM storage WHERE space = ? AND key = ?", (space, key)
        ).fetchone()
        return str(row[0]) if row else "null"

    @transaction
    def put(self, space: str, key: str, value: JsonValue) -> None:
        self._put(space, key, value)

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
        return {key: json.loads(value) for key, value in reversed(rows)}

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
