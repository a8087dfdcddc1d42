"""Fetching a page that anyone may have named, without reaching into the local network."""

import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import anyio
import httpx2
from socksio import SOCKSError

from ....core import proxy_for
from . import phrases
from .parser import Kind, kind_of
from .passage import Unreadable

SECONDS = 30
MAX_PAGE_MB = 20
# httpx lets the second through when a SOCKS proxy hangs up, or is no SOCKS proxy.
NETWORK_ERRORS = (httpx2.HTTPError, SOCKSError)
_MAX_REDIRECTS = 5
_MAX_ADDRESSES = 4
_NAT64 = IPv6Network("64:ff9b::/96")
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; pi-gateway)"}
_TYPES: dict[str, Kind] = {
    "text/html": "HTML",
    "application/xhtml+xml": "HTML",
    "application/pdf": "PDF",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "DOCX",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "XLSX",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": "PPTX",
    "application/json": "JSON",
    "text/csv": "CSV",
    "text/tab-separated-values": "CSV",
    "text/markdown": "text",
    "text/plain": "text",
}


@dataclass(frozen=True)
class Page:
    """A downloaded body, with its format and declared character set."""

    kind: Kind
    data: bytes
    charset: str


async def _resolve(host: str) -> list[str]:
    found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # These forms carry an IPv4 address, and that is where the packets end up.
        if address in _NAT64:
            return _is_public(IPv4Address(address.packed[-4:]))
        if carried := address.ipv4_mapped or address.sixtofour:
            return _is_public(carried)
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


@dataclass(frozen=True)
class Fetcher:
    """Downloads pages from public addresses, and from the hosts in ``private_hosts``.

    Every redirect is checked again. A second look-up of a name could give a private address, so
    the connection goes to the address that was checked. A proxy is given the name only of a listed
    host, or of an https page, whose certificate a private server could not show.
    """

    private_hosts: Sequence[str]
    resolve: Callable[[str], Awaitable[list[str]]] = _resolve
    # A bare transport keeps no cookies, and uses no proxy unless it is given one.
    transport: Callable[..., httpx2.AsyncBaseTransport] = httpx2.AsyncHTTPTransport
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)

    async def fetch(self, url: str) -> Page:
        """Download a URL, following redirects. Raise Unreadable if it is refused or fails."""
        try:
            with anyio.fail_after(SECONDS):
                return await self._follow(httpx2.URL(url))
        except TimeoutError:
            raise Unreadable(phrases.TOO_SLOW, seconds=SECONDS) from None
        except (httpx2.InvalidURL, ValueError):
            raise Unreadable(phrases.BAD_URL) from None

    async def _follow(self, url: httpx2.URL) -> Page:
        for _ in range(_MAX_REDIRECTS + 1):
            port = url.port or 0
            if url.scheme not in ("http", "https") or not url.host or not 0 <= port <= 65535:
                raise Unreadable(phrases.BAD_URL)
            try:
                proxy, addresses = await self._route(url)
                make = partial(self.transport, proxy=proxy) if proxy else self.transport
                # A new one for each hop: a kept connection was verified for another host's name.
                transport = await anyio.to_thread.run_sync(make)
                async with transport, aclosing(await _get(transport, url, addresses)) as response:
                    if not response.has_redirect_location:
                        return await _page(url, response)
            except (*NETWORK_ERRORS, OSError) as error:
                cause = cause_of(error)
                raise Unreadable(phrases.UNREACHABLE, host=url.host, cause=cause) from None
            url = url.join(response.headers["Location"])
        raise Unreadable(phrases.REDIRECTS, most=_MAX_REDIRECTS)

    async def _route(self, url: httpx2.URL) -> tuple[str | None, list[str]]:
        """Return the proxy to use, if any, and the addresses or the name to ask for."""
        try:
            host, proxy = url.raw_host.decode(), proxy_for(str(url), self.proxies)
        except ConnectionError as error:
            raise httpx2.ProxyError(str(error)) from None
        excepted = {host, url.host} & {each.strip("[]") for each in self.private_hosts}
        if proxy and excepted:
            return proxy, [host]
        addresses = await self.resolve(host)
        if not excepted and not all(_is_public(ip_address(each)) for each in addresses):
            raise Unreadable(phrases.PRIVATE, host=url.host)
        if proxy and (url.scheme == "https" or addresses == [host]):
            return proxy, [host]
        # An HTTP proxy would put the address in the Host header, and so fetch another site's page.
        is_socks = proxy and proxy.startswith("socks")
        return proxy if is_socks else None, addresses[:_MAX_ADDRESSES]


def cause_of(error: Exception) -> str:
    """Name a network error. Only a proxy's is quoted, since another may show a URL's password."""
    return (isinstance(error, httpx2.ProxyError) and str(error)) or type(error).__name__


async def _get(
    transport: httpx2.AsyncBaseTransport, url: httpx2.URL, addresses: list[str]
) -> httpx2.Response:
    for address in addresses[:-1]:
        try:
            return await transport.handle_async_request(_request(url, address))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            continue
    return await transport.handle_async_request(_request(url, addresses[-1]))


def _request(url: httpx2.URL, address: str) -> httpx2.Request:
    """Build a request for a URL that is sent to the given address."""
    request = httpx2.Request(
        "GET",
        url.copy_with(host=address, username="", password=""),
        headers={**_HEADERS, "Host": url.netloc.decode(), "Accept-Encoding": "gzip"},
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": 7}},
    )
    if url.userinfo:
        return next(httpx2.BasicAuth(url.username, url.password).auth_flow(request))
    return request


async def _page(url: httpx2.URL, response: httpx2.Response) -> Page:
    if not response.is_success:
        raise Unreadable(phrases.REFUSED, status=response.status_code)
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if media_type not in _TYPES and media_type and not media_type.endswith("/octet-stream"):
        raise Unreadable(phrases.UNSUPPORTED)
    kind = _TYPES.get(media_type) or kind_of(url.path)
    return Page(kind, await body_of(response), response.charset_encoding or "")


async def body_of(response: httpx2.Response) -> bytes:
    """Read a response's body. Raise Unreadable if it is over the limit once decompressed."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_PAGE_MB * 2**20:
            raise Unreadable(phrases.TOO_LARGE, megabytes=MAX_PAGE_MB)
    return bytes(body)
