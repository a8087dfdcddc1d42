"""A plugin's own part of the store."""

from dataclasses import dataclass

from pydantic import JsonValue

from ..store import Store


@dataclass(frozen=True)
class PluginStorage:
    """Implements ``core.Storage`` on one space of the store."""

    store: Store
    space: str

    async def get(self, key: str) -> JsonValue:
        return await self.store.get(self.space, key)

    async def put(self, key: str, value: JsonValue) -> None:
        await self.store.put(self.space, key, value)

    async def scan(self, prefix: str, *, last: int = -1, before: str = "") -> dict[str, JsonValue]:
        return await self.store.scan(self.space, prefix, last, before)

    async def get_bytes(self, key: str) -> bytes | None:
        return await self.store.get_bytes(self.space, key)

    async def put_bytes(self, key: str, data: bytes | None) -> None:
        await self.store.put_bytes(self.space, key, data)
