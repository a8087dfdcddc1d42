"""Calling the Web API, and sorting its errors into those the gateway knows."""

import json
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from ...core import MarkupRefused, Misconfigured, RateLimited, Undeliverable
from .settings import APP_TOKEN, BOT_TOKEN, SlackSettings

Json = dict[str, Any]

_OPEN_SOCKET = "apps.connections.open"
_UPLOAD_SECONDS = 300
_DEFAULT_RETRY_SECONDS = 30
_LIMITED = {"ratelimited", "rate_limited"}
_BAD_MARKUP = {
    "block_mismatch",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_blocks_too_many",
}
_BAD_TOKEN = {"invalid_auth", "not_authed", "account_inactive", "token_expired", "token_revoked"}
_TRANSIENT = {
    "external_channel_migrating",
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
_ADVICE = {
    "not_in_channel": "invite the app to the channel",
    "channel_not_found": "check the id, and invite the app if the channel is private",
    "messages_tab_disabled": "turn on the Messages Tab on the app's App Home page",
    "missing_scope": "give the app the scopes in the manifest, and install it again",
}


class CallRefused(Undeliverable):
    """Slack has refused a call for good, with the error ``code``."""

    def __init__(self, method: str, code: str) -> None:
        said = f"Slack refused {method}: {code}"
        super().__init__("; ".join(filter(None, (said, _ADVICE.get(code)))))
        self.code = code


class BlocksRefused(CallRefused, MarkupRefused):
    """Slack has refused a message's blocks."""


class CallFailed(ConnectionError):
    """Slack has reported a passing fault of its own, with the error ``code``."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Slack answered {code}")
        self.code = code


class WebApi:
    """A client for Slack's Web API. It tracks Slack's clock, and sends tokens only to Slack."""

    def __init__(self, settings: SlackSettings) -> None:
        assert settings.bot_token and settings.app_token, "the settings check this"
        self._root = settings.api_root
        self._as_bot = {"Authorization": f"Bearer {settings.bot_token.get_secret_value()}"}
        self._as_app = {"Authorization": f"Bearer {settings.app_token.get_secret_value()}"}
        self.tls = httpx2.create_ssl_context()
        self._http = httpx2.AsyncClient(verify=self.tls, timeout=httpx2.Timeout(30, connect=15))
        self._clock_offset = time.time() - time.monotonic()

    def now(self) -> float:
        """Return the time by Slack's clock, which message ids follow.

        Ours may be wrong, or jump.
        """
        return time.monotonic() + self._clock_offset

    async def call(self, method: str, *, ignore_error: str = "", **fields: Any) -> Json:
        """Call a method and return its answer, or raise the gateway's error for its failure.

        ``ignore_error`` names an error code that only says that the work is already done.
        """
        # An empty field is left out, except a status, which is cleared that way.
        given = {k: v for k, v in fields.items() if v != "" or k == "status"}
        # Every method takes a form, and only some take JSON.
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
        headers = self._as_app if method == _OPEN_SOCKET else self._as_bot
        with _connection_errors():
            response = await self._http.post(f"{self._root}/{method}", data=form, headers=headers)
        _check_status(response)
        try:
            body: Json = response.json()
            code = "" if body["ok"] else str(body["error"])
        except (ValueError, LookupError, TypeError):
            status = response.status_code
            raise ConnectionError(f"the server answered {status}, and not as Slack does") from None
        if code and code != ignore_error:
            raise _error(method, code, response)
        with suppress(KeyError, ValueError):
            said = parsedate_to_datetime(response.headers["date"])
            self._clock_offset = said.timestamp() - time.monotonic()
        return body

    async def socket_url(self) -> str:
        """Return a Socket Mode URL, which is valid for one connection."""
        return str((await self.call(_OPEN_SOCKET))["url"])

    async def upload(self, url: str, data: bytes) -> None:
        """Upload a file's content. The URL itself grants access, so no token is sent."""
        with _connection_errors():
            response = await self._http.post(url, content=data, timeout=_UPLOAD_SECONDS)
        _check_status(response)
        if not response.is_success:
            raise Undeliverable(f"Slack answered {response.status_code} to the upload")

    async def download(self, file: Json) -> AsyncGenerator[bytes, None]:
        url = file.get("url_private_download") or file.get("url_private") or ""
        # Whoever shares an external file chooses its URL.
        if not is_slack_url(url, self._root):
            raise Undeliverable("the file is not kept by Slack")
        # httpx drops the token when a redirect leaves the origin.
        request = self._http.stream("GET", url, headers=self._as_bot, follow_redirects=True)
        with _connection_errors():
            async with request as response:
                _check_status(response)
                is_page = response.headers.get("content-type", "").startswith("text/html")
                # Without access to a file, Slack sends its sign-in page as a success.
                if not response.is_success or (is_page and file.get("filetype") != "html"):
                    raise Undeliverable("Slack does not let the app read the file")
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def close(self) -> None:
        await self._http.aclose()


def is_slack_url(url: str, api_root: str) -> bool:
    """Return whether a URL may get the token: it is at or under the API's host or slack.com."""
    try:
        target = httpx2.URL(url)
    except httpx2.InvalidURL:
        return False
    return any(
        (target.scheme, target.port) == (own.scheme, own.port)
        and f".{target.host}".endswith(f".{own.host}")
        for own in map(httpx2.URL, (api_root, "https://slack.com"))
    )


@contextmanager
def _connection_errors() -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        raise ConnectionError(f"cannot reach Slack: {str(error) or type(error).__name__}") from None


def _check_status(response: httpx2.Response) -> None:
    if response.status_code == 429:
        raise _rate_limited(response)
    if response.is_server_error:
        raise ConnectionError(f"Slack answered {response.status_code}")


def _rate_limited(response: httpx2.Response) -> RateLimited:
    asked = response.headers.get("retry-after", "")
    return RateLimited(int(asked) if asked.isdecimal() else _DEFAULT_RETRY_SECONDS)


def _error(method: str, code: str, response: httpx2.Response) -> Exception:
    if code in _LIMITED:
        return _rate_limited(response)
    if code in _TRANSIENT:
        return CallFailed(code)
    if method == _OPEN_SOCKET:
        return Misconfigured(f"Slack rejects appToken ({code}); it must be {APP_TOKEN}")
    if code in _BAD_TOKEN or method == "auth.test":
        return Misconfigured(f"Slack rejects botToken ({code}); it must be {BOT_TOKEN}")
    return (BlocksRefused if code in _BAD_MARKUP else CallRefused)(method, code)
