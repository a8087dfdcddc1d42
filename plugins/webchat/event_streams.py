"""Sending server-sent events to the pages that are open."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

import anyio
from anyio.streams.memory import MemoryObjectSendStream

Event = Mapping[str, object]

MAX_PAGES = 64
BACKLOG = 256

_PING_SECONDS = 25
# A stream's token is checked only as it opens, so a changed token needs it to end some time.
_LIFETIME_SECONDS = 600


class EventStreams:
    """The event streams of the pages that are connected to this daemon.

    Each stream has a bounded buffer, and gets every event in order or is closed. A page whose
    stream is closed reconnects and reads the whole state again.
    """

    def __init__(self) -> None:
        self._pages: set[MemoryObjectSendStream[bytes]] = set()
        self._closed = False

    def __len__(self) -> int:
        return len(self._pages)

    def broadcast(self, event: Event) -> None:
        """Send an event to every page without waiting. Disconnect any that has fallen behind."""
        line = _encoded(event)
        for page in list(self._pages):
            try:
                page.send_nowait(line)
            except (anyio.WouldBlock, anyio.BrokenResourceError):
                self._disconnect(page)

    async def subscribe(self, greeting: Callable[[], Awaitable[Event]]) -> AsyncIterator[bytes]:
        """Yield the current state, then every change since just before that state was read."""
        if self._closed:
            return
        page, lines = anyio.create_memory_object_stream[bytes](BACKLOG)
        self._pages.add(page)
        end = anyio.current_time() + _LIFETIME_SECONDS
        try:
            line: bytes | None = _encoded(await greeting())
            while line and anyio.current_time() < end:
                yield line
                line = b": ping\n\n"
                with anyio.move_on_after(_PING_SECONDS):
                    line = await anext(lines, None)
        finally:
            self._disconnect(page)
            lines.close()

    def close(self) -> None:
        self._closed = True
        self.disconnect_all()

    def disconnect_all(self) -> None:
        """Close every stream, so that the pages reconnect and read the whole state again."""
        for page in list(self._pages):
            self._disconnect(page)

    def _disconnect(self, page: MemoryObjectSendStream[bytes]) -> None:
        self._pages.discard(page)
        page.close()


def _encoded(event: Event) -> bytes:
    return f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode(errors="replace")
