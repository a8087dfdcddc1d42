"""Storing how far each chat has been read. A position is a message id, which encodes a time."""

import logging
from typing import Any

from ...core import Storage
from .events import Place

log = logging.getLogger(__name__)

_DISCORD_EPOCH = 1_420_070_400
# A message may still be on its way when a later one, or a heartbeat, has arrived.
_IN_FLIGHT_SECONDS = 120


def position_at(seconds: float) -> int:
    """Return the lowest message id that Discord could assign at a Unix time."""
    return int((seconds - _DISCORD_EPOCH) * 1000) << 22


class Cursors:
    """The stored read positions of one bot.

    Every chat has been read up to the floor, and a chat that has been read further has a cursor of
    its own. Positions only move forward.
    """

    def __init__(self, storage: Storage, bot_id: str) -> None:
        self._storage = storage
        self._floor = f"{bot_id}:floor"
        self._read = f"{bot_id}:read:"
        self._direct = f"{bot_id}:direct:"

    async def floor(self) -> int:
        """Return the position up to which every chat has been read, or 0 before the first start."""
        return await self._position(self._floor)

    async def begin(self, now: float) -> None:
        await self._save(self._floor, str(position_at(now)))

    async def raise_floor(self, now: float) -> None:
        """Record that all messages received by ``now`` are read, and drop outdated cursors."""
        floor = max(position_at(now - _IN_FLIGHT_SECONDS), await self.floor())
        if not await self._save(self._floor, str(floor)):
            return
        for key, cursor in (await self._storage.scan(self._read)).items():
            if int(str(cursor)) <= floor:
                await self._storage.put(key, None)

    async def of(self, place: Place) -> int:
        """Return a chat's own cursor, or 0 if it has none."""
        return await self._position(self._read + place.id)

    async def advance(self, place: Place, id: str) -> None:
        if int(id) > await self.of(place):
            await self._save(self._read + place.id, id)

    async def direct_chats(self) -> dict[str, Place]:
        """Return the known direct chats by user id. Discord gives a bot no list of them."""
        found: dict[str, Any] = await self._storage.scan(self._direct)
        return {key.removeprefix(self._direct): Place(id) for key, id in found.items()}

    async def note_direct_chat(self, person: str, place: Place) -> None:
        if await self._storage.get(self._direct + person) != place.id:
            await self._save(self._direct + person, place.id)

    async def _save(self, key: str, position: str) -> bool:
        """Store a position. A full disk only means reading more again, and must not block /stop."""
        try:
            await self._storage.put(key, position)
        except Exception as error:
            log.warning("discord: a read position could not be stored: %s", error)
            return False
        return True

    async def _position(self, key: str) -> int:
        return int(str(await self._storage.get(key) or 0))
