"""Remembering a bounded number of things for a while."""

import time
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_MAX_ENTRIES = 500


class Recent(Generic[K, V]):
    """The latest 500 values that were put, each of which is fresh for ``seconds``."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: dict[K, tuple[float, V]] = {}

    def put(self, key: K, value: V) -> None:
        self._entries.pop(key, None)
        self._entries[key] = time.monotonic() + self._seconds, value
        if len(self._entries) > _MAX_ENTRIES:
            del self._entries[next(iter(self._entries))]

    def get(self, key: K, *, even_stale: bool = False) -> V | None:
        until, value = self._entries.get(key, (0.0, None))
        return value if even_stale or until > time.monotonic() else None

    def drop(self, key: K) -> None:
        self._entries.pop(key, None)

    def fresh(self) -> dict[K, V]:
        now = time.monotonic()
        return {key: value for key, (until, value) in self._entries.items() if until > now}
