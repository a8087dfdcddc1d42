"""Who may talk to the daemon at all: checked before any route sees a request."""

from collections.abc import Callable, Collection
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..config.snapshot import ConfigSnapshot
from .errors import error_for

HEALTH_PATHS = ("/health", "/api/health")
SIGN_IN_PATH = "/api/sign-in"
NO_TOKEN = "send Authorization: Bearer TOKEN; `pi-gateway token` prints it"


def bearer_token(headers: Headers) -> str:
    scheme, _, offered = headers.get("authorization", "").partition(" ")
    return offered.strip() if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        setup: Callable[[], ConfigSnapshot],
        *exemptions: Callable[[Scope], bool],
    ) -> None:
        """An exemption picks out requests that are public, or whose route checks a token."""
        self._exemptions = exemptions
        self._app = app
        self._setup = setup

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        setup, headers = self._setup(), Headers(scope=scope)
        # A web page can reach loopback, and DNS rebinding lets it do so under its own name.
        allowed = [scope["server"][0], *setup.settings.gateway.allowed_hosts]
        urls = {"Host": "//" + headers.get("host", ""), "Origin": headers.get("origin")}
        for name, url in urls.items():
            if url is not None and not _is_known(url, allowed):
                return error_for(scope, 403, f"this {name} is not local or in gateway.allowedHosts")
        if setup.token is None or scope["path"] in (*HEALTH_PATHS, SIGN_IN_PATH):
            return None
        if setup.is_token(bearer_token(headers)) or any(each(scope) for each in self._exemptions):
            return None
        return error_for(scope, 401, NO_TOKEN)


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
