"""The routes that show and change conversations. Each one calls the Conversations service."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator
from starlette.exceptions import HTTPException
from starlette.requests import Request
from typing_extensions import TypedDict

from ....core import (
    MAIN_SESSION,
    ConversationDetails,
    Conversations,
    ConversationSummary,
    Route,
    TranscriptEntry,
    Usage,
)
from ....core.chat_body import Body, Key, Text
from ..bodies import MAX_BODY_BYTES

MAX_LISTED = 10_000


class LastQuery(BaseModel):
    """How many of the latest items to return. More than 10,000 is taken as 10,000."""

    model_config = ConfigDict(defer_build=True)

    last: int = 100

    @model_validator(mode="before")
    @classmethod
    def _capped(cls, query: Mapping[str, str]) -> dict[str, int]:
        if (last := query.get("last")) is None:
            return {}
        if not (last.isascii() and last.isdigit() and len(last) < 10):
            raise ValueError("last must be a whole number")
        return {"last": min(int(last), MAX_LISTED)}


class SessionBody(Body):
    """The conversation to change."""

    session_key: Key = MAIN_SESSION


class SessionQuery(SessionBody):
    """The conversation to describe."""

    model_config = ConfigDict(extra="ignore")


class CompactBody(SessionBody):
    """The conversation to compact, and what its summary should keep."""

    instructions: Text = ""


class ThinkBody(SessionBody):
    """A conversation and its new thinking level."""

    level: Key


class ModelBody(SessionBody):
    """A conversation and its new model, given as model or as provider and modelId."""

    model: Key | None = None
    provider: Key | None = None
    model_id: Key | None = None


class AboutConversation(TypedDict):
    """An answer about one conversation."""

    ok: bool
    sessionKey: str


class Changed(AboutConversation):
    """A change that was made, with the sentence that the chat command would answer."""

    message: str


class ThinkingChanged(Changed):
    """The thinking level that was set."""

    level: str


class ModelChanged(Changed):
    """The model of the conversation's next turn."""

    model: str | None


class TokenCounts(TypedDict):
    """The tokens that a conversation has used."""

    input: int
    output: int
    cacheRead: int
    total: int


class Stats(TypedDict):
    """Tokens and cost in US dollars, in the shape of pi's session statistics."""

    tokens: TokenCounts
    cost: float


class ConversationUsage(AboutConversation):
    """All that a conversation has spent."""

    stats: Stats


class ListedConversation(TypedDict):
    """A conversation in a list. lastActivity is Unix time in milliseconds."""

    sessionKey: str
    messageCount: int
    lastActivity: int
    isStreaming: bool


class DescribedConversation(ListedConversation):
    """A conversation with its settings and its usage."""

    ok: bool
    model: str | None
    thinkingLevel: str | None
    stats: Stats


class ConversationKeys(TypedDict):
    """The keys of the conversations, the latest first."""

    ok: bool
    sessions: list[str]


class TranscriptRow(TypedDict):
    """A message or a reply. The role system marks the gateway's own words."""

    role: Literal["user", "assistant", "system"]
    text: str
    time: float
    id: NotRequired[str]
    kind: NotRequired[str]
    to: NotRequired[str]
    suppressed: NotRequired[str]


class Transcript(TypedDict):
    """The end of a conversation's transcript, oldest first."""

    sessionKey: str
    count: int
    entries: list[TranscriptRow]


class AvailableModels(TypedDict):
    """The models that pi has credentials for."""

    ok: bool
    models: Sequence[Mapping[str, JsonValue]]


class ConversationRoutes:
    """Listing, describing, changing and deleting conversations. Their paths say "session"."""

    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        changes: list[tuple[str, Any, type[SessionBody], object]] = [
            ("/api/session/reset", self.reset, SessionBody, Changed),
            ("/api/session/stop", self.stop, SessionBody, Changed),
            ("/api/session/compact", self.compact, CompactBody, Changed),
            ("/api/session/think", self.think, ThinkBody, ThinkingChanged),
            ("/api/session/model", self.model, ModelBody, ModelChanged),
        ]
        views: list[tuple[str, Any, type[BaseModel] | None, object]] = [
            ("/api/session/status", self.status, SessionQuery, DescribedConversation),
            ("/api/session/usage", self.usage, SessionQuery, ConversationUsage),
            ("/api/sessions", self.summaries, LastQuery, list[ListedConversation]),
            ("/api/sessions/{key:text}", self.describe, None, DescribedConversation),
            ("/api/transcripts", self.keys, LastQuery, ConversationKeys),
            ("/api/transcript/{key:text}", self.transcript, LastQuery, Transcript),
            ("/api/models", self.models, None, AvailableModels),
        ]
        self.routes = [
            *(
                Route(
                    method="POST",
                    path=path,
                    handle=handle,
                    body=body,
                    max_body_bytes=MAX_BODY_BYTES,
                    response=response,
                )
                for path, handle, body, response in changes
            ),
            *(
                Route(path=path, handle=handle, query=query, response=response)
                for path, handle, query, response in views
            ),
            Route(
                method="DELETE",
                path="/api/sessions/{key:text}",
                handle=self.delete,
                response=AboutConversation,
            ),
        ]

    async def reset(self, request: Request, body: SessionBody) -> Changed:
        """Start a conversation afresh, as /new does."""
        return _changed(body, await self._conversations.reset(body.session_key))

    async def stop(self, request: Request, body: SessionBody) -> Changed:
        """Stop a conversation's running turn, as /stop does."""
        return _changed(body, await self._conversations.stop(body.session_key))

    async def compact(self, request: Request, body: CompactBody) -> Changed:
        """Summarise a conversation's history, as /compact does."""
        said = await self._conversations.compact(body.session_key, body.instructions)
        return _changed(body, said)

    async def think(self, request: Request, body: ThinkBody) -> ThinkingChanged:
        """Set a conversation's thinking level, as /think does."""
        level = body.level.strip().lower()
        said = await self._conversations.set_thinking(body.session_key, level)
        return {**_changed(body, said), "level": level}

    async def model(self, request: Request, body: ModelBody) -> ModelChanged:
        """Choose a conversation's model, as /model does."""
        if not (body.model or body.model_id):
            raise HTTPException(400, "give model, or provider and modelId")
        name = body.model or "/".join(filter(None, (body.provider, body.model_id)))
        said = await self._conversations.set_model(body.session_key, name)
        details = await self._conversations.get(body.session_key)
        return {**_changed(body, said), "model": details.model if details else None}

    async def delete(self, request: Request) -> AboutConversation:
        """Stop a conversation's turns, and erase its transcript and the agent's history of it."""
        key = (await self._details(request.path_params["key"])).key
        await self._conversations.delete(key)
        return {"ok": True, "sessionKey": key}

    async def summaries(self, request: Request, query: LastQuery) -> list[ListedConversation]:
        """List the conversations, the latest first."""
        return [_listed(each) for each in await self._conversations.list(query.last)]

    async def keys(self, request: Request, query: LastQuery) -> ConversationKeys:
        """List the keys of the conversations, the latest first."""
        found = await self._conversations.list(query.last)
        return {"ok": True, "sessions": [each.key for each in found]}

    async def describe(self, request: Request) -> DescribedConversation:
        """Describe the conversation that the path names."""
        return await self._described(request.path_params["key"])

    async def status(self, request: Request, query: SessionQuery) -> DescribedConversation:
        """Describe the conversation that the query names."""
        return await self._described(query.session_key)

    async def usage(self, request: Request, query: SessionQuery) -> ConversationUsage:
        """Return a conversation's tokens and cost."""
        used = await self._conversations.usage(query.session_key)
        return {"ok": True, "sessionKey": query.session_key, "stats": _stats(used)}

    async def transcript(self, request: Request, query: LastQuery) -> Transcript:
        """Return the end of a conversation's transcript."""
        key = request.path_params["key"]
        rows = [_row(each) for each in await self._conversations.transcript(key, query.last)]
        return {"sessionKey": key, "count": len(rows), "entries": rows}

    async def models(self, request: Request) -> AvailableModels:
        """List the models that pi has credentials for."""
        return {"ok": True, "models": [dict(each) for each in await self._conversations.models()]}

    async def _details(self, key: str) -> ConversationDetails:
        if (details := await self._conversations.get(key)) is None:
            raise HTTPException(404, "no conversation has this key")
        return details

    async def _described(self, key: str) -> DescribedConversation:
        details = await self._details(key)
        return {
            "ok": True,
            **_listed(details),
            "model": details.model,
            "thinkingLevel": details.thinking,
            "stats": _stats(await self._conversations.usage(key)),
        }


def _changed(body: SessionBody, said: str) -> Changed:
    return {"ok": True, "sessionKey": body.session_key, "message": said}


def _stats(used: Usage) -> Stats:
    tokens = TokenCounts(
        input=used.input, output=used.output, cacheRead=used.cached, total=used.tokens
    )
    return {"tokens": tokens, "cost": used.cost}


def _listed(summary: ConversationSummary) -> ListedConversation:
    return {
        "sessionKey": summary.key,
        "messageCount": summary.messages,
        "lastActivity": round(summary.last_active * 1000),
        "isStreaming": summary.running,
    }


def _row(entry: TranscriptEntry) -> TranscriptRow:
    row = TranscriptRow(role=entry.role, text=entry.text, time=entry.time)
    if entry.message_id:
        row["id"] = entry.message_id
    if entry.kind:
        row["kind"] = entry.kind
    if entry.to:
        row["to"] = entry.to
    if entry.suppressed:
        row["suppressed"] = entry.suppressed
    return row
