"""The search services' protocols."""

import html
import json
import re
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2

from ..settings import WebSearch
from . import phrases, urls
from .fetching import NETWORK_ERRORS, SECONDS, body_of, cause_of
from .metadata import byline
from .passage import Unreadable

_RESULTS = 5
# Brave's limits, which are the tightest.
_MAX_WORDS = 50
_MAX_CHARACTERS = 400
# Sections search at the same moment, and small plans allow one request a second.
_PAUSES = (1, 1, 2, 2, 4)
_SPENT = {("brave", 402), ("tavily", 432), ("tavily", 433)}
_HIGHLIGHT = re.compile(r"</?(strong|b|em)>")


@dataclass(frozen=True)
class Hit:
    """One result of a web search."""

    title: str
    url: str
    snippet: str
    author: str
    date: str


async def search_provider(search: WebSearch, query: str) -> list[Hit]:
    """Send a query to the configured service. Raise Unreadable if it fails."""
    query = " ".join(query.split()[:_MAX_WORDS])[:_MAX_CHARACTERS]
    try:
        with anyio.fail_after(SECONDS):
            body = await _answer(search, query.encode(errors="ignore").decode())
    except (*NETWORK_ERRORS, httpx2.InvalidURL, TimeoutError) as error:
        cause = cause_of(error)
        raise Unreadable(phrases.UNREACHABLE, host=search.provider, cause=cause) from None
    try:
        return _hits(search, json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unreadable(phrases.SEARCH_GARBLED, provider=search.provider) from None


async def _answer(search: WebSearch, query: str) -> bytes:
    pauses = iter(_PAUSES)
    async with await anyio.to_thread.run_sync(lambda: httpx2.AsyncClient(timeout=None)) as client:
        while True:
            async with client.stream(**_request(search, query)) as response:
                body = await body_of(response)
            if response.is_success:
                return body
            if response.status_code != 429 or (pause := next(pauses, None)) is None:
                raise _refusal(search, response.status_code, body)
            await anyio.sleep(pause)


def _request(search: WebSearch, query: str) -> dict[str, Any]:
    key = search.api_key.get_secret_value() if search.api_key else ""
    match search.provider:
        case "searxng":
            return {
                "method": "GET",
                "url": _endpoint(search.url or "", "/search"),
                "params": {"q": query, "format": "json"},
            }
        case "tavily":
            return {
                "method": "POST",
                "url": _endpoint(search.url or "https://api.tavily.com", "/search"),
                "headers": {"Authorization": f"Bearer {key}"},
                "json": {"query": query, "max_results": _RESULTS},
            }
        case "brave":
            return {
                "method": "GET",
                "url": _endpoint(
                    search.url or "https://api.search.brave.com", "/res/v1/web/search"
                ),
                "headers": {"X-Subscription-Token": key, "Accept": "application/json"},
                "params": {"q": query, "count": _RESULTS, "text_decorations": "false"},
            }


def _endpoint(base: str, path: str) -> str:
    return base.removesuffix(path) + path


def _refusal(search: WebSearch, status: int, body: bytes) -> Unreadable:
    if search.provider == "searxng" and status == 403:
        return Unreadable(phrases.SEARCH_FORMAT)
    # Brave answers 422 both to a wrong key and to a query that it does not like.
    is_wrong_key = status in (401, 403) or b"SUBSCRIPTION_TOKEN_INVALID" in body
    if search.provider != "searxng" and is_wrong_key:
        return Unreadable(phrases.SEARCH_KEY, provider=search.provider)
    if (search.provider, status) in _SPENT:
        return Unreadable(phrases.SEARCH_SPENT, provider=search.provider)
    return Unreadable(phrases.REFUSED, status=status)


def _hits(search: WebSearch, answer: Any) -> list[Hit]:
    if search.provider == "brave":  # It leaves "web" out when nothing was found.
        results, snippet = (answer.get("web") or {"results": []})["results"], "description"
    else:
        results, snippet = answer["results"], "content"
    hits = {
        url: Hit(_plain(result.get("title")), url, _plain(result.get(snippet)), *byline(result))
        for result in results
        if urls.is_web(url := result.get("url") or "")
    }
    return list(hits.values())[:_RESULTS]


def _plain(text: str | None) -> str:
    return html.unescape(_HIGHLIGHT.sub("", text or ""))
