"""The methods that are HTTP routes under another name: the health check, and cron's.

Whichever plugin serves /api/cron answers them. The request is made within the process, with the
client's own token, so it passes the same checks as one from outside.
"""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from starlette.types import Message
from starlette.websockets import WebSocket

from .frames import CallRefused, Json


@dataclass(frozen=True)
class Forward:
    """The route behind a method. Apart from ``id``, params become the query or the body."""

    verb: str
    path: str
    action: str | None = None


_JOB = "/api/cron/jobs/{id}"

FORWARDS = {
    "health": Forward("GET", "/health"),
    "cron.list": Forward("GET", "/api/cron/jobs"),
    "cron.add": Forward("POST", "/api/cron/jobs"),
    "cron.remove": Forward("DELETE", _JOB),
    "cron.pause": Forward("PATCH", _JOB, "pause"),
    "cron.resume": Forward("PATCH", _JOB, "resume"),
    "cron.update": Forward("PATCH", _JOB, "update"),
    "cron.run": Forward("POST", _JOB + "/run"),
    "cron.runs": Forward("GET", _JOB + "/runs"),
    "cron.status": Forward("GET", "/api/cron/status"),
}


async def forward(socket: WebSocket, token: str, method: str, params: Json) -> object:
    """Call the route behind a method in FORWARDS, and return its JSON. Raises CallRefused."""
    route = FORWARDS[method]
    path, params = route.path, ({"action": route.action} if route.action else {}) | params
    if "{id}" in path:
        id = params.pop("id", None)
        # A slash in an id would make it another route's path.
        if not (id and isinstance(id, str)) or "/" in id:
            raise CallRefused("params.id is missing or malformed")
        path = path.format(id=id)
    status, answer = await _request(socket, token, route.verb, path, params)
    if status < 400:
        return answer
    if method.startswith("cron.") and answer.get("error") == "Not Found":
        raise CallRefused("cron is off; set cron.enabled")
    raise CallRefused(str(answer.get("error") or answer.get("status") or status))


async def _request(
    socket: WebSocket, token: str, verb: str, path: str, params: Json
) -> tuple[int, Any]:
    body = b"" if verb == "GET" else json.dumps(params).encode()
    try:
        raw_path, query = quote(path), urlencode(params) if verb == "GET" else ""
    except UnicodeError:
        raise CallRefused("params hold half a surrogate pair") from None
    scope = {name: socket[name] for name in ("asgi", "http_version", "server", "client")} | {
        "type": "http",
        "method": verb,
        "scheme": "http",
        "path": path,
        "raw_path": raw_path.encode(),
        "query_string": query.encode(),
        "headers": [
            (b"host", socket.headers["host"].encode("latin-1")),
            (b"authorization", f"Bearer {token.strip()}".encode(errors="replace")),
            (b"content-type", b"application/json"),
        ],
    }
    unread: list[Message] = [{"type": "http.request", "body": body}]
    sent: list[Message] = []

    async def receive() -> Message:
        return unread.pop() if unread else {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        sent.append(message)

    await socket.app(scope, receive, send)
    return sent[0]["status"], json.loads(b"".join(each.get("body", b"") for each in sent) or "{}")
