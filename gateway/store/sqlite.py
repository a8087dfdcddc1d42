"""The store on one machine: SQLite in WAL mode, synced at every commit."""

import asyncio
import json
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import anyio
from pydantic import JsonValue

from ...core.conversation import Conversation
from ...core.messages import Message
from ..base.errors import GatewayError, StoreUnavailable
from .migrations import migrate
from .protocol import Commit, Values
from .sql import SqlStore

_CACHED = 4000
_LONGEST_CACHED = 2000
# Every turn reads from these, and only the daemon writes to them.
_CACHED_SPACES = ("plugin:", "told")


def _connect(path: Path) -> sqlite3.Connection:
    try:
        path.touch(mode=0o600)
        db = sqlite3.connect(path, check_same_thread=False)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        migrate(db)
    except (sqlite3.Error, OSError) as error:
        raise GatewayError(f"cannot open the store {path}: {error}") from error
    return db


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator["SqliteStore"]:
    db = await anyio.to_thread.run_sync(_connect, path)
    with ThreadPoolExecutor(1, "store") as thread:
        try:
            yield SqliteStore(db, thread, path)
        finally:
            thread.submit(db.close)


class SqliteStore(SqlStore):
    """What a turn reads is kept in memory, which spares it a trip to the store's thread."""

    _LAST_POSITION = "SELECT seq FROM sqlite_sequence WHERE name = 'messages'"

    def __init__(self, db: sqlite3.Connection, thread: ThreadPoolExecutor, path: Path) -> None:
        super().__init__(db, thread)
        self._connection = db
        self._journal = Path(f"{path.resolve()}-wal")
        self._conversations: dict[str, Conversation] = {}
        self._values: dict[tuple[str, str], str] = {}

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._connection:
                yield
        except sqlite3.DatabaseError as error:
            raise StoreUnavailable(str(error)) from error

    async def accept_ahead(
        self, message: Message, values: Values, begin: Callable[[], None]
    ) -> bool:
        """Both steps are queued at once, so no other use of the store can come between them."""
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        written, synced = in_thread(self._write_unsynced, message, values), in_thread(self._sync)
        with anyio.CancelScope(shield=True):
            try:
                if is_new := await written:
                    begin()
            finally:
                await synced
        return is_new

    def _write_unsynced(self, message: Message, values: Values) -> bool:
        """From here on only a power cut could lose it, and a full disk has shown itself."""
        self._db.execute("PRAGMA synchronous = NORMAL")
        try:
            with self._transaction():
                return self._accept(message, values)
        finally:
            self._db.execute("PRAGMA synchronous = FULL")

    def _sync(self) -> None:
        """The one thing that FULL does more than NORMAL."""
        try:
            with self._journal.open("rb", buffering=0) as journal:
                getattr(os, "fdatasync", os.fsync)(journal)
        except OSError as error:
            raise StoreUnavailable(str(error)) from error

    async def commit(self, commit: Commit) -> None:
        await super().commit(commit)
        if conversation := commit.conversation:
            if len(self._conversations) >= _CACHED:
                self._conversations.clear()
            self._conversations[conversation.key] = conversation

    async def conversation(self, key: str) -> Conversation:
        return self._conversations.get(key) or await super().conversation(key)

    async def get(self, space: str, key: str) -> JsonValue:
        known = self._values.get((space, key))
        value: JsonValue = json.loads(known) if known else await super().get(space, key)
        return value

    def _get(self, space: str, key: str) -> str:
        text = super()._get(space, key)
        if space.startswith(_CACHED_SPACES) and len(text) <= _LONGEST_CACHED:
            if len(self._values) >= _CACHED:
                self._values.clear()
            self._values[space, key] = text
        return text

    def _put(self, space: str, key: str, value: JsonValue) -> None:
        self._values.pop((space, key), None)
        super()._put(space, key, value)
