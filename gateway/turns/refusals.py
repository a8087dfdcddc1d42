"""The calls that owners have refused for a request, kept for when a crash or /retry repeats it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from ...core import Message, ToolCall
from ...core.approvals import shell_command
from ...core.questions import is_refusal
from ..base.errors import StoreDamaged
from ..base.retry import retry_while_unavailable
from ..store import Store
from .state import TurnState

_SPACE = "refusals"
_LONGEST_CALL = 300
_REFUSED = "An owner refused this call. Do not work around it"
_SET_ASIDE = "This call did not run. Asked to approve it, an owner wrote this instead:"


def for_model(words: str) -> str:
    """Return what the model is told of a refusal, given what the owner has typed, if anything."""
    if not words:
        return f"{_REFUSED}."
    if is_refusal(words):
        return f"{_REFUSED}, except as they say: {words}"
    return f"{_SET_ASIDE} {words}"


def was_refused(error: str) -> bool:
    """Return whether a tool's error is one that ``for_model`` has worded."""
    return error.startswith((_REFUSED, _SET_ASIDE))


async def note(store: Store, turn: TurnState, call: ToolCall, words: str) -> None:
    shown = f"{call.name} {_arguments(call)}"[:_LONGEST_CALL]
    value: JsonValue = [turn.message.id, turn.progress.reruns, shown, words]
    await retry_while_unavailable(store.put, _SPACE, _key(turn, call), value)


async def from_earlier_run(store: Store, turn: TurnState, call: ToolCall) -> str | None:
    """Return what to tell the model, if this call was refused before the request began again."""
    if _is_repeat(turn):
        match await retry_while_unavailable(store.get, _SPACE, _key(turn, call)):
            case [id, run, _, str(words)] if (id, run) != (turn.message.id, turn.progress.reruns):
                return for_model(words) if not words or is_refusal(words) else None
    return None


async def with_earlier_reasons(store: Store, turn: TurnState, prompt: Message) -> Message:
    """Add what owners wrote to an earlier run of the request, which the history may have lost."""
    if not _is_repeat(turn):
        return prompt
    notes = []
    for value in (await retry_while_unavailable(store.scan, _SPACE, _prefix(turn))).values():
        match value:
            case [_, _, str(call), str(words)] if words:
                notes.append(f"(In an earlier try you asked for: {call}\n{for_model(words)})")
    return replace(prompt, text="\n\n".join([prompt.text, *notes]))


async def prune(store: Store) -> None:
    """Forget the refusals of requests that cannot run again."""
    for key, value in (await store.scan(_SPACE)).items():
        match value:
            case [str(id), *_] if await _may_run_again(store, id, key):
                continue
        await store.remove(_SPACE, key)


async def _may_run_again(store: Store, message_id: str, key: str) -> bool:
    if not (message := await store.message(message_id)):
        return False
    if not await store.result(message_id):
        return True
    with suppress(StoreDamaged):
        unfinished = (await store.conversation(message.session_key)).unfinished
        return unfinished is not None and key.startswith(_digest(unfinished.message_id))
    return False


def _request_id(turn: TurnState) -> str:
    """Return the id of the message that the agent works on, which for /retry is an earlier one."""
    return (turn.request or turn.message).id


def _is_repeat(turn: TurnState) -> bool:
    return turn.progress.reruns > 0 or _request_id(turn) != turn.message.id


def _arguments(call: ToolCall) -> str:
    return shell_command(call) or json.dumps(call.arguments, ensure_ascii=False, sort_keys=True)


def _prefix(turn: TurnState) -> str:
    return f"{_digest(_request_id(turn))}/"


def _key(turn: TurnState, call: ToolCall) -> str:
    return _prefix(turn) + _digest(f"{call.name} {_arguments(call)}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
