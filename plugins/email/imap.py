"""One IMAP connection, which only ever reads. IMAPClient blocks, so each call runs in a thread."""

import imaplib
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar

import anyio
from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from ...core import Misconfigured
from .headers import MAX_HEADER_BYTES
from .providers import Account, Server
from .sockets import TIMEOUT_SECONDS, explaining_tls, open_socket

T = TypeVar("T")

_LOGOUT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Listing:
    """What the server tells of a mail without its body."""

    uid: int
    header: bytes
    size: int
    arrived: float
    """By the server's clock."""


class _Protocol(imaplib.IMAP4):
    """imaplib, on a socket that is already connected."""

    def __init__(self, server: Server, connected: socket.socket) -> None:
        self._connected = connected
        super().__init__(server.host, server.port)

    def _create_socket(self, timeout: float | None = None) -> socket.socket:
        return self._connected


class _Client(IMAPClient):  # type: ignore[misc]
    """IMAPClient, on a connection that may lead through a proxy."""

    def __init__(self, protocol: _Protocol) -> None:
        self.protocol = protocol
        super().__init__(protocol.host, protocol.port, ssl=False, timeout=TIMEOUT_SECONDS)
        self.normalise_times = False
        protocol.debug = 0  # Or it would format the password and every mail for a debug log.

    def _create_IMAP4(self) -> _Protocol:
        return self.protocol

    def _poll_socket(self, sock: socket.socket, timeout: float | None = None) -> bool:
        # This makes idle_check read what is already buffered, which polling the socket misses.
        return True


class Mailbox:
    """The account's folder, opened read-only. One task uses it at a time."""

    validity: int
    _client: _Client

    def __init__(self, account: Account, handle: socket.socket) -> None:
        self._account = account
        self._handle = handle
        """A copy of the socket, to wait on, and to shut down under a thread that is blocked."""
        self._next_uid = 0
        self._can_idle = False
        self._is_busy = True

    @classmethod
    @asynccontextmanager
    async def opened(cls, account: Account) -> AsyncIterator["Mailbox"]:
        """Sign in for the block. Raises Misconfigured for what only the user can mend."""
        connected, tls = await anyio.to_thread.run_sync(
            open_socket, account.imap, abandon_on_cancel=True
        )
        with connected.dup() as handle:
            mailbox = cls(account, handle)
            try:
                await mailbox._call(lambda: mailbox._sign_in(connected, tls))
                yield mailbox
            finally:
                await mailbox._close()

    async def _call(self, work: Callable[[], T]) -> T:
        self._is_busy = True
        result = await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
        self._is_busy = False
        return result

    async def _close(self) -> None:
        if not self._is_busy:
            with anyio.move_on_after(_LOGOUT_SECONDS, shield=True), suppress(Exception):
                await self._call(self._client.logout)
        with suppress(OSError):
            self._handle.shutdown(socket.SHUT_RDWR)

    def _sign_in(self, connected: socket.socket, tls: ssl.SSLContext | None) -> None:
        account, server = self._account, self._account.imap
        with explaining_tls(server, "imap"):
            if tls and server.begins_with_tls:
                connected = tls.wrap_socket(connected, server_hostname=server.host)
            self._client = client = _Client(_Protocol(server, connected))
            if server.needs_starttls:
                if not client.has_capability("STARTTLS"):
                    raise Misconfigured(f"{server} offers no TLS; set `imap` to an imaps:// URL")
                client.starttls(tls)
        has_id = client.has_capability("ID")
        self._log_in()
        # 163 refuses to open a folder without this, and others break on it if they do not offer it.
        if has_id or client.has_capability("ID"):
            with suppress(imaplib.IMAP4.error):
                client.id_({"name": "pi-gateway", "version": "1", "vendor": "pi-gateway"})
        self._can_idle = client.has_capability("IDLE")
        try:
            folder = client.select_folder(account.folder, readonly=True)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            raise Misconfigured(f"{server} cannot open the `folder`: {error}") from None
        self.validity, self._next_uid = folder[b"UIDVALIDITY"], folder.get(b"UIDNEXT", 0)

    def _log_in(self) -> None:
        account, client = self._account, self._client
        # LOGIN takes only ASCII, and imaplib does not quote the name.
        is_simple = account.password.isascii() and set(account.username).isdisjoint('\\"(){%*')
        try:
            (client.login if is_simple else client.plain_login)(account.username, account.password)
        except LoginError as error:
            said = str(error).removeprefix("b'").removesuffix("'")
            if isinstance(error.__context__, imaplib.IMAP4.abort) or "[UNAVAILABLE]" in said:
                raise ConnectionError(f"{account.imap} cannot sign in now: {said}") from None
            raise Misconfigured(
                f"{account.imap} refused the login ({said}); check `address` and `password`: "
                + account.provider.advice
            ) from None

    async def last_uid(self) -> int:
        """Return a UID above which there was no mail when the folder was opened."""
        if self._next_uid:
            return self._next_uid - 1
        return max(await self._call(self._client.search), default=0)

    async def uids_after(self, uid: int) -> list[int]:
        def search() -> list[int]:
            self._client.noop()  # Some servers show new mail only after this.
            self._client.protocol.untagged_responses.clear()
            # A range that ends in * includes the newest mail, even if that lies below its start.
            return sorted(n for n in self._client.search(["UID", f"{uid + 1}:*"]) if n > uid)

        return await self._call(search)

    async def uids_since(self, day: date) -> list[int]:
        return sorted(await self._call(lambda: self._client.search(["SINCE", day])))

    async def listing(self, uid: int) -> Listing | None:
        """Return a mail's header, size and time, or None if it is gone."""
        found = await self._fetch(uid, "BODY.PEEK[HEADER]", "RFC822.SIZE", "INTERNALDATE")
        if (header := _section(found)) is None:
            return None
        arrived = when.timestamp() if (when := found.get(b"INTERNALDATE")) else time.time()
        return Listing(uid, header[: MAX_HEADER_BYTES + 1], found[b"RFC822.SIZE"], arrived)

    async def content(self, uid: int, first_bytes: int = 0) -> bytes | None:
        """Return a mail, or only its first bytes, or None if it is gone."""
        part = f"<0.{first_bytes}>" if first_bytes else ""
        return _section(await self._fetch(uid, f"BODY.PEEK[]{part}"))

    async def _fetch(self, uid: int, *items: str) -> dict[bytes, Any]:
        return dict((await self._call(lambda: self._client.fetch([uid], items))).get(uid, {}))

    async def wait(self, seconds: float) -> None:
        """Return when the folder may have changed since ``uids_after``, or after the seconds."""
        # IDLE does not repeat an arrival that was announced during an earlier command.
        if "EXISTS" in self._client.protocol.untagged_responses:
            return
        if not self._can_idle:
            await anyio.sleep(seconds)
            return
        await self._call(self._client.idle)
        if not await self._call(self._client.idle_check):
            self._is_busy = True
            with anyio.move_on_after(seconds):
                await anyio.wait_readable(self._handle)
        await self._call(self._client.idle_done)


def _section(fetched: dict[bytes, Any]) -> bytes | None:
    return next((value for name, value in fetched.items() if name.startswith(b"BODY[")), None)
