"""The Conversations service, which makes its changes by way of the chat commands."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import anyio
from pydantic import JsonValue

from ...core import (
    API,
    Address,
    ConversationDetails,
    ConversationError,
    ConversationSummary,
    Event,
    Message,
    Result,
    TranscriptEntry,
    Usage,
)
from ...core.agents import with_agent
from ..config.checks import available_models
from ..pi.worker import PiRefused, WorkerLost
from ..queue.inbox import Inbox
from ..turns.command_phrases import MODEL_SET, THINKING_SET
from ..turns.feed import Feed
from ..turns.runtime import Runtime

_WORKER_SECONDS = 30
_MODEL_FACTS = ("provider", "id", "name", "contextWindow", "maxTokens", "reasoning", "input")
_CLOSED = "the gateway is shutting down; the message is stored, so ask for its id after the restart"


class ConversationService:
    """The implementation of core.Conversations."""

    def __init__(self, runtime: Runtime, inbox: Inbox) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._inbox = inbox

    async def list(self, last: int) -> Sequence[ConversationSummary]:
        found, busy = await self._store.overviews(last), await self._inbox.running_in()
        return [ConversationSummary(o.key, o.messages, o.last_active, o.key in busy) for o in found]

    async def get(self, key: str) -> ConversationDetails | None:
        if not (found := await self._store.overviews(1, key)):
            return None
        running = key in await self._inbox.running_in()
        now, setup = await self._store.conversation(key), self._runtime.setup
        agent = with_agent(_from_owner(key, ""), setup.settings.agents, ()).agent
        model = now.model or self._runtime.model_of(setup.persona(agent) or setup.default)
        return ConversationDetails(
            key, found[0].messages, found[0].last_active, running, model, now.thinking
        )

    async def transcript(self, key: str, last: int) -> Sequence[TranscriptEntry]:
        return await self._store.transcript(key, last)

    async def usage(self, key: str) -> Usage:
        return await self._store.usage(key)

    async def models(self) -> Sequence[Mapping[str, JsonValue]]:
        profile = self._runtime.setup.default.profile(API)
        try:
            with anyio.fail_after(_WORKER_SECONDS):
                found = await available_models(self._runtime.pool, profile)
        except (TimeoutError, WorkerLost, PiRefused) as error:
            cause = self._runtime.setup.redact(str(error)) or "every worker is busy"
            raise ConversationError("unavailable", f"pi could not be asked: {cause}") from None
        # pi's records also hold each provider's address and headers.
        return [{fact: each.get(fact) for fact in _MODEL_FACTS} for each in found]

    async def send(self, message: Message) -> AsyncGenerator[Event, None]:
        return _events(await self._inbox.accept(message))

    async def stop(self, key: str) -> str:
        return _words(await self._command(key, "/stop"))

    async def reset(self, key: str) -> str:
        return _words(await self._command(key, "/new"))

    async def set_model(self, key: str, name: str) -> str:
        result = await self._command(key, f"/model {name}")
        now = await self._store.conversation(key)
        chosen = MODEL_SET(now.language, model=now.model) in result.messages
        if not chosen and name.strip().lower() != "default":
            raise ConversationError("invalid", _words(result))
        return _words(result)

    async def set_thinking(self, key: str, level: str) -> str:
        result = await self._command(key, f"/think {level}")
        language = (await self._store.conversation(key)).language
        if THINKING_SET(language, level=level) not in result.messages:
            raise ConversationError("invalid", _words(result))
        return _words(result)

    async def compact(self, key: str, instructions: str = "") -> str:
        return _words(await self._command(key, f"/compact {instructions}"))

    async def delete(self, key: str) -> None:
        await self._command(key, "/stop all")
        # After /new, no turn will touch the earlier files again.
        fresh = await self._command(key, "/new")
        now = await self._store.conversation(key)
        for epoch in range(now.epoch):
            path = self._runtime.home.histories / replace(now, epoch=epoch).history_name
            await anyio.Path(path).unlink(missing_ok=True)
        await self._store.erase(key, through=fresh.id)

    async def _command(self, key: str, text: str) -> Result:
        feed = await self._inbox.accept(_from_owner(key, text.strip()))
        if (result := await feed.ended()) is None:
            raise ConversationError("unavailable", _CLOSED)
        if result.error:
            raise ConversationError("failed", result.error)
        if result.outcome not in ("answered", "silent"):
            raise ConversationError("stopped", _words(result))
        return result


async def _events(feed: Feed) -> AsyncGenerator[Event, None]:
    with closing(feed.watch()) as watcher:
        while not watcher.finished:
            for event in await watcher.next():
                yield event


def _from_owner(key: str, text: str) -> Message:
    return Message(address=Address(API, key), text=text, session_key=key, owner=True)


def _words(result: Result) -> str:
    return "\n\n".join(result.messages)
