"""The Host and Origin checks, which every request has to pass, with or without a token."""

from collections.abc import Collection
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException


def check_host_and_origin(headers: Headers, allowed: Collection[str]) -> None:
    """Raise 403 unless Host, and Origin if it is sent, are local or among the allowed names.

    Any web page can reach loopback, and DNS rebinding lets it do so under its own name.
    """
    urls = {"Host": "//" + headers.get("host", ""), "Origin": headers.get("origin")}
    for name, url in urls.items():
        if url is not None and not _is_known(url, allowed):
            raise HTTPException(403, f"this {name} is not local or in gateway.allowedHosts")


@lru_cache(64)
def _host_of(url: str) -> str | None:
    try:
        return urlsplit(url if "//" in url else f"//{url}").hostname
    except ValueError:
        return None


def _is_known(url: str, allowed: Collection[str]) -> bool:
    host = _host_of(url)
    if host is None:
        return False
    if host == "localhost" or any(host in (each, _host_of(each)) for each in allowed):
        return True
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return False
