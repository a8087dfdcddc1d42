"""Storing the web chat's conversations."""

import secrets
import time

from ...core import PluginContext
from .records import Chat, Entry, File

_LONGEST_TITLE = 80
_BATCH = 100


class History:
    """The stored chats, entries and files.

    The storage writes one key at a time, so every change is ordered to be safe to cut off and
    repeat. Entry ids sort by time, and a message's key keeps the id that it was first given.
    """

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._storage = context.storage
        self._id_suffix = secrets.randbelow(10**9)  # Two daemons may pick the same time.
        self._latest = 0

    async def chats(self) -> list[Chat]:
        return [Chat.model_validate(each) for each in (await self._storage.scan("chat:")).values()]

    async def page(self, chat: str, count: int, before: str = "") -> list[Entry]:
        """Return the newest ``count`` entries, or the newest before an id, oldest first."""
        prefix = f"entry:{chat}:"
        found = await self._storage.scan(prefix, last=count, before=before and prefix + before)
        return [Entry.model_validate(each) for each in found.values()]

    async def new_id(self, chat: str) -> str:
        """Return an id that sorts after the chat's entries, even if the clock was set back."""
        known = await self._chat(chat)
        last = int(known.last.partition(".")[0] or 0) if known else 0
        self._latest = max(time.time_ns() // 1000, self._latest + 1, last + 1)
        return f"{self._latest:017}.{self._id_suffix}"

    async def reserve_id(self, chat: str, key: str, id: str = "") -> str:
        """Return the entry id for a key, assigning ``id`` or a new one if the key has none yet."""

        async def reserve() -> str:
            if known := await self._storage.get(f"key:{chat}:{key}"):
                return str(known)
            await self._storage.put(f"key:{chat}:{key}", fresh := id or await self.new_id(chat))
            return fresh

        return await self._context.locked(chat, reserve)

    async def find(self, chat: str, key: str) -> Entry | None:
        id = await self._storage.get(f"key:{chat}:{key}")
        found = id and await self._storage.get(f"entry:{chat}:{id}")
        return Entry.model_validate(found) if found else None

    async def save(self, entry: Entry) -> Chat:
        """Add or replace an entry. Return its chat, which is created if necessary."""

        async def write() -> Chat:
            known = await self._chat(entry.chat)
            # One that the agent starts is called what it was addressed as.
            old = known or Chat(id=entry.chat, title=entry.chat if entry.role == "agent" else "")
            still_open = "" if old.question == entry.id else old.question
            chat = Chat(
                id=old.id,
                title=old.title or _title(entry),
                last=max(old.last, entry.id),
                question=entry.id if entry.awaits_answer else still_open,
            )
            if chat != known:
                await self._storage.put(f"chat:{chat.id}", chat.model_dump())
            await self._storage.put(f"entry:{chat.id}:{entry.id}", entry.model_dump(mode="json"))
            return chat

        return await self._context.locked(entry.chat, write)

    async def has(self, chat: str, id: str) -> bool:
        return await self._storage.get(f"entry:{chat}:{id}") is not None

    async def ensure_chat(self, chat: str) -> None:
        """Create a chat's record if it has none, so that its data can be found and deleted."""

        async def write() -> None:
            if not await self._chat(chat):
                await self._storage.put(f"chat:{chat}", Chat(id=chat).model_dump())

        await self._context.locked(chat, write)

    async def save_file(self, chat: str, file: File, data: bytes) -> None:
        await self._storage.put(file_key(chat, file.id), file.model_dump())
        await self._storage.put_bytes(file_key(chat, file.id), data)

    async def file(self, chat: str, id: str) -> File | None:
        found = await self._storage.get(file_key(chat, id))
        return File.model_validate(found) if found else None

    async def content(self, key: str) -> bytes | None:
        return await self._storage.get_bytes(key)

    async def delete(self, chat: str) -> None:
        async def finish() -> None:
            await self._delete_contents(chat)
            await self._storage.put(f"chat:{chat}", None)

        await self._delete_contents(chat)  # The long part, which the lock's time would not cover.
        await self._context.locked(chat, finish)

    async def _delete_contents(self, chat: str) -> None:
        for kind in ("entry", "key", "file"):
            while batch := await self._storage.scan(f"{kind}:{chat}:", last=_BATCH):
                for key in batch:
                    if kind == "file":
                        await self._storage.put_bytes(key, None)
                    await self._storage.put(key, None)

    async def _chat(self, id: str) -> Chat | None:
        found = await self._storage.get(f"chat:{id}")
        return Chat.model_validate(found) if found else None


def file_key(chat: str, id: str) -> str:
    return f"file:{chat}:{id}"


def _title(entry: Entry) -> str:
    if entry.role != "person" or entry.text.startswith("/"):
        return ""
    words = entry.text.strip() or " ".join(file.name for file in entry.files)
    return " ".join(words[:_LONGEST_TITLE].split())
