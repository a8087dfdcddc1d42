"""Socket Mode: one stream of frames, from however many sockets Slack has us go through."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.request import getproxies

import anyio
from anyio.abc import ObjectSendStream
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.protocol import State

from ...core import Misconfigured, proxy_for
from .api import Json, WebApi

log = logging.getLogger(__name__)

PING_SECONDS = 20
PONG = "pong"
"""The type of the frame that we queue, behind all earlier frames, when a ping is answered."""

_HANDOVER_SECONDS = 15
_CLOSE_SECONDS = 1
_MIN_SOCKET_SECONDS = 1
_MAX_FRAME_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Frame:
    """One Socket Mode message, with the socket on which it has to be acknowledged."""

    body: Json
    socket: ClientConnection
    arrived: float = field(default_factory=anyio.current_time)

    @property
    def socket_is_open(self) -> bool:
        return self.socket.state is State.OPEN

    async def acknowledge(self, payload: Json | None = None) -> None:
        if id := self.body.get("envelope_id"):
            answer = {"envelope_id": id} | ({"payload": payload} if payload else {})
            with suppress(ConnectionClosed):  # Slack delivers it again, which is harmless.
                await self.socket.send(json.dumps(answer))


async def listen(api: WebApi, frames: ObjectSendStream[Frame]) -> None:
    """Send frames to ``frames`` until a socket fails.

    When Slack retires a socket, it is still read while the next one opens.
    """
    async with anyio.create_task_group() as sockets:
        while True:
            retired = anyio.Event()
            sockets.start_soon(_use_socket, api, frames, retired)
            await anyio.sleep(_MIN_SOCKET_SECONDS)
            await retired.wait()


async def _use_socket(api: WebApi, frames: ObjectSendStream[Frame], retired: anyio.Event) -> None:
    async with _open_socket(api) as socket, anyio.create_task_group() as tasks:
        tasks.start_soon(_ping, socket, frames)
        with suppress(ConnectionClosed):
            async for data in socket:
                body = _parsed(data)
                if body.get("type") != "disconnect":
                    await frames.send(Frame(body, socket))
                elif not retired.is_set():
                    _check_disconnect_reason(body.get("reason"))
                    retired.set()
                    tasks.cancel_scope.deadline = anyio.current_time() + _HANDOVER_SECONDS
        tasks.cancel_scope.cancel()
    if not retired.is_set():
        raise ConnectionError("Slack closed the connection")


@asynccontextmanager
async def _open_socket(api: WebApi) -> AsyncIterator[ClientConnection]:
    url = await api.socket_url()
    proxy = proxy_for(url, getproxies())
    to_proxy: Json = {"proxy_ssl": api.tls} if proxy and proxy.startswith("https:") else {}
    try:
        socket = await connect(
            url,
            ssl=api.tls if url.startswith("wss:") else None,
            proxy=proxy,
            ping_interval=None,
            close_timeout=_CLOSE_SECONDS,
            max_size=_MAX_FRAME_BYTES,
            **to_proxy,
        )
    except (OSError, WebSocketException) as error:
        cause = str(error).replace(url, "the URL") or type(error).__name__  # It holds a ticket.
        raise ConnectionError(f"cannot open Slack's socket: {cause}") from None
    try:
        yield socket
    finally:
        # Slack shares events out among all open sockets, so one left open would swallow some.
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await socket.close()
        socket.transport.abort()


async def _ping(socket: ClientConnection, frames: ObjectSendStream[Frame]) -> None:
    with suppress(ConnectionClosed):
        while True:
            await anyio.sleep(PING_SECONDS)
            with anyio.move_on_after(PING_SECONDS) as waiting:
                await (await socket.ping())
            if waiting.cancelled_caught:
                raise TimeoutError("Slack does not answer pings")
            await frames.send(Frame({"type": PONG}, socket))


def _parsed(data: str | bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(data), dict):
            return body
    log.warning("slack: skipped a frame that is no JSON object")
    return {}


def _check_disconnect_reason(reason: object) -> None:
    """Raise unless Slack is only replacing the socket, as it does every few hours."""
    if reason == "link_disabled":
        raise Misconfigured("Socket Mode is turned off; turn it on in the app's settings")
    if reason not in ("warning", "refresh_requested"):
        raise ConnectionError(f"Slack closed the connection ({reason})")
