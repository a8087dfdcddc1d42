"""Evidence from the web."""

import anyio

from ..settings import ReportSettings
from . import phrases, urls
from .blocks import Block, ParsedSource, passages_of
from .pages import read_pages
from .parser import Parser
from .passage import Passage, Unreadable

_MAX_PASSAGES_PER_PAGE = 300


async def search_web(settings: ReportSettings, query: str) -> list[Passage]:
    """Return passages from a search's top pages, using the snippet of any unreadable page.

    Raise Unreadable if the search itself fails.
    """
    from .providers import search_provider  # The idle daemon does without an HTTP client.
    from .superscripts import written_out

    if settings.search is None:
        raise Unreadable(phrases.NO_SEARCH)
    hits = await search_provider(settings.search, query) if query.strip() else []
    async with Parser() as parser:
        pages = await read_pages([hit.url for hit in hits], settings.private_hosts, parser)
    passages: list[Passage] = []
    for hit in hits:
        page, url = pages[hit.url], urls.redacted(hit.url)
        if not isinstance(page, ParsedSource) or not page.blocks:
            page = ParsedSource([Block(written_out(hit.snippet))])
        page.author, page.date = page.author or hit.author, page.date or hit.date
        found = await anyio.to_thread.run_sync(passages_of, page, hit.title or url, url)
        passages += found[:_MAX_PASSAGES_PER_PAGE]
    return passages
