"""Cutting a request off when the credential that it came with has ended."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from starlette.types import Message, Receive, Scope, Send

_CLOSING_SECONDS = 1
_CLOSING: dict[str, Message] = {
    "http.response.start": {"type": "http.response.body"},
    "websocket.accept": {"type": "websocket.close", "code": 1008, "reason": "signed out"},
}


class RevocableRequest:
    """Stands between a handler and its client, and passes nothing either way after ``end``.

    An open stream or WebSocket is cancelled at once. Any other handler may be halfway through a
    change, so it is cancelled only when it next reads or answers.
    """

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._kind, self._receive, self._send = scope["type"], receive, send
        self._handler = anyio.CancelScope()
        self._is_ended = False
        self._has_answered = False
        self._closing: Message | None = None
        """What would close the answer, while that is open."""

    def end(self) -> None:
        self._is_ended = True
        if self._closing:
            self._handler.cancel()

    async def serve(self, handle: Callable[[Receive, Send], Awaitable[None]]) -> bool:
        """Run the handler. Return False if it was cut off before it had begun to answer."""
        with self._handler:
            await handle(self._guarded_receive, self._guarded_send)
        if self._is_ended and self._closing:
            # The client may have stopped reading or gone, or have been promised a length.
            with anyio.move_on_after(_CLOSING_SECONDS), suppress(OSError, RuntimeError):
                await self._send(self._closing)
        return self._has_answered or not self._is_ended

    async def _guarded_receive(self) -> Message:
        message = await self._receive()
        if not self._is_ended:
            return message
        await self._cancel()
        return {"type": f"{self._kind}.disconnect", "code": 1008}

    async def _guarded_send(self, message: Message) -> None:
        if self._is_ended:
            await self._cancel()
            return
        self._has_answered = True
        if message["type"] in _CLOSING:
            self._closing = _CLOSING[message["type"]]
        elif self._closing and message["type"] == self._closing["type"]:
            self._closing = self._closing if message.get("more_body") else None
        await self._send(message)

    async def _cancel(self) -> None:
        """Cancel the handler. This returns only to one that has shielded itself."""
        self._handler.cancel()
        await anyio.lowlevel.checkpoint()
