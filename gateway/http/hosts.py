"""The Host and Origin checks, which every request has to pass, with or without a token."""

from collections.abc import Callable, Collection
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ..config.snapshot import ConfigSnapshot

_OPENAI_PATHS = ("/v1/chat/completions", "/v1/models")
# Docker's and Podman's names for this machine. They count only as the Host, so a page that was
# rebound to one can do no more than list the models: a browser sends Origin with every POST.
_FROM_CONTAINERS = ("host.docker.internal", "host.containers.internal")


def check_host_and_origin(scope: Scope, headers: Headers, listed: Collection[str]) -> None:
    """Raise 403 unless Host, and Origin if it is sent, are local or among the listed names.

    Any web page can reach loopback, and DNS rebinding lets it do so under its own name.
    """
    allowed = [scope["server"][0], *listed]
    hosts = [*allowed, *_FROM_CONTAINERS] if scope["path"].startswith(_OPENAI_PATHS) else allowed
    for name, url, known in (
        ("Host", "//" + headers.get("host", ""), hosts),
        ("Origin", headers.get("origin"), allowed),
    ):
        if url is not None and not _is_known(url, known):
            raise HTTPException(403, f"this {name} is not local or in gateway.allowedHosts")


class CrossOrigin:
    """Middleware that lets pages on local and listed hosts call OpenAI's routes with the token."""

    def __init__(self, app: ASGIApp, config: Callable[[], ConfigSnapshot]) -> None:
        self._app = app
        self._config = config
        self._with_cors = CORSMiddleware(
            app, allow_origin_regex=".*", allow_methods=("GET", "POST"), allow_headers=("*",)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._with_cors if self._permits(scope) else self._app)(scope, receive, send)

    def _permits(self, scope: Scope) -> bool:
        if not scope.get("path", "").startswith(_OPENAI_PATHS):
            return False
        config, headers = self._config(), Headers(scope=scope)
        # Without a token, any page that is served from this machine could read the answers.
        if "origin" not in headers or config.token is None:
            return False
        try:
            check_host_and_origin(scope, headers, config.settings.gateway.allowed_hosts)
        except HTTPException:
            return False
        return True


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
