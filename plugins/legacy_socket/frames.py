"""Reading and writing the protocol's frames, and a turn's events as frames."""

import json
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from ...core import Asked, Delta, Event, Reset, Result, Said, Status, ToolDone, ToolUse, faults_in

Json = dict[str, Any]
Key = Annotated[str, Field(min_length=1, max_length=256)]
M = TypeVar("M", bound=BaseModel)


class CallRefused(Exception):
    """A call is not carried out. The text is sent to the client as the error."""


class Call(BaseModel):
    """A request from the client. Its response repeats the id."""

    type: Literal["req"]
    id: Key | int
    method: Key
    params: Json | None = None


def parse(raw: str | bytes) -> Json:
    """Parse a frame. Raises CallRefused unless it is a JSON object."""
    try:
        frame = json.loads(raw, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise CallRefused(f"the body is not JSON: {error}") from None
    if not isinstance(frame, dict):
        raise CallRefused("expected a JSON object")
    return frame


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def validate(model: type[M], fields: Json) -> M:
    """Build a model from a frame or its params. Raises CallRefused with the first few faults."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise CallRefused(faults_in(error)) from None


def response(id: object, payload: object) -> str:
    """Return the frame that answers a call."""
    return json.dumps({"type": "res", "id": id, "ok": True, "payload": payload})


def refusal(id: object, error: str) -> str:
    """Return the frame that refuses a call."""
    return json.dumps({"type": "res", "id": id, "ok": False, "error": error})


def event(name: str, payload: object) -> str:
    """Return a frame that answers no call."""
    return json.dumps({"type": "event", "event": name, "payload": payload})


def events_for(happened: Event) -> list[tuple[str, Json]]:
    """Return the names and payloads of the frames for one of a turn's events.

    The ``agent`` events have pi's shapes, but hold only what the hooks have let through.
    """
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
            return [("chat.typing", {"typing": False}), ("chat.done", _outcome(happened))]


def _outcome(result: Result) -> Json:
    return {
        "ok": result.outcome != "failed",
        "id": result.id,
        "outcome": result.outcome,
        "reply": "\n\n".join(result.messages),
        "messages": result.messages,
        "sessionKey": result.session_key,
        "duration": round(result.seconds * 1000),
        **({"error": result.error} if result.error else {}),
    }
