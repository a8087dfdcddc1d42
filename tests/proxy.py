"""An HTTP and SOCKS5 proxy on one loopback port, which leads only to the tests' own servers.

It knows them by names that exist nowhere else. On port 443 it also does their TLS for them.
"""

import asyncio
import base64
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from urllib.parse import urlsplit


def make_certificate(folder):
    """Return the paths of a certificate for ``*.proxied.test`` and loopback, and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:*.proxied.test,IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


class Proxy:
    def __init__(self, certificate, key):
        self.certificate = str(certificate)
        self.login = ""
        """The ``user:password`` that it asks for, if any."""
        self.asked = []
        """The protocol and the host of each connection that was asked for."""
        self.speaks_socks = True
        self._ports = {}
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(certificate, key)

    def publish(self, name, url, scheme="https"):
        """Return a URL for a local server that works only through this proxy."""
        self._ports[f"{name}.proxied.test"] = urlsplit(url).port
        return f"{scheme}://{name}.proxied.test{urlsplit(url).path}"

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(ready)], daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    async def _run(self, ready):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        plain = await asyncio.start_server(self._serve, "127.0.0.1")
        secure = await asyncio.start_server(self._serve, "127.0.0.1", ssl=self._tls)
        self.address, self.tls_address = (
            f"127.0.0.1:{server.sockets[0].getsockname()[1]}" for server in (plain, secure)
        )
        ready.set()
        with closing(plain), closing(secure):
            await self._stopped.wait()

    async def _serve(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            first = await reader.readexactly(1)
            greet = self._socks if first == b"\5" else self._http
            host, port, head = await greet(first, reader, writer)
            if port == 443:
                await writer.start_tls(self._tls)
            answers, server = await asyncio.open_connection("127.0.0.1", self._ports[host])
            server.write(head)
            await asyncio.gather(_copy(reader, server), _copy(answers, writer))

    async def _socks(self, first, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await counted()
        _answer(writer, self.speaks_socks, b"", _refusal("400 Bad Request"))
        writer.write(b"\5\2" if self.login else b"\5\0")
        if self.login:
            await reader.readexactly(1)
            given = b":".join([await counted(), await counted()]).decode()
            _answer(writer, given == self.login, b"\1\0", b"\1\1")
        kind = (await reader.readexactly(4))[3]
        host = (await counted()).decode() if kind == 3 else "an address"
        port = int.from_bytes(await reader.readexactly(2))
        self.asked.append(("socks", host))
        _answer(writer, host in self._ports, b"\5\0\0\1" + bytes(6), b"\5\2\0\1" + bytes(6))
        return host, port, b""

    async def _http(self, first, reader, writer):
        head = first + await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if is_tunnel else target)
        is_known = not self.login or base64.b64encode(self.login.encode()) in head
        _answer(writer, is_known, b"", _refusal("407 Proxy Authentication Required"))
        self.asked.append(("http", url.hostname))
        opened = b"HTTP/1.1 200 OK\r\n\r\n" if is_tunnel else b""
        _answer(writer, url.hostname in self._ports, opened, _refusal("403 Forbidden"))
        if is_tunnel:
            return url.hostname, url.port, b""
        head = head.replace(f"http://{url.netloc}".encode(), b"", 1)
        return url.hostname, 80, head[:-2] + b"Connection: close\r\n\r\n"


def _refusal(status):
    return f"HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n".encode()


def _answer(writer, allowed, yes, no):
    writer.write(yes if allowed else no)
    if not allowed:
        raise ConnectionRefusedError


async def _copy(reader, writer):
    with closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
