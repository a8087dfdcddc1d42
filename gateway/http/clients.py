"""Everything that is served for clients written against other servers."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import Scope

from ..queue.inbox import Inbox
from ..turns.runtime import Runtime
from .openai.routes import OpenAiRoutes
from .sessions import SessionRoutes
from .sockets.hub import Hub
from .webhooks import WebhookRoutes


class Clients:
    def __init__(self, runtime: Runtime, inbox: Inbox) -> None:
        self._runtime = runtime
        hub = Hub(runtime, inbox)
        self._webhooks = WebhookRoutes(runtime, inbox, hub.broadcast)
        self.routes: list[BaseRoute] = [
            *OpenAiRoutes(inbox, runtime.store).routes,
            *SessionRoutes(runtime, inbox).routes,
            Route("/openapi.json", self.openapi),
            self._webhooks,
            hub.route,
        ]

    def checks_own_token(self, scope: Scope) -> bool:
        return scope["type"] == "websocket" or self._webhooks.serves(scope)

    async def openapi(self, request: Request) -> Response:
        """This document."""
        from .openapi import document  # Seldom asked for.

        return JSONResponse(document(request.app.routes, self._runtime.setup))
