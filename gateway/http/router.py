"""Finding the one route that serves a request, and applying that route's access rule."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.datastructures import URL, Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send

from ...core import Route
from ..access.browsers import Browsers
from ..config.snapshot import ConfigSnapshot
from .bodies import within_limit
from .errors import EXCEPTION_HANDLERS, error_response, has_openai_errors
from .hosts import CrossOrigin, check_host_and_origin
from .revocable import RevocableRequest
from .table import Entry, build_table

_NO_TOKEN = "send Authorization: Bearer TOKEN; `pi-gateway token` prints it"
_REVOKED = "this browser's access was revoked"
_NO_STORE = (b"cache-control", b"no-store")


class Router:
    """Serves the route table as the ASGI application ``app``.

    A request is matched once, against the table of the config that is in force when it arrives.
    The access rule is taken from the matched route, and no other route can then serve it.
    A request that matches nothing needs the token. A browser's credential does as well, and a
    request that has shown one, to the router or to a plugin, is cut off when that ends.
    No cache may keep the answer of a route that is not public, unless that route says otherwise.
    """

    def __init__(
        self, config: Callable[[], ConfigSnapshot], browsers: Browsers, routes: Iterable[Route]
    ) -> None:
        self.routes = [
            *routes,
            Route(path="/openapi.json", handle=self._openapi, response=dict[str, Any]),
        ]
        """The gateway's own routes."""
        self.app = Starlette(exception_handlers=EXCEPTION_HANDLERS)
        self.app.add_middleware(CrossOrigin, config)
        self.app.router.default = self._serve
        self._config = config
        self._browsers = browsers
        self._built_for: ConfigSnapshot | None = None
        self._entries: list[Entry] = []
        self._clashes: list[str] = []

    def clashes(self) -> list[str]:
        """Return a sentence on each route that can never be served."""
        self._table(self._config())
        return self._clashes

    def _table(self, config: ConfigSnapshot) -> list[Entry]:
        if config is not self._built_for:
            self._entries, self._clashes = build_table(self.routes, config)
            self._built_for = config
        return self._entries

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        config, headers = self._config(), Headers(scope=scope)
        check_host_and_origin(scope, headers, config.settings.gateway.allowed_hosts)
        table = self._table(config)
        entry, match, found = _resolve(table, scope)
        scope["auth"] = token = _bearer_token(headers)
        if config.is_token(token):
            return await _dispatch(table, entry, found, headers, scope, receive, send)
        request = RevocableRequest(scope, receive, send)
        with self._browsers.serving(request.end):
            if await self._browsers.admits(token) or not _needs_token(entry, match, scope["path"]):
                handle = partial(_dispatch, table, entry, found, headers, scope)
                if await request.serve(handle):
                    return None
        if self._browsers.was_revoked(token) and not has_openai_errors(scope["path"]):
            return await error_response(401, _REVOKED, revoked=True)(scope, receive, send)
        raise HTTPException(401, _NO_TOKEN)

    async def _openapi(self, request: Request) -> Response:
        """Describe every route that is on."""
        config = self._config()
        return await anyio.to_thread.run_sync(_describe, self._table(config), config)


async def _dispatch(
    table: list[Entry],
    entry: Entry | None,
    found: Scope,
    headers: Headers,
    scope: Scope,
    receive: Receive,
    send: Send,
) -> None:
    """Serve a request that has been let in, by the route that ``_resolve`` found for it."""
    if entry is None:
        return await _redirect_or_404(table, scope)(scope, receive, send)
    if scope["type"] == "http":
        receive = within_limit(receive, headers, entry.route.max_body_bytes)
        if not entry.route.public or entry.needs_token(scope["path"]):
            send = partial(_send_uncached, send)
    scope.update(found)
    return await entry.compiled.handle(scope, receive, send)  # 405 for a partial match.


def _send_uncached(send: Send, message: Message) -> Awaitable[None]:
    """Pass a message on. A browser's disk cache outlasts signing out, so keep answers out of it."""
    if message["type"] == "http.response.start":
        headers = list(message.get("headers", ()))
        if not any(name.lower() == _NO_STORE[0] for name, _ in headers):
            headers.append(_NO_STORE)
        message = {**message, "headers": headers}
    return send(message)


def _describe(table: list[Entry], config: ConfigSnapshot) -> Response:
    from .openapi import document  # Few daemons are ever asked for it.

    return JSONResponse(document(table, has_token=config.token is not None))


def _resolve(table: list[Entry], scope: Scope) -> tuple[Entry | None, Match, Scope]:
    """Return the first route that matches, or else a protected one with only the wrong method."""
    fallback: tuple[Entry | None, Match, Scope] = None, Match.NONE, {}
    for entry in table:
        match, found = entry.compiled.matches(scope)
        if match == Match.FULL:
            return entry, match, found
        if match == Match.PARTIAL and entry.protected and fallback[0] is None:
            fallback = entry, match, found
    return fallback


def _needs_token(entry: Entry | None, match: Match, path: str) -> bool:
    if entry is None:
        return True
    # With the wrong method, a route's own check of credentials would not run.
    return entry.needs_token(path) if match == Match.FULL else not entry.route.public


def _redirect_or_404(table: list[Entry], scope: Scope) -> Response:
    """Redirect if a route differs from the path only in a slash at the end. Raises 404 if not."""
    path = scope["path"]
    other = {**scope, "path": path.rstrip("/") if path.endswith("/") else path + "/"}
    if scope["type"] == "http" and _resolve(table, other)[0]:
        return RedirectResponse(URL(scope=other))
    raise HTTPException(404)


def _bearer_token(headers: Headers) -> str:
    scheme, _, offered = headers.get("authorization", "").partition(" ")
    return offered.strip() if scheme.lower() == "bearer" else ""
