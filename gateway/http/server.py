"""uvicorn on a socket of our own, without its signal handlers or its ten wake-ups a second."""

import asyncio
import errno
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast

import anyio
import uvicorn
from starlette.types import ASGIApp

from ..base.errors import GatewayError
from .bodies import MAX_BODY_BYTES
from .connections import Acceptor, raise_file_limit

_BACKLOG = 2048


def bind(host: str, port: int) -> socket.socket:
    """Return a listening socket. Raises GatewayError with the reason if there can be none."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        remedy = "; choose another with --port" if error.errno == errno.EADDRINUSE else ""
        reason = os.strerror(error.errno) if error.errno else error
        raise GatewayError(f"cannot listen on {host} port {port}: {reason}{remedy}") from None
    # Connections inherit this. Without it, an answer in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    """Return the URL at which a program on this machine reaches a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _websocket_protocol(**arguments: Any) -> asyncio.Protocol:
    """Create uvicorn's WebSocket protocol, whose library is only loaded at the first upgrade."""
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**arguments)


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Serve ``app`` during the block. This also raises the process's limit on open files."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws=cast(type[asyncio.Protocol], _websocket_protocol),
        ws_max_size=MAX_BODY_BYTES,
        ws_per_message_deflate=False,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([])  # With no sockets of its own, since the Acceptor brings connections.
    protocol = partial(
        cast(Any, config.http_protocol_class),
        config=config,
        server_state=server.server_state,
        app_state={},
    )
    acceptor = Acceptor(protocol, server.server_state.connections, raise_file_limit())
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(acceptor.run, listener)
            yield
            tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await server.shutdown([listener])
