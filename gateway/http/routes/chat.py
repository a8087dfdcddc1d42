"""The routes that take a message and report on its turn."""

from collections.abc import AsyncIterator
from contextlib import closing
from typing import Literal, NotRequired

from pydantic import JsonValue
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from ....core import (
    Asked,
    ChatBody,
    Delta,
    Event,
    Outcome,
    Reset,
    Result,
    Route,
    Said,
    Status,
    ToolDone,
    ToolUse,
)
from ...queue.feed import Feed, Watcher
from ...queue.inbox import Inbox
from ..bodies import MAX_BODY_BYTES
from ..encoding import json_response
from ..errors import error_response
from ..sse import EventStream, data_line, data_lines

_CLOSED = "the gateway is shutting down; the message is stored, so ask for its id after the restart"


class TurnResult(TypedDict):
    """How a message ended. The duration is in milliseconds."""

    ok: bool
    id: str
    outcome: Outcome
    reply: str
    messages: list[str]
    sessionKey: str
    duration: int
    error: NotRequired[str]


class QueuedMessage(TypedDict):
    """A message that is on disk and will get its turn."""

    ok: bool
    id: str


class OpenQuestion(TypedDict):
    """A question that a turn is waiting on. Without options, any text answers it."""

    text: str
    options: list[str]


class OpenMessage(TypedDict):
    """A message that has no outcome yet."""

    state: Literal["queued", "running"]
    id: str
    question: NotRequired[OpenQuestion]


class FinishedMessage(TurnResult):
    """A message that has its outcome."""

    state: Literal["done"]


class ProgressEvent(TypedDict):
    """Something that happened during a turn. The type decides which other fields it has."""

    type: Literal["delta", "reset", "message", "question", "status", "tool", "tool_end", "error"]
    text: NotRequired[str]
    options: NotRequired[list[str]]
    kind: NotRequired[str]
    data: NotRequired[dict[str, JsonValue]]
    name: NotRequired[str]
    label: NotRequired[str]
    isError: NotRequired[bool]
    error: NotRequired[str | None]
    id: NotRequired[str]


class DoneEvent(TurnResult):
    """The last event of a turn."""

    type: Literal["done"]


class ChatRoutes:
    """Sending a message, and then waiting for its turn, following it or asking about it later."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self.routes = [
            Route(
                method="POST",
                path="/api/chat",
                handle=self.chat,
                body=ChatBody,
                max_body_bytes=MAX_BODY_BYTES,
                response=TurnResult,
            ),
            Route(
                method="POST",
                path="/api/chat/stream",
                handle=self.stream,
                body=ChatBody,
                max_body_bytes=MAX_BODY_BYTES,
                events=ProgressEvent | DoneEvent,
            ),
            Route(
                method="POST",
                path="/api/messages",
                handle=self.submit,
                body=ChatBody,
                max_body_bytes=MAX_BODY_BYTES,
                response=QueuedMessage,
            ),
            Route(
                path="/api/messages/{id:text}",
                handle=self.message,
                response=OpenMessage | FinishedMessage,
            ),
        ]

    async def chat(self, request: Request, body: ChatBody) -> Response:
        """Run a turn and wait for its result."""
        message = body.to_message()
        feed = await self._inbox.accept(message, watched=False)
        if (result := await feed.ended()) is None:
            return error_response(503, _CLOSED, id=message.id)
        return await json_response(_result_json(result), 502 if result.outcome == "failed" else 200)

    async def stream(self, request: Request, body: ChatBody) -> Response:
        """Run a turn and follow it as server-sent events."""
        message = body.to_message()
        feed = await self._inbox.accept(message, watched=True)
        return EventStream(_event_lines(message.id, feed, feed.watch()))

    async def submit(self, request: Request, body: ChatBody) -> Response:
        """Store and queue a message without waiting for its turn."""
        message = body.to_message()
        await self._inbox.accept(message, watched=False)
        return JSONResponse(QueuedMessage(ok=True, id=message.id), 202)

    async def message(self, request: Request) -> OpenMessage | FinishedMessage:
        """Return a message's state, and its result if it has one."""
        id = request.path_params["id"]
        if (feed := await self._inbox.feed(id)) is None:
            raise HTTPException(404, "no message has this id")
        if feed.result:
            return {"state": "done", **_result_json(feed.result)}
        state = OpenMessage(state="running" if feed.running else "queued", id=id)
        if question := feed.question:
            state["question"] = {"text": question.text, "options": list(question.options)}
        return state


async def _event_lines(id: str, feed: Feed, watcher: Watcher) -> AsyncIterator[str]:
    with closing(watcher):
        while not watcher.finished:
            events = await watcher.next()
            async for text in data_lines(each for event in events for each in _event_json(event)):
                yield text
    if not feed.result:
        yield data_line(ProgressEvent(type="error", error=_CLOSED, id=id))


def _result_json(result: Result) -> TurnResult:
    fields = TurnResult(
        ok=result.outcome != "failed",
        id=result.id,
        outcome=result.outcome,
        reply="\n\n".join(result.messages),
        messages=list(result.messages),
        sessionKey=result.session_key,
        duration=round(result.seconds * 1000),
    )
    if result.error:
        fields["error"] = result.error
    return fields


def _event_json(event: Event) -> list[ProgressEvent | DoneEvent]:
    match event:
        case Delta(text):
            return [{"type": "delta", "text": text}]
        case Reset():
            return [{"type": "reset"}]
        case Said(text, options) if options:
            return [{"type": "message", "text": text, "options": list(options)}]
        case Said(text):
            return [{"type": "message", "text": text}]
        case Asked(text, options):
            return [{"type": "question", "text": text, "options": list(options)}]
        case Status(kind, text, data) if data:
            return [{"type": "status", "kind": kind, "text": text, "data": dict(data)}]
        case Status(kind, text):
            return [{"type": "status", "kind": kind, "text": text}]
        case ToolUse(name, label):
            return [{"type": "tool", "name": name, "label": label}]
        case ToolDone(name, failed):
            return [{"type": "tool_end", "name": name, "isError": failed}]
        case Result():
            done: DoneEvent = {"type": "done", **_result_json(event)}
            if event.outcome == "failed":
                return [{"type": "error", "error": event.error}, done]
            return [done]
