"""The store that several daemons share.

A daemon runs a conversation's turns only while it holds that conversation's claim. Every claim has
a new attempt number, and every write for a turn checks it, so a daemon that was taken for dead and
comes back can write nothing.
"""

import json
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import anyio.lowlevel
from pydantic import JsonValue

from ...core import Message
from ...core.conversation import Conversation
from ..base.home import Home, write_atomically
from ..store import Commit, OutboxItem, StoreUnavailable
from ..store.protocol import DeliveryPermission
from ..store.sql import UNFINISHED, transaction
from . import histories
from .claims import ClaimStore, is_dead
from .connection import connected
from .peers import LEASE, Lease
from .schema import NAMED_LOCKS, NODE_LOCKS, migrate


class Fenced(Exception):
    """The turn is another daemon's now."""


@asynccontextmanager
async def open_postgres(url: str, home: Home) -> AsyncIterator["PostgresStore"]:
    node = 1 + secrets.randbelow(2**31 - 1)
    db = await anyio.to_thread.run_sync(connected, url, node, migrate)
    with ThreadPoolExecutor(1, "store") as thread:
        try:
            yield PostgresStore(db, thread, url, node, home)
        finally:
            thread.submit(lambda: db.raw.close())


class PostgresStore(ClaimStore):
    async def commit(self, commit: Commit) -> None:
        try:
            await super().commit(commit)
        except Fenced as fenced:
            await self._stand_down(commit.message, fenced)

    async def merge(self, message: Message, others: Sequence[str]) -> None:
        try:
            await super().merge(message, others)
        except Fenced as fenced:
            await self._stand_down(message, fenced)

    @transaction
    def share_token(self) -> None:
        """The first daemon's generated token becomes everyone's, since a client may reach any."""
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
        """What a plugin stores under a lease of its own is stored only while that holds."""
        lease = LEASE.get()
        if lease and (lease.is_over or not lease.name.startswith(f"{space} ")):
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

    async def _stand_down(self, message: Message | None, fenced: Fenced) -> None:
        self.on_fenced(message, *fenced.args)
        await anyio.lowlevel.checkpoint()  # That has cancelled the turn.
        raise fenced

    def _check_fence(self, message: Message | None, key: str) -> None:
        query = f"SELECT runner FROM messages WHERE id = ? AND {UNFINISHED} FOR UPDATE"
        row = self._db.execute(query, (message.id,)).fetchone() if message else (None,)
        if row == (None,):
            query = "SELECT 1 FROM claims WHERE key = ? AND attempt = ? FOR SHARE"
            row = (
                (self.node,)
                if self._db.execute(query, (key, self._attempts.get(key))).rowcount
                else None
            )
        if row != (self.node,):
            raise Fenced(key)

    def _merge(self, message: Message, others: Sequence[str]) -> None:
        self._check_fence(None, message.session_key)
        super()._merge(message, others)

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
            self._db.execute("UPDATE outbox SET chat = ? WHERE key = ?", (chat_of(item), item.key))
        if conversation:
            histories.save(
                self.connection,
                self._home.histories / conversation.history_name,
                conversation.history_length,
            )
        if commit.result:
            self._tell("done", commit.result.id)

    @transaction
    def undelivered(self) -> list[OutboxItem]:
        """This daemon's, which now include those of the dead."""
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
        return "gone" if row is None else "wait" if row[0] else "go"

    @transaction
    def save_progress(self, item: OutboxItem) -> None:
        self._db.execute(
            "UPDATE outbox SET sent = ?, error = NULL, node = ? "
            "WHERE key = ? AND (node = ? OR error IS NOT NULL)",
            (item.sent, self.node, item.key, self.node),
        )

    async def erase(self, key: str, through: str) -> None:
        await super().erase(key, through)
        await self._erase_histories(key)

    @transaction
    def _erase_histories(self, key: str) -> None:
        now = self._conversation(key)
        names = [Conversation(key, epoch).history_name for epoch in range(now.epoch)]
        self._db.execute("DELETE FROM histories WHERE name = ANY(?)", (names,))
        self._tell("erased", names)

    async def prune(self, inbox_before: float, transcripts_before: float) -> int:
        await self._prune_commits()
        return await super().prune(inbox_before, transcripts_before)

    @transaction
    def _prune_commits(self) -> None:
        self._db.execute("DELETE FROM commits WHERE made < now() - interval '2 days'")

    @transaction
    def prune_histories(self, before: float) -> None:
        self._db.execute(
            "DELETE FROM histories WHERE name IN (SELECT name FROM histories GROUP BY name"
            " HAVING extract(epoch FROM max(saved)) < ?)",
            (before,),
        )


def chat_of(item: OutboxItem) -> str:
    return str(replace(item.to, thread=""))
