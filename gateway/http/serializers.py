"""A turn's result and events, as JSON."""

from typing import Any

from ...core import Asked, Delta, Event, Reset, Result, Said, Status, ToolDone, ToolUse


def result_fields(result: Result) -> dict[str, Any]:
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


def event_objects(event: Event) -> list[dict[str, Any]]:
    match event:
        case Delta(text):
            return [{"type": "delta", "text": text}]
        case Reset():
            return [{"type": "reset"}]
        case Said(text, options):
            return [{"type": "message", "text": text, **({"options": options} if options else {})}]
        case Asked(text, options):
            return [{"type": "question", "text": text, "options": options}]
        case Status(kind, text, data):
            return [
                {"type": "status", "kind": kind, "text": text, **({"data": data} if data else {})}
            ]
        case ToolUse(name, label):
            return [{"type": "tool", "name": name, "label": label}]
        case ToolDone(name, failed):
            return [{"type": "tool_end", "name": name, "isError": failed}]
        case Result():
            failure = [{"type": "error", "error": event.error}] if event.outcome == "failed" else []
            return [*failure, {"type": "done", **result_fields(event)}]
