"""The routes under /v1."""

import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Final, Literal

import anyio
from anyio.abc import TaskGroup
from starlette.exceptions import HTTPException
from starlette.requests import Request

from ...core import Conversations, Message, PluginContext, Route, Usage, hookimpl
from .answer import Answer
from .bodies import CompletionBody
from .responses import (
    AssistantText,
    ChatCompletion,
    ChunkChoice,
    CompletionHead,
    CompletionUsage,
    ModelCard,
    ModelList,
    StreamEvent,
)
from .retries import message_id

AGENT_MODEL = "pi-gateway"
MAX_BODY_BYTES = 32 * 2**20

_CHUNK: Final = "chat.completion.chunk"
_CLOSED = "the gateway is shutting down; the message is stored, so ask for its id after the restart"


class OpenAiApi:
    """The plugin: it offers the agent as one model, and runs each completion as a turn.

    It remembers each conversation's latest answer for as long as that turn is waiting on a
    question, so that the completion which settles the question can carry the rest of the turn.
    """

    _tasks: TaskGroup

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._started = anyio.Event()
        self._paused: dict[str, Answer] = {}
        """The answers that broke off at a question, by conversation."""
        self._card = ModelCard(
            id=AGENT_MODEL, object="model", created=int(time.time()), owned_by="pi-gateway"
        )

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return [
            Route(
                method="POST",
                path="/v1/chat/completions",
                handle=self._complete,
                body=CompletionBody,
                max_body_bytes=MAX_BODY_BYTES,
                response=ChatCompletion,
                events=StreamEvent,
            ),
            Route(path="/v1/models", handle=self._models, response=ModelList),
            Route(path="/v1/models/{id:text}", handle=self._model, response=ModelCard),
        ]

    @hookimpl
    async def run_in_background(self) -> None:
        async with anyio.create_task_group() as self._tasks:
            self._started.set()
            await anyio.sleep_forever()

    async def _models(self, request: Request) -> ModelList:
        """List the agent as an OpenAI model."""
        return {"object": "list", "data": [self._card]}

    async def _model(self, request: Request) -> ModelCard:
        """Describe the agent as an OpenAI model."""
        if request.path_params["id"] != AGENT_MODEL:
            raise HTTPException(404, f"the only model is {AGENT_MODEL}")
        return self._card

    async def _complete(
        self, request: Request, body: CompletionBody
    ) -> ChatCompletion | AsyncIterator[StreamEvent]:
        """Run a turn as an OpenAI chat completion."""
        message = body.to_message()
        id = await message_id(self._context.storage, request.headers, message, await request.body())
        answer = await self._answer(replace(message, id=id))
        head = CompletionHead(id=id, created=int(time.time()), model=body.model or AGENT_MODEL)
        if body.stream:
            with_usage = bool(body.stream_options and body.stream_options.include_usage)
            return self._stream(head, message.session_key, answer, with_usage)
        await answer.wait_for_pause()
        text = "".join([piece async for piece in answer.pieces()])
        self._keep_if_paused(message.session_key, answer)
        if error := _error(answer):
            raise HTTPException(*error, {"X-Should-Retry": "false", "X-Request-Id": id})
        said = AssistantText(role="assistant", content=text)
        return {
            **head,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": said, "finish_reason": "stop"}],
            "usage": _usage(answer),
        }

    async def _answer(self, message: Message) -> Answer:
        """Send a message and return its answer.

        A message that settles a question is answered with the rest of the turn that asked.
        """
        await self._started.wait()
        paused = self._paused.get(message.session_key)
        question = paused.question if paused and paused.may_be_settled_by(message.text) else None
        conversations = self._context.services(Conversations)[0]  # type: ignore[type-abstract]
        events, answer = await conversations.send(message), Answer()
        self._tasks.start_soon(answer.follow, events)
        if paused and question:
            await answer.wait_for_pause()
            is_silent = answer.result and answer.result.outcome == "silent"
            if is_silent and self._paused.pop(message.session_key, None):
                if paused.question is question:  # The turn may have asked its next one already.
                    paused.question = None
                return paused
        return answer

    def _keep_if_paused(self, key: str, answer: Answer) -> None:
        self._paused = {k: each for k, each in self._paused.items() if not each.closed}
        if answer.question and not answer.closed:
            self._paused[key] = answer

    async def _stream(
        self, head: CompletionHead, key: str, answer: Answer, with_usage: bool
    ) -> AsyncIterator[StreamEvent]:
        def chunk(delta: AssistantText, finish: Literal["stop"] | None = None) -> StreamEvent:
            choice = ChunkChoice(index=0, delta=delta, finish_reason=finish)
            return {**head, "object": _CHUNK, "choices": [choice]}

        yield chunk({"role": "assistant", "content": ""})
        async for piece in answer.pieces():
            yield chunk({"content": piece})
        self._keep_if_paused(key, answer)
        if error := _error(answer):
            fields = {"message": error[1], "type": "server_error", "param": None, "code": None}
            yield {"error": fields}
        else:
            yield chunk({}, "stop")
            if with_usage:
                yield {**head, "object": _CHUNK, "choices": [], "usage": _usage(answer)}
        yield "[DONE]"


def _error(answer: Answer) -> tuple[int, str] | None:
    """Return the status and the text for a turn that failed or was cut off by a shutdown."""
    if failure := answer.failure:
        # Many clients repeat any 5xx, whatever the headers say, and the tools would run again.
        return 424 if failure.started_tool else 502, failure.error or "the turn failed"
    return (503, _CLOSED) if answer.closed and not answer.result else None


def _usage(answer: Answer) -> CompletionUsage:
    used = answer.result.usage if answer.result else Usage()
    return {
        "prompt_tokens": used.input + used.cached,
        "completion_tokens": used.output,
        "total_tokens": used.tokens,
        "prompt_tokens_details": {"cached_tokens": used.cached},
    }
