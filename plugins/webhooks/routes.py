"""The two webhooks, and the check of their token."""

import hmac
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field, field_validator
from starlette.exceptions import HTTPException
from starlette.requests import Request
from typing_extensions import TypedDict

from ...core import API, MAIN_SESSION, Address, Message, PluginContext, Route, hookimpl
from .settings import WebhookSettings

MAX_WAKE_BYTES = 32 * 2**20
MAX_WAKE_CHARACTERS = 1_000_000
MAX_EVENT_BYTES = 2**18

_SENDER = "webhook"


@runtime_checkable
class HookEventListener(Protocol):
    """A service of another plugin that passes hook events on to its clients."""

    def on_hook_event(self, event: str, payload: Any) -> None:
        """Take an event. This runs on the event loop, so it must not block."""


class WakeBody(BaseModel):
    """A text for the agent. A repeated id starts no second turn."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    text: str = Field(json_schema_extra={"maxLength": MAX_WAKE_CHARACTERS})
    session_key: str = Field(default=MAIN_SESSION, alias="sessionKey", min_length=1, max_length=256)
    id: str | None = Field(default=None, min_length=1, max_length=256)
    mode: str | None = Field(default=None, description="Has no effect: a wake is always now.")

    @field_validator("text")
    @classmethod
    def _fits(cls, text: str) -> str:
        # With max_length, pydantic would refuse half a surrogate pair, which the inbox mends.
        if len(text) > MAX_WAKE_CHARACTERS:
            raise ValueError(f"String should have at most {MAX_WAKE_CHARACTERS} characters")
        return text


class EventBody(BaseModel):
    """An event for the WebSocket clients."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    event: str = Field(min_length=1, max_length=256)
    payload: Any = {}


class WakeQueued(TypedDict):
    """The message that a wake became."""

    ok: bool
    sessionKey: str
    id: str


class EventSent(TypedDict):
    """The event that was passed on."""

    ok: bool
    event: str


class Webhooks:
    """The plugin. Its routes exist even while ``hooks.enabled`` is off, in order to say so."""

    def __init__(self, context: PluginContext, settings: WebhookSettings) -> None:
        self._context = context
        self._settings = settings

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return [
            Route(
                method="POST",
                path=f"{self._settings.path}/wake",
                handle=self._wake,
                check_access=self._check_access,
                body=WakeBody,
                max_body_bytes=MAX_WAKE_BYTES,
                response=WakeQueued,
                in_openapi=self._settings.accepting,
            ),
            Route(
                method="POST",
                path=f"{self._settings.path}/event",
                handle=self._event,
                check_access=self._check_access,
                body=EventBody,
                max_body_bytes=MAX_EVENT_BYTES,
                response=EventSent,
                in_openapi=self._settings.accepting,
            ),
        ]

    async def _wake(self, request: Request, body: WakeBody) -> WakeQueued:
        """Queue a turn that has no owner's rights. Its reply goes to the transcript only."""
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
        await self._context.submit(message)
        return {"ok": True, "sessionKey": body.session_key, "id": message.id}

    async def _event(self, request: Request, body: EventBody) -> EventSent:
        """Pass an event on to the WebSocket clients."""
        for listener in self._context.services(HookEventListener):  # type: ignore[type-abstract]
            listener.on_hook_event(body.event, body.payload)
        return {"ok": True, "event": body.event}

    async def _check_access(self, request: Request) -> None:
        if not self._accepts(request.auth):
            raise HTTPException(401, "send Authorization: Bearer TOKEN, with hooks.token")
        if not self._settings.accepting:
            raise HTTPException(403, "webhooks are off; set hooks.enabled")

    def _accepts(self, offered: str) -> bool:
        """Return whether ``offered`` is hooks.token or the gateway's token."""
        if not (token := self._settings.token):
            return self._context.is_token(offered)
        if hmac.compare_digest(offered.encode(errors="replace"), token.get_secret_value().encode()):
            return True
        # With authentication off, anything passes for the gateway's token. hooks.token still holds.
        authentication_is_off = self._context.is_token("")
        return not authentication_is_off and self._context.is_token(offered)
