"""The plugins' routes, as one route that follows reloads."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.routing import BaseRoute, Match, Route
from starlette.types import Receive, Scope, Send

from ...core import Route as PluginRoute
from ..config.snapshot import ConfigSnapshot
from .bodies import within_limit

_CHOSEN = "pi_gateway.route"
_DECLARED = "pi_gateway.declared"


class PluginRoutes(BaseRoute):
    def __init__(self, setup: Callable[[], ConfigSnapshot]) -> None:
        self._setup = setup
        self._built_for: ConfigSnapshot | None = None
        self._routes: list[tuple[Route, PluginRoute]] = []

    def is_public(self, scope: Scope) -> bool:
        # Everything under /api needs the token, so a broad pattern cannot open a route of ours.
        if scope["path"].startswith("/api/"):
            return False
        match, found = self.matches(scope)
        return match == Match.FULL and bool(found[_DECLARED].public)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        for route, declared in self._current():
            match, found = route.matches(scope)
            if match == Match.FULL:
                return match, {**found, _CHOSEN: route, _DECLARED: declared}
        return Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        limited = within_limit(Request(scope, receive), scope[_DECLARED].max_body_bytes)
        await scope[_CHOSEN].handle(scope, limited, send)

    def _current(self) -> list[tuple[Route, PluginRoute]]:
        if (setup := self._setup()) is not self._built_for:
            self._built_for = setup
            self._routes = [
                (Route(each.path, each.handle, methods=[each.method]), each)
                for each in setup.routes
            ]
        return self._routes
