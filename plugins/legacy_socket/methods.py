"""The methods that show and change conversations.

The payloads are this protocol's own. They stay as they are even if the HTTP API's grow.
"""

from collections.abc import Awaitable, Callable

from pydantic import BaseModel, ConfigDict, Field

from ...core import MAIN_SESSION, ConversationDetails, Conversations, ConversationSummary, Usage
from .frames import CallRefused, Json, Key, validate

DEFAULT_SESSION = "agent:main:webchat:default"
MAX_LISTED = 10_000


class _Target(BaseModel):
    # A misspelt sessionKey that was ignored would change the wrong conversation.
    model_config = ConfigDict(extra="forbid")

    key: Key = Field(default=DEFAULT_SESSION, alias="sessionKey")


class _Compaction(_Target):
    instructions: str = Field(default="", max_length=1_000_000)


async def _abort(conversations: Conversations, params: Json) -> Json:
    key = validate(_Target, params).key
    return {"ok": True, "sessionKey": key, "message": await conversations.stop(key)}


async def _compact(conversations: Conversations, params: Json) -> Json:
    asked = validate(_Compaction, params)
    said = await conversations.compact(asked.key, asked.instructions)
    return {"ok": True, "sessionKey": asked.key, "message": said}


async def _history(conversations: Conversations, params: Json) -> Json:
    key = _key_in(params, DEFAULT_SESSION)
    messages = [
        {"role": entry.role, "content": entry.text, "time": entry.time}
        for entry in await conversations.transcript(key, _last_in(params))
        if not entry.suppressed
    ]
    return {"sessionKey": key, "count": len(messages), "messages": messages}


async def _list(conversations: Conversations, params: Json) -> list[Json]:
    return [_summary(each) for each in await conversations.list(_last_in(params))]


async def _get(conversations: Conversations, params: Json) -> Json:
    details = await _details(conversations, params)
    return {
        "ok": True,
        **_summary(details),
        "model": details.model,
        "thinkingLevel": details.thinking,
        "stats": _stats(await conversations.usage(details.key)),
    }


async def _delete(conversations: Conversations, params: Json) -> Json:
    key = (await _details(conversations, params)).key
    await conversations.delete(key)
    return {"ok": True, "sessionKey": key}


async def _usage(conversations: Conversations, params: Json) -> Json:
    key = _key_in(params, MAIN_SESSION)
    return {"ok": True, "sessionKey": key, "stats": _stats(await conversations.usage(key))}


async def _models(conversations: Conversations, params: Json) -> Json:
    return {"ok": True, "models": [dict(each) for each in await conversations.models()]}


CONVERSATION_METHODS: dict[str, Callable[[Conversations, Json], Awaitable[object]]] = {
    "chat.abort": _abort,
    "chat.history": _history,
    "sessions.list": _list,
    "sessions.get": _get,
    "sessions.delete": _delete,
    "sessions.compact": _compact,
    "usage.status": _usage,
    "models.list": _models,
}


async def _details(conversations: Conversations, params: Json) -> ConversationDetails:
    if (details := await conversations.get(_key_in(params))) is None:
        raise CallRefused("no conversation has this key")
    return details


def _key_in(params: Json, default: str = "") -> str:
    key = params.get("sessionKey", default)
    if not (key and isinstance(key, str)):
        raise CallRefused("params.sessionKey is missing or malformed")
    try:
        key.encode()
    except UnicodeError:
        raise CallRefused("params hold half a surrogate pair") from None
    return key


def _last_in(params: Json) -> int:
    last = str(params.get("last", 100))
    if not (last.isascii() and last.isdigit() and len(last) < 10):
        raise CallRefused("last must be a whole number")
    return min(int(last), MAX_LISTED)


def _summary(summary: ConversationSummary) -> Json:
    return {
        "sessionKey": summary.key,
        "messageCount": summary.messages,
        "lastActivity": round(summary.last_active * 1000),
        "isStreaming": summary.running,
    }


def _stats(used: Usage) -> Json:
    tokens = {"input": used.input, "output": used.output, "cacheRead": used.cached}
    return {"tokens": tokens | {"total": used.tokens}, "cost": used.cost}
