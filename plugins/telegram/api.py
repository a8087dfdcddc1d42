"""Calling the Bot API, and sorting its errors into those the gateway knows."""

import json
from collections.abc import AsyncGenerator
from typing import Any

import anyio
import httpx2

from ...core import MarkupRefused, Misconfigured, RateLimited, Undeliverable
from .settings import AccountSettings

Json = dict[str, Any]

POLL_SECONDS = 30

# An older server answers these with 404, which otherwise means a malformed token.
_NEWER_METHODS = ("sendMessageDraft", "sendRichMessage")
_BAD_MARKUP = ("can't parse entities", "entities_too_long", "text must be non-empty", "url")
_BAD_TOPIC = ("message thread not found", "topic_deleted", "topic_closed")


class GroupUpgraded(Undeliverable):
    """Raised for a group that has become a supergroup, which has another id."""

    def __init__(self, description: str, new_id: str) -> None:
        super().__init__(description)
        self.new_id = new_id


class TopicUnavailable(Undeliverable):
    """Raised for a topic that has been deleted or closed."""


class BotApi:
    """A client for the Bot API, with one bot's token. It never retries."""

    def __init__(self, settings: AccountSettings) -> None:
        assert settings.bot_token, "the settings check this"
        self._root = settings.api_root
        self._token = settings.bot_token.get_secret_value()
        self.bot_id = self._token.partition(":")[0]
        self._missing_methods: set[str] = set()
        # Reading outlasts a poll, so that only a dead connection times out.
        self._http = httpx2.AsyncClient(
            proxy=settings.proxy, timeout=httpx2.Timeout(POLL_SECONDS + 15, connect=15)
        )

    async def call(self, method: str, files: dict[str, Any] | None = None, **fields: Any) -> Any:
        """Call a method and return its result. Fields that are None are left out.

        Raise RateLimited, Misconfigured, MarkupRefused, Undeliverable or ConnectionError if it
        fails.
        """
        if method in self._missing_methods:
            raise Undeliverable(f"this Bot API server has no {method}")
        given = {name: value for name, value in fields.items() if value is not None}
        url = f"{self._root}/bot{self._token}/{method}"
        try:
            if files:
                form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
                response = await self._http.post(url, data=form, files=files, timeout=300)
            else:
                response = await self._http.post(url, json=given)
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise ConnectionError(f"cannot reach Telegram: {cause}") from None
        if response.status_code == 404 and method in _NEWER_METHODS:
            self._missing_methods.add(method)
            raise Undeliverable(f"this Bot API server has no {method}")
        return _result(response)

    async def download(self, path: str) -> AsyncGenerator[bytes, None]:
        if path.startswith("/"):  # A server run with --local names a file on its own disk.
            try:
                async with await anyio.open_file(path, "rb") as file:
                    while chunk := await file.read(2**20):
                        yield chunk
            except OSError as error:
                raise Undeliverable(f"the Bot API server's file: {error.strerror}") from None
            return
        async with self._http.stream("GET", f"{self._root}/file/bot{self._token}/{path}") as found:
            if found.status_code != 200:
                raise ConnectionError(f"Telegram answered {found.status_code}")
            async for chunk in found.aiter_bytes():
                yield chunk

    async def close(self) -> None:
        await self._http.aclose()


def _result(response: httpx2.Response) -> Any:
    status = response.status_code
    try:
        body = response.json()
        if body["ok"]:
            return body["result"]
    except (ValueError, LookupError, TypeError):
        if status == 413:
            raise Undeliverable("the file is too large for Telegram") from None
        raise ConnectionError(f"the server answered {status}, and not as Telegram does") from None
    description = body.get("description", f"error {status}")
    parameters = body.get("parameters") or {}
    if status == 429:
        raise RateLimited(parameters.get("retry_after", 5))
    if new_id := parameters.get("migrate_to_chat_id"):
        raise GroupUpgraded(description, str(new_id))
    if status in (401, 404):
        raise Misconfigured("Telegram rejects the token; check botToken against @BotFather")
    if status == 409:
        raise ConnectionError(f"another program is using this bot's token ({description})")
    if status >= 500:
        raise ConnectionError(f"Telegram answered {status}: {description}")
    if any(each in description.lower() for each in _BAD_TOPIC):
        raise TopicUnavailable(description)
    is_markup = any(each in description.lower() for each in _BAD_MARKUP)
    raise MarkupRefused(description) if is_markup else Undeliverable(description)
