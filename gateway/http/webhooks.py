"""The routes through which other systems wake the agent. They follow the config as it changes."""

import hmac
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Match, Route
from starlette.types import Receive, Scope, Send

from ...core import Address, Message
from ...core.messages import API
from ...core.routing import MAIN_SESSION
from ..queue.inbox import Inbox
from ..turns.runtime import Runtime
from .bodies import Body, Key, Text, read_body
from .guard import bearer_token

MAX_EVENT_BYTES = 2**18

_SENDER = "webhook"


class WakeBody(Body):
    text: Text
    session_key: Key = MAIN_SESSION
    id: Key | None = None
    mode: Annotated[str | None, Field(description="Has no effect: a wake is always now.")] = None


class EventBody(Body):
    event: Key
    payload: Any = {}


class WebhookRoutes(BaseRoute):
    def __init__(
        self, runtime: Runtime, inbox: Inbox, broadcast: Callable[[str, object], None]
    ) -> None:
        self._runtime = runtime
        self._inbox = inbox
        self._broadcast = broadcast
        self._prefix = ""
        self._routes: dict[str, Route] = {}

    @property
    def by_path(self) -> dict[str, Route]:
        if (prefix := self._runtime.setup.settings.hooks.path) != self._prefix:
            handlers = {f"{prefix}/wake": self.wake, f"{prefix}/event": self.event}
            self._routes = {at: Route(at, each, methods=["POST"]) for at, each in handlers.items()}
            self._prefix = prefix
        return self._routes

    def serves(self, scope: Scope) -> bool:
        return self.matches(scope)[0] == Match.FULL

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        route = self.by_path.get(scope["path"])
        return route.matches(scope) if route else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.by_path[scope["path"]].handle(scope, receive, send)

    async def wake(self, request: Request) -> Response:
        """Queue a turn that has no owner's rights. Its reply goes to the transcript only."""
        self._admit(request)
        body = await read_body(request, WakeBody)
        if not body.text.strip():
            raise HTTPException(400, "text is empty")
        # The prefixes keep the text from being a command, and the id from being someone else's.
        chosen: dict[str, Any] = {"id": f"{_SENDER}:{body.id}"} if body.id else {}
        message = Message(
            address=Address(API, body.session_key),
            text=f"[WEBHOOK] {body.text}",
            sender=_SENDER,
            session_key=body.session_key,
            **chosen,
        )
        await self._inbox.accept(message)
        return JSONResponse({"ok": True, "sessionKey": body.session_key, "id": message.id})

    async def event(self, request: Request) -> Response:
        """Pass an event on to the WebSocket clients."""
        self._admit(request)
        body = await read_body(request, EventBody, MAX_EVENT_BYTES)
        self._broadcast(f"hook:{body.event}", body.payload)
        return JSONResponse({"ok": True, "event": body.event})

    def _admit(self, request: Request) -> None:
        setup, offered = self._runtime.setup, bearer_token(request.headers)
        hooks = setup.settings.hooks
        secrets = (setup.token, hooks.token.get_secret_value() if hooks.token else None)
        given = offered.encode(errors="replace")
        verdicts = [hmac.compare_digest(given, secret.encode()) for secret in secrets if secret]
        if verdicts and not any(verdicts):
            raise HTTPException(401, "send Authorization: Bearer TOKEN, with hooks.token")
        if not hooks.enabled:
            raise HTTPException(403, "webhooks are off; set hooks.enabled")
