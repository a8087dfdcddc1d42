"""Calling a homeserver's client API, and sorting its errors into those the gateway knows."""

import json
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import anyio
import httpx2

from ...core import Misconfigured, RateLimited, Undeliverable

Json = dict[str, Any]

POLL_SECONDS = 30
LOG_IN = "run `pi-gateway channel login matrix`"
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
"""What reading JSON of an unexpected shape raises. Anyone in a room can send any shape."""

_CLIENT = "/_matrix/client/v3"
_LONGEST_PAUSE_SECONDS = 3600


class Rejected(Undeliverable):
    """Raised for a request that the homeserver refuses, with its ``errcode`` and whole answer."""

    def __init__(self, body: Json) -> None:
        self.code, self.body = body.get("errcode", ""), body
        super().__init__(f"{str(body.get('error', 'refused'))[:300]} ({self.code})")


class TokenRejected(Misconfigured):
    """Raised for a token that has ended. If it has only ``expired``, its device is still there."""

    def __init__(self, *, expired: bool) -> None:
        super().__init__(f"the homeserver rejects the access token; {LOG_IN}")
        self.expired = expired


def is_room_id(text: str) -> bool:
    """Return whether a text is a room's id, and one that can stand in a chat's address."""
    return bool(re.fullmatch(r"![!-~]{1,254}", text)) and ":thread:" not in text


def path(*segments: str) -> str:
    """Return a path in which each text is one segment, whatever it holds."""
    return "".join("/" + quote(each, safe="").replace(".", "%2E") for each in segments)


def encoded(value: object) -> bytes:
    """Return Matrix's canonical JSON, which is what gets signed and what size limits count."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return text.encode(errors="replace")


class Homeserver:
    """A client for one account on one homeserver. It never retries.

    Every call raises RateLimited, Misconfigured, Rejected or ConnectionError if it fails.
    """

    def __init__(self, url: str, user: str, token: str = "") -> None:
        self.user = user
        self.token = token
        self._url = url
        # Reading outlasts a poll, so that only a dead connection times out.
        self._http = httpx2.AsyncClient(timeout=httpx2.Timeout(POLL_SECONDS + 30, connect=15))

    async def get(self, route: str, **query: str | int | None) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        return await self._call("GET", _CLIENT + route, params=given)

    async def find(self, route: str) -> Json | None:
        """Do as ``get``, but return None if the homeserver says that there is no such thing."""
        try:
            return await self.get(route)
        except Rejected as error:
            if error.code != "M_NOT_FOUND":
                raise
            return None

    async def put(self, route: str, body: Json) -> Json:
        return await self._call("PUT", _CLIENT + route, content=encoded(body))

    async def post(self, route: str, body: Json) -> Json:
        return await self._call("POST", _CLIENT + route, content=encoded(body))

    def account_data(self, kind: str) -> str:
        """Return the route of a value that the homeserver keeps for the account."""
        return path("user", self.user, "account_data", kind)

    async def upload(self, data: bytes, mime_type: str) -> str:
        """Store a file, and return its ``mxc://`` address."""
        route = "/_matrix/media/v3/upload"
        stored = await self._call("POST", route, mime_type, content=data, timeout=300)
        return str(stored["content_uri"])

    async def download(self, server: str, id: str) -> AsyncGenerator[bytes, None]:
        """Yield a file. It comes through our own homeserver, whichever server it was sent to."""
        url = f"{self._url}/_matrix/client/v1/media/download{path(server, id)}"
        with _reaching():
            # httpx leaves the token out when it follows a redirect to another host.
            request = self._http.stream("GET", url, headers=self._signed(), follow_redirects=True)
            async with request as response:
                if not response.is_success:
                    await response.aread()
                    _result(response)
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def aclose(self) -> None:
        await self._http.aclose()

    def _signed(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    async def _call(
        self, method: str, route: str, mime_type: str = "application/json", **options: Any
    ) -> Json:
        headers = self._signed() | {"Content-Type": mime_type}
        with _reaching():
            answer = await self._http.request(method, self._url + route, headers=headers, **options)
        # An answer can be large, and a thread's empty stack has room for deeply nested events.
        return await anyio.to_thread.run_sync(_result, answer)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise ConnectionError(f"cannot reach the homeserver: {cause}") from None


def _result(response: httpx2.Response) -> Json:
    status = response.status_code
    try:
        body = dict(response.json())
    except MALFORMED:
        body = None
    if status == 413:
        raise Rejected({"errcode": "M_TOO_LARGE", "error": "it is too large for the homeserver"})
    if status == 429:
        header, asked = response.headers.get("Retry-After", ""), (body or {}).get("retry_after_ms")
        in_header = int(header) if header.isdecimal() else 5
        seconds = asked / 1000 if isinstance(asked, int) else in_header
        raise RateLimited(min(seconds, _LONGEST_PAUSE_SECONDS))
    if status >= 500:
        raise ConnectionError(f"the homeserver answered {status}")
    if body is None:
        raise ConnectionError(
            f"the server answered {status}, and not as a homeserver does; "
            "homeserver has to be the address of its client API"
        )
    if response.is_success:
        return body
    if body.get("errcode") in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
        raise TokenRejected(expired=body.get("soft_logout") is True)
    if body.get("errcode") in ("M_USER_LOCKED", "M_USER_DEACTIVATED"):
        raise Misconfigured("the account is locked or deactivated; ask the homeserver's admin")
    raise Rejected(body)
