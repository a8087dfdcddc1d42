"""Finding out whether the store can be written, by writing to it."""

import math
import os
import time
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from ..base.errors import StoreUnavailable
from ..base.retry import last_outage
from .protocol import Store
from .sqlite import SqliteStore

_SPACE, _KEY = "gateway", "health"
# More than a message takes, since a full disk may still have room for a smaller write.
_TRIAL_BYTES = 64 * 1024
_VALID_SECONDS = 1
_PATIENCE_SECONDS = 5


class StoreHealth:
    """Makes a trial write when it is asked, but at most one a second, since anyone may ask."""

    def __init__(self, tasks: TaskGroup, store: Store) -> None:
        self._tasks = tasks
        self._store = store
        self._trying: anyio.Event | None = None
        self._tried_at = -math.inf
        self._succeeded = False

    async def is_writable(self) -> bool:
        """Return False if a trial fails or hangs, or if any other write has failed since."""
        if not self._trying and time.monotonic() - self._tried_at > _VALID_SECONDS:
            self._trying = anyio.Event()
            self._tasks.start_soon(self._try, self._trying)  # A write cannot be cancelled.
        if self._trying:
            with anyio.move_on_after(_PATIENCE_SECONDS) as patience:
                await self._trying.wait()
            if patience.cancelled_caught:
                return False
        return self._succeeded and last_outage() < self._tried_at

    async def _try(self, done: anyio.Event) -> None:
        self._succeeded = False
        with suppress(StoreUnavailable):
            await self._store.put_bytes(_SPACE, _KEY, os.urandom(_TRIAL_BYTES))
            await self._store.put_bytes(_SPACE, _KEY, None)
            if isinstance(self._store, SqliteStore):
                await self._store.sync()  # SQLite goes on writing to files that were deleted.
            self._succeeded = True
        self._trying, self._tried_at = None, time.monotonic()
        done.set()
