"""The routes that carry messages."""

from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

import anyio
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...core import Message, TranscriptEntry
from ..queue.inbox import Inbox
from ..store import Store
from ..turns.feed import Feed, Watcher
from .bodies import ChatBody, last_asked, read_body
from .errors import CLOSED, error_response
from .serializers import event_objects, result_fields
from .sse import KEEP_ALIVE, KEEP_ALIVE_SECONDS, data_line, event_stream


class _AnyText(PathConvertor):
    """Keys and ids may hold slashes and even line breaks."""

    regex = "(?s:.+)"


register_url_convertor("text", _AnyText())


class ChatRoutes:
    def __init__(self, inbox: Inbox, store: Store) -> None:
        self._inbox = inbox
        self._store = store
        self.routes = [
            Route("/api/chat", self.chat, methods=["POST"]),
            Route("/api/chat/stream", self.stream, methods=["POST"]),
            Route("/api/messages", self.submit, methods=["POST"]),
            Route("/api/messages/{id:text}", self.message),
            Route("/api/transcript/{key:text}", self.transcript),
        ]

    async def chat(self, request: Request) -> Response:
        """Run a turn and wait for its result."""
        message, feed = await self._accept(request, watched=False)
        if (result := await feed.ended()) is None:
            return error_response(503, CLOSED, id=message.id)
        return JSONResponse(result_fields(result), 502 if result.outcome == "failed" else 200)

    async def stream(self, request: Request) -> Response:
        """Run a turn and follow it as server-sent events."""
        message, feed = await self._accept(request, watched=True)
        return event_stream(_sse(message.id, feed, feed.watch()))

    async def submit(self, request: Request) -> Response:
        """Queue a message."""
        message, _ = await self._accept(request, watched=False)
        return JSONResponse({"ok": True, "id": message.id}, 202)

    async def message(self, request: Request) -> Response:
        """A message's state, and its result when it has one."""
        id = request.path_params["id"]
        if (feed := await self._inbox.feed(id)) is None:
            raise HTTPException(404, "no message has this id")
        if feed.result:
            return JSONResponse({"state": "done", **result_fields(feed.result)})
        asked = {"question": asdict(feed.question)} if feed.question else {}
        return JSONResponse({"state": "running" if feed.running else "queued", "id": id, **asked})

    async def transcript(self, request: Request) -> Response:
        """The end of a conversation's transcript."""
        key = request.path_params["key"]
        entries = await self._store.transcript(key, last_asked(request))
        listed = [_entry_fields(entry) for entry in entries]
        return JSONResponse({"sessionKey": key, "count": len(listed), "entries": listed})

    async def _accept(self, request: Request, *, watched: bool) -> tuple[Message, Feed]:
        message = (await read_body(request, ChatBody)).to_message()
        return message, await self._inbox.accept(message, watched=watched)


def _entry_fields(entry: TranscriptEntry) -> dict[str, Any]:
    extra = {"id": entry.message_id, "kind": entry.kind, "to": entry.to}
    fields = {"role": entry.role, "text": entry.text, "time": entry.time}
    return fields | {k: v for k, v in (extra | {"suppressed": entry.suppressed}).items() if v}


async def _sse(id: str, feed: Feed, watcher: Watcher) -> AsyncIterator[str]:
    with closing(watcher):
        while not watcher.finished:
            objects: list[dict[str, Any]] = []
            with anyio.move_on_after(KEEP_ALIVE_SECONDS):
                objects = [each for event in await watcher.next() for each in event_objects(event)]
            yield "".join(map(data_line, objects)) or KEEP_ALIVE
    if not feed.result:
        yield data_line({"type": "error", "error": CLOSED, "id": id})
