"""The store that several daemons share."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import anyio
import anyio.lowlevel
from pydantic import JsonValue

from ...core import Address, Message
from ...core.conversation import Session
from ...core.revisions import Revision
from ..base.errors import StoreUnavailable, TurnAbandoned
from ..base.home import Home, write_atomically
from ..store import Commit, OutboxItem
from ..store.database import transaction
from ..store.protocol import DeliveryPermission
from ..store.sql import UNFINISHED, SqlStore
from .connection import Connection, connected
from .histories import StoredHistories
from .liveness import NAMED_LOCKS, NODE_LOCKS, is_dead
from .peers import CHANNEL, LEASE, Lease, envelopes
from .schema import format_of, migrate
from .search import PostgresIndex

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Hold:
    """This daemon's claim on a conversation. Its turns run inside ``scope``."""

    attempt: int
    """The fencing number, which no other claim has had."""
    scope: anyio.CancelScope
    taken_over: bool
    """The daemon before may have been in the middle of a turn."""

    def lose(self, key: str) -> None:
        """Cancel the conversation's turns here, since they are another daemon's now."""
        log.warning("another daemon has taken over the conversation %r", key)
        self.scope.cancel()


class _Fenced(TurnAbandoned):
    def __init__(self, key: str | None) -> None:
        self.key = key
        """The conversation whose claim is lost. None if only an immediate message is."""


@asynccontextmanager
async def open_postgres(url: str, home: Home) -> AsyncIterator["PostgresStore"]:
    """Open the store, creating or migrating it first. Raises GatewayError."""
    node = 1 + secrets.randbelow(2**31 - 1)
    with (
        await anyio.to_thread.run_sync(connected, url, node, migrate) as db,
        await anyio.to_thread.run_sync(connected, url, node, format_of) as reader,
    ):
        yield PostgresStore(db, reader, url, node, home)


class PostgresStore(SqlStore):
    """The ``Store`` of one daemon among several.

    Every write for a turn first checks that this daemon still holds it, so a daemon that was taken
    for dead and comes back can write nothing. A commit also stores what the history has gained.
    """

    _LAST_POSITION = "SELECT last_value FROM messages_seq_seq"

    def __init__(self, db: Connection, reader: Connection, url: str, node: int, home: Home) -> None:
        # Two connections can write at once here, so the index stays off that of the turns.
        super().__init__(db, reader, PostgresIndex(reader, reader))
        self.connection = db
        self.url = url
        self.node = node
        self.histories = StoredHistories(db, home.history_copies)
        self.holds: dict[str, Hold] = {}
        """By conversation. ``Claims`` adds them, and the coordinator removes them."""
        self._home = home

    def publish(self, topic: str, payload: object) -> None:
        """Tell the other daemons, if and when the caller's transaction commits. This blocks."""
        for envelope in envelopes(self.node, topic, payload):
            self._db.execute("SELECT pg_notify(?, ?)", (CHANNEL, envelope))

    def history_file(self, key: str) -> str:
        """Return the file name of a conversation's current session. This blocks."""
        return next(iter(self._sessions(key, current=True)), Session.of(key)).file

    async def commit(self, commit: Commit) -> None:
        async with self._fenced():
            await super().commit(commit)

    async def merge(self, message: Message, others: Sequence[str]) -> None:
        async with self._fenced():
            await super().merge(message, others)

    async def apply_revisions(self, message: Message, applied: Sequence[Revision]) -> None:
        async with self._fenced():
            await super().apply_revisions(message, applied)

    async def check_hold(self, message: Message) -> None:
        async with self._fenced():
            await self._db.run(lambda: self._check_fence(message, message.session_key))

    @asynccontextmanager
    async def _fenced(self) -> AsyncIterator[None]:
        try:
            yield
        except _Fenced as fenced:
            if fenced.key is not None and (hold := self.holds.get(fenced.key)):
                hold.lose(fenced.key)
                await (
                    anyio.lowlevel.checkpoint()
                )  # A plugin might catch an exception, but not this.
            raise

    @transaction
    def share_token(self) -> None:
        """Make the first daemon's generated token everyone's, since a client may reach any."""
        own = json.dumps(self._home.generated_token())
        if self._get("gateway", "token") == "null":  # Later starts need no writable store.
            insert = "INSERT INTO storage VALUES ('gateway', 'token', ?) ON CONFLICT DO NOTHING"
            self._db.execute(insert, (own,))
        if (token := self._get("gateway", "token")) != own:
            write_atomically(self._home.token, f"{json.loads(token)}\n".encode())

    async def put(self, space: str, key: str, value: JsonValue) -> None:
        await self._write(space, lambda: self._put(space, key, value))

    async def put_bytes(self, space: str, key: str, data: bytes | None) -> None:
        await self._write(space, lambda: self._put_bytes(space, key, data))

    async def _write(self, space: str, write: Callable[[], None]) -> None:
        """Write a value. A plugin or a channel can do so only while its lease holds."""
        lease = LEASE.get()
        names = (f"{space} ", "channel ") if space.startswith("plugin:") else f"{space} "
        if lease and (lease.is_over or not lease.name.startswith(names)):
            lease = None  # A task inherits it from whichever task started it.
        if not await self._write_under(lease, write) and lease:
            lease.scope.cancel()
            await anyio.lowlevel.checkpoint()
            raise StoreUnavailable("another daemon has taken over this work")

    @transaction
    def _write_under(self, lease: Lease | None, write: Callable[[], None]) -> bool:
        query = (
            "SELECT 1 FROM pg_locks lease JOIN pg_locks node USING (locktype, pid)"
            f" WHERE locktype = 'advisory' AND lease.classid = {NAMED_LOCKS}"
            f" AND node.classid = {NODE_LOCKS} AND lease.objid = hashtext(?)::oid"
            " AND node.objid = ?::oid"
        )
        if lease and not self._db.execute(query, (lease.name, self.node)).rowcount:
            return False
        write()
        return True

    def _check_fence(self, message: Message | None, key: str) -> None:
        if message:
            query = f"SELECT runner FROM messages WHERE id = ? AND {UNFINISHED} FOR UPDATE"
            row = self._db.execute(query, (message.id,)).fetchone()
            if row == (self.node,):  # An immediate message is held by itself, without a claim.
                return
            if row != (None,):  # It has ended, or it is another daemon's immediate message.
                raise _Fenced(None if self._holds_claim(key) else key)
        if not self._holds_claim(key):
            raise _Fenced(key)

    def _holds_claim(self, key: str) -> bool:
        if (hold := self.holds.get(key)) is None:
            return False
        # A claim is lost once its daemon is taken for dead, even if no other has room for it yet.
        query = "SELECT 1 FROM claims WHERE key = ? AND attempt = ? AND node = ? FOR SHARE"
        return bool(self._db.execute(query, (key, hold.attempt, self.node)).rowcount)

    def _replace_body(self, message: Message) -> None:
        self._check_fence(None, message.session_key)
        super()._replace_body(message)

    def _commit(self, commit: Commit) -> None:
        if not self._db.execute(
            "INSERT INTO commits VALUES (?) ON CONFLICT DO NOTHING", (commit.id,)
        ).rowcount:
            return
        message, conversation = commit.message, commit.conversation
        if subject := (message.session_key if message else conversation and conversation.key):
            self._check_fence(message, str(subject))
        super()._commit(commit)
        for item in commit.items:
            chat = chat_of(item.to)
            self._db.execute("UPDATE outbox SET chat = ? WHERE key = ?", (chat, item.key))
        if conversation:
            self.histories.save(self.history_file(conversation.key), conversation.history_length)
        if commit.result:
            self.publish("done", commit.result.id)

    @transaction
    def undelivered(self) -> list[OutboxItem]:
        """Take over the items of dead daemons, and return all that are this daemon's."""
        self._db.execute(
            f"UPDATE outbox SET node = ? WHERE error IS NULL AND {is_dead('node')}", (self.node,)
        )
        return [item for item, _ in self._outbox_items(f"error IS NULL AND node = {self.node}")]

    @transaction
    def delivery_permission(self, item: OutboxItem) -> DeliveryPermission:
        row = self._db.execute(
            "SELECT EXISTS (SELECT 1 FROM outbox WHERE chat = o.chat"
            " AND seq < o.seq AND error IS NULL)"
            " FROM outbox o WHERE key = ? AND node = ? AND sent <= ?",
            (item.key, self.node, item.sent),
        ).fetchone()
        if row is None:
            return "gone"
        return "wait" if row[0] else "go"

    @transaction
    def set_aside(self, item: OutboxItem) -> None:
        self._db.execute("UPDATE outbox SET chat = NULL WHERE key = ?", (item.key,))

    @transaction
    def is_sending_elsewhere(self, to: Address) -> bool:
        query = "SELECT 1 FROM outbox WHERE chat = ? AND node <> ? AND error IS NULL LIMIT 1"
        return bool(self._db.execute(query, (chat_of(to), self.node)).rowcount)

    @transaction
    def save_progress(self, item: OutboxItem, sent_as: str = "") -> None:
        self._note_sent(sent_as, item.agent)
        self._db.execute(
            "UPDATE outbox SET sent = ?, error = NULL, node = ? "
            "WHERE key = ? AND (node = ? OR error IS NOT NULL)",
            (item.sent, self.node, item.key, self.node),
        )

    def _drop_sessions(self, sessions: Sequence[Session]) -> None:
        super()._drop_sessions(sessions)
        names = [each.file for each in sessions]
        self._db.execute("DELETE FROM histories WHERE name = ANY(?)", (names,))
        self.publish("erased", names)

    async def prune(self, inbox_before: float, transcripts_before: float) -> int:
        await self._prune_commits()
        return await super().prune(inbox_before, transcripts_before)

    @transaction
    def _prune_commits(self) -> None:
        self._db.execute("DELETE FROM commits WHERE made < now() - interval '2 days'")

    @transaction
    def history_times(self, files: Sequence[str]) -> dict[str, float]:
        query = (
            "SELECT name, extract(epoch FROM max(saved)) FROM histories"
            " WHERE name = ANY(?) GROUP BY name"
        )
        return {name: float(saved) for name, saved in self._db.execute(query, (list(files),))}

    @transaction
    def restore_history(self, file: str) -> int | None:
        return self.histories.restore(file)

    @transaction
    def history_tail(self, file: str, size: int) -> bytes | None:
        return self.histories.tail(file, size)

    def note_mended_history(self, file: str) -> None:
        self.histories.note_mended(file)

    @transaction
    def prune_histories(self, before: float) -> None:
        self._db.execute(
            "DELETE FROM histories WHERE name IN (SELECT name FROM histories GROUP BY name"
            " HAVING extract(epoch FROM max(saved)) < ?)",
            (before,),
        )


def chat_of(to: Address) -> str:
    """Return the chat within which items keep their order. Threads share their chat's."""
    return str(replace(to, thread=""))
