"""Who is at work on which report, so that their next message goes to it and not to the agent."""

import time
from typing import Any

from ...core import Message, Storage

_PREFIX = "seat/"


class ActiveReports:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def get(self, message: Message) -> tuple[str, float] | None:
        """The report's id, and when it was last worked on."""
        found: Any = await self._storage.get(_key(message))
        return (found[0], found[1]) if found else None

    async def set(self, message: Message, report_id: str) -> None:
        """With no id, leave."""
        await self._storage.put(_key(message), [report_id, time.time()] if report_id else None)


def _key(message: Message) -> str:
    return f"{_PREFIX}{message.address} {message.sender}"
