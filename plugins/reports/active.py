"""Which report each person is working on, so that their messages go to it and not to the agent."""

import time
from typing import Any

from ...core import Message, Storage

_PREFIX = "seat/"  # Released stores hold their keys under this name.


class ActiveReports:
    """The stored active report of each sender in each chat. A sender has at most one per chat."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def get(self, message: Message) -> tuple[str, float] | None:
        """Return the id of the sender's active report and when it was last used, or None."""
        found: Any = await self._storage.get(_key(message))
        return (found[0], found[1]) if found else None

    async def set(self, message: Message, report_id: str) -> None:
        """Make a report the sender's active one, or clear that if ``report_id`` is empty."""
        await self._storage.put(_key(message), [report_id, time.time()] if report_id else None)


def _key(message: Message) -> str:
    return f"{_PREFIX}{message.address} {message.sender}"
