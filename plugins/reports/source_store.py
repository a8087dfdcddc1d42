"""A report's sources: read once, kept with the report, and searched for each section."""

from itertools import chain, zip_longest
from pathlib import Path

import anyio
from pydantic import TypeAdapter

from ...core import PluginContext
from .languages import languages_of
from .roles import SearchBrief, SearchResult
from .settings import ReportSettings
from .sources.collecting import Collected, collect
from .sources.index import Index
from .sources.passage import Passage, Unreadable
from .sources.web_search import search_web
from .state import Report

PASSAGES_PER_SEARCH = 8

_Passages = TypeAdapter(list[Passage])


class SourceStore:
    """The passages of one report's sources, with a search index over them.

    The passages are stored with the report, so that it resumes with the same evidence even if its
    files change. They are loaded on first use, and only ever added to.
    """

    def __init__(self, context: PluginContext, settings: ReportSettings, report: Report) -> None:
        self._context = context
        self._settings = settings
        self._report = report
        self._passages: list[Passage] = []
        self._index: Index | None = None
        self._languages: list[str] | None = None
        self._opening = anyio.Lock()

    async def add(self, passages: list[Passage]) -> None:
        """Index and store more passages."""
        index = await self._load_index()
        self._passages += passages
        self._languages = None
        await anyio.to_thread.run_sync(index.add, passages)
        data = await anyio.to_thread.run_sync(_Passages.dump_json, self._passages)
        await self._context.storage.put_bytes(f"library/{self._report.id}", data)

    async def read(self, named: list[str], uploaded: Path | None = None) -> Collected:
        """Read and store paths and URLs. Whoever asked for the report may read in ``uploaded``."""

        def may_read(path: Path) -> bool:
            return bool(uploaded and path.is_relative_to(uploaded)) or self._may_read(path)

        language, size = self._report.language, await self.size()
        found = await collect(named, self._settings, language, may_read, size)
        await self.add(found.passages)
        return found

    async def size(self) -> int:
        """Return how many characters of text the store holds."""
        await self._load_index()
        return sum(len(each.text) for each in self._passages)

    async def languages(self) -> list[str]:
        """Return the English names of the sources' main languages."""
        await self._load_index()
        if self._languages is None:
            self._languages = await anyio.to_thread.run_sync(languages_of, list(self._passages))
        return self._languages

    async def overview(self, queries: list[str]) -> tuple[list[str], list[Passage]]:
        """Return the sources' names, and passages to plan from.

        These are the passages that match the queries, or else an evenly spaced sample.
        """
        await self._load_index()
        found = await self._find(queries, 2 * PASSAGES_PER_SEARCH)
        spread = self._passages[:: len(self._passages) // PASSAGES_PER_SEARCH + 1]
        return list(dict.fromkeys(each.source for each in self._passages))[:100], found or spread

    async def search(self, brief: SearchBrief) -> SearchResult:
        """Find passages that a section does not have yet, and number them in the report."""
        numbered = self._report.passages
        had = {numbered[number - 1] for number in brief.existing_sources}
        found = await self._find(brief.search_queries, PASSAGES_PER_SEARCH + len(had))
        fresh = [each for each in found if each not in had][:PASSAGES_PER_SEARCH]
        numbered += [each for each in fresh if each not in numbered]
        numbers = [numbered.index(each) + 1 for each in fresh]
        return SearchResult(section_id=brief.section_id, additional_content=numbers)

    async def _find(self, queries: list[str], limit: int) -> list[Passage]:
        index = await self._load_index()
        if self._settings.search and queries:
            try:
                await self.add(await search_web(self._settings, queries[0]))
            except Unreadable as error:
                why = error.why(self._report.language, **error.fields)
                note = f"{self._settings.search.provider}: {why}"
                if note not in self._report.skipped:
                    self._report.skipped.append(note)
        results = await anyio.to_thread.run_sync(lambda: [index.search(q, limit) for q in queries])
        # Each query's best first, so that no one query fills the list.
        return list(dict.fromkeys(filter(None, chain(*zip_longest(*results)))))[:limit]

    async def _load_index(self) -> Index:
        async with self._opening:
            if self._index is None:
                data = await self._context.storage.get_bytes(f"library/{self._report.id}")
                self._passages = await anyio.to_thread.run_sync(
                    _Passages.validate_json, data or b"[]"
                )
                self._index = await anyio.to_thread.run_sync(Index, self._passages)
            return self._index

    def _may_read(self, path: Path) -> bool:
        workspace = self._context.workspace(self._report.workspace)
        if not self._report.session_key:  # Asked for with the gateway's token.
            return not workspace.is_private(path)
        roots = (root.resolve() for root in (workspace.root, *self._settings.folders))
        return any(map(path.resolve().is_relative_to, roots)) and not workspace.is_private(path)
