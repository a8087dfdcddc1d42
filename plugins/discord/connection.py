"""Discord's event socket. discord.py does the framing, compression and heartbeats.

Its ``Client.connect`` is not used: that reconnects with no pause and no regard for the daily limit
on new sessions. This is the only module that touches the library, and it reaches under ``Client``.
"""

import json
import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.request import getproxies

import aiohttp
import anyio
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from ...core import Misconfigured, RateLimited, proxy_for
from .api import WRONG_TOKEN, DiscordApi, Json
from .settings import DiscordSettings

log = logging.getLogger(__name__)

HEARTBEAT = "HEARTBEAT"
"""The event name that we give to a heartbeat acknowledgement once the session is ready."""

_RESUME_TRIES = 3
_SPARE_SESSIONS = 50
_SESSION_OVER = (4003, 4007, 4009)
_ADVICE = {
    4004: WRONG_TOKEN,
    4011: "the bot is in too many servers for one connection",
    4014: "turn on Message Content Intent, on the application's Bot page at "
    "https://discord.com/developers/applications",
}

# These are about voice calls, which are never made.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


@dataclass
class _Session:
    id: str
    url: URL
    sequence: int | None
    tries: int = 0


class _Client(discord.Client):
    """A client that only collects frames.

    It never logs in, so it uses none of the library's built-in URLs.
    """

    def __init__(self, settings: DiscordSettings, tls: ssl.SSLContext) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=settings.uses_servers)
        super().__init__(intents=intents, enable_debug_events=True)
        self.frames: list[Json] = []
        self._tls = tls
        self._web: aiohttp.ClientSession | None = None
        self._proxy = settings.proxy
        self.http.token = settings.secret
        self.http.ws_connect = self._open  # type: ignore[method-assign]
        # Its models would cache whole servers, and one event that they cannot read ends the socket.
        self._connection.parsers.clear()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if event == "socket_raw_receive":
            self.frames.append(json.loads(args[0]))

    async def _open(self, url: str, *, compress: int = 0) -> aiohttp.ClientWebSocketResponse:
        proxy = self._proxy or proxy_for(url, getproxies())
        if proxy and proxy.startswith("socks"):
            from .socks import SocksConnector

            self._web = aiohttp.ClientSession(connector=SocksConnector(proxy, self._tls))
            proxy = None
        else:
            self._web = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=self._tls))
        try:
            return await self._web.ws_connect(url, proxy=proxy, max_msg_size=2**26, autoclose=False)
        except aiohttp.ClientHttpProxyError as error:  # Its text would show the proxy's password.
            raise ConnectionError(f"the proxy answered {error.status} {error.message}") from None

    async def close_web_session(self) -> None:
        if self._web:
            await self._web.close()


class DiscordConnection:
    """The event socket. It keeps its session between calls of ``listen``, in order to resume it."""

    def __init__(self, settings: DiscordSettings, api: DiscordApi) -> None:
        self._settings = settings
        self._api = api
        self._session: _Session | None = None
        self._has_waited = False

    async def listen(self, on_event: Callable[[str, Json], None]) -> None:
        """Pass on each event's name and data, in order, until the socket closes."""
        client = _Client(self._settings, self._api.tls)
        try:
            async with client:
                await self._follow(await self._connect(client), client.frames, on_event)
        except ReconnectWebSocket:
            return
        except discord.ConnectionClosed as closed:
            cause = f"Discord closed the connection with code {closed.code}"
            raise Misconfigured(_ADVICE.get(closed.code, cause)) from None
        finally:
            with anyio.move_on_after(1, shield=True):
                await client.close_web_session()

    async def _connect(self, client: _Client) -> DiscordWebSocket:
        session = self._session
        if session is None or session.tries >= _RESUME_TRIES:
            return await DiscordWebSocket.from_client(
                client, gateway=await self._new_session_url(), initial=True
            )
        session.tries += 1
        return await DiscordWebSocket.from_client(
            client, gateway=session.url, session=session.id, sequence=session.sequence, resume=True
        )

    async def _new_session_url(self) -> URL:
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
        return URL(gateway["url"])

    async def _follow(
        self, socket: DiscordWebSocket, frames: list[Json], on_event: Callable[[str, Json], None]
    ) -> None:
        ready = False
        try:
            while True:
                await socket.poll_event()
                while frames:
                    frame = frames.pop(0)
                    ready = ready or frame.get("t") in ("READY", "RESUMED")
                    if frame["op"] == socket.DISPATCH:
                        on_event(frame["t"], frame["d"])
                    elif frame["op"] == socket.HEARTBEAT_ACK and ready:
                        on_event(HEARTBEAT, {})
        finally:
            if not socket.session_id or socket.socket.close_code in _SESSION_OVER:
                self._session = None
            else:
                tries = self._session.tries if self._session and not ready else 0
                self._session = _Session(socket.session_id, socket.gateway, socket.sequence, tries)
            with anyio.move_on_after(1, shield=True):
                await socket.close()  # Its default code leaves the session open.
