"""Lending each project's checkpoint store to one piece of work at a time, in a thread."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import anyio

from ...core import PluginContext, Turn
from .git import CheckpointError
from .store import Checkpoint, CheckpointStore, prune_store

T = TypeVar("T")

TURN_SECONDS = 10
COMMAND_SECONDS = 60

_PAUSE_SECONDS = 600
_SLOW_TRIES = 3


class Projects:
    """The stores of all projects on this machine. Its methods raise CheckpointError."""

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._latest: dict[tuple[str, bool], tuple[float, str, Checkpoint]] = {}
        self._slow_tries: defaultdict[str, int] = defaultdict(int)
        self._paused_until: dict[str, float] = {}

    @property
    def folder(self) -> Path:
        """The folder that has a store for each project."""
        return self._context.state_folder / "checkpoints"

    async def root_of(self, turn: Turn) -> str:
        """Return the real path of a turn's project."""
        root = self._context.workspace(turn.workspace).root
        return await anyio.to_thread.run_sync(os.path.realpath, root)

    async def use(
        self,
        turn: Turn | None,
        root: str,
        work: Callable[[CheckpointStore], T],
        seconds: float = COMMAND_SECONDS,
    ) -> T:
        """Do work with a project's store. The wait for other work counts towards ``seconds``.

        Work without a turn may only read the store.
        """
        name, workspace = store_name(root), self._context.workspace(turn.workspace if turn else "")
        folder, deadline = self.folder / name, time.monotonic() + seconds
        with anyio.move_on_after(seconds) as wait:
            await self._locks[name].acquire()
        if wait.cancelled_caught:
            raise CheckpointError("too-slow")
        try:
            store = CheckpointStore(folder, Path(root), workspace, deadline)
            return await anyio.to_thread.run_sync(work, store)
        except OSError as error:
            raise CheckpointError("failed", error.strerror or str(error)) from None
        finally:
            self._locks[name].release()

    async def take(self, turn: Turn, root: str, *, is_end: bool) -> tuple[str, Checkpoint]:
        """Take a checkpoint for a turn's start or end. Return the store's id with it."""
        asked = time.monotonic()

        def take(store: CheckpointStore) -> tuple[str, Checkpoint]:
            # Turns that have waited together share one, so that a crowd does not queue for long.
            latest = self._latest.get((root, is_end))
            if not latest or latest[0] <= asked:
                latest = time.monotonic(), store.create(), store.take(keeps_ignored=is_end)
                self._latest[root, is_end] = latest
            return latest[1:]

        if not is_end and asked < self._paused_until.get(root, 0):
            raise CheckpointError("too-slow")
        try:
            taken = await self.use(turn, root, take, TURN_SECONDS)
        except CheckpointError as error:
            # A first copy goes on where the last try stopped, so a few more tries are worth it.
            if time.monotonic() - asked > TURN_SECONDS / 5 and error.cause != "no-git":
                self._slow_tries[root] += 1
                if self._slow_tries[root] >= _SLOW_TRIES:
                    self._paused_until[root] = time.monotonic() + _PAUSE_SECONDS
            raise
        self._slow_tries.pop(root, None)
        return taken

    async def prune(self, name: str, kept: Collection[Checkpoint], now: float) -> None:
        """Delete from a store what these checkpoints do not need."""
        async with self._locks[name]:
            folder = self.folder / name
            await anyio.to_thread.run_sync(prune_store, folder, kept, now, COMMAND_SECONDS)


def store_name(root: str) -> str:
    """Return the name of the folder that holds a project's store."""
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
