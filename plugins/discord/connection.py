"""Discord's event socket: opening it, heartbeats, and starting or resuming a session."""

import json
import logging
import random
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.request import getproxies

import anyio
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import (
    ConnectionClosed,
    InvalidProxy,
    InvalidProxyStatus,
    WebSocketException,
)

from ...core import Misconfigured, RateLimited, proxy_for
from .api import USER_AGENT, WRONG_TOKEN, DiscordApi, Json
from .settings import DiscordSettings

log = logging.getLogger(__name__)

HEARTBEAT = "HEARTBEAT"
"""The event name that we give to a heartbeat acknowledgement once the session is ready."""

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME = 0, 1, 2, 6
_RECONNECT, _INVALID_SESSION, _HELLO, _HEARTBEAT_ACK = 7, 9, 10, 11
_GUILDS, _GUILD_MESSAGES, _DIRECT_MESSAGES, _MESSAGE_CONTENT = 1, 1 << 9, 1 << 12, 1 << 15

_RESUME_TRIES = 3
_RESUME_SECONDS = 300  # Discord keeps a session for "a few minutes".
_SPARE_SESSIONS = 50
_OPEN_SECONDS = _HELLO_SECONDS = 30
_CLOSE_SECONDS = 1
_MAX_FRAME_BYTES = 64 * 2**20  # One frame describes a whole server.
_KEEP_SESSION = 4000  # The usual close codes, 1000 and 1001, would end it.
_SESSION_OVER = (4003, 4007, 4009)
_FATAL = {
    4004: WRONG_TOKEN,
    4011: "the bot is in too many servers for one connection",
    4012: "Discord no longer offers this version of its API; upgrade pi-gateway",
    4013: "Discord no longer offers the events that the bot asks for; upgrade pi-gateway",
    4014: "turn on Message Content Intent, on the application's Bot page at "
    "https://discord.com/developers/applications",
}


@dataclass
class _Session:
    id: str
    url: str
    sequence: int = 0
    """The number of the last event that was passed on."""
    tries: int = 0
    """How many attempts in a row to resume it have not succeeded."""
    first_try_at: float = 0


class DiscordConnection:
    """The event socket. It keeps its session between calls of ``listen``, in order to resume it.

    It never reconnects by itself: the gateway calls again, with its own pauses.
    """

    def __init__(self, settings: DiscordSettings, api: DiscordApi) -> None:
        self._settings = settings
        self._api = api
        self._session: _Session | None = None
        self._has_waited = False
        self._is_acknowledged = True

    async def listen(self, on_event: Callable[[str, Json], None]) -> None:
        """Pass on each event's name and data, in order, until the socket closes."""
        url = await self._resume_url() or await self._new_session_url()
        async with (
            _open_socket(url, self._settings.proxy, self._api.tls) as socket,
            anyio.create_task_group() as tasks,
        ):
            try:
                tasks.start_soon(self._keep_alive, socket, await _heartbeat_seconds(socket))
                await socket.send(json.dumps(self._greeting()))
                await self._follow(socket, on_event)
            except ConnectionClosed as closed:
                code = closed.rcvd.code if closed.rcvd else 0
                if code in _FATAL:
                    raise Misconfigured(_FATAL[code]) from None
                if code in _SESSION_OVER:
                    self._session = None
            tasks.cancel_scope.cancel()

    async def _resume_url(self) -> str | None:
        """Count an attempt to resume and return its URL, or give the session up and return None."""
        if not (session := self._session):
            return None
        now = anyio.current_time()
        if not session.tries:
            session.first_try_at = now
        elif session.tries >= _RESUME_TRIES or now - session.first_try_at > _RESUME_SECONDS:
            self._session = None
            return None
        else:
            # This raises while the network is down, which must not use up the attempts: only a
            # resumed session brings the edits and deletions that were missed.
            await self._api.call("GET", "/gateway/bot")
        session.tries += 1
        return session.url

    async def _new_session_url(self) -> str:
        """Return the URL for a new session. Raise RateLimited if few are left for today.

        Discord resets the token of a bot that starts too many sessions in a day. Its own count is
        used, since that includes our earlier processes.
        """
        gateway = await self._api.call("GET", "/gateway/bot")
        limit = gateway["session_start_limit"]
        left = limit["remaining"] - _SPARE_SESSIONS
        if left <= 0 or (left < limit["total"] / 2 and not self._has_waited):
            log.warning("discord: only %d more sessions may be started today", limit["remaining"])
            self._has_waited = True
            raise RateLimited(limit["reset_after"] / 1000 / max(left, 1))
        self._has_waited = False
        return str(gateway["url"])

    def _greeting(self) -> Json:
        """Return the frame that resumes the session, or starts one if there is none."""
        token = self._settings.secret
        if session := self._session:
            position = {"session_id": session.id, "seq": session.sequence}
            return {"op": _RESUME, "d": {"token": token, **position}}
        intents = _GUILDS | _GUILD_MESSAGES | _DIRECT_MESSAGES
        if self._settings.uses_servers:
            intents |= _MESSAGE_CONTENT
        client = {"os": sys.platform, "browser": "pi-gateway", "device": "pi-gateway"}
        return {"op": _IDENTIFY, "d": {"token": token, "intents": intents, "properties": client}}

    async def _follow(
        self, socket: ClientConnection, on_event: Callable[[str, Json], None]
    ) -> None:
        """Handle frames until Discord asks for a new socket."""
        while True:
            frame = _parsed(await socket.recv())
            op, data = frame.get("op"), frame.get("d")
            if op == _DISPATCH:
                self._record(frame)
                on_event(frame["t"], data or {})
            elif op == _HEARTBEAT:
                await self._send_heartbeat(socket)
            elif op == _HEARTBEAT_ACK:
                self._is_acknowledged = True
                # In an outage, Discord acknowledges heartbeats without giving a session.
                if self._session and not self._session.tries:
                    on_event(HEARTBEAT, {})
            elif op in (_RECONNECT, _INVALID_SESSION):
                if op == _INVALID_SESSION and not data:
                    self._session = None
                return

    def _record(self, event: Json) -> None:
        if event["t"] == "READY":
            self._session = _Session(event["d"]["session_id"], event["d"]["resume_gateway_url"])
        if self._session:
            self._session.sequence = event["s"]
            if event["t"] == "RESUMED":
                self._session.tries = 0

    async def _keep_alive(self, socket: ClientConnection, seconds: float) -> None:
        """Send heartbeats. Raise TimeoutError if one is unanswered when the next is due."""
        self._is_acknowledged = True
        await anyio.sleep(seconds * random.random())  # Discord asks for this spread.
        with suppress(ConnectionClosed):  # The reader finds out why.
            while self._is_acknowledged:
                self._is_acknowledged = False
                await self._send_heartbeat(socket)
                await anyio.sleep(seconds)
            raise TimeoutError("Discord does not answer heartbeats")

    async def _send_heartbeat(self, socket: ClientConnection) -> None:
        sequence = self._session.sequence if self._session else None
        await socket.send(json.dumps({"op": _HEARTBEAT, "d": sequence}))


@asynccontextmanager
async def _open_socket(
    url: str, proxy: str | None, tls: ssl.SSLContext
) -> AsyncIterator[ClientConnection]:
    proxy = proxy or proxy_for(url, getproxies())
    to_proxy: Json = {"proxy_ssl": tls} if proxy and proxy.startswith("https:") else {}
    try:
        socket = await connect(
            f"{url}?v=10&encoding=json",
            ssl=tls if url.startswith("wss:") else None,
            proxy=proxy,
            user_agent_header=USER_AGENT,
            ping_interval=None,
            open_timeout=_OPEN_SECONDS,
            close_timeout=_CLOSE_SECONDS,
            max_size=_MAX_FRAME_BYTES,
            **to_proxy,
        )
    except InvalidProxy as error:  # Its text would show the proxy's password.
        raise ConnectionError(f"the proxy cannot be used: {error.msg}") from None
    except InvalidProxyStatus as error:
        answer = f"{error.response.status_code} {error.response.reason_phrase}"
        raise ConnectionError(f"the proxy answered {answer}") from None
    except (OSError, WebSocketException) as error:
        cause = str(error) or type(error).__name__
        raise ConnectionError(f"cannot open Discord's socket: {cause}") from None
    try:
        yield socket
    finally:
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await socket.close(_KEEP_SESSION)
        socket.transport.abort()


async def _heartbeat_seconds(socket: ClientConnection) -> float:
    """Wait for Discord's first frame, and return the pause between heartbeats that it names."""
    with anyio.move_on_after(_HELLO_SECONDS):
        if (hello := _parsed(await socket.recv())).get("op") == _HELLO:
            return float(hello["d"]["heartbeat_interval"]) / 1000
    raise ConnectionError("Discord's socket opened but sent no greeting")


def _parsed(data: str | bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(frame := json.loads(data), dict):
            return frame
    log.warning("discord: skipped a frame that is no JSON object")
    return {}
