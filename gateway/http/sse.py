"""Server-sent events."""

import json
from collections.abc import AsyncIterator, Iterable

import anyio
from starlette.responses import StreamingResponse
from starlette.types import Send

from ..base.errors import sole_cause
from .encoding import holds_long_text, json_pieces

_KEEP_ALIVE_SECONDS = 15
_KEEP_ALIVE = {"type": "http.response.body", "body": b": waiting\n\n", "more_body": True}


def data_line(event: object) -> str:
    """Format one event: a string as it is, and anything else as JSON.

    The JSON is ASCII only, because some clients also split lines at U+2028.
    """
    text = event if isinstance(event, str) else json.dumps(event)
    return "data: " + text.replace("\n", "\ndata: ") + "\n\n"


async def data_lines(events: Iterable[object]) -> AsyncIterator[str]:
    """Format events as ``data_line`` does: short ones together, and a long one in pieces."""
    ready = ""
    for event in events:
        if isinstance(event, str) or not holds_long_text(event):
            ready += data_line(event)
            continue
        yield ready + "data: "
        async for piece in json_pieces(event, json.JSONEncoder()):
            yield piece
        ready = "\n\n"
    if ready:
        yield ready


class EventStream(StreamingResponse):
    """A response of formatted events. It sends a comment after each 15 seconds of quiet."""

    def __init__(self, lines: AsyncIterator[str]) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(lines, 200, headers, "text/event-stream")
        self._lines = lines
        self._inside_event = False
        self._last_sent = anyio.current_time()

    async def stream_response(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_alive, send)
                async for text in self._lines:
                    self._last_sent = anyio.current_time()
                    self._inside_event = not text.endswith("\n")
                    body = text.encode()
                    await send({"type": "http.response.body", "body": body, "more_body": True})
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise sole_cause(group) from None
        await send({"type": "http.response.body"})

    async def _keep_alive(self, send: Send) -> None:
        while True:
            seen = self._last_sent
            await anyio.sleep_until(seen + _KEEP_ALIVE_SECONDS)
            if self._last_sent == seen:
                self._last_sent = anyio.current_time()
                if not self._inside_event:  # A slow client may be halfway through a long one.
                    await send(_KEEP_ALIVE)
