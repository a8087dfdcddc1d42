"""Fetching and parsing several web pages concurrently."""

from collections.abc import Iterable, Sequence

import anyio

from .blocks import ParsedSource
from .parser import Parser
from .passage import Unreadable

_MAX_CONCURRENT = 5


async def read_pages(
    urls: Iterable[str], private_hosts: Sequence[str], parser: Parser
) -> dict[str, ParsedSource | Unreadable]:
    """Return each URL's parsed content, or the error that says why it could not be read."""
    from urllib.request import getproxies

    from .fetching import Fetcher  # The idle daemon does without an HTTP client.

    fetcher = Fetcher(private_hosts, proxies=getproxies())
    slots = anyio.Semaphore(_MAX_CONCURRENT)
    results: dict[str, ParsedSource | Unreadable] = {}

    async def read(url: str) -> None:
        async with slots:
            try:
                page = await fetcher.fetch(url)
                results[url] = await parser.read(page.kind, page.data, page.charset)
            except Unreadable as problem:
                results[url] = problem

    async with anyio.create_task_group() as group:
        for url in urls:
            group.start_soon(read, url)
    return results
