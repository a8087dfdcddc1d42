"""pi's RPC protocol: bytes in, typed events out."""

import json
from dataclasses import dataclass, field
from typing import Any

from .messages import Usage, well_formed

MAX_LINE_BYTES = 256 * 2**20

Json = dict[str, Any]

# These repeat what other events or a response report, so they are not worth parsing.
_ECHOES = (
    b'{"type":"agent_end"',
    b'{"type":"turn_end"',
    b'{"type":"message_start"',
    b'{"type":"bash_execution_update"',
)
_BETWEEN_BLOCKS = "\n\n"
_DIALOGS = frozenset({"select", "confirm", "input", "editor"})


class ProtocolError(Exception):
    """Raised when pi's output cannot be decoded any further."""


@dataclass(frozen=True, slots=True)
class Response:
    """pi's answer to the command with this id."""

    id: str
    error: str | None
    data: Json


@dataclass(frozen=True, slots=True)
class TextDelta:
    """More text of the message that the model is writing."""

    text: str


@dataclass(frozen=True, slots=True)
class Streaming:
    """The model is at work on something other than text, such as a thought or a tool call."""


@dataclass(frozen=True, slots=True)
class UserMessage:
    """A prompt or steering message that has entered the history."""

    text: str


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    """One finished model call. A blank line separates the blocks of its text."""

    text: str
    stop_reason: str
    error: str
    model: str
    usage: Usage
    commentary: str = ""
    """What the model marked as a remark on its work, as OpenAI's do. It is not in ``text``."""

    @property
    def is_answer(self) -> bool:
        """Whether the model ended here, having finished or reached its limit of tokens."""
        return self.stop_reason in ("stop", "length")

    @property
    def is_cut_off(self) -> bool:
        return self.stop_reason == "length"

    @property
    def calls_tool(self) -> bool:
        return self.stop_reason == "toolUse"

    @property
    def failed(self) -> bool:
        return self.stop_reason == "error"

    @property
    def aborted(self) -> bool:
        return self.stop_reason == "aborted"


@dataclass(frozen=True, slots=True)
class ToolStart:
    """The model has called a tool, which may yet be blocked."""

    call_id: str
    name: str
    arguments: Any = None


@dataclass(frozen=True, slots=True)
class ToolEnd:
    """A tool call has ended."""

    call_id: str
    name: str
    failed: bool
    result_hash: int = 0
    output: str = field(default="", compare=False)
    """The text of its result."""


@dataclass(frozen=True, slots=True)
class Dialog:
    """An extension's question. pi waits until it is answered or cancelled."""

    id: str
    method: str
    title: str
    fields: Json


@dataclass(frozen=True, slots=True)
class ModelCall:
    """pi is about to ask the model."""


@dataclass(frozen=True, slots=True)
class Notice:
    """An extension's notification or displayed message, or pi's report that one has failed."""

    text: str
    is_problem: bool = False
    ends_command: bool = False
    """It is the error with which the handler of an extension's command has ended."""


@dataclass(frozen=True, slots=True)
class Retry:
    """A model call failed, and pi tries again after so many seconds."""

    attempt: int
    attempts: int
    seconds: float
    error: str


@dataclass(frozen=True, slots=True)
class CompactionStart:
    """pi has begun to summarise the history. On ``overflow``, the last call did not fit."""

    overflow: bool


@dataclass(frozen=True, slots=True)
class CompactionEnd:
    """The summary is done. If ``will_retry``, the last model call is made again."""

    will_retry: bool
    usage: Usage


@dataclass(frozen=True, slots=True)
class Settled:
    """The end of a prompt. ``agent_end`` is not, since retries and compaction can follow it."""

    aborted: bool


PiEvent = (
    Response
    | TextDelta
    | Streaming
    | UserMessage
    | AssistantMessage
    | ToolStart
    | ToolEnd
    | Dialog
    | ModelCall
    | Notice
    | Retry
    | CompactionStart
    | CompactionEnd
    | Settled
)


def encode(record: Json) -> bytes:
    """Return a command as the line of JSON that pi reads."""
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


class DeltaJoiner:
    """Rejoins a character that straddles two deltas, since providers cut text by UTF-16 unit.

    Between calls it holds at most the first half of one surrogate pair.
    """

    def __init__(self) -> None:
        self._half_character = ""

    def feed(self, text: str) -> str:
        text, self._half_character = self._half_character + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half_character = text[:-1], text[-1]
        return well_formed(text)


class Decoder:
    """Turns one pi's output into events, keeping an unfinished line until the rest arrives.

    It splits on LF alone, since U+2028 and other separators appear unescaped inside records.
    """

    def __init__(self) -> None:
        self._partial = bytearray()
        self._deltas = DeltaJoiner()
        self._block: int | None = None
        """The index of the block that the last text of this message belonged to."""

    def feed(self, data: bytes) -> list[PiEvent]:
        """Return the events that these bytes complete. Raises ProtocolError for a huge line."""
        *lines, rest = data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > MAX_LINE_BYTES:
            raise ProtocolError(f"pi wrote a line of over {MAX_LINE_BYTES >> 20} MB")
        return [event for line in lines if (event := self._line(line))]

    def _line(self, line: bytes) -> PiEvent | None:
        if line.startswith(_ECHOES):
            return None
        try:
            return self.event(json.loads(line.decode(errors="replace")))
        except (ValueError, RecursionError):
            return None  # An extension's child process can write anything to pi's stdout.

    def event(self, record: Json) -> PiEvent | None:
        """Return the event in a parsed record, or None if it is malformed or of no interest."""
        try:
            return self._event(record)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return None

    def _event(self, record: Json) -> PiEvent | None:
        match record["type"]:
            case "message_update":
                update = record["assistantMessageEvent"]
                if update["type"] == "text_delta":
                    return self._delta(update["delta"], update.get("contentIndex", 0))
            case "streaming":
                return Streaming()
            case "message_end":
                self._deltas, self._block = DeltaJoiner(), None
                return _message(record["message"])
            case "response":
                error = None if record["success"] else well_formed(record.get("error") or "refused")
                return Response(record.get("id", ""), error, record.get("data") or {})
            case "tool_execution_start":
                return ToolStart(
                    record["toolCallId"], well_formed(record["toolName"]), record.get("args")
                )
            case "turn_start":
                return ModelCall()
            case "extension_ui_request" if record["method"] == "notify":
                is_problem = record.get("notifyType") in ("warning", "error")
                return Notice(str(record["message"]), is_problem)
            case "extension_error" if record["event"] == "command":
                return Notice(str(record["error"]), is_problem=True, ends_command=True)
            case "extension_error":
                text = "the extension {extensionPath} failed in {event}: {error}".format_map(record)
                return Notice(text, is_problem=True)
            case "tool_execution_end":
                return _tool_end(record)
            case "extension_ui_request" if record["method"] in _DIALOGS:
                title = well_formed(str(record.get("title", "")))
                return Dialog(record["id"], record["method"], title, record)
            case "auto_retry_start":
                error = well_formed(record.get("errorMessage", ""))
                seconds = record["delayMs"] / 1000
                return Retry(record["attempt"], record["maxAttempts"], seconds, error)
            case "compaction_start":
                return CompactionStart(record.get("reason") == "overflow")
            case "compaction_end":
                usage = usage_of(record.get("result") or {})
                return CompactionEnd(bool(record.get("willRetry")), usage)
            case "agent_settled":
                return Settled(bool(record.get("aborted")))
        return None

    def _delta(self, text: str, block: int) -> TextDelta:
        if text:
            is_new_block, self._block = self._block not in (None, block), block
            text = _BETWEEN_BLOCKS + text if is_new_block else text
        return TextDelta(self._deltas.feed(text))


def usage_of(record: Json) -> Usage:
    """Return the usage that pi attached to a message or a compaction."""
    usage = record.get("usage") or {}
    return Usage(
        (usage.get("input") or 0) + (usage.get("cacheWrite") or 0),
        usage.get("output") or 0,
        usage.get("cacheRead") or 0,
        (usage.get("cost") or {}).get("total") or 0.0,
    )


def _message(message: Json) -> UserMessage | AssistantMessage | Notice | None:
    if message["role"] == "custom" and message.get("display"):
        return Notice(_text(message["content"]))
    if message["role"] == "user":
        return UserMessage(_text(message["content"]))
    return assistant_message(message) if message["role"] == "assistant" else None


def _text(content: str | list[Json], *, commentary: bool = False) -> str:
    if isinstance(content, str):
        return "" if commentary else well_formed(content)
    blocks = [each for each in content if each["type"] == "text" and each["text"]]
    wanted = [each["text"] for each in blocks if _is_commentary(each) == commentary]
    return well_formed(_BETWEEN_BLOCKS.join(wanted))


def _is_commentary(block: Json) -> bool:
    return '"phase":"commentary"' in (block.get("textSignature") or "")


def assistant_message(message: Json) -> AssistantMessage:
    error = well_formed(message.get("errorMessage") or "")
    if message.get("rawStopReason") == "refusal":  # Anthropic's explanation may be any text.
        error = f"refusal: {error}"
    return AssistantMessage(
        _text(message["content"]),
        message.get("stopReason", "stop"),
        error,
        f"{message.get('provider')}/{message.get('model')}",
        usage_of(message),
        _text(message["content"], commentary=True),
    )


def sees_pictures(model: Json) -> bool:
    """Return False if one of pi's models is known to take no pictures."""
    kinds = model.get("input")
    return not isinstance(kinds, list) or "image" in kinds


def context_window(model: Json) -> int:
    """Return the size in tokens of the context of one of pi's models, or 0 if it gives none."""
    window = model.get("contextWindow")
    return max(0, window) if isinstance(window, int) else 0


def _tool_end(record: Json) -> ToolEnd:
    content = (record.get("result") or {}).get("content")
    blocks = [each for each in content if isinstance(each, dict)] if type(content) is list else []
    output = "\n".join(str(each["text"]) for each in blocks if "text" in each)
    name, failed = well_formed(record["toolName"]), bool(record.get("isError"))
    return ToolEnd(record["toolCallId"], name, failed, hash(str(content)), output)
