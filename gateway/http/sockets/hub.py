"""Letting WebSocket clients in. The guard has checked Host and Origin, and leaves us the token."""

from typing import TYPE_CHECKING

from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket

from ...queue.inbox import Inbox
from ...turns.runtime import Runtime
from ..errors import error_response
from ..guard import NO_TOKEN, bearer_token

if TYPE_CHECKING:
    from .connection import Connection

MAX_CLIENTS = 256
MAX_STRANGERS = 16


class Hub:
    def __init__(self, runtime: Runtime, inbox: Inbox) -> None:
        self._runtime = runtime
        self._inbox = inbox
        self._connections: set[Connection] = set()
        self.route = WebSocketRoute("/{anywhere:path}", self._serve)
        runtime.peers.subscribe("broadcast", lambda news: self._notify(*news))

    def broadcast(self, event: str, payload: object) -> None:
        """For what belongs to no conversation."""
        self._runtime.peers.publish("broadcast", [event, payload])
        self._notify(event, payload)

    def _notify(self, event: str, payload: object) -> None:
        for connection in self._connections:
            connection.notify(event, payload)

    async def _serve(self, socket: WebSocket) -> None:
        from .connection import Connection  # Most daemons never see a socket.

        token = bearer_token(socket.headers) or socket.query_params.get("token", "")
        connection = Connection(socket, self._runtime, self._inbox, token)
        strangers = sum(not each.trusted for each in self._connections)
        crowded = not connection.trusted and strangers >= MAX_STRANGERS
        if token and not connection.trusted:
            await socket.send_denial_response(error_response(401, NO_TOKEN))
        elif crowded or len(self._connections) >= MAX_CLIENTS:
            await socket.send_denial_response(error_response(429, "too many open WebSockets"))
        else:
            self._connections.add(connection)
            try:
                await connection.serve()
            finally:
                self._connections.discard(connection)
