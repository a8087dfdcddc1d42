"""Opening a connection to a mail server, through the proxy if the variables name one."""

import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

import httpx2
from python_socks import ProxyError
from python_socks.sync import Proxy

from ...core import Misconfigured, proxy_for
from .providers import Server

TIMEOUT_SECONDS = 45

_LONGEST_ANSWER = 8192


def open_socket(server: Server) -> tuple[socket.socket, ssl.SSLContext | None]:
    """Return a connected socket, and the TLS context that it needs, if any. This blocks."""
    tls = httpx2.create_ssl_context() if server.begins_with_tls or server.needs_starttls else None
    proxy = proxy_for(f"https://{server}", getproxies())
    way_round = f"add {server.host} to NO_PROXY, or use a SOCKS5 proxy"
    if proxy and proxy.startswith("https:"):
        raise Misconfigured(f"mail cannot go through an https:// proxy; {way_round}")
    try:
        if not proxy:
            return socket.create_connection((server.host, server.port), TIMEOUT_SECONDS), tls
        if proxy.startswith("http:"):
            return _tunnel(proxy, server), tls
        through = Proxy.from_url(proxy.replace("socks5h:", "socks5:", 1), rdns=True)
        return through.connect(server.host, server.port, TIMEOUT_SECONDS), tls
    except ProxyError as error:
        raise ConnectionError(f"the proxy refused {server} ({error}); {way_round}") from None
    except OSError as error:
        raise ConnectionError(f"cannot reach {server}: {error}") from None


def _tunnel(proxy: str, server: Server) -> socket.socket:
    """Connect through an HTTP proxy.

    Libraries read the proxy's answer into a buffer, and with it the greeting of a mail server,
    which speaks first. So this reads a byte at a time.
    """
    url = urlsplit(proxy)
    request = f"CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n"
    if url.username or url.password:
        login = b64encode(unquote(f"{url.username}:{url.password}").encode()).decode()
        request += f"Proxy-Authorization: Basic {login}\r\n"
    with socket.create_connection((url.hostname, url.port or 80), TIMEOUT_SECONDS) as connected:
        connected.sendall(f"{request}\r\n".encode())
        answer = b""
        while not answer.endswith(b"\r\n\r\n"):
            if len(answer) > _LONGEST_ANSWER or not (byte := connected.recv(1)):
                raise ConnectionError("the proxy gave no HTTP answer")
            answer += byte
        if not (status := answer[9:12].decode("ascii", "replace")).startswith("2"):
            raise ProxyError(f"status {status}")
        return connected.dup()


@contextmanager
def explaining_tls(server: Server, key: str) -> Iterator[None]:
    """Raise Misconfigured for a TLS failure that trying again cannot mend."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, ssl.SSLError) else error.__cause__
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise Misconfigured(
                f"the certificate of {server} is not trusted ({cause.verify_message}); "
                f"check `{key}`, or name your own authority in SSL_CERT_FILE"
            ) from None
        if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
            raise Misconfigured(
                f"{server} does not begin with TLS; for STARTTLS, set `{key}` to {key}://{server}"
            ) from None
        raise
