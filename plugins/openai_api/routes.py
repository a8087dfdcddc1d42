"""The routes under /v1."""

import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Final

import anyio
from anyio.abc import TaskGroup
from starlette.exceptions import HTTPException
from starlette.requests import Request

from ...core import (
    Asked,
    CompletionFailed,
    Conversations,
    Message,
    PluginContext,
    Prompt,
    Result,
    Route,
    Usage,
    hookimpl,
)
from .answer import Answer
from .bodies import CompletionBody, Line
from .callers import Caller, identify
from .chats import Chats, Step, if_store_allows, is_stop, message_index
from .files import with_files
from .responses import (
    AssistantText,
    ChatCompletion,
    ChunkChoice,
    CompletionHead,
    CompletionUsage,
    FinishReason,
    ModelCard,
    ModelList,
    StreamEvent,
)
from .retries import fresh_id, message_id
from .tasks import task_prompt

log = logging.getLogger(__name__)

AGENT_MODEL = "pi-gateway"
MAX_BODY_BYTES = 32 * 2**20

_CHUNK: Final = "chat.completion.chunk"
_CLOSED = "the gateway is shutting down; the message is stored, so ask for its id after the restart"
_NO_RETRY = {"X-Should-Retry": "false"}
_SHARED = (
    "a front end names neither its people nor its chats, so they all share the main conversation; "
    "in Open WebUI, set ENABLE_FORWARD_USER_INFO_HEADERS=true"
)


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
        self._settled: deque[Asked] = deque(maxlen=256)
        """The latest questions that were answered. A request that joins a turn must skip them."""
        self._chats = Chats(context)
        self._has_warned = False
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
            await self._chats.prune_forever()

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
        caller, lines = identify(request.headers, body.user or ""), body.lines()
        if not any(line.role == "user" for line in lines):
            raise HTTPException(400, "messages: none has the role user")
        if prompt := task_prompt(request.headers, body.instructions(), lines, caller.key):
            step, answer = None, await self._do_task(caller, prompt)
            id = answer.id
        else:
            step = await self._step(request, caller, lines)
            id, answer = step.message.id, await self._take(step)
        head = CompletionHead(id=id, created=int(time.time()), model=body.model or AGENT_MODEL)
        pieces = self._pieces(step, answer) if step else answer.pieces()
        if body.stream:
            with_usage = bool(body.stream_options and body.stream_options.include_usage)
            return _stream(head, pieces, answer, with_usage)
        await answer.wait_for_pause()
        said = AssistantText(role="assistant", content="".join([piece async for piece in pieces]))
        if error := _error(answer):
            raise HTTPException(*error, {**_NO_RETRY, "X-Request-Id": id})
        return {
            **head,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": said, "finish_reason": answer.finish_reason}],
            "usage": _usage(answer),
        }

    async def _do_task(self, caller: Caller, prompt: Prompt) -> Answer:
        """Answer a front end's own request with a plain model call."""
        if not (caller.person or caller.names_chat or self._has_warned):
            self._has_warned = True
            log.warning(_SHARED)
        await self._chats.note_front_end(caller)
        try:
            done = await self._context.completions.text(prompt)
        except CompletionFailed as error:
            raise HTTPException(502, str(error), _NO_RETRY) from None
        return _ready(fresh_id(), done.text, done.usage)

    async def _step(self, request: Request, caller: Caller, lines: Sequence[Line]) -> Step:
        """Make the request's message, and decide what to do with it."""
        is_front_end = await self._chats.is_front_end(caller, lines)
        newest = next(line for line in reversed(lines) if line.role == "user")
        line = lines[message_index(lines)] if is_front_end else newest
        message, attempt, id = line.to_message(caller.key), await request.body(), fresh_id()
        if caller.is_front_end:  # Two of its chats can send the same body.
            attempt += caller.key.encode()
        with if_store_allows() if is_stop(message) else nullcontext():
            id = await message_id(self._context.storage, request.headers, message, attempt)
        step = Step(replace(message, id=id, sender=caller.person))
        if is_front_end:
            step = await self._chats.next_step(caller, lines, step.message)
        if line.files and not (step.reply or step.continued):
            step = replace(step, message=await with_files(self._context, step.message, line.files))
        return step

    async def _take(self, step: Step) -> Answer:
        if step.reply:
            return _ready(step.message.id, step.reply, Usage())
        answer = await self._answer(step.message)
        await self._chats.note_turn(step, answer.id)
        return answer

    async def _answer(self, message: Message) -> Answer:
        """Send a message and return its answer.

        A message that settles a question is answered with the rest of the turn that asked.
        """
        await self._started.wait()
        paused = self._paused.get(message.session_key)
        question = paused.question if paused and paused.may_be_settled_by(message.text) else None
        conversations = self._context.services(Conversations)[0]  # type: ignore[type-abstract]
        events, answer = await conversations.send(message), Answer(message.id)
        self._tasks.start_soon(answer.follow, events, self._settled)
        if paused and question:
            await answer.wait_for_pause()
            is_silent = answer.result and answer.result.outcome == "silent"
            if is_silent and self._paused.pop(message.session_key, None):
                self._settled.append(question)
                if paused.question is question:  # The turn may have asked its next one already.
                    paused.question = None
                return paused
        return answer

    async def _pieces(self, step: Step, answer: Answer) -> AsyncIterator[str]:
        """Yield the text of one completion, and then remember what the next one will need."""
        said = []
        async for piece in answer.pieces():
            said.append(piece)
            yield piece
        self._paused = {key: each for key, each in self._paused.items() if not each.closed}
        if answer.question and not answer.closed:
            self._paused[step.message.session_key] = answer
        await self._chats.note_answer(step, "".join(said))


def _ready(id: str, text: str, usage: Usage) -> Answer:
    """Return an answer for which no turn ran."""
    return Answer(id, Result(id, "", "answered", (text,), 0, usage=usage))


async def _stream(
    head: CompletionHead, pieces: AsyncIterator[str], answer: Answer, with_usage: bool
) -> AsyncIterator[StreamEvent]:
    def chunk(delta: AssistantText, finish: FinishReason | None = None) -> StreamEvent:
        choice = ChunkChoice(index=0, delta=delta, finish_reason=finish)
        return {**head, "object": _CHUNK, "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    async for piece in pieces:
        yield chunk({"content": piece})
    if error := _error(answer):
        yield {"error": {"message": error[1], "type": "server_error", "param": None, "code": None}}
    else:
        yield chunk({}, answer.finish_reason)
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
