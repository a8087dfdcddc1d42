"""Calling the Open API as the app, and sorting its errors into those the gateway knows."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import anyio
import httpx2

from ...core import MarkupRefused, Misconfigured, RateLimited, Undeliverable
from .settings import FeishuSettings

Json = dict[str, Any]

MESSAGES = "im/v1/messages"
TEMPORARY = (ConnectionError, TimeoutError, RateLimited)

NO_PERMISSION = 99991672
QUOTA_SPENT = 99991403
MESSAGE_GONE = {230011, 230110, 231003}
# The others: it is hidden from the bot, its type takes no replies, or it is going to self-destruct.
NO_REPLY_TO_IT = MESSAGE_GONE | {230050, 230054, 230111}

_BAD_TOKEN = {99991661, 99991663, 99991664, 99991665, 99991668}
_TOO_FAST = {99991400, 230020}
# 230099 is any fault in a card, with the detail in its text, such as 11310 for too many tables.
# 230025 and 200860 are about size, to which styles add in a way that cannot be known beforehand.
_BAD_CARD = {230099, 11310, 230025, 200860}
_BUSY = {1, 200810, 230049, 234019, 300120, 1000040343, 1000040350}
_EXPLAINED = {
    QUOTA_SPENT: "the organisation has spent its API calls for this month",
    230022: "Feishu takes the text for sensitive",
    230028: "the organisation's leak check refuses the text, as it may a phone number or address",
}
_SCOPE = re.compile(r"\bim:[\w.:]*\w")
_RENEW_EARLY_SECONDS = 300


class ApiError(Undeliverable):
    """Feishu refused a request for good.

    ``code`` is its error code, and ``scopes`` the messaging permissions of which it asks for one.
    """

    def __init__(self, code: int, reason: str) -> None:
        explained = f"{_EXPLAINED[code]}: {reason}" if code in _EXPLAINED else reason
        super().__init__(f"{explained} (code {code})")
        self.code = code
        self.scopes: list[str] = list(dict.fromkeys(_SCOPE.findall(reason)))


class _TokenRefused(ConnectionError):
    """Feishu no longer accepts the access token, so a new one is needed."""


class _ServerFailed(ConnectionError):
    """Feishu was reached, and answered with a fault of its own that may pass."""


class OpenApi:
    """A client for Feishu's Open API.

    One task at a time renews the access token, shortly before it expires. A request whose token is
    refused is repeated once with a new one.
    """

    def __init__(self, settings: FeishuSettings) -> None:
        assert settings.app_secret, "the settings check this"
        self._app_id = settings.app_id
        self._secret = settings.app_secret.get_secret_value()
        self.tls = httpx2.create_ssl_context()
        self._http = httpx2.AsyncClient(
            base_url=settings.domain,
            verify=self.tls,
            timeout=httpx2.Timeout(30, connect=15, write=300),
        )
        self._token = ""
        self._renew_at = 0.0
        self._renewing = anyio.Lock()

    async def call(self, method: str, path: str, **request: Any) -> Json:
        """Make a request and return the ``data`` of its answer. Keywords go to the HTTP client."""
        async with aclosing(await self._send_with_token(method, path, **request)) as response:
            body = _checked_body(response)
        return body.get("data") or body

    async def download(self, path: str, kind: str) -> AsyncGenerator[bytes, None]:
        """Yield the content of a message's "image" or "file"."""
        async with aclosing(await self._open_download(path, kind)) as found:
            async for chunk in found.aiter_bytes():
                yield chunk

    async def _open_download(self, path: str, kind: str) -> httpx2.Response:
        get = partial(self._send_with_token, "GET", path, stream=True)
        try:
            return await get(params={"type": kind})
        except _ServerFailed:
            # A long video from an iPhone's album comes as a file, but is only served as "media".
            if kind == "file":
                with suppress(ApiError):
                    return await get(params={"type": "media"})
            raise

    async def endpoint(self) -> Json:
        """Return the URL and settings for one long connection.

        The URL holds a secret ticket, so it must never be logged or shown.
        """
        credentials = {"AppID": self._app_id, "AppSecret": self._secret}
        try:
            response = await self._send("POST", "/callback/ws/endpoint", json=credentials)
            return dict(_checked_body(response)["data"])
        except ApiError as error:
            raise Misconfigured(
                f"Feishu refuses a long connection: {error}; only a custom app can have one"
            ) from None

    async def close(self) -> None:
        await self._http.aclose()

    async def _send_with_token(self, method: str, path: str, **request: Any) -> httpx2.Response:
        async def attempt(token: str) -> httpx2.Response:
            headers = {"Authorization": f"Bearer {token}"}
            return await self._send(method, f"/open-apis/{path}", headers=headers, **request)

        token = await self._tenant_token()
        with suppress(_TokenRefused):  # It was revoked, or ran out while this machine slept.
            return await attempt(token)
        return await attempt(await self._tenant_token(refused=token))

    async def _tenant_token(self, refused: str = "") -> str:
        async with self._renewing:
            if self._token == refused or anyio.current_time() >= self._renew_at:
                granted = await self._sign_in()
                self._token = granted["tenant_access_token"]
                self._renew_at = anyio.current_time() + granted["expire"] - _RENEW_EARLY_SECONDS
            return self._token

    async def _sign_in(self) -> Json:
        path = "/open-apis/auth/v3/tenant_access_token/internal"
        credentials = {"app_id": self._app_id, "app_secret": self._secret}
        try:
            return _checked_body(await self._send("POST", path, json=credentials))
        except ApiError as error:
            raise Misconfigured(
                f"Feishu rejects the app: {error}; check appId and appSecret, "
                'and that domain is "lark" for a Lark app'
            ) from None

    async def _send(
        self, method: str, url: str, *, stream: bool = False, **request: Any
    ) -> httpx2.Response:
        try:
            built = self._http.build_request(method, url, **request)
            response = await self._http.send(built, stream=stream)
            if not response.is_success:
                async with aclosing(response):
                    await response.aread()
                _checked_body(response)
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise ConnectionError(f"cannot reach Feishu: {cause}") from None
        return response


def _checked_body(response: httpx2.Response) -> Json:
    """Return a response's JSON body, or raise the error that its code stands for.

    The code decides, because many failures come with status 200.
    """
    status = response.status_code
    try:
        body: Json = response.json()
        code, reason = int(body["code"]), str(body.get("msg"))
    except (ValueError, LookupError, TypeError):
        if status == 429:
            raise RateLimited(_retry_after(response)) from None
        if status == 413:
            raise Undeliverable("the file is too large for Feishu") from None
        raise _ServerFailed(f"the server answered {status}, and not as Feishu does") from None
    if code == 0 and response.is_success:
        return body
    if code in _TOO_FAST or (status == 429 and code != QUOTA_SPENT):
        raise RateLimited(_retry_after(response))
    if code in _BAD_TOKEN:
        raise _TokenRefused(f"Feishu refuses its own access token (code {code})")
    if code in _BAD_CARD:
        raise MarkupRefused(f"{reason} (code {code})")
    if code in _BUSY or status >= 500:
        raise _ServerFailed(f"Feishu answered {status}: {reason} (code {code})")
    raise ApiError(code, reason)


def _retry_after(response: httpx2.Response) -> float:
    """Return the seconds to wait. A chat's own per-second limit comes with no header."""
    seconds = response.headers.get("x-ogw-ratelimit-reset", "")
    return max(int(seconds), 1) if seconds.isdecimal() else 2
