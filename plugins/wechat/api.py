"""Calling the iLink bot API, and sorting its errors into those the gateway knows."""

import base64
import re
import secrets
from enum import IntEnum
from importlib.metadata import version
from typing import Any

import httpx2

from ...core import Misconfigured, RateLimited, Undeliverable
from .settings import WeChatSettings

Json = dict[str, Any]

POLL_SECONDS = 60
"""How long to wait for a poll, which the server holds for about 35 seconds."""
NOT_NOW = -2
"""The code for a spent quota, a chat that has been silent for too long, and a throttle alike."""
EXPIRED = -14
FROM_BOT = 2

LOG_IN = "run `pi-gateway channel login wechat`"

# The protocol is that of this version of Tencent's client, which the server is told in two forms.
_VERSION = 2, 4, 9
_APP_HEADERS = {"iLink-App-Id": "bot", "iLink-App-ClientVersion": str(int.from_bytes(_VERSION))}
_BASE_INFO = {
    "channel_version": ".".join(map(str, _VERSION)),
    "bot_agent": f"pi-gateway/{version('pi-gateway')}",
}
_CALL_SECONDS = 15
_RATE_LIMIT_SECONDS = 60
_LIKE_TOKEN = re.compile(r"[\w+/=.:@-]{20,}", re.ASCII)


class Item(IntEnum):
    """The types of a message's items."""

    TEXT = 1
    IMAGE = 2
    VOICE = 3
    FILE = 4
    VIDEO = 5


class ApiError(Undeliverable):
    """Raised when the server answers with an error code, which it does under HTTP 200."""

    def __init__(self, code: object, words: object) -> None:
        said = _LIKE_TOKEN.sub("…", f"{code} {words or ''}")[:200].strip()
        super().__init__(f"WeChat answered with error {said}")
        self.code = code


class BotApi:
    """A client for the iLink bot API, with one login's token. It never retries.

    Its calls raise ApiError, RateLimited, TimeoutError or ConnectionError.
    """

    def __init__(self, settings: WeChatSettings) -> None:
        self.root = settings.base_url or settings.login_url
        self.token = settings.bot_token.get_secret_value() if settings.bot_token else ""
        self.http = httpx2.AsyncClient(timeout=_CALL_SECONDS)
        """Sends no credentials by itself, so it also serves the file servers."""

    async def call(self, method: str, *, seconds: float = _CALL_SECONDS, **fields: Any) -> Json:
        """Call a method as the bot. Raises Misconfigured if there has been no login."""
        if not self.token:
            raise Misconfigured(f"WeChat is not signed in (微信尚未登录); {LOG_IN}")
        headers = _post_headers() | {"Authorization": f"Bearer {self.token}"}
        body = fields | {"base_info": _BASE_INFO}
        return await self._ask("POST", self.root, method, seconds, headers=headers, json=body)

    async def new_qr_code(self, root: str, known_tokens: list[str]) -> Json:
        request = {"params": {"bot_type": 3}, "json": {"local_token_list": known_tokens}}
        return await self._ask(
            "POST", root, "get_bot_qrcode", _CALL_SECONDS, headers=_post_headers(), **request
        )

    async def qr_status(self, root: str, code: str, digits: str) -> Json:
        query = {"qrcode": code} | ({"verify_code": digits} if digits else {})
        return await self._ask(
            "GET", root, "get_qrcode_status", POLL_SECONDS, headers=_APP_HEADERS, params=query
        )

    async def _ask(self, verb: str, root: str, method: str, seconds: float, **request: Any) -> Json:
        url, timeout = f"{root}/ilink/bot/{method}", httpx2.Timeout(_CALL_SECONDS, read=seconds)
        try:
            return _result(await self.http.request(verb, url, timeout=timeout, **request))
        except httpx2.ReadTimeout:
            raise TimeoutError(f"WeChat did not answer in {seconds:g} s") from None
        except httpx2.HTTPError as error:
            raise unreachable(error) from None

    async def aclose(self) -> None:
        await self.http.aclose()


def unreachable(error: httpx2.HTTPError) -> ConnectionError:
    return ConnectionError(f"cannot reach WeChat: {str(error) or type(error).__name__}")


def _post_headers() -> dict[str, str]:
    uin = base64.b64encode(str(secrets.randbits(32)).encode()).decode()
    return _APP_HEADERS | {"AuthorizationType": "ilink_bot_token", "X-WECHAT-UIN": uin}


def _result(response: httpx2.Response) -> Json:
    if (status := response.status_code) == 429:
        raise RateLimited(_RATE_LIMIT_SECONDS)
    if status == 401:
        raise ApiError(EXPIRED, "HTTP 401")
    try:
        body = response.json()
    except ValueError:
        body = None
    if status != 200 or not isinstance(body, dict):
        raise ConnectionError(f"the server answered {status}, and not as WeChat does")
    codes = body.get("ret"), body.get("errcode")
    if code := EXPIRED if EXPIRED in codes else codes[0] or codes[1]:
        raise ApiError(code, body.get("errmsg"))
    return body
