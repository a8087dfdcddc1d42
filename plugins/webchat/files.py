"""Storing the files of the web chats. The transcript only names them."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from ...core import Storage
from .records import File

_UNSENT_SECONDS = 86_400


class Files:
    """The files that people have uploaded, and those that the agent has sent."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def save(self, chat: str, file: File, data: bytes) -> None:
        await self._storage.put(file_key(chat, file.id), file.model_dump() | {"time": time.time()})
        await self._storage.put_bytes(file_key(chat, file.id), data)

    async def get(self, key: str) -> File | None:
        found = await self._storage.get(key)
        return File.model_validate(found) if found else None

    async def content(self, key: str) -> bytes | None:
        return await self._storage.get_bytes(key)

    async def delete(self, chat: str) -> None:
        for key in await self._storage.scan(file_key(chat, "")):
            await self._storage.put_bytes(key, None)
            await self._storage.put(key, None)

    async def delete_unused(
        self, is_used: Callable[[str], Awaitable[bool]], seconds: float = _UNSENT_SECONDS
    ) -> None:
        """Delete the files of chats that have no conversation, and no upload this recent."""
        latest = defaultdict[str, float](float)
        stored: dict[str, Any] = await self._storage.scan("file:")
        for key, record in stored.items():
            chat = key.split(":")[1]
            latest[chat] = max(latest[chat], record.get("time", 0))
        for chat, saved in latest.items():
            if saved < time.time() - seconds and not await is_used(chat):
                await self.delete(chat)


def file_key(chat: str, id: str) -> str:
    return f"file:{chat}:{id}"
