"""Deleting a web chat, and clearing up after a conversation that was deleted by any way."""

from contextlib import suppress

import anyio

from ...core import ConversationError, Conversations, PluginContext, Refused, Search
from .channel import WebChannel
from .records import CHANNEL, NAME, chat_and_key, chat_at, is_shared

_BATCH = 1000
_SWEEP_SECONDS = 3600


class Deleter:
    """Deletes conversations through the gateway, and then the files that were theirs."""

    def __init__(self, context: PluginContext, channel: WebChannel) -> None:
        self._context = context
        self._channel = channel
        self._threads = channel.threads
        self._erased: set[str] = set()
        self._has_erased = anyio.Event()

    @property
    def conversations(self) -> Conversations:
        return self._context.services(Conversations)[0]  # type: ignore[type-abstract]

    async def delete_chat(self, chat: str) -> None:
        """Delete a chat's own conversations. Of one that is shared, only hide what it said."""
        for listing in await self._threads.of_chat(chat):
            # With the scope per-peer, someone on another channel may have the chat's name as an id.
            if chat_at(listing.chat) == chat or f":{CHANNEL}:" in listing.key:
                await self.conversations.delete(listing.key)
            else:
                await self._hide(chat, listing.key)
        await self._forget(chat)

    async def hidden_up_to(self, chat: str) -> int:
        """Return the number of the last entry that a deleted chat had in a shared conversation."""
        number = await self._context.storage.get(f"hidden:{chat}")
        return number if isinstance(number, int) else 0

    async def _hide(self, chat: str, key: str) -> None:
        search = self._context.services(Search)[0]  # type: ignore[type-abstract]
        after = await self.hidden_up_to(chat)
        while entries := await self._threads.transcripts.entries([key], _BATCH, after=after):
            own = (e for e in entries if e.role == "user" and chat_and_key(e)[0] == chat)
            await search.hide({each.message_id or "": key for each in own})
            after = entries[-1].number
        await self._context.storage.put(f"hidden:{chat}", after)

    async def _forget(self, chat: str) -> None:
        await self._channel.files.delete(chat)
        await self._channel.live.publish("chat_gone", chat=chat)

    def note_erased(self, key: str) -> None:
        self._erased.add(key)
        self._has_erased.set()

    async def clear_up(self) -> None:
        """Delete the files of conversations that are gone, until cancelled."""
        while True:
            with anyio.move_on_after(_SWEEP_SECONDS):
                await self._has_erased.wait()
            keys, self._erased, self._has_erased = self._erased, set(), anyio.Event()
            with suppress(ConversationError, Refused):  # The next sweep finds what is left.
                for key in keys:
                    await self._clear_up_after(key)
                if not keys:
                    await self._channel.files.delete_unused(self._is_used)

    async def _clear_up_after(self, key: str) -> None:
        chat = key.rpartition(":dm:")[2]
        if is_shared(key):
            await self._channel.files.delete_unused(self._is_used, seconds=0)
            return
        is_a_chats = NAME.fullmatch(chat) and key in await self._threads.keys_of(chat)
        if is_a_chats and not await self._is_used(chat):
            await self._forget(chat)

    async def _is_used(self, chat: str) -> bool:
        return bool(await self._threads.of_chat(chat))
