"""The frames, and a turn's events as frames."""

import json
from typing import Any, Literal

from pydantic import BaseModel

from ....core import Result
from ....core.events import Asked, Delta, Event, Reset, Said, Status, ToolDone, ToolUse
from ..bodies import Key
from ..serializers import result_fields

Json = dict[str, Any]


class Call(BaseModel):
    type: Literal["req"]
    id: Key | int
    method: Key
    params: Json | None = None


def response(id: object, payload: object) -> str:
    return json.dumps({"type": "res", "id": id, "ok": True, "payload": payload})


def refusal(id: object, error: str) -> str:
    return json.dumps({"type": "res", "id": id, "ok": False, "error": error})


def event(name: str, payload: object) -> str:
    return json.dumps({"type": "event", "event": name, "payload": payload})


def events_for(happened: Event) -> list[tuple[str, Json]]:
    """``agent`` events have pi's shapes, but only hold what the hooks have let through."""
    match happened:
        case Delta(text):
            update = {"type": "text_delta", "delta": text}
            return [("agent", {"type": "message_update", "assistantMessageEvent": update})]
        case ToolUse(name):
            return [("agent", {"type": "tool_execution_start", "toolName": name})]
        case ToolDone(name, failed):
            return [("agent", {"type": "tool_execution_end", "toolName": name, "isError": failed})]
        case Reset():
            return [("chat.reset", {})]
        case Status(kind, text):
            return [("chat.status", {"kind": kind, "text": text})]
        case Said(text, options) | Asked(text, options):
            offered = {"options": options} if options else {}
            return [("chat.reply", {"text": text, "images": [], **offered})]
        case Result():
            return [("chat.typing", {"typing": False}), ("chat.done", result_fields(happened))]
