"""One WebSocket client, from its greeting to its close."""

import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from importlib.metadata import version

import anyio
from anyio.abc import TaskGroup
from starlette.websockets import WebSocket, WebSocketDisconnect

from ...core import (
    ChatBody,
    ConversationError,
    Conversations,
    Event,
    Message,
    PluginContext,
    Refused,
)
from . import frames
from .forwarding import FORWARDS, forward
from .frames import Call, CallRefused, Json
from .methods import CONVERSATION_METHODS, DEFAULT_SESSION

log = logging.getLogger(__name__)

MAX_CALLS_AT_ONCE = 32
MAX_UNSENT_FRAMES = 64

_GREETING_SECONDS = 10
_GREETING_BYTES = 8192
_SEND_SECONDS = 30
_TICK_SECONDS = 30
_UNAUTHORISED = (1008, "the token is missing or wrong")
_TOO_SLOW = (1013, "the client does not read its frames")
_TURNED_OFF = (1001, "this protocol has been turned off")
_METHODS = sorted(["connect", "chat.send", *CONVERSATION_METHODS, *FORWARDS])
_VERSION = version("pi-gateway")


class Connection:
    """Serves one client, which gets the events of the turns that it asked for and of no others.

    No call is carried out and no event is sent unless the client's token is the present one.
    Messages are stored in the order of their frames, while other calls run side by side.
    After the greeting, only ``_write`` sends frames.
    """

    def __init__(self, socket: WebSocket, context: PluginContext, token: str) -> None:
        self._socket = socket
        self._context = context
        self._conversations = context.services(Conversations)[0]  # type: ignore[type-abstract]
        self._token = token
        self._outgoing, self._unsent = anyio.create_memory_object_stream[str](MAX_UNSENT_FRAMES)
        self._calls = 0
        self._following: set[str] = set()
        self._scope = anyio.CancelScope()
        self._close_reason: tuple[int, str] | None = None

    @property
    def trusted(self) -> bool:
        """Whether the client's token is valid now. A new token shuts out those with the old."""
        return self._context.is_token(self._token)

    def notify(self, event: str, payload: object) -> None:
        """Send an event without waiting. A client that has fallen behind is disconnected."""
        if self.trusted:
            try:
                self._outgoing.send_nowait(frames.event(event, payload))
            except anyio.WouldBlock:
                self._end(_TOO_SLOW)

    def close(self) -> None:
        """Disconnect the client, because the plugin is stopping."""
        self._end(_TURNED_OFF)

    async def serve(self) -> None:
        """Accept the socket and serve it until either side closes it."""
        await self._socket.accept()
        with self._outgoing, self._unsent, self._scope, suppress(WebSocketDisconnect):
            if self.trusted or await self._greeted():
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._write)
                    tasks.start_soon(self._tick)
                    await self._read(tasks)
                    self._end(None)
            else:
                self._end(_UNAUTHORISED)
        if self._close_reason:
            # The client may have closed first, which is a RuntimeError to the server.
            with anyio.move_on_after(1), suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.close(*self._close_reason)

    def _end(self, reason: tuple[int, str] | None) -> None:
        self._close_reason = self._close_reason or reason
        self._scope.cancel()

    async def _receive(self) -> str | bytes | None:
        got = await self._socket.receive()
        if got["type"] == "websocket.disconnect":
            return None
        return got.get("text") or got.get("bytes") or ""

    async def _greeted(self) -> bool:
        """Wait for the first frame, and return whether it is a ``connect`` with the token."""
        with anyio.move_on_after(_GREETING_SECONDS), suppress(CallRefused):
            raw = await self._receive()
            if raw and len(raw) <= _GREETING_BYTES:
                call = frames.validate(Call, frames.parse(raw))
                if call.method == "connect":
                    self._token = _token_in(call.params or {})
                greeting = frames.response(call.id, _greeting())
                refusal = frames.refusal(call.id, "send connect with params.auth.token first")
                await self._socket.send_text(greeting if self.trusted else refusal)
        return self.trusted

    async def _read(self, tasks: TaskGroup) -> None:
        while (raw := await self._receive()) is not None:
            if not self.trusted:
                return self._end(_UNAUTHORISED)
            id = None
            try:
                frame = frames.parse(raw)
                if isinstance(frame.get("id"), str | int):
                    id = frame["id"]
                await self._dispatch(frames.validate(Call, frame), tasks)
            except Exception as error:
                await self._outgoing.send(_refusal(id, error))
        return None

    async def _dispatch(self, call: Call, tasks: TaskGroup) -> None:
        if call.method == "connect":
            await self._outgoing.send(frames.response(call.id, _greeting()))
        elif call.method == "chat.send":
            await self._chat(call, tasks)  # Before the next frame, so messages keep their order.
        elif call.method not in _METHODS:
            raise CallRefused(f"unknown method {call.method}; there are: {', '.join(_METHODS)}")
        elif self._calls >= MAX_CALLS_AT_ONCE:
            raise CallRefused(f"{MAX_CALLS_AT_ONCE} calls are still unanswered")
        else:
            self._calls += 1
            tasks.start_soon(self._answer, call)

    async def _answer(self, call: Call) -> None:
        params = {name: value for name, value in (call.params or {}).items() if value is not None}
        try:
            if method := CONVERSATION_METHODS.get(call.method):
                payload = await method(self._conversations, params)
            else:
                payload = await forward(self._socket, self._token, call.method, params)
            answer = frames.response(call.id, payload)
        except Exception as error:
            answer = _refusal(call.id, error)
        await self._outgoing.send(answer)
        self._calls -= 1

    async def _chat(self, call: Call, tasks: TaskGroup) -> None:
        params = dict(call.params or {})
        params["sessionKey"] = params.get("sessionKey") or DEFAULT_SESSION
        params.setdefault("message", params.pop("text", ""))
        message = frames.validate(ChatBody, params).to_message()
        events = await self._conversations.send(message)
        await self._outgoing.send(frames.response(call.id, {"ok": True, "id": message.id}))
        if message.id in self._following:
            await events.aclose()
        else:
            self._following.add(message.id)
            tasks.start_soon(self._follow, message, events)

    async def _follow(self, message: Message, events: AsyncGenerator[Event, None]) -> None:
        about = {"sessionKey": message.session_key, "id": message.id}
        async with aclosing(events):
            await self._outgoing.send(frames.event("chat.typing", about | {"typing": True}))
            async for happened in events:
                for name, payload in frames.events_for(happened):
                    await self._outgoing.send(frames.event(name, about | payload))
        self._following.discard(message.id)

    async def _tick(self) -> None:
        while True:
            await anyio.sleep(_TICK_SECONDS)
            await self._outgoing.send(frames.event("tick", {"ts": round(time.time() * 1000)}))

    async def _write(self) -> None:
        async for frame in self._unsent:
            if not self.trusted:
                return self._end(_UNAUTHORISED)
            try:
                with anyio.fail_after(_SEND_SECONDS):
                    await self._socket.send_text(frame)
            except TimeoutError:
                return self._end(_TOO_SLOW)
            except (WebSocketDisconnect, RuntimeError):
                return self._end(None)
        return None


def _refusal(id: object, error: Exception) -> str:
    """Return the frame for a call that raised. An unexpected error goes to the log instead."""
    if isinstance(error, CallRefused | Refused | ConversationError):
        return frames.refusal(id, str(error))
    log.error("a WebSocket call failed", exc_info=error)
    return frames.refusal(id, "an internal error; the log has details")


def _token_in(params: Json) -> str:
    match params:
        case {"auth": {"token": str(secret)} | {"password": str(secret)}}:
            return secret
    return ""


def _greeting() -> Json:
    return {"protocol": 1, "server": {"name": "pi-gateway", "version": _VERSION}}
