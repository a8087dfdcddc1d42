"""One long connection: requests with their acknowledgements, pings, and the callbacks that come."""

import json
import logging
import ssl
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn
from urllib.request import getproxies

import anyio
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidURI

from ...core import Misconfigured, Undeliverable, proxy_for

log = logging.getLogger(__name__)
# At its debug level the library prints every frame, and the first one holds the secret.
_library_log = logging.getLogger("websockets.client.wecom")
_library_log.setLevel(logging.WARNING)

Json = dict[str, Any]

RESPOND = "aibot_respond_msg"
PING_SECONDS = 30
ACK_SECONDS = 8
NOT_SUBSCRIBED = 846609

_BUSY = -1
_BAD_CREDENTIALS = 853000
_MISSED_PINGS = 2
_CLOSE_SECONDS = 2
_MOST_REQUESTS = 1000


class Refusal(Undeliverable):
    """WeCom answered a request with an error ``code``."""

    def __init__(self, code: int, reason: str) -> None:
        # What follows the reason is a trace id, this machine's address and a link.
        super().__init__(f"WeCom answered: {reason.partition(', hint:')[0][:200]} (code {code})")
        self.code = code


class Unacknowledged(Undeliverable):
    """A frame was not sent, because an earlier one with its ``req_id`` is still unanswered."""


class Evicted(Exception):
    """Another client has subscribed as this bot, so WeCom ends this connection."""


@dataclass(slots=True)
class _Outstanding:
    ended: anyio.Event = field(default_factory=anyio.Event)
    answer: Json | None = None


class Connection:
    """Requests over one socket. ``read`` must be running for any of them to be answered.

    An acknowledgement names only its ``req_id``, so each id has at most one frame outstanding. A
    frame stays outstanding after its sender has given up, or a late acknowledgement would be taken
    for the next frame's.
    """

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._outstanding: dict[str, _Outstanding] = {}
        self._callback_ids = deque[str](maxlen=_MOST_REQUESTS)
        self._fault = "the long connection was closed"

    async def subscribe(self, bot_id: str, secret: str) -> None:
        """Become the bot's one connection, which evicts any other."""
        try:
            await self.request("aibot_subscribe", {"bot_id": bot_id, "secret": secret})
        except Refusal as refusal:
            if refusal.code != _BAD_CREDENTIALS:
                raise
            raise Misconfigured(
                f"{refusal}; copy botId and secret again from the bot's page in WeCom, and see "
                "that it is in API mode (API 模式) with a long connection (长连接)"
            ) from None

    async def ping_for_ever(self, alive: Callable[[], None]) -> NoReturn:
        """Call ``alive`` for each answered ping. Raise TimeoutError after two misses in a row."""
        missed = 0
        while missed < _MISSED_PINGS:
            await anyio.sleep(PING_SECONDS)
            try:
                await self.request("ping")
            except (OSError, Refusal):
                missed += 1
            else:
                missed = 0
                alive()
        raise TimeoutError("WeCom has stopped answering pings")

    async def request(
        self, command: str, body: Json | None = None, req_id: str = "", seconds: float = ACK_SECONDS
    ) -> Json:
        """Send a frame, and return the body of its acknowledgement. A reply names a ``req_id``.

        Raises Refusal or Unacknowledged, or else an OSError for what may pass.
        """
        id = req_id or f"{command}_{uuid.uuid4().hex}"
        frame = {"cmd": command, "headers": {"req_id": id}} | ({"body": body} if body else {})
        answer = await self._exchange(id, frame, seconds)
        if not (code := answer["errcode"]):
            return found if isinstance(found := answer.get("body"), dict) else {}
        refusal = Refusal(code, str(answer.get("errmsg", "")))
        # For a callback of an earlier connection, the code may be about that one.
        if code == NOT_SUBSCRIBED and (not req_id or req_id in self._callback_ids):
            raise self._break(str(refusal))
        raise ConnectionError(str(refusal)) if code == _BUSY else refusal

    async def _exchange(self, id: str, frame: Json, seconds: float) -> Json:
        with anyio.move_on_after(seconds):
            while earlier := self._outstanding.get(id):
                await earlier.ended.wait()
        if id in self._outstanding:
            raise Unacknowledged("WeCom has not acknowledged an earlier reply to that message")
        if len(self._outstanding) >= _MOST_REQUESTS:
            raise self._break(f"WeCom has left {_MOST_REQUESTS} requests unanswered")
        sent = self._outstanding[id] = _Outstanding()
        with anyio.move_on_after(seconds):
            try:
                await self._socket.send(json.dumps(frame))
            except ConnectionClosed:
                self._end(id, None)
            await sent.ended.wait()
        if not sent.ended.is_set():
            raise TimeoutError(f"WeCom did not answer {frame['cmd']} in {seconds:g} s")
        if sent.answer is None:
            raise ConnectionError(self._fault)
        return sent.answer

    def _end(self, id: str, answer: Json | None) -> None:
        if sent := self._outstanding.pop(id, None):
            sent.answer = answer
            sent.ended.set()

    def _break(self, fault: str) -> ConnectionError:
        """Drop the socket, so that ``read`` ends and a new connection is made."""
        self._fault = fault
        self._socket.transport.abort()
        return ConnectionError(fault)

    async def read(self, on_callback: Callable[[str, Json], None]) -> NoReturn:
        """Pass on each callback's ``req_id`` and body. Ends by Evicted or ConnectionError."""
        try:
            while True:
                self._take(await self._socket.recv(decode=False), on_callback)
        except ConnectionClosed:
            raise ConnectionError(self._fault) from None
        finally:
            for id in list(self._outstanding):
                self._end(id, None)

    def _take(self, data: bytes, on_callback: Callable[[str, Json], None]) -> None:
        try:
            # WeCom leaves control characters in people's words unescaped.
            frame = json.loads(data.decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            frame = None
        match frame:
            case {"body": {"event": {"eventtype": "disconnected_event"}}}:
                raise Evicted
            case {
                "cmd": "aibot_msg_callback" | "aibot_event_callback",
                "headers": {"req_id": str(id)},
                "body": dict(body),
            }:
                self._callback_ids.append(id)
                on_callback(id, body)
            case {"headers": {"req_id": str(id)}, "errcode": int()}:
                self._end(id, frame)
            case _:
                log.warning("wecom: skipped a frame of %d bytes that could not be read", len(data))


@asynccontextmanager
async def open_connection(url: str, tls: ssl.SSLContext) -> AsyncIterator[Connection]:
    """Open a socket without subscribing. It is gone once the block has ended."""
    try:
        proxy = proxy_for(url, getproxies())
        to_proxy: Json = {"proxy_ssl": tls} if proxy and proxy.startswith("https:") else {}
        socket = await connect(
            url,
            ssl=tls if url.startswith("wss:") else None,
            proxy=proxy,
            open_timeout=15,
            ping_interval=None,  # WeCom has pings of its own, in JSON.
            logger=_library_log,
            **to_proxy,
        )
    except InvalidURI as error:
        raise Misconfigured(f"websocketUrl cannot be used: {error.msg}") from None
    try:
        yield Connection(socket)
    finally:
        # One that was left open would be evicted by our own next connection.
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await socket.close()
        socket.transport.abort()
