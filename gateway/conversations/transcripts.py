"""The service through which a plugin lists conversations and reads all that happened in them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from unicodedata import normalize

import anyio
from pydantic import JsonValue

from ...core import Address, ConversationListing, ConversationSetup, Entry, Message
from ...core.agents import with_agent
from ...core.routing import session_key
from ...core.sessions import title_from
from ..config.snapshot import ConfigSnapshot
from ..store import Store
from ..store.transcript_rows import Shown
from .errors import public_errors
from .setup import SetupReader

_MOST_KEYS = 500


class TranscriptService:
    """Implements ``core.Transcripts``."""

    def __init__(
        self, config: Callable[[], ConfigSnapshot], store: Store, setups: SetupReader
    ) -> None:
        self._config = config
        self._tables = store.transcripts
        self._setups = setups

    async def keys_of(self, chat: Address) -> Sequence[str]:
        with public_errors(self._config):
            earlier = await self._tables.keys_of(chat)  # The config may have been another then.
        return [*dict.fromkeys([*self._routed_keys(chat), *earlier])]

    def _routed_keys(self, chat: Address) -> Sequence[str]:
        settings = self._config().settings
        message = with_agent(Message(address=chat, text="", owner=True), settings.agents, {})
        agents = (message.agent, *settings.agents.by_id)
        return [session_key(replace(message, agent=id), settings.session.dm_scope) for id in agents]

    async def list(
        self,
        count: int,
        *,
        after: tuple[bool, float, str] | None = None,
        channel: str = "",
        name: str = "",
        keys: Sequence[str] | None = None,
    ) -> Sequence[ConversationListing]:
        with public_errors(self._config):
            if name:
                words, names = _folded(name).split(), await self._tables.named()
                found = (k for k in names if all(word in _folded(names[k]) for word in words))
                keys = [key for key in found if keys is None or key in keys][:_MOST_KEYS]
            if keys is not None:
                channel = ""
            elif channel and self._config().settings.session.dm_scope == "main":
                keys = self._routed_keys(Address(channel, "any"))  # All its chats share these.
            listings = await self._tables.listings(count, after, channel, keys)
        return await anyio.to_thread.run_sync(lambda: [self._titled(each) for each in listings])

    def _titled(self, listing: ConversationListing) -> ConversationListing:
        return replace(listing, title=title_from(listing.title, self._config().mask))

    async def entries(
        self, keys: Sequence[str], count: int, *, before: int = 0, after: int | None = None
    ) -> Sequence[Entry]:
        with public_errors(self._config):
            return await self._masked(await self._tables.entries(keys, count, before, after))

    async def find(self, keys: Sequence[str], key: str) -> Entry | None:
        with public_errors(self._config):
            entry = await self._tables.find(keys, key)
        return entry and (await self._masked([entry]))[0]

    async def _masked(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Mask what people have typed. All else was masked before it was stored."""
        mask = self._config().mask

        def masked(entry: Entry) -> Entry:
            files = tuple(replace(each, name=mask(each.name)) for each in entry.attachments)
            return replace(entry, text=mask(entry.text), attachments=files)

        if all(each.role != "user" for each in entries):
            return entries
        return await anyio.to_thread.run_sync(
            lambda: [masked(each) if each.role == "user" else each for each in entries]
        )

    async def setup(self, key: str) -> ConversationSetup:
        with public_errors(self._config):
            return await self._setups.read(key)

    async def note_shown(
        self,
        chat: Address,
        key: str,
        shown: Mapping[str, JsonValue],
        *,
        text: str | None = None,
        awaits_answer: bool = False,
        may_add: bool = False,
    ) -> Entry | None:
        keys, record = await self.keys_of(chat), Shown(dict(shown), text)
        with public_errors(self._config):
            entry = await self._tables.note_shown(
                chat, keys, key, record, awaits_answer=awaits_answer, may_add=may_add
            )
        if entry:
            self._tables.note_change(entry.conversation)
        return entry and (await self._masked([entry]))[0]

    async def label(
        self,
        key: str,
        *,
        name: str | None = None,
        pinned: bool | None = None,
        read: int | None = None,
    ) -> bool:
        name = name and title_from(name, self._config().mask)
        with public_errors(self._config):
            exists = await self._tables.label(key, name, pinned, read)
        self._tables.note_change(key)
        return exists

    def watching(self, changed: Callable[[str, bool], object]) -> AbstractContextManager[None]:
        return self._tables.watching(changed)


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
