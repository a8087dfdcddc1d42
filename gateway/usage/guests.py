"""What each guest has spent today, in all their conversations together."""

import secrets
from dataclasses import astuple
from typing import Any

from ...core import Usage
from ..store import Store, Values

_SPACE = "guest-spending"


class GuestSpending:
    """One turn's part of a guest's spending.

    Each turn stores its own total under a key of its own, so that turns which run at once, on any
    daemon, never overwrite each other's.
    """

    def __init__(self, store: Store, person: str) -> None:
        self._store = store
        self._prefix = f"{person} "
        self._id = secrets.token_hex(8)
        self._by_day: dict[str, Usage] = {}

    def add(self, day: str, usage: Usage) -> None:
        self._by_day[day] = self._by_day.get(day, Usage()) + usage

    def values(self) -> Values:
        """Return what to store, so that the guest's other turns count this one."""
        return [(_SPACE, self._key(day), list(astuple(used))) for day, used in self._by_day.items()]

    async def total(self, day: str) -> Usage:
        """Return the guest's spending on a day, and delete the records of earlier days."""
        total = self._by_day.get(day, Usage())
        stored: dict[str, Any] = await self._store.scan(_SPACE, self._prefix)
        for key, used in stored.items():
            if key < self._prefix + day:
                await self._store.put(_SPACE, key, None)
            elif used and key.startswith(self._prefix + day) and key != self._key(day):
                total += Usage(*used)
        return total

    def _key(self, day: str) -> str:
        return f"{self._prefix}{day} {self._id}"
