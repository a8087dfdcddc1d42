"""Reading the proxy variables however they are spelled, and choosing the proxy for a URL."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator

LOOPBACK = ("localhost", ".localhost", "127.0.0.1", "127.0.0.0/8", "::1", "0.0.0.0")
PROXY_VARIABLE = re.compile(r"(?i:(HTTPS?|ALL|NO)_PROXY)")

# Every SOCKS proxy looks names up itself, since local DNS is often what it is there to get around.
_SCHEMES = {"http": "http", "https": "https"} | dict.fromkeys(
    ("socks", "socks5", "socks5h"), "socks5h"
)
_PORTS = {"http": 80, "https": 443, "socks5h": 1080}
_PROXY = re.compile(
    r"(?:(?P<scheme>[a-z][a-z\d+.-]*)://)?(?:(?P<login>.*)@)?"
    r"(?P<host>[\w-]+(?:\.[\w-]+)*\.?|\[[\da-f:]+\])(?::(?P<port>\d{1,5}))?/*",
    re.ASCII | re.IGNORECASE,
)
# As in 192.168.* or 169.254/16.
_SHORT_RANGE = re.compile(r"(\d+(?:\.\d+){0,2})(?:(?:\.\*)+|/(\d+))")
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")
_REFUSING = re.compile(r"http://unusable-(\w+):@127\.0\.0\.1:\d+")


class ProxyUnusable(ConnectionError):
    """A connection would need the proxy of a variable that cannot work."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} cannot be used: it is not the address of an HTTP or SOCKS5 proxy")


def refusing_proxy(name: str, port: int) -> str:
    """Return the address of the local server that takes the place of an unusable variable."""
    return f"http://unusable-{name}:@127.0.0.1:{port}"


def is_refusing(proxy: str) -> bool:
    return bool(_REFUSING.fullmatch(proxy))


def proxy_url(text: str) -> str:
    """Return a proxy's address as ``scheme://[user:password@]host:port``.

    The scheme is http, https or socks5h. Raise ValueError, which never quotes the text.
    """
    parts = _PROXY.fullmatch(text.strip().strip("\"'"))
    if not parts or not 0 < int(parts["port"] or 1) < 2**16 or not _is_host(parts["host"]):
        raise ValueError("expected a proxy's address, such as http://127.0.0.1:7890")
    if not (scheme := _SCHEMES.get((parts["scheme"] or "http").lower())):
        raise ValueError("expected a proxy that starts with http://, https:// or socks5://")
    user, _, password = (parts["login"] or "").partition(":")
    login = f"{_escaped(user)}:{_escaped(password)}@" if user or password else ""
    return f"{scheme}://{login}{parts['host'].lower()}:{int(parts['port'] or _PORTS[scheme])}"


ProxyUrl = Annotated[str, AfterValidator(proxy_url)]
"""A proxy's address in any usual spelling, as an ``http``, ``https`` or ``socks5h`` URL."""


def proxy_for(url: str, proxies: Mapping[str, str]) -> str | None:
    """Return the proxy for an HTTP or WebSocket URL, or None if it is reached directly.

    ``proxies`` is the result of ``urllib.request.getproxies()``. The proxy is a ``ProxyUrl``.
    Raise ConnectionError, which names the variable, if the URL needs one that cannot work.
    """
    if goes_direct(url, proxies.get("no", "")):
        return None
    scheme = urlsplit(url).scheme.replace("ws", "http")
    chosen = proxies.get(scheme) or proxies.get("all")
    if refusing := _REFUSING.fullmatch(chosen or ""):
        raise ProxyUnusable(refusing[1])
    return proxy_url(chosen) if chosen else None


def goes_direct(url: str, no_proxy: str) -> bool:
    """Return whether a URL is on this machine, or is covered by a value of NO_PROXY."""
    parts = urlsplit(url)
    host = (parts.hostname or "").removesuffix(".")
    port = parts.port or _PORTS.get(parts.scheme.replace("ws", "http"))
    return any(_covers(entry, host, port) for entry in (*LOOPBACK, *_entries(no_proxy)))


def proxies_in(variables: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Return the name and the ``ProxyUrl`` of each variable in force, by http, https or all.

    The URL is empty for a variable that would be used but cannot work.
    """
    found: dict[str, tuple[str, str]] = {}
    if "*" in _direct_entries(variables):
        return found
    for kind in ("http", "https", "all"):
        name = f"{kind}_proxy" if f"{kind}_proxy" in variables else f"{kind.upper()}_PROXY"
        if not variables.get(name, "").strip():
            continue
        try:
            found[kind] = name, proxy_url(variables[name])
        except ValueError:
            if found.keys() != {"http", "https"}:  # Those two leave ALL_PROXY nothing to carry.
                found[kind] = name, ""
    return found


def unusable_in(variables: Mapping[str, str]) -> list[str]:
    """Return the names of the variables that would be used but cannot work."""
    return [name for name, url in proxies_in(variables).values() if not url]


def with_plain_proxies(variables: Mapping[str, str]) -> dict[str, str]:
    """Return an environment whose proxy variables are spelled in the way that libraries share.

    Each is set in both cases, and NO_PROXY gains loopback. Raise ProxyUnusable for a variable that
    cannot work, since leaving it out would send its connections directly.
    """
    for name in unusable_in(variables):
        raise ProxyUnusable(name)
    values = {kind: url for kind, (_, url) in proxies_in(variables).items()}
    for kind in values.keys() - {"all"}:  # pi reads these two, and does not start with socks5h.
        values[kind] = values[kind].replace("socks5h://", "socks5://")
    direct = _direct_entries(variables)
    if values or direct:
        values["no"] = "*" if "*" in direct else ",".join(dict.fromkeys([*direct, *LOOPBACK]))
    plain = {name: value for name, value in variables.items() if not PROXY_VARIABLE.fullmatch(name)}
    for kind, value in values.items():
        plain[f"{kind}_proxy"] = plain[f"{kind.upper()}_PROXY"] = value
    return plain


def _is_host(host: str) -> bool:
    if not re.fullmatch(r"\[.*\]|[\d.]+", host):
        return True
    try:
        ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def _escaped(text: str) -> str:
    # As little as can be, since pi does not unescape what it sends to a SOCKS proxy.
    return quote(unquote(text), safe="!$&'()*+,", errors="replace")


def _direct_entries(variables: Mapping[str, str]) -> list[str]:
    return [*_entries(f"{variables.get('no_proxy', '')},{variables.get('NO_PROXY', '')}")]


def _entries(no_proxy: str) -> Iterator[str]:
    """Yield each entry as ``*``, a range, or a host with or without a port."""
    for word in re.split(r"""[\s,;|'"]+""", no_proxy.lower()):
        entry = word.rpartition("://")[2].rstrip("/.")
        if not _WITH_PORT.fullmatch(entry):
            entry = entry.replace("[", "").replace("]", "")
        if short := _SHORT_RANGE.fullmatch(entry):
            octets = short[1].count(".") + 1
            yield f"{short[1]}{'.0' * (4 - octets)}/{short[2] or 8 * octets}"
        elif entry:
            yield entry.lstrip("*") or "*"


def _covers(entry: str, host: str, port: int | None) -> bool:
    if limited := _WITH_PORT.fullmatch(entry):
        return limited[2] == str(port) and _covers(limited[1].strip("[]"), host, port)
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    return entry in ("*", host) or host.endswith("." + entry.removeprefix("."))
