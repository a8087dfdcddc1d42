"""Calling Discord's HTTP API, and sorting its errors into those the gateway knows."""

import json
import re
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from ...core import Misconfigured, RateLimited, Undeliverable
from .settings import DiscordSettings

Json = dict[str, Any]
Upload = tuple[str, bytes, str]
"""A file's name, content and media type."""

WRONG_TOKEN = "Discord rejects the token; reset it on the application's Bot page and set it again"
USER_AGENT = "DiscordBot (https://pi.dev, 1) pi-gateway"  # Discord prescribes this form.

_EVERY_ROUTE = "*"
# A rate limit covers all the messages of a channel, or all the members of a server.
_ITEM_ID = re.compile(r"(?<=/messages/)\d+|(?<=/members/)\d+")


class Rejected(Undeliverable):
    """Discord refused a request. ``code`` is one of its JSON error codes."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"Discord says: {message} ({code})")
        self.code = code


class DiscordApi:
    """A client for Discord's HTTP API that tracks rate limits and Discord's clock.

    It never sleeps or retries. A call to a route that is known to be limited raises RateLimited
    without being sent.
    """

    def __init__(self, settings: DiscordSettings) -> None:
        self._root = f"{settings.api_root}/v10"
        self._authorization = {"Authorization": f"Bot {settings.secret}"}
        self.tls = httpx2.create_ssl_context()
        self._http = httpx2.AsyncClient(
            proxy=settings.proxy, verify=self.tls, timeout=30, headers={"User-Agent": USER_AGENT}
        )
        self._limited_until: dict[str, float] = {}
        self._clock_error = 0.0

    def now(self) -> float:
        """Return the time by Discord's clock, which is the clock that its ids are made from."""
        return time.time() - self._clock_error

    async def call(
        self, method: str, path: str, body: Any = None, file: Upload | None = None
    ) -> Any:
        """Make a request and return its JSON body.

        Raise RateLimited, Misconfigured, Undeliverable or ConnectionError if it fails.
        """
        route = f"{method} {_ITEM_ID.sub('', path.partition('?')[0])}"
        self._check_rate_limit(route)
        content: Json = {"json": body}
        if file:
            form = {"payload_json": json.dumps(body)}
            content = {"data": form, "files": {"files[0]": file}, "timeout": 300}
        try:
            response = await self._http.request(
                method, self._root + path, headers=self._authorization, **content
            )
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise ConnectionError(f"cannot reach Discord: {cause}") from None
        self._record_headers(response, route)
        return _result(response)

    async def download(self, url: str) -> AsyncGenerator[bytes, None]:
        """Yield a file's content. Its URL is signed, so the bot's token is not sent."""
        async with self._http.stream("GET", url) as response:
            if response.status_code != 200:
                raise ConnectionError(f"Discord answered {response.status_code}")
            async for chunk in response.aiter_bytes():
                yield chunk

    async def close(self) -> None:
        await self._http.aclose()

    def _check_rate_limit(self, route: str) -> None:
        """Raise RateLimited if the route is limited, since refused calls add up to a ban."""
        now = time.monotonic()
        self._limited_until = {key: end for key, end in self._limited_until.items() if end > now}
        limits = [route] if "/interactions/" in route else [route, _EVERY_ROUTE]
        if end := max(self._limited_until.get(each, 0) for each in limits):
            raise RateLimited(end - now)

    def _record_headers(self, response: httpx2.Response, route: str) -> None:
        """Update the clock offset and the rate limits from a response."""
        headers, now = response.headers, time.monotonic()
        with suppress(KeyError, ValueError):
            self._clock_error = time.time() - parsedate_to_datetime(headers["Date"]).timestamp()
        if response.status_code == 429:
            # Without a scope it comes from Discord's firewall, which blocks the whole address.
            everywhere = headers.get("X-RateLimit-Scope", "global") == "global"
            self._limited_until[_EVERY_ROUTE if everywhere else route] = now + _retry_after(
                response
            )
        elif headers.get("X-RateLimit-Remaining") == "0":
            self._limited_until[route] = now + float(headers.get("X-RateLimit-Reset-After", 1))


def _retry_after(response: httpx2.Response) -> float:
    with suppress(ValueError, LookupError, TypeError):
        return float(response.json()["retry_after"])
    with suppress(ValueError, LookupError):
        return float(response.headers["Retry-After"])
    return 60


def _result(response: httpx2.Response) -> Any:
    status = response.status_code
    if status == 204:
        return None
    if status == 401:
        raise Misconfigured(WRONG_TOKEN)
    if status == 413:
        raise Undeliverable("the file is too large for Discord")
    if status == 429:
        raise RateLimited(_retry_after(response))
    with suppress(ValueError, LookupError, TypeError):
        body = response.json()
        if response.is_success:
            return body
        if response.is_client_error:
            raise Rejected(body["code"], body["message"])
    raise ConnectionError(f"Discord answered {status}")
