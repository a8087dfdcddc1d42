"""One WebSocket client. It hears of the turns that it has asked for, and of no others."""

import logging
import time
from contextlib import closing, suppress
from importlib.metadata import version

import anyio
from anyio.abc import TaskGroup
from starlette.exceptions import HTTPException
from starlette.websockets import WebSocket, WebSocketDisconnect

from ....core import Message, Refused
from ...queue.inbox import Inbox
from ...store import StoreUnavailable
from ...turns.feed import Feed
from ...turns.runtime import Runtime
from ..bodies import ChatBody, checked, parsed
from ..errors import INTERNAL
from . import frames
from .forwarding import DEFAULT_SESSION, FORWARDS, forward
from .frames import Call, Json

log = logging.getLogger(__name__)

MAX_CALLS_AT_ONCE = 32
MAX_UNSENT_FRAMES = 64

_GREETING_SECONDS = 10
_GREETING_BYTES = 8192
_SEND_SECONDS = 30
_TICK_SECONDS = 30
_UNAUTHORISED = (1008, "the token is missing or wrong")
_TOO_SLOW = (1013, "the client does not read its frames")
_METHODS = ", ".join(sorted(["connect", "chat.send", *FORWARDS]))
_VERSION = version("pi-gateway")


class Connection:
    def __init__(self, socket: WebSocket, runtime: Runtime, inbox: Inbox, token: str) -> None:
        self._socket = socket
        self._runtime = runtime
        self._inbox = inbox
        self._token = token
        self._outgoing, self._unsent = anyio.create_memory_object_stream[str](MAX_UNSENT_FRAMES)
        self._calls = 0
        self._following: set[str] = set()
        self._life = anyio.CancelScope()
        self._farewell: tuple[int, str] | None = None

    @property
    def trusted(self) -> bool:
        """Asked again and again, so that changing the token shuts out those who had the old one."""
        return self._runtime.setup.is_token(self._token)

    def notify(self, event: str, payload: object) -> None:
        if self.trusted:
            try:
                self._outgoing.send_nowait(frames.event(event, payload))
            except anyio.WouldBlock:
                self._end(_TOO_SLOW)

    async def serve(self) -> None:
        await self._socket.accept()
        with self._outgoing, self._unsent, self._life, suppress(WebSocketDisconnect):
            if self.trusted or await self._greeted():
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._write)
                    tasks.start_soon(self._tick)
                    await self._read(tasks)
                    self._end(None)
            else:
                self._end(_UNAUTHORISED)
        if self._farewell:
            # The client may have closed first, which is a RuntimeError to the server.
            with anyio.move_on_after(1), suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.close(*self._farewell)

    def _end(self, farewell: tuple[int, str] | None) -> None:
        self._farewell = self._farewell or farewell
        self._life.cancel()

    async def _receive(self) -> str | bytes | None:
        got = await self._socket.receive()
        if got["type"] == "websocket.disconnect":
            return None
        return got.get("text") or got.get("bytes") or ""

    async def _greeted(self) -> bool:
        """Whether the first frame is a ``connect`` with the token."""
        with anyio.move_on_after(_GREETING_SECONDS), suppress(HTTPException):
            raw = await self._receive()
            if raw and len(raw) <= _GREETING_BYTES:
                call = checked(Call, parsed(raw))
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
                frame = parsed(raw)
                if isinstance(frame, dict) and isinstance(frame.get("id"), str | int):
                    id = frame["id"]
                await self._dispatch(checked(Call, frame), tasks)
            except (HTTPException, Refused, StoreUnavailable) as error:
                cause = error.detail if isinstance(error, HTTPException) else str(error)
                await self._outgoing.send(frames.refusal(id, cause))
        return None

    async def _dispatch(self, call: Call, tasks: TaskGroup) -> None:
        if call.method == "connect":
            await self._outgoing.send(frames.response(call.id, _greeting()))
        elif call.method == "chat.send":
            await self._chat(call, tasks)  # Before the next frame, so messages keep their order.
        elif call.method not in FORWARDS:
            raise HTTPException(404, f"unknown method {call.method}; there are: {_METHODS}")
        elif self._calls >= MAX_CALLS_AT_ONCE:
            raise HTTPException(429, f"{MAX_CALLS_AT_ONCE} calls are still unanswered")
        else:
            self._calls += 1
            tasks.start_soon(self._forward, call)

    async def _forward(self, call: Call) -> None:
        try:
            payload = await forward(self._socket.scope, call.method, call.params or {})
            answer = frames.response(call.id, payload)
        except HTTPException as error:
            answer = frames.refusal(call.id, error.detail)
        except Exception:
            log.exception("the WebSocket method %s failed", call.method)
            answer = frames.refusal(call.id, INTERNAL)
        await self._outgoing.send(answer)
        self._calls -= 1

    async def _chat(self, call: Call, tasks: TaskGroup) -> None:
        params = dict(call.params or {})
        params["sessionKey"] = params.get("sessionKey") or DEFAULT_SESSION
        params.setdefault("message", params.pop("text", ""))
        message = checked(ChatBody, params).to_message()
        feed = await self._inbox.accept(message)
        await self._outgoing.send(frames.response(call.id, {"ok": True, "id": message.id}))
        if message.id not in self._following:
            self._following.add(message.id)
            tasks.start_soon(self._follow, message, feed)

    async def _follow(self, message: Message, feed: Feed) -> None:
        about = {"sessionKey": message.session_key, "id": message.id}
        with closing(feed.watch()) as watcher:
            await self._outgoing.send(frames.event("chat.typing", about | {"typing": True}))
            while not watcher.finished:
                for happened in await watcher.next():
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


def _token_in(params: Json) -> str:
    match params:
        case {"auth": {"token": str(secret)} | {"password": str(secret)}}:
            return secret
    return ""


def _greeting() -> Json:
    return {"protocol": 1, "server": {"name": "pi-gateway", "version": _VERSION}}
