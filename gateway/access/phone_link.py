"""The sign-in link for a phone, and its QR code for a terminal. Import it only to print one."""

import fcntl
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, ip_address
from typing import TextIO
from urllib.parse import urlsplit

from .qr_code import qr_lines
from .sign_in_codes import sign_in_link

_GET_ADDRESS = 0xC0206921 if sys.platform == "darwin" else 0x8915  # SIOCGIFADDR
_VIRTUAL_INTERFACES = ("docker", "br-", "bridge", "veth", "virbr", "podman", "cni", "lxc", "vmnet")
_ONLY_FROM_HERE = (".localhost", ".docker.internal", ".containers.internal")
_ON_THE_LAN = (".local", ".lan", ".home.arpa")


def print_phone_link(
    stream: TextIO, bind: str, url: str, allowed_hosts: Sequence[str], token: str | None
) -> None:
    """Print a link with a code of its own, and its QR code, if a phone can reach the daemon."""
    if address := phone_address(bind, urlsplit(url).port or 80, allowed_hosts):
        link = sign_in_link(address, token)
        print(f"On a phone: {link}", *qr_lines(link, stream), sep="\n", file=stream, flush=True)


def phone_address(bind: str, port: int, allowed_hosts: Sequence[str]) -> str | None:
    """Return the URL at which another device reaches the daemon, or None if there is none.

    A listed host comes first, since a proxy or a tunnel gives HTTPS.
    """
    bound = ip_address(bind)
    for listed in allowed_hosts:
        with suppress(ValueError):
            parts = urlsplit(listed if "//" in listed else f"//{_bracketed(listed)}")
            if not (host := parts.hostname) or _is_only_from_here(host):
                continue
            place = _bracketed(host) + (f":{parts.port}" if parts.port else "")
            # Without the path, the link's code would go to whatever else that host serves.
            path = parts.path.rstrip("/")
            if parts.scheme:
                return f"{parts.scheme}://{place}{path}"
            if not (_is_address(host) or "." not in host or host.endswith(_ON_THE_LAN)):
                return f"https://{place}{path}"
            # Such a name has no certificate, so it is the daemon's own or a forwarded port's.
            if parts.port or not bound.is_loopback:
                return f"http://{_bracketed(host)}:{parts.port or port}{path}"
    if not bound.is_unspecified:
        return None if bound.is_loopback else f"http://{_bracketed(bind)}:{port}"
    # A socket for every IPv6 address takes no IPv4, and which of the former lasts is unknown.
    found = sorted(_own_addresses(), key=lambda each: not each.is_private)
    return f"http://{found[0]}:{port}" if found and bound.version == 4 else None


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host and _is_address(host) else host


def _is_only_from_here(host: str) -> bool:
    if _is_address(host):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return f".{host}".endswith(_ONLY_FROM_HERE) or "*" in host


def _own_addresses() -> Iterator[IPv4Address]:
    """Yield the addresses of this machine's network interfaces. Nothing is sent."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as handle:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # It has no address.
                answer = fcntl.ioctl(handle, _GET_ADDRESS, name.encode().ljust(64, b"\0"))
                address = IPv4Address(answer[20:24])
                is_local = address.is_loopback or address.is_link_local
                if not (is_local or name.startswith(_VIRTUAL_INTERFACES)):
                    yield address
