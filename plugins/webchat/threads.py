"""Reading the gateway's transcripts as the page shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import anyio

from ...core import ConversationListing, Entry, PluginContext, Transcripts
from .files import Files
from .markup import html_of
from .records import (
    CHANNEL,
    SHARED_CHAT,
    Draft,
    File,
    address_of,
    chat_and_key,
    is_shared,
    listing_json,
    shown_as,
)

Json = dict[str, Any]


class Threads:
    """Turns entries and listings into JSON. The web chat keeps no message of its own."""

    def __init__(self, context: PluginContext, files: Files) -> None:
        self._context = context
        self._files = files

    @property
    def transcripts(self) -> Transcripts:
        return self._context.services(Transcripts)[0]  # type: ignore[type-abstract]

    async def keys_of(self, chat: str) -> Sequence[str]:
        return await self.transcripts.keys_of(address_of(chat))

    async def shared_keys(self) -> frozenset[str]:
        """Return the keys of the conversations that all web chats share, if they do."""
        return frozenset(filter(is_shared, await self.keys_of(SHARED_CHAT)))

    async def of_chat(self, chat: str) -> Sequence[ConversationListing]:
        keys = await self.keys_of(chat)
        return await self.transcripts.list(len(keys), keys=keys)

    async def rows(self, listings: Sequence[ConversationListing]) -> list[Mapping[str, Any]]:
        shared = await self.shared_keys()
        return [listing_json(each, shared) for each in listings]

    async def rendered(self, entries: Sequence[Entry | Draft]) -> list[Json]:
        """Return entries with their HTML.

        HTML is never stored, so a fix to the renderer applies to old messages too.
        """
        found = [
            each.model_dump(mode="json") if isinstance(each, Draft) else await self._json(each)
            for each in entries
        ]
        return await anyio.to_thread.run_sync(lambda: [_with_html(each) for each in found])

    async def _json(self, entry: Entry) -> Json:
        shown, (chat, key) = shown_as(entry), chat_and_key(entry)
        files = shown.files or [
            await self._attached(entry, n) for n, _ in enumerate(entry.attachments)
        ]
        tool = entry.tool and asdict(entry.tool) | {"input": "", "output": ""}  # Sent when opened.
        return shown.model_dump(mode="json") | {
            "number": entry.number,
            "conversation": entry.conversation,
            "chat": chat,
            "key": key,
            "role": "person" if entry.role == "user" else "agent",
            "kind": entry.role,
            "text": entry.text,
            "time": entry.time,
            "message": entry.message_id,
            "to": entry.to,
            "author": entry.author,
            "files": [each.model_dump() for each in files],
            "tool": tool,
            "canFork": entry.can_fork,
            "draft": False,
        }

    async def _attached(self, entry: Entry, index: int) -> File:
        """Return a message's file. One from another channel has no id, since it is not kept."""
        each = entry.attachments[index]
        is_ours = (entry.message_id or "").startswith(f"{CHANNEL}:")
        stored = await self._files.get(each.ref) if is_ours else None
        file = stored or File(id="", name="", size=each.size, picture=False)
        return file.model_copy(update={"name": each.name})


def is_ready(entry: Entry) -> bool:
    """Return whether a web chat shows an entry yet. A reply first has to replace its preview."""
    is_on_its_way = entry.role != "user" and entry.key and entry.shown is None
    return not (is_on_its_way and chat_and_key(entry)[0])


def _with_html(entry: Json) -> Json:
    return entry | {"html": html_of(entry["text"]) if entry["markdown"] else None}
