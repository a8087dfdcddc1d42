"""Error responses. They all have one shape, except under /v1/, where clients expect OpenAI's."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import JSONResponse, Response

from ...core import ConversationError, Refused
from ..base.errors import StoreUnavailable

_STATUS_BY_CAUSE = {
    "invalid": 400,
    "denied": 403,
    "stopped": 409,
    "full": 429,
    "failed": 502,
    "unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
_OPENAI_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    424: "server_error",
    429: "rate_limit_error",
}


def error_response(status: int, error: str, **more: object) -> JSONResponse:
    """Return an error in the gateway's own shape, with any further fields."""
    return JSONResponse({"ok": False, "error": error, **more}, status, _HEADERS.get(status))


def has_openai_errors(path: str) -> bool:
    """Return whether errors at a path have OpenAI's shape, even if no route serves it."""
    return path.startswith("/v1/")


async def _respond(request: HTTPConnection, error: Exception) -> Response:
    headers: Mapping[str, str] = {}
    match error:
        case HTTPException():
            status, text, headers = error.status_code, error.detail, error.headers or {}
        case Refused() | ConversationError():
            status, text = _STATUS_BY_CAUSE[error.cause], str(error)
        case StoreUnavailable():
            status, text = 503, f"the store is unavailable: {error}"
        case ClientDisconnect():
            status, text = 400, "the request was cut off"
        case _:
            status, text = 500, "an internal error; the log has details"
    body: dict[str, object] = {"ok": False, "error": text}
    if has_openai_errors(request.scope["path"]):
        usual = "invalid_request_error" if status < 500 else "server_error"
        kind = _OPENAI_TYPES.get(status, usual)
        body = {"error": {"message": text, "type": kind, "param": None, "code": None}}
    return JSONResponse(body, status, {**_HEADERS.get(status, {}), **headers})


EXCEPTION_HANDLERS = dict.fromkeys(
    (HTTPException, Refused, ConversationError, StoreUnavailable, ClientDisconnect, Exception),
    _respond,
)
