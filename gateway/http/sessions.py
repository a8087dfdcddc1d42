"""Looking at conversations, and changing them by way of the chat commands."""

from dataclasses import replace

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...core import Address, Message, Result
from ...core.agents import with_agent
from ...core.conversation import Conversation
from ...core.messages import API, Usage
from ...core.routing import MAIN_SESSION
from ..config.checks import available_models
from ..pi.worker import PiRefused, WorkerLost
from ..queue.inbox import Inbox
from ..store.protocol import Overview
from ..turns.command_phrases import MODEL_SET, THINKING_SET
from ..turns.runtime import Runtime
from .bodies import Body, Key, Text, checked, last_asked, read_body
from .errors import CLOSED

_WORKER_SECONDS = 30
_MODEL_FACTS = ("provider", "id", "name", "contextWindow", "maxTokens", "reasoning", "input")


class SessionBody(Body):
    session_key: Key = MAIN_SESSION


class CompactBody(SessionBody):
    instructions: Text = ""


class ThinkBody(SessionBody):
    level: Key


class ModelBody(SessionBody):
    model: Key | None = None
    provider: Key | None = None
    model_id: Key | None = None


class SessionRoutes:
    def __init__(self, runtime: Runtime, inbox: Inbox) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._inbox = inbox
        changes = (self.reset, self.stop, self.compact, self.think, self.model)
        self.routes = [
            *(Route(f"/api/session/{each.__name__}", each, methods=["POST"]) for each in changes),
            Route("/api/session/status", self.status),
            Route("/api/session/usage", self.usage),
            Route("/api/sessions", self.sessions),
            Route("/api/sessions/{key:text}", self.session),
            Route("/api/sessions/{key:text}", self.delete, methods=["DELETE"]),
            Route("/api/transcripts", self.transcripts),
            Route("/api/models", self.models),
        ]

    async def reset(self, request: Request) -> Response:
        """Start a conversation afresh, as /new does."""
        key = (await read_body(request, SessionBody)).session_key
        return _done(await self._command(key, "/new"))

    async def stop(self, request: Request) -> Response:
        """Stop a conversation's running turn, as /stop does."""
        key = (await read_body(request, SessionBody)).session_key
        return _done(await self._command(key, "/stop"))

    async def compact(self, request: Request) -> Response:
        """Summarise a conversation's history, as /compact does."""
        body = await read_body(request, CompactBody)
        return _done(await self._command(body.session_key, f"/compact {body.instructions}"))

    async def think(self, request: Request) -> Response:
        """Set a conversation's thinking level, as /think does."""
        body = await read_body(request, ThinkBody)
        level = body.level.strip().lower()
        result = await self._command(body.session_key, f"/think {level}")
        language = (await self._store.conversation(body.session_key)).language
        if THINKING_SET(language, level=level) not in result.messages:
            raise HTTPException(400, _words(result))
        return _done(result, level=level)

    async def model(self, request: Request) -> Response:
        """Choose a conversation's model, as /model does."""
        body = await read_body(request, ModelBody)
        name = body.model or "/".join(filter(None, (body.provider, body.model_id)))
        if not (body.model or body.model_id):
            raise HTTPException(400, "give model, or provider and modelId")
        result = await self._command(body.session_key, f"/model {name}")
        now = await self._store.conversation(body.session_key)
        chosen = MODEL_SET(now.language, model=now.model) in result.messages
        if not chosen and name.strip().lower() != "default":
            raise HTTPException(400, _words(result))
        return _done(result, model=self._model_of(now))

    async def delete(self, request: Request) -> Response:
        """Stop a conversation's turns, and erase its transcript and the agent's history of it."""
        key = (await self._overview(request.path_params["key"])).key
        await self._command(key, "/stop all")
        # After /new, no turn will touch the earlier files again.
        fresh = await self._command(key, "/new")
        now = await self._store.conversation(key)
        for epoch in range(now.epoch):
            path = self._runtime.home.histories / replace(now, epoch=epoch).history_name
            await anyio.Path(path).unlink(missing_ok=True)
        await self._store.erase(key, through=fresh.id)
        return JSONResponse({"ok": True, "sessionKey": key})

    async def sessions(self, request: Request) -> Response:
        """List the conversations, the latest first."""
        found = await self._store.overviews(last_asked(request))
        busy = await self._inbox.running_in()
        return JSONResponse([_summary(each, busy) for each in found])

    async def transcripts(self, request: Request) -> Response:
        """List the keys of the conversations, the latest first."""
        found = await self._store.overviews(last_asked(request))
        return JSONResponse({"ok": True, "sessions": [each.key for each in found]})

    async def session(self, request: Request) -> Response:
        """Describe a conversation."""
        return await self._described(request.path_params["key"])

    async def status(self, request: Request) -> Response:
        """Describe a conversation."""
        return await self._described(_key_asked(request))

    async def usage(self, request: Request) -> Response:
        """A conversation's tokens and cost."""
        key = _key_asked(request)
        stats = _stats(await self._store.usage(key))
        return JSONResponse({"ok": True, "sessionKey": key, "stats": stats})

    async def models(self, request: Request) -> Response:
        """List the models that pi has credentials for."""
        profile = self._runtime.setup.default.profile(API)
        try:
            with anyio.fail_after(_WORKER_SECONDS):
                found = await available_models(self._runtime.pool, profile)
        except (TimeoutError, WorkerLost, PiRefused) as error:
            cause = self._runtime.setup.redact(str(error)) or "every worker is busy"
            raise HTTPException(503, f"pi could not be asked: {cause}") from None
        # pi's records also hold each provider's address and headers.
        listed = [{fact: each.get(fact) for fact in _MODEL_FACTS} for each in found]
        return JSONResponse({"ok": True, "models": listed})

    def _model_of(self, conversation: Conversation) -> str | None:
        setup = self._runtime.setup
        agent = with_agent(_from_owner(conversation.key, ""), setup.settings.agents, ()).agent
        return conversation.model or self._runtime.model_of(setup.persona(agent) or setup.default)

    async def _overview(self, key: str) -> Overview:
        if not (found := await self._store.overviews(1, key)):
            raise HTTPException(404, "no conversation has this key")
        return found[0]

    async def _described(self, key: str) -> Response:
        summary = _summary(await self._overview(key), await self._inbox.running_in())
        conversation = await self._store.conversation(key)
        details = {
            "model": self._model_of(conversation),
            "thinkingLevel": conversation.thinking,
            "stats": _stats(await self._store.usage(key)),
        }
        return JSONResponse({"ok": True, **summary, **details})

    async def _command(self, key: str, text: str) -> Result:
        feed = await self._inbox.accept(_from_owner(key, text.strip()))
        if (result := await feed.ended()) is None:
            raise HTTPException(503, CLOSED)
        if result.outcome not in ("answered", "silent"):
            raise HTTPException(502 if result.error else 409, result.error or _words(result))
        return result


def _from_owner(key: str, text: str) -> Message:
    return Message(address=Address(API, key), text=text, session_key=key, owner=True)


def _key_asked(request: Request) -> str:
    key = request.query_params.get("sessionKey", MAIN_SESSION)
    return checked(SessionBody, {"sessionKey": key}).session_key


def _words(result: Result) -> str:
    return "\n\n".join(result.messages)


def _done(result: Result, **more: object) -> Response:
    fields = {"ok": True, "sessionKey": result.session_key, "message": _words(result)}
    return JSONResponse(fields | more)


def _stats(used: Usage) -> dict[str, object]:
    """In the shape of pi's session statistics."""
    tokens = {"input": used.input, "output": used.output, "cacheRead": used.cached}
    return {"tokens": tokens | {"total": sum(tokens.values())}, "cost": used.cost}


def _summary(overview: Overview, busy: set[str]) -> dict[str, object]:
    return {
        "sessionKey": overview.key,
        "messageCount": overview.messages,
        "lastActivity": round(overview.last_active * 1000),
        "isStreaming": overview.key in busy,
    }
