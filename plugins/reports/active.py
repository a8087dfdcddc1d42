"""Which report each person is working on, so that their messages go to it and not to the agent."""

import time
from typing import Any, NamedTuple

from ...core import Message, Storage

_PREFIX = "seat/"  # Released stores hold their keys under this name.
_LATEST = "latest/"


class ActiveReport(NamedTuple):
    """A sender's active report, when they last used it, and how it stood then, if that is known."""

    id: str
    since: float
    seen: str = ""


class ActiveReports:
    """The stored active report of each sender in each chat. A sender has at most one per chat."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def get(self, message: Message) -> ActiveReport | None:
        found: Any = await self._storage.get(_PREFIX + _key(message))
        return ActiveReport(*found) if found else None

    async def set(self, message: Message, report_id: str, seen: str = "") -> None:
        """Make a report the sender's active one, or clear that if ``report_id`` is empty."""
        value: Any = [report_id, time.time(), seen] if report_id else None
        await self._storage.put(_PREFIX + _key(message), value)

    async def latest(self, message: Message) -> str:
        """Return the id of the report that the sender last worked on in this chat, or ""."""
        return str(await self._storage.get(_LATEST + _key(message)) or "")

    async def set_latest(self, message: Message, report_id: str) -> None:
        await self._storage.put(_LATEST + _key(message), report_id)


def _key(message: Message) -> str:
    return f"{message.address} {message.sender}"
