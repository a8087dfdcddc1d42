"""The routes by which the page lists, reads, finds and manages conversations of any channel."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ...core import (
    AudioSettings,
    PluginContext,
    Route,
    Search,
    SearchQuery,
    Transcriber,
    query_units,
)
from .bodies import (
    STILL_WORKING,
    DeleteBody,
    EntryQuery,
    LabelBody,
    ListQuery,
    StopBody,
    ThreadQuery,
    WordsQuery,
    ok,
    read_json,
    read_query,
)
from .channel import WebChannel
from .deleting import Deleter
from .records import CHANNEL
from .threads import is_ready

PAGE_SIZE = 50

_BASE = "/api/webchat"
_MOST_FOUND = 40
_MOST_TITLES = 100
_EXCERPT = 240


class ConversationApi:
    """The page's own HTTP handlers. They are no public API, so OpenAPI does not list them."""

    def __init__(self, context: PluginContext, channel: WebChannel, deleter: Deleter) -> None:
        self._context = context
        self._live = channel.live
        self._audio = channel.settings.audio
        self._threads = channel.threads
        self._deleter = deleter
        self.routes = [
            Route(path=f"{_BASE}/{path}", method=method, handle=handle, in_openapi=False)
            for method, path, handle in (
                ("GET", "conversations", self.listing),
                ("GET", "titles", self.titles),
                ("GET", "search", self.search),
                ("GET", "thread", self.thread),
                ("GET", "tool", self.tool),
                ("GET", "setup", self.setup),
                ("POST", "label", self.label),
                ("POST", "stop", self.stop),
                ("POST", "delete", self.delete),
            )
        ]

    async def listing(self, request: Request) -> Response:
        """A page of the conversations, the pinned ones first and then the latest."""
        query = read_query(request, ListQuery)
        after = (query.pinned, query.time, query.key) if query.key else None
        channel = "" if query.everywhere else CHANNEL
        found = await self._threads.transcripts.list(PAGE_SIZE + 1, after=after, channel=channel)
        rows = await self._threads.rows(found[:PAGE_SIZE])
        return ok(conversations=rows, more=len(found) > PAGE_SIZE)

    async def titles(self, request: Request) -> Response:
        """The rows of some conversations, by their keys."""
        keys = request.query_params.getlist("key")[:_MOST_TITLES]
        return ok(conversations=await self._rows_of(keys))

    async def search(self, request: Request) -> Response:
        """The conversations that are named with some words, and the messages that have them."""
        words = read_query(request, WordsQuery).q.strip()
        if not words:
            raise HTTPException(400, "q has no words")
        search = self._context.services(Search)[0]  # type: ignore[type-abstract]
        hits, is_complete = await search.find(SearchQuery(words=words, limit=_MOST_FOUND), None)
        named = await self._threads.transcripts.list(_MOST_FOUND, name=words)
        rows = await self._rows_of(list({each.conversation for each in hits}))
        by_key, wanted = {row["key"]: row for row in rows}, _pattern_for(words)
        messages = [
            {
                "number": hit.number,
                "conversation": by_key[hit.conversation],
                "role": hit.entry.role,
                "author": hit.author,
                "time": hit.entry.time,
                "excerpt": _excerpt(hit.entry.text, wanted),
            }
            for hit in hits
            if hit.matches and hit.conversation in by_key
        ]
        return ok(named=await self._threads.rows(named), messages=messages, complete=is_complete)

    async def thread(self, request: Request) -> Response:
        """Some entries of a web chat or of any conversation: the latest, earlier or later ones."""
        query = read_query(request, ThreadQuery)
        keys = await self._threads.keys_of(query.chat) if query.chat else [query.key]
        is_shared = bool(query.chat) and keys[0] in await self._threads.shared_keys()
        # Drafts are read first: one that is finished meanwhile is then found in the transcript.
        drafts = [e for e in self._live.drafts.values() if is_shared or e.chat == query.chat]
        entries = await self._threads.transcripts.entries(
            keys, PAGE_SIZE + 1, before=query.before, after=query.after
        )
        page = entries[-PAGE_SIZE:] if query.after is None else entries[:PAGE_SIZE]
        return ok(
            keys=keys,
            shared=is_shared,
            conversations=await self._rows_of(keys),
            entries=await self._threads.rendered(
                [e for e in page if not query.chat or is_ready(e)]
            ),
            drafts=await self._threads.rendered(drafts),
            # Its ends, which may be entries that are not shown yet.
            span=[page[0].number, page[-1].number] if page else None,
            more=len(entries) > PAGE_SIZE,
        )

    async def tool(self, request: Request) -> Response:
        """A tool call's input and output."""
        query = read_query(request, EntryQuery)
        for entry in await self._threads.transcripts.entries(
            [query.key], 1, after=query.number - 1
        ):
            if entry.number == query.number and entry.tool:
                return ok(tool=asdict(entry.tool))
        raise HTTPException(404, "there is no such tool call")

    async def setup(self, request: Request) -> Response:
        """A conversation's model, context, projects and sessions, and whether voice notes work."""
        setup = await self._threads.transcripts.setup(read_query(request, EntryQuery).key)
        sessions = [
            {
                "id": each.id,
                "title": each.title,
                "lastActive": each.last_active and each.last_active.timestamp(),
                "current": each.current,
            }
            for each in setup.sessions
        ]
        context = {"tokens": setup.context_tokens, "window": setup.context_window}
        has_audio = bool(self._audio or self._context.services(AudioSettings))
        transcribers = self._context.services(Transcriber)  # type: ignore[type-abstract]
        return ok(
            model=setup.model,
            context=context,
            projects=setup.projects,
            sessions=sessions,
            voice=has_audio and bool(transcribers),
        )

    async def label(self, request: Request) -> Response:
        """Rename or pin a conversation, or mark it as read."""
        body = await read_json(request, LabelBody)
        label = self._threads.transcripts.label
        if not await label(body.key, name=body.name, pinned=body.pinned, read=body.read):
            raise HTTPException(404, "there is no such conversation")
        return ok()

    async def stop(self, request: Request) -> Response:
        """Stop one turn. If that has ended, nothing happens, so a repeat cannot stop the next."""
        return ok(stopped=await self._context.stop((await read_json(request, StopBody)).message))

    async def delete(self, request: Request) -> Response:
        """Delete a conversation, unless it has gone on since the page showed it."""
        body = await read_json(request, DeleteBody)
        for listing in await self._threads.transcripts.list(1, keys=[body.key]):
            if listing.running:
                raise HTTPException(409, STILL_WORKING)
            if listing.last_active > body.last_active:
                raise HTTPException(412, "the conversation has gone on, so it was not deleted")
            await self._deleter.conversations.delete(listing.key)
        return ok()

    async def _rows_of(self, keys: Sequence[str]) -> Sequence[Any]:
        return await self._threads.rows(await self._threads.transcripts.list(len(keys), keys=keys))


def _pattern_for(words: str) -> re.Pattern[str]:
    terms = {term.rstrip("*") for unit in query_units(words) for term in unit.terms} | set(
        words.split()
    )
    longest_first = sorted(terms, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE)


def _excerpt(text: str, wanted: re.Pattern[str]) -> list[str]:
    """Return some of a text around the words, in pieces of which every second is one of them."""
    start = max(0, found.start() - _EXCERPT // 4) if (found := wanted.search(text)) else 0
    shown = " ".join(text[start : start + _EXCERPT].split())
    return wanted.split("…" * bool(start) + shown + "…" * (len(text) > start + _EXCERPT))
