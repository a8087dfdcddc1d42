"""The routes under /v1."""

import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ....core import Message
from ....core.messages import Usage
from ...queue.inbox import Inbox
from ...store import Store
from ..bodies import MAX_BODY_BYTES, checked, parsed, read_bytes
from ..errors import CLOSED, openai_error
from ..sse import KEEP_ALIVE, KEEP_ALIVE_SECONDS, data_line, event_stream
from .answer import Answer
from .bodies import AGENT_MODEL, CompletionBody
from .retries import message_id

Json = dict[str, Any]


class OpenAiRoutes:
    def __init__(self, inbox: Inbox, store: Store) -> None:
        self._inbox = inbox
        self._store = store
        self._asking: dict[str, Answer] = {}
        """By conversation: answers that broke off at a question."""
        self._model = {
            "id": AGENT_MODEL,
            "object": "model",
            "created": int(time.time()),
            "owned_by": "pi-gateway",
        }
        self.routes = [
            Route("/v1/chat/completions", self.complete, methods=["POST"]),
            Route("/v1/models", self.models),
            Route("/v1/models/{id:text}", self.model),
        ]

    async def models(self, request: Request) -> Response:
        """List the agent as an OpenAI model."""
        return JSONResponse({"object": "list", "data": [self._model]})

    async def model(self, request: Request) -> Response:
        """Describe the agent as an OpenAI model."""
        if request.path_params["id"] != AGENT_MODEL:
            raise HTTPException(404, f"the only model is {AGENT_MODEL}")
        return JSONResponse(self._model)

    async def complete(self, request: Request) -> Response:
        """Run a turn as an OpenAI chat completion."""
        raw = await read_bytes(request, MAX_BODY_BYTES)
        body = checked(CompletionBody, parsed(raw))
        message = body.to_message()
        message = replace(message, id=await message_id(self._store, request.headers, message, raw))
        answer = await self._answer(message)
        head = {"id": message.id, "created": int(time.time()), "model": body.model or AGENT_MODEL}
        if body.stream:
            with_usage = bool(body.stream_options and body.stream_options.include_usage)
            return event_stream(self._stream(head, message.session_key, answer, with_usage))
        pieces = []
        while (piece := await answer.more()) is not None:
            pieces.append(piece)
        self._keep_if_asking(message.session_key, answer)
        if fault := _fault(answer):
            headers = {"X-Should-Retry": "false", "X-Request-Id": message.id}
            return JSONResponse(openai_error(*fault), fault[0], headers)
        said = {"role": "assistant", "content": "".join(pieces)}
        choices = [{"index": 0, "message": said, "finish_reason": "stop"}]
        return JSONResponse(
            head | {"object": "chat.completion", "choices": choices, "usage": _usage(answer)}
        )

    async def _answer(self, message: Message) -> Answer:
        """A message that settles a question is answered by the rest of the turn that asked."""
        key = message.session_key
        asking = self._asking.get(key) if self._inbox.is_for_gateway(message) else None
        feed = await self._inbox.accept(message)
        turn = self._inbox.turn(message.id)
        if asking and not asking.feed.closed:
            result = await feed.ended()
            if result and result.outcome == "silent" and self._asking.pop(key, None):
                asking.resume()
                return asking
        return Answer(feed, turn)

    def _keep_if_asking(self, key: str, answer: Answer) -> None:
        self._asking = {k: each for k, each in self._asking.items() if not each.feed.closed}
        if answer.question:
            self._asking[key] = answer

    async def _stream(
        self, head: Json, key: str, answer: Answer, with_usage: bool
    ) -> AsyncIterator[str]:
        head = head | {"object": "chat.completion.chunk"}

        def chunk(delta: Json, finish: str | None = None) -> str:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return data_line(head | {"choices": [choice]})

        yield chunk({"role": "assistant", "content": ""})
        while True:
            piece: str | None = ""
            with anyio.move_on_after(KEEP_ALIVE_SECONDS):
                piece = await answer.more()
            if piece is None:
                break
            yield chunk({"content": piece}) if piece else KEEP_ALIVE
        self._keep_if_asking(key, answer)
        if fault := _fault(answer):
            yield data_line(openai_error(*fault))
        else:
            yield chunk({}, "stop")
            if with_usage:
                yield data_line(head | {"choices": [], "usage": _usage(answer)})
        yield "data: [DONE]\n\n"


def _fault(answer: Answer) -> tuple[int, str] | None:
    if failure := answer.failure:
        # Many clients repeat any 5xx, whatever the headers say, and the tools would run again.
        return 424 if answer.may_have_acted else 502, failure.error or "the turn failed"
    return None if answer.feed.result or answer.question else (503, CLOSED)


def _usage(answer: Answer) -> Json:
    used = answer.feed.result.usage if answer.feed.result else Usage()
    prompt = used.input + used.cached
    return {
        "prompt_tokens": prompt,
        "completion_tokens": used.output,
        "total_tokens": prompt + used.output,
        "prompt_tokens_details": {"cached_tokens": used.cached},
    }
