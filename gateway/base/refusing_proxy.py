"""A proxy on loopback that refuses everything, in place of a variable that cannot work.

Libraries raise at such a variable even for a local address, and without it they connect directly.
"""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from ...core.proxies import ProxyUnusable, refusing_proxy

_QUIET_SECONDS = 5
_POLL_SECONDS = 3600  # It is never shut down, so it has no reason to wake.


def start_refusing(name: str) -> str:
    """Start a server that names a variable in every answer, and return its address.

    It lasts as long as the process, and has a thread because most commands have no event loop.
    """
    why = str(ProxyUnusable(name))
    answer = f"HTTP/1.1 502 {why}\r\nConnection: close\r\nContent-Length: {len(why)}\r\n\r\n{why}"

    class Refusal(BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                self.request.settimeout(_QUIET_SECONDS)
                self.request.recv(65536)
                self.request.sendall(answer.encode())
                self.request.shutdown(socket.SHUT_WR)
                while self.request.recv(65536):  # Closing on unread bytes would lose the answer.
                    pass

    server = ThreadingTCPServer(("127.0.0.1", 0), Refusal)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
    return refusing_proxy(name, server.server_address[1])
