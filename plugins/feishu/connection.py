"""One long connection: pings out, events in, and an acknowledgement for each."""

import base64
import json
import logging
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, urlsplit
from urllib.request import getproxies

import anyio
from anyio.abc import ObjectReceiveStream
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI

from ...core import RateLimited, proxy_for
from .api import Json
from .frames import CONTROL, DATA, Assembler, Frame

log = logging.getLogger(__name__)

Handler = Callable[[Json], Awaitable[Json | None]]

_MAX_PING_SECONDS = 120
_SILENT_PINGS = 2.5
MAX_SILENCE_SECONDS = _SILENT_PINGS * _MAX_PING_SECONDS

_PRESS = "card.action.trigger"
_MAX_RECONNECT_SECONDS = 120
_BACKLOG = 100
_CLOSE_SECONDS = 2


class ReconnectLater(RateLimited):
    """Feishu ended or refused the connection, and wants ``seconds`` to pass before the next."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(seconds)
        self.args = (reason,)


@dataclass(frozen=True, slots=True)
class _Event:
    frame: Frame
    kind: str
    body: Json
    arrived: float


class FeishuConnection:
    """One long connection, which passes events to their handlers.

    All but presses are handled one at a time, in order. An event is acknowledged only when its
    handler returns. If the handler raises, Feishu is told so, and delivers the event again.
    """

    def __init__(
        self, endpoint: Json, alive: Callable[[], None], handlers: Mapping[str, Handler]
    ) -> None:
        self._url: str = endpoint["URL"]
        self._service = int(parse_qs(urlsplit(self._url).query)["service_id"][0])
        self._alive = alive
        self._handlers = handlers
        self._assembler = Assembler()
        self._ping_seconds: float = _MAX_PING_SECONDS
        self._reconnect = {"ReconnectNonce": 0.0, "ReconnectInterval": 0.0}
        self._configure(endpoint.get("ClientConfig") or {})

    async def run(self, tls: ssl.SSLContext) -> None:
        """Handle events until the connection fails. Raise TimeoutError if Feishu goes silent."""
        try:
            await self._receive(tls)
        except* ConnectionClosed:
            # At random, so that all the clients of a server that went down do not return at once.
            pause = random.uniform(0, self._reconnect["ReconnectNonce"])
            raise ReconnectLater("the long connection was closed", pause) from None

    async def _receive(self, tls: ssl.SSLContext) -> None:
        backlog, waiting = anyio.create_memory_object_stream[_Event](_BACKLOG)
        async with (
            backlog,
            waiting,
            _open_socket(self._url, tls, self._reconnect["ReconnectInterval"]) as socket,
            anyio.create_task_group() as tg,
        ):
            tg.start_soon(self._ping, socket)
            tg.start_soon(self._process, socket, waiting)
            while True:
                event = self._read(await self._next(socket))
                if event and event.kind != _PRESS:
                    await backlog.send(event)
                elif event:  # A press has three seconds and no second try, so it does not queue.
                    await self._handle(socket, event)

    async def _ping(self, socket: ClientConnection) -> None:
        ping = Frame(service=self._service, method=CONTROL, headers={"type": "ping"}).encode()
        while True:
            await socket.send(ping)
            await anyio.sleep(self._ping_seconds)

    async def _next(self, socket: ClientConnection) -> bytes:
        with anyio.move_on_after(_SILENT_PINGS * self._ping_seconds):
            data = await socket.recv(decode=False)
            self._alive()
            return data
        raise TimeoutError("Feishu has stopped answering pings")

    def _read(self, data: bytes) -> _Event | None:
        try:
            frame = Frame.decode(data)
            if frame.headers.get("type") == "pong" and frame.payload:
                self._configure(json.loads(frame.payload))
            elif frame.method == DATA and (payload := self._assembler.add(frame)):
                body = json.loads(payload)
                kind = str(body.get("header", {}).get("event_type"))
                return _Event(frame, kind, body.get("event") or {}, anyio.current_time())
        except (ValueError, TypeError, AttributeError) as error:
            log.warning("feishu: skipped a frame that could not be read: %s", error)
        return None

    def _configure(self, config: Json) -> None:
        if seconds := config.get("PingInterval"):
            self._ping_seconds = min(max(seconds, 1), _MAX_PING_SECONDS)
        for key in self._reconnect.keys() & config.keys():
            self._reconnect[key] = min(config[key] or 0, _MAX_RECONNECT_SECONDS)

    async def _process(self, socket: ClientConnection, events: ObjectReceiveStream[_Event]) -> None:
        async for event in events:
            await self._handle(socket, event)

    async def _handle(self, socket: ClientConnection, event: _Event) -> None:
        answer: Json = {"code": 200}
        try:
            if (handle := self._handlers.get(event.kind)) and (result := await handle(event.body)):
                answer["data"] = base64.b64encode(json.dumps(result).encode()).decode()
        except Exception as error:
            log.warning("feishu: could not take %s: %r", event.kind, error)
            answer = {"code": 500}
        took = {"biz_rt": str(round(1000 * (anyio.current_time() - event.arrived)))}
        frame = replace(
            event.frame, headers=event.frame.headers | took, payload=json.dumps(answer).encode()
        )
        await socket.send(frame.encode())


@asynccontextmanager
async def _open_socket(
    url: str, tls: ssl.SSLContext, retry_seconds: float
) -> AsyncIterator[ClientConnection]:
    proxy = proxy_for(url, getproxies())
    to_proxy: Json = {"proxy_ssl": tls} if proxy and proxy.startswith("https:") else {}
    try:
        socket = await connect(
            url,
            ssl=tls if url.startswith("wss:") else None,
            proxy=proxy,
            open_timeout=15,
            **to_proxy,
        )
    except InvalidURI:  # Its text would show the ticket.
        raise ConnectionError("Feishu named an address that is no WebSocket") from None
    except InvalidStatus as error:
        reason = error.response.headers.get("handshake-msg", error.response.status_code)
        raise ReconnectLater(
            f"Feishu refused the long connection: {reason}", retry_seconds
        ) from None
    try:
        yield socket
    finally:
        # Each event goes to one connection at random, so one left open would swallow messages.
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await socket.close()
        socket.transport.abort()
