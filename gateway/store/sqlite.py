"""The store on one machine: SQLite in WAL mode, synced at every commit."""

import fcntl
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from pydantic import JsonValue

from ...core.changes import Change
from ...core.conversation import Conversation, Session
from ...core.messages import Message
from ..base.errors import GatewayError, StoreDamaged, StoreUnavailable
from .database import Database
from .migrations import migrate
from .protocol import Commit, Values
from .records import load_value
from .sql import SqlStore
from .sqlite_search import SqliteIndex

_CACHED = 4000
_LONGEST_CACHED = 30_000
_CHARACTERS_CACHED = 1_000_000
# Every turn reads from these, and only the daemon writes to them.
_CACHED_SPACES = ("plugin:", "told")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


def connect(path: Path, *, read_only: bool = False) -> sqlite3.Connection:
    """Open a store's file as it is, without migrating it. This blocks."""
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}"
    db = sqlite3.connect(uri, uri=True, check_same_thread=False)
    # One bad byte should spoil its own row, not every query that meets it.
    db.text_factory = partial(str, encoding="utf-8", errors="replace")
    return db


class _SqliteDatabase(Database):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        return self._connection.execute(query, parameters)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._connection:
                yield
        except sqlite3.DatabaseError as error:
            is_damage = getattr(error, "sqlite_errorname", "").startswith(_DAMAGE)
            raise (StoreDamaged if is_damage else StoreUnavailable)(str(error)) from error

    @contextmanager
    def unsynced_transaction(self) -> Iterator[None]:
        self.execute("PRAGMA synchronous = NORMAL")
        try:
            with self.transaction():
                yield
        finally:
            self.execute("PRAGMA synchronous = FULL")

    def _close(self) -> None:
        self._connection.close()


def _open(path: Path) -> tuple[Database, Database]:
    try:
        path.touch(mode=0o600)
        db = connect(path)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # On macOS, fsync stops at the drive's own cache.
        db.execute("PRAGMA secure_delete = ON")  # Or deleted words would stay in free pages.
        db.execute("PRAGMA cache_size = -1000")  # In KiB. A turn touches only the latest pages.
        migrate(db)
        return _SqliteDatabase(db), _SqliteDatabase(connect(path, read_only=True))
    except (sqlite3.Error, OSError) as error:
        raise GatewayError(f"cannot open the store {path}: {error}") from error


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator["SqliteStore"]:
    """Open the store, creating or migrating it first. Raises GatewayError."""
    db, reader = await anyio.to_thread.run_sync(_open, path)
    with db, reader:  # The writer closes last, since only it can fold the journal back in.
        yield SqliteStore(db, reader, path)


class SqliteStore(SqlStore):
    """The store of a single daemon.

    What every turn reads is also kept in memory, which spares it a trip to the store's thread.
    That is safe because no other process writes those rows.
    """

    _LAST_POSITION = "SELECT seq FROM sqlite_sequence WHERE name = 'messages'"

    def __init__(self, db: Database, reader: Database, path: Path) -> None:
        super().__init__(db, reader, SqliteIndex(db, reader))
        self._journal = Path(f"{path.resolve()}-wal")
        self._conversations: dict[str, Conversation] = {}
        self._current_sessions: dict[str, Session] = {}
        self._values: dict[tuple[str, str], str] = {}
        self._characters_cached = 0

    async def accept_ahead(
        self,
        message: Message,
        values: Values,
        begin: Callable[[], None],
        change: Change | None = None,
    ) -> bool:
        # Both steps are queued at once, so no other write can come between them.
        written = self._db.submit(partial(self._write_unsynced, message, values, change))
        synced = self._db.submit(self._sync)
        with anyio.CancelScope(shield=True):
            try:
                if is_new := await written:
                    begin()
            finally:
                await synced
        return is_new

    def _write_unsynced(self, message: Message, values: Values, change: Change | None) -> bool:
        """After this only a power cut could lose the message, and a full disk has shown itself."""
        with self._db.unsynced_transaction():
            return self.insert_message(message, values, change)

    async def sync(self) -> None:
        """Make sure that all writes so far are on disk. Raises StoreUnavailable."""
        await self._db.submit(self._sync)

    def _sync(self) -> None:
        """Sync the journal, which is all that FULL does more than NORMAL."""
        try:
            with self._journal.open("rb", buffering=0) as journal:
                _flush_to_disk(journal.fileno())
        except OSError as error:
            raise StoreUnavailable(str(error)) from error

    async def commit(self, commit: Commit) -> None:
        await super().commit(commit)
        if conversation := commit.conversation:
            _remember(self._conversations, conversation.key, conversation)
        for session in commit.sessions:
            _remember(self._current_sessions, session.conversation, session)

    async def conversation(self, key: str) -> Conversation:
        return self._conversations.get(key) or await super().conversation(key)

    async def session(self, key: str) -> Session | None:
        session = self._current_sessions.get(key) or await super().session(key)
        if session and key not in self._current_sessions:
            _remember(self._current_sessions, key, session)
        return session

    async def get(self, space: str, key: str) -> JsonValue:
        known = self._values.get((space, key))
        return load_value(space, key, known) if known else await super().get(space, key)

    def _get(self, space: str, key: str) -> str:
        text = super()._get(space, key)
        if space.startswith(_CACHED_SPACES) and len(text) <= _LONGEST_CACHED:
            self._characters_cached += len(text)
            if self._characters_cached > _CHARACTERS_CACHED:
                self._values, self._characters_cached = {}, len(text)
            _remember(self._values, (space, key), text)
        return text

    def _put(self, space: str, key: str, value: JsonValue) -> None:
        self._values.pop((space, key), None)
        super()._put(space, key, value)


def _flush_to_disk(descriptor: int) -> None:
    """Sync a file as SQLite does with its ``fullfsync`` pragma."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Not every file system of a Mac can do it.
            fcntl.fcntl(descriptor, full_sync)
            return
    getattr(os, "fdatasync", os.fsync)(descriptor)


def _remember(cache: dict[Any, Any], key: object, value: object) -> None:
    if len(cache) >= _CACHED:
        cache.clear()
    cache[key] = value
