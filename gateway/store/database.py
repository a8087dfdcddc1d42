"""A database connection with a thread of its own, so that no query runs on the event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar

import anyio

from ..base.errors import StoreUnavailable

P = ParamSpec("P")
T = TypeVar("T")


class Executes(Protocol):
    """Anything that runs SQL."""

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        """Run a statement that has ``?`` for each parameter, and return a cursor. This blocks."""


class Database(ABC):
    """One connection. Work runs in its thread one piece at a time, in the order it was given."""

    def __init__(self) -> None:
        # anyio's shared threads would do, at twice the cost for every turn.
        self._thread = ThreadPoolExecutor(1, "store")

    @abstractmethod
    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        """Run a statement that has ``?`` for each parameter, and return a cursor. This blocks."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """Make the block one transaction, and turn the engine's errors into StoreUnavailable."""

    @abstractmethod
    def unsynced_transaction(self) -> AbstractContextManager[object]:
        """Do as ``transaction``, without waiting for the disk. A power cut may undo it."""

    @abstractmethod
    def _close(self) -> None: ...

    def submit(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        """Queue work for the connection's thread, outside any transaction."""
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def run(self, work: Callable[[], T], *, synced: bool = True) -> T:
        """Run work as one transaction. It is shielded, so a caller always learns of its write."""

        def in_transaction() -> T:
            with self.transaction() if synced else self.unsynced_transaction():
                return work()

        with anyio.CancelScope(shield=True):
            result = await self.submit(in_transaction)
        return result  # noqa: RET504 - mypy takes a cancel scope to swallow the return

    async def read(self, work: Callable[[], T]) -> T:
        """Do as ``run`` for work that only reads, and so may be tried twice."""
        try:
            return await self.run(work)
        except StoreUnavailable:
            # A reader is mostly idle, so it may only now learn of an outage that is long over.
            return await self.run(work)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._thread.submit(self._close)
        self._thread.shutdown()


class _HasDatabase(Protocol):
    @property
    def _db(self) -> Database: ...


S = TypeVar("S", bound=_HasDatabase)


def transaction(
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """Make a blocking method async, running it as one transaction on its object's ``_db``."""

    @wraps(method)
    async def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._db.run(partial(method, self, *args, **kwargs))

    return call


def among(numbers: Iterable[int]) -> str:
    """Return the condition that a row's ``seq`` is one of some numbers."""
    return f"seq IN ({', '.join(map(str, numbers)) or 'NULL'})"


def marks(count: int) -> str:
    """Return the list for so many parameters."""
    return ", ".join("?" * count)
