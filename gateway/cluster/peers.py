"""Hearing the other daemons through LISTEN and NOTIFY, and taking turns through advisory locks."""

import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
import psycopg
from anyio.abc import TaskGroup

from ..base.peers import Peers
from ..base.tasks import Signal
from .connection import DEAD_AFTER_SECONDS, first_line, session_for
from .liveness import NAMED_LOCKS, NODE_LOCKS

log = logging.getLogger(__name__)

T = TypeVar("T")

CHANNEL = "pi_gateway"
MAX_UNSENT = 10_000

_PIECE = 7500  # A notification holds under 8,000 bytes.
_BEAT_SECONDS = 1
_GAP = "gap"


def envelopes(node: int, topic: str, payload: object) -> Iterator[str]:
    """Cut a payload into notifications. Sent in one transaction, they arrive together.

    They are numbered because PostgreSQL would merge equal ones.
    """
    text = json.dumps([topic, payload])
    starts = range(0, len(text), _PIECE)
    for index, start in enumerate(starts):
        yield f"{node} {index} {len(starts)} {text[start : start + _PIECE]}"


@dataclass
class Lease:
    """A named lock that this daemon has taken, and the scope of the work that runs under it."""

    name: str
    scope: anyio.CancelScope
    is_over: bool = False


LEASE: ContextVar[Lease | None] = ContextVar("lease", default=None)
"""The lease that this task works under, for the store to check."""


class PostgresPeers(Peers):
    """The other daemons, reached over two connections: one listens, and one speaks and holds locks.

    This daemon counts as alive exactly while the second is open. When that closes, all the work
    under a lease is cancelled.
    """

    def __init__(self, tasks: TaskGroup, url: str, node: int) -> None:
        super().__init__()
        self.node = str(node)
        self.joined = anyio.Event()
        self._url = url
        self._number = node
        self._unsent: deque[list[str]] = deque(maxlen=MAX_UNSENT)
        self._more = Signal()
        self._session: psycopg.AsyncConnection[Any] | None = None
        self._leases: dict[str, anyio.CancelScope] = {}
        self.subscribe(_GAP, self._note_gap)
        tasks.start_soon(self._stay_connected, self._listen)
        tasks.start_soon(self._stay_connected, self._speak)

    def publish(self, topic: str, payload: object) -> None:
        self._unsent.append(list(envelopes(self._number, topic, payload)))
        self._more.notify()

    def deliver(self, topic: str, payload: object) -> None:
        """Pass a payload to this daemon's own subscribers."""
        for subscriber in list(self._subscribers.get(topic, ())):
            try:
                subscriber(payload)
            except Exception:
                log.exception("a notification about %s could not be handled", topic)

    def _note_gap(self, payload: object = None) -> None:
        for topic in [each for each in self._subscribers if each.startswith("plugin:")]:
            self.deliver(topic, None)

    async def alone(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        while True:
            # A session may take its own lock again, so this daemon's tasks take turns here.
            if name not in self._leases and (session := self._session):
                self._leases[name] = scope = anyio.CancelScope()
                is_ours, outer = False, LEASE.set(lease := Lease(name, scope))
                try:
                    if is_ours := await _ask(session, "pg_try_advisory_lock", name):
                        with scope:
                            return await work()
                finally:
                    lease.is_over = True
                    LEASE.reset(outer)
                    if is_ours:
                        await _ask(session, "pg_advisory_unlock", name)
                    del self._leases[name]
            await anyio.sleep(_BEAT_SECONDS / 2)

    async def _stay_connected(
        self, use: Callable[[psycopg.AsyncConnection[Any]], Awaitable[None]]
    ) -> None:
        logged = ""
        while True:
            try:
                connection = await psycopg.AsyncConnection.connect(
                    self._url, autocommit=True, **session_for(self._url)
                )
                try:
                    logged = ""
                    await use(connection)
                finally:
                    await connection.close()
            except psycopg.Error as error:
                if first_line(error) != logged:
                    logged = first_line(error)
                    log.warning("lost touch with the other daemons: %s", logged)
            await anyio.sleep(_BEAT_SECONDS / 2)

    async def _listen(self, connection: psycopg.AsyncConnection[Any]) -> None:
        await connection.execute(f"LISTEN {CHANNEL}")
        self._note_gap()
        pieces: list[str] = []
        async for notification in connection.notifies():
            with suppress(ValueError):
                node, index, count, piece = notification.payload.split(" ", 3)
                pieces = [*pieces[: int(index)], piece]
                if node != self.node and len(pieces) == int(count):
                    self.deliver(*json.loads("".join(pieces)))

    async def _speak(self, session: psycopg.AsyncConnection[Any]) -> None:
        """Send notifications, and hold the locks. If we freeze, the server ends this session."""
        await session.execute(f"SET idle_session_timeout = '{DEAD_AFTER_SECONDS}s'".encode())
        await session.execute("SELECT pg_advisory_lock(%s, %s)", (NODE_LOCKS, self._number))
        self._session = session
        if self.joined.is_set():
            self.publish(_GAP, None)
        self.joined.set()
        try:
            while True:
                pieces = self._unsent.popleft() if self._unsent else []
                await session.execute("SELECT pg_notify(%s, unnest(%s::text[]))", (CHANNEL, pieces))
                if not self._unsent:
                    with anyio.move_on_after(_BEAT_SECONDS):
                        await self._more.wait()
        finally:
            self._session = None
            for lease in self._leases.values():
                lease.cancel()


async def _ask(session: psycopg.AsyncConnection[Any], function: str, name: str) -> bool:
    # Shielded, or a lock could be taken without our learning of it.
    with anyio.move_on_after(DEAD_AFTER_SECONDS, shield=True), suppress(psycopg.Error):
        cursor = await session.execute(
            f"SELECT {function}(%s, hashtext(%s))".encode(), (NAMED_LOCKS, name)
        )
        return await cursor.fetchone() == (True,)
    return False
