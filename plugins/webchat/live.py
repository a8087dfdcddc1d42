"""Sharing changes between daemons, and showing them to this daemon's pages."""

from typing import Any

import anyio

from ...core import PluginContext
from .event_streams import EventStreams
from .markup import rendered
from .records import Entry

_MAX_UNREAD = 1000


class LiveState:
    """The drafts and running turns of all chats, on any daemon.

    None of it is stored. If changes from other daemons were missed, it is cleared and the pages
    reconnect, and later edits and typing signals fill it again.
    """

    def __init__(self, context: PluginContext) -> None:
        self.streams = EventStreams()
        self._context = context
        self._drafts: dict[str, Entry] = {}
        self._working: set[tuple[str, str]] = set()

    @property
    def busy(self) -> list[str]:
        """The conversations in which a turn is running."""
        return sorted({chat for chat, _ in self._working})

    def drafts(self, chat: str) -> list[Entry]:
        return [draft for draft in self._drafts.values() if draft.chat == chat]

    async def publish(self, type: str, **fields: Any) -> None:
        """Apply a change here, and send it to the other daemons."""
        self._context.tell_peers(change := {"type": type, **fields})
        await self._apply(change)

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
                self._drafts.clear()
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
            case {"type": "entry", "entry": fields}:
                await self._show(Entry.model_validate(fields))
            case {"type": "entry_gone", "id": id}:
                self._drafts.pop(id, None)
                self.streams.broadcast(change)
            case _:
                self.streams.broadcast(change)

    async def _show(self, entry: Entry) -> None:
        if entry.draft:
            self._drafts[entry.id] = entry
        else:
            self._drafts.pop(entry.id, None)
        if self.streams:
            (shown,) = await rendered([entry])
            self.streams.broadcast({"type": "entry", "entry": shown})
