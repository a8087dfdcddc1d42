"""Admitting WebSocket clients. The gateway has already checked Host and Origin."""

from typing import TYPE_CHECKING, Any

import anyio
from starlette.exceptions import HTTPException
from starlette.websockets import WebSocket

from ...core import PluginContext, Route, hookimpl

if TYPE_CHECKING:
    from .connection import Connection

MAX_CLIENTS = 256
MAX_WITHOUT_TOKEN = 16

_NO_TOKEN = "send Authorization: Bearer TOKEN; `pi-gateway token` prints it"


class SocketServer:
    """The plugin. It holds the open connections, and closes them when it is turned off.

    At most MAX_CLIENTS are open, and at most MAX_WITHOUT_TOKEN of them have yet to give the token.
    """

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._connections: set[Connection] = set()

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return [
            Route(
                method="WEBSOCKET",
                path="/{anywhere:path}",
                handle=self._serve,
                check_access=self._check_access,
            )
        ]

    @hookimpl
    async def register_services(self) -> list[object]:
        return [self]  # The webhooks plugin looks for on_hook_event.

    @hookimpl
    async def run_in_background(self) -> None:
        try:
            with self._context.hearing_peers(self._notify_clients):
                await anyio.sleep_forever()
        finally:
            for connection in self._connections:
                connection.close()

    def on_hook_event(self, event: str, payload: Any) -> None:
        """Send a webhook's event to every client, on this daemon and on the others."""
        news = [f"hook:{event}", payload]
        self._context.tell_peers(news)
        self._notify_clients(news)

    def _notify_clients(self, news: list[Any] | None) -> None:
        if news:  # None only says that news from the other daemons may have been lost.
            for connection in self._connections:
                connection.notify(*news)

    async def _check_access(self, socket: WebSocket) -> None:
        """Refuse a wrong token at once. A client without one may give it in its first frame."""
        token = _token_of(socket)
        trusted = self._context.is_token(token)
        if token and not trusted:
            raise HTTPException(401, _NO_TOKEN)
        waiting = sum(not each.trusted for each in self._connections)
        if len(self._connections) >= MAX_CLIENTS or (not trusted and waiting >= MAX_WITHOUT_TOKEN):
            raise HTTPException(429, "too many open WebSockets")

    async def _serve(self, socket: WebSocket) -> None:
        from .connection import Connection  # Most daemons never see a socket.

        connection = Connection(socket, self._context, _token_of(socket))
        self._connections.add(connection)
        try:
            await connection.serve()
        finally:
            self._connections.discard(connection)


def _token_of(socket: WebSocket) -> str:
    token: str = socket.auth or socket.query_params.get("token", "")
    return token
