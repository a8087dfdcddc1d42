"""Accepting only as many connections as the limit on open files can carry.

asyncio's own accept loop takes every waiting connection, until no descriptor is left for pi, the
store or the channels. This one counts them, and answers the excess with 503.
"""

import asyncio
import json
import logging
import math
import resource
import socket
from collections.abc import Callable, Sized
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

log = logging.getLogger(__name__)

# The first is the most that macOS allows. pi and its tools inherit the limit, and some programs
# loop over every possible descriptor, so it is not raised further where it could be.
_WANTED_FILE_LIMITS = (10_240, 4096, 1024)
_SMALLEST_RESERVE = 128
_MAX_LINGERING = 16
_LINGER_SECONDS = 1
_WARNING_SECONDS = 60
_ACCEPTS_AT_ONCE = 256

_REFUSAL_BODY = json.dumps({"ok": False, "error": "too many open connections; try again later"})
_REFUSAL = (
    "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 5\r\n"
    f"Content-Type: application/json\r\nContent-Length: {len(_REFUSAL_BODY)}\r\n\r\n{_REFUSAL_BODY}"
).encode()


def raise_file_limit() -> int:
    """Raise the soft limit on open files toward 10,240 as far as is allowed, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _WANTED_FILE_LIMITS[0]
    for wanted in _WANTED_FILE_LIMITS:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if allowed > soft:
            with suppress(ValueError, OSError):  # The kernel may have a lower cap of its own.
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                return allowed
    return soft


def connection_limit(file_limit: int) -> int:
    """Return how many connections may be open, leaving a reserve for everything else.

    The reserve is a quarter of the files or 128, whichever is more, but never over half of them.
    """
    return file_limit - min(max(file_limit // 4, _SMALLEST_RESERVE), file_limit // 2)


class Acceptor:
    """Hands a listener's connections to the HTTP server, and refuses those past the limit.

    ``served`` is the server's own collection of open connections, and it never grows past the
    limit. A refusal holds a descriptor for at most a second, and at most 16 refusals do so at once.
    At most one warning is logged in a minute.
    """

    def __init__(
        self, protocol_factory: Callable[[], asyncio.Protocol], served: Sized, file_limit: int
    ) -> None:
        self._protocol_factory = protocol_factory
        self._served = served
        self._file_limit = file_limit
        self._limit = connection_limit(file_limit)
        self._lingering = 0
        self._warned_at = -math.inf

    async def run(self, listener: socket.socket) -> None:
        """Accept connections until cancelled."""
        listener.setblocking(False)
        async with anyio.create_task_group() as refusals:
            while True:
                await anyio.wait_readable(listener)
                try:
                    await self._accept_waiting(listener, refusals)
                except OSError as error:  # Something else has used up the reserve.
                    self._warn(f"connections cannot be accepted for now: {error.strerror}")
                    await anyio.sleep(0.1)

    async def _accept_waiting(self, listener: socket.socket, refusals: TaskGroup) -> None:
        """Accept a batch of connections, and return once those admitted are in ``served``."""
        room, admitted = self._limit - len(self._served), list[socket.socket]()
        try:
            with suppress(BlockingIOError, ConnectionError):
                for _ in range(_ACCEPTS_AT_ONCE):
                    connection, _address = listener.accept()
                    connection.setblocking(False)
                    if len(admitted) < room:
                        admitted.append(connection)
                    else:
                        self._refuse(connection, refusals)
        finally:
            async with anyio.create_task_group() as tasks:
                for connection in admitted:
                    tasks.start_soon(self._serve, connection)

    def _refuse(self, connection: socket.socket, tasks: TaskGroup) -> None:
        self._warn(
            f"refusing connections: {self._limit} are open, which is all that a limit of "
            f"{self._file_limit} open files can carry; raise it with `ulimit -n`"
        )
        with suppress(OSError):
            connection.send(_REFUSAL)
            connection.shutdown(socket.SHUT_WR)
        if self._lingering < _MAX_LINGERING:
            self._lingering += 1
            tasks.start_soon(self._linger, connection)
        else:
            with connection, suppress(OSError):
                connection.recv(2**16)

    async def _serve(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        try:
            await loop.connect_accepted_socket(self._protocol_factory, connection)
        except OSError:  # The client has gone already.
            connection.close()

    async def _linger(self, connection: socket.socket) -> None:
        """Read and drop the request. Closing on unread data resets, which may lose the 503."""
        with connection, suppress(OSError), anyio.move_on_after(_LINGER_SECONDS):
            await anyio.wait_readable(connection)
            while connection.recv(2**16):
                await anyio.wait_readable(connection)
        self._lingering -= 1

    def _warn(self, text: str) -> None:
        if anyio.current_time() - self._warned_at >= _WARNING_SECONDS:
            self._warned_at = anyio.current_time()
            log.warning("%s", text)
