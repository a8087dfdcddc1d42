"""Sharing changes between daemons, and showing them to this daemon's pages."""

from contextlib import suppress
from typing import Any

import anyio

from ...core import ConversationError, PluginContext
from .event_streams import EventStreams
from .records import Draft, chat_at, chat_json
from .threads import Threads

_MAX_UNREAD = 1000
_KEYS_AT_ONCE = 200
# However busy the gateway is, its conversations are read for the pages only this often.
_GATHER_SECONDS = 0.1


class LiveState:
    """The drafts and running turns of all chats, on any daemon, and news of their transcripts.

    None of it is stored. If changes from other daemons were missed, it is cleared and the pages
    reconnect, and later edits and typing signals fill it again.
    """

    def __init__(self, context: PluginContext, threads: Threads) -> None:
        self.streams = EventStreams()
        self.drafts: dict[str, Draft] = {}
        self._context = context
        self._threads = threads
        self._working: set[tuple[str, str]] = set()
        self._changed: set[str] = set()
        self._has_changed = anyio.Event()

    @property
    def busy(self) -> list[str]:
        """The chats in which a turn is running."""
        return sorted({chat for chat, _ in self._working})

    async def publish(self, type: str, **fields: Any) -> None:
        """Apply a change here, and send it to the other daemons."""
        self._context.tell_peers(change := {"type": type, **fields})
        await self._apply(change)

    def note_change(self, key: str) -> None:
        """Have the pages told, in a moment, that a conversation has changed."""
        self._changed.add(key)
        self._has_changed.set()

    async def announce_changes(self) -> None:
        """Publish the conversations that have changed on this daemon, until cancelled."""
        while True:
            await self._has_changed.wait()
            await anyio.sleep(_GATHER_SECONDS)
            keys, self._changed, self._has_changed = list(self._changed), set(), anyio.Event()
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                await self.publish("changed", keys=keys[start : start + _KEYS_AT_ONCE])

    async def follow_peers(self) -> None:
        """Apply the other daemons' changes, until cancelled."""
        sink, changes = anyio.create_memory_object_stream[Any](_MAX_UNREAD)

        def on_change(change: Any) -> None:
            if sink.statistics().current_buffer_used == _MAX_UNREAD:
                change = None
                while changes.statistics().current_buffer_used:
                    changes.receive_nowait()
            sink.send_nowait(change)

        with sink, changes, self._context.hearing_peers(on_change):
            async for change in changes:
                await self._apply(change)

    async def _apply(self, change: Any) -> None:
        match change:
            case None:  # Changes were missed. Pages reload what is stored, and the rest is resent.
                self.drafts.clear()
                self._working.clear()
                self.streams.disconnect_all()
            case {"type": "typing", "chat": chat, "id": id, "on": on}:
                before = self.busy
                if on:
                    self._working.add((chat, id))
                else:
                    self._working.discard((chat, id))
                if self.busy != before:
                    self.streams.broadcast({"type": "busy", "chats": self.busy})
            case {"type": "draft", "draft": fields}:
                draft = self.drafts[fields["id"]] = Draft.model_validate(fields)
                if self.streams:
                    (shown,) = await self._threads.rendered([draft])
                    self.streams.broadcast({"type": "entry", "entry": shown})
            case {"type": "entry", "entry": {"id": id}} | {"type": "entry_gone", "id": id}:
                self.drafts.pop(id, None)
                self.streams.broadcast(change)
            case {"type": "changed", "keys": keys}:
                if self.streams:
                    await self._show_changed(keys)
            case _:
                self.streams.broadcast(change)

    async def _show_changed(self, keys: list[str]) -> None:
        with suppress(ConversationError):
            listings = await self._threads.transcripts.list(len(keys), keys=keys)
            rows = await self._threads.rows(listings)
            gone = sorted(set(keys) - {each.key for each in listings})
            self.streams.broadcast({"type": "conversations", "changed": rows, "gone": gone})
            for each in listings:
                if chat_at(each.chat):
                    self.streams.broadcast({"type": "chat", "chat": chat_json(each)})
            return
        self.streams.disconnect_all()  # They will read everything again, once that can be done.
