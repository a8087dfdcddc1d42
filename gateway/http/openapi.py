"""The OpenAPI document. It is made from the routes being served, so none can be left out."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import BaseRoute, Route, compile_path

from ..config.snapshot import ConfigSnapshot
from .bodies import ChatBody
from .chat import ChatRoutes
from .guard import HEALTH_PATHS, SIGN_IN_PATH
from .openai.bodies import CompletionBody
from .openai.routes import OpenAiRoutes
from .outbox import ChosenBody, OutboxRoutes, SendBody
from .sessions import CompactBody, ModelBody, SessionBody, SessionRoutes, ThinkBody
from .sign_in import SignIn, SignInBody
from .webhooks import EventBody, WakeBody, WebhookRoutes

Json = dict[str, Any]
Handler = Callable[..., Any]

_BODIES: dict[Handler, type[BaseModel]] = {
    ChatRoutes.chat: ChatBody,
    ChatRoutes.stream: ChatBody,
    ChatRoutes.submit: ChatBody,
    OutboxRoutes.send: SendBody,
    OutboxRoutes.review: ChosenBody,
    SignIn.sign_in: SignInBody,
    OpenAiRoutes.complete: CompletionBody,
    SessionRoutes.reset: SessionBody,
    SessionRoutes.stop: SessionBody,
    SessionRoutes.compact: CompactBody,
    SessionRoutes.think: ThinkBody,
    SessionRoutes.model: ModelBody,
    WebhookRoutes.wake: WakeBody,
    WebhookRoutes.event: EventBody,
}
_LAST = {"name": "last", "in": "query", "schema": {"type": "integer", "default": 100}}
_SESSION = {"name": "sessionKey", "in": "query", "schema": {"type": "string"}}
_QUERIES: dict[Handler, Json] = {
    ChatRoutes.transcript: _LAST,
    SessionRoutes.sessions: _LAST,
    SessionRoutes.transcripts: _LAST,
    SessionRoutes.status: _SESSION,
    SessionRoutes.usage: _SESSION,
}
_SCHEMAS = "#/components/schemas/"
_ERROR = {"type": "object", "properties": {"ok": {"const": False}, "error": {"type": "string"}}}
_OPENAI_ERROR = {"type": "object", "properties": {"error": {"type": "object"}}}


def document(routes: Sequence[BaseRoute], setup: ConfigSnapshot) -> Json:
    paths: dict[str, Json] = {}
    for method, pattern, handler, summary, public in _served(routes, setup):
        _, path, blanks = compile_path(pattern)
        operation = _operation(method, path, list(blanks), handler)
        operation["summary"] = summary or _summary_of(handler) or f"{method} {path}"
        if public:
            operation["security"] = []
        paths.setdefault(path, {}).setdefault(method.lower(), operation)  # The first one serves.
    _, schemas = models_json_schema(
        [(model, "validation") for model in _BODIES.values()], ref_template=_SCHEMAS + "{model}"
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "pi-gateway", "version": version("pi-gateway")},
        "security": [{"token": []}] if setup.token else [],
        "paths": dict(sorted(paths.items())),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas["$defs"] | {"Error": _ERROR, "OpenAiError": _OPENAI_ERROR},
        },
    }


def _served(
    routes: Sequence[BaseRoute], setup: ConfigSnapshot
) -> Iterator[tuple[str, str, Handler, str, bool]]:
    """Each route's method, path, handler and summary, and whether it is public."""
    for route in routes:
        if isinstance(route, WebhookRoutes) and setup.settings.hooks.enabled:
            yield from (("POST", at, it.endpoint, "", False) for at, it in route.by_path.items())
        elif isinstance(route, Route):
            public = route.path in (*HEALTH_PATHS, SIGN_IN_PATH)
            for method in sorted((route.methods or {"GET"}) - {"HEAD"}):
                yield method, route.path, route.endpoint, "", public
    for each in setup.routes:
        public = each.public and not each.path.startswith("/api/")
        yield each.method.upper(), each.path, each.handle, each.summary, public


def _operation(method: str, path: str, blanks: list[str], handler: Handler) -> Json:
    function = getattr(handler, "__func__", None)
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in blanks
    ]
    success = _json({})
    if function in (ChatRoutes.stream, OpenAiRoutes.complete):
        success["text/event-stream"] = {}
    error = _SCHEMAS + ("OpenAiError" if path.startswith("/v1/") else "Error")
    operation: Json = {
        "parameters": parameters + ([_QUERIES[function]] if function in _QUERIES else []),
        "responses": {
            "2XX": {
                "description": "Success",
                **({"content": success} if function in _BODIES else {}),
            },
            "default": {"description": "An error", "content": _json({"$ref": error})},
        },
    }
    if function in _BODIES:
        schema = {"$ref": _SCHEMAS + _BODIES[function].__name__}
        operation["requestBody"] = {"required": True, "content": _json(schema)}
    elif method in ("POST", "PUT", "PATCH"):
        operation["requestBody"] = {"content": _json({})}
    return operation


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _summary_of(handler: Handler) -> str:
    """The docstring's first line. That of a partial would describe ``partial`` itself."""
    text = inspect.getdoc(handler) if inspect.isroutine(handler) else None
    return (text or "").partition("\n")[0]
