"""What a script is made of: the requests that it reads, and the steps that it answers with."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    """A scripted step in which the model calls a tool."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Fail:
    """A scripted step in which the server answers with an HTTP error, in the API's own shape."""

    status: int
    message: str = "scripted failure"
    body: str | None = None
    """Sent as it is, in place of that shape: another provider's JSON, or a proxy's HTML page."""


@dataclass(frozen=True)
class Say:
    """A scripted step in which the model replies. ``text`` may be given as the deltas to stream."""

    text: str | Sequence[str] = ""
    calls: Sequence[Call] = ()
    pause: float = 0.0
    """Seconds before each delta."""
    until: threading.Event | None = None
    """Keep the stream open, after the text, until this is set. With no text, the model hangs."""
    cut: bool = False
    """Drop the connection after the text."""
    commentary: str = ""
    """A text block of its own, ahead of ``text``. Chat completions can only make it a paragraph."""
    thinking: str = ""
    """Reasoning, sent the API's own way."""
    finish: Literal["stop", "length", "refusal"] = "stop"
    """``length`` is a reply that has reached the request's limit of tokens."""
    error: Fail | None = None
    """End the stream, after the text, with the API's event for this error."""
    cache_read: int = 0
    """Tokens to report as read from the prompt cache, on top of the request's own."""
    cache_write: int = 0
    """Tokens to report as written to the prompt cache, on top of the request's own."""


Step = str | Call | Say | Fail


@dataclass(frozen=True)
class ModelRequest:
    """One request that pi sent to the scripted model. Only ``body`` depends on the API."""

    body: Mapping[str, Any]

    def texts(self, *roles: str) -> list[str]:
        """Return the text of each message with one of these roles. A tool's result is ``tool``."""
        return [text for role, text in _messages(self.body) if role in roles]

    @property
    def system(self) -> str:
        return "\n".join(self.texts("system", "developer"))

    @property
    def said(self) -> list[str]:
        """The person's messages, without the gateway's header line."""
        return [t.partition("\n")[2] if t.startswith("[") else t for t in self.texts("user")]

    @property
    def results(self) -> list[str]:
        """The tool results since the person's last message."""
        messages = list(_messages(self.body))
        start = max(index for index, (role, _) in enumerate(messages) if role == "user")
        return [text for role, text in messages[start:] if role == "tool"]

    @property
    def tools(self) -> list[str]:
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]


def _messages(body: Json) -> Iterator[tuple[str, str]]:
    """Yield the role and text of each message, as chat completions would divide them."""
    if system := body.get("system") or body.get("instructions"):
        yield "system", _text(system)
    if isinstance(items := body.get("input", ()), str):
        items = [{"role": "user", "content": items}]
    for role, run in groupby(items, _role_of_item):
        texts = [_text(item.get("content") or item.get("output")) for item in run]
        # The Responses API has an item for each block of the model's reply.
        for text in ["".join(texts)] if role == "assistant" else texts:
            yield role, text
    for message in body.get("messages", ()):
        # The Messages API has tool results as blocks of a user's message.
        blocks = content if isinstance(content := message.get("content"), list) else []
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for result in results:
            yield "tool", _text(result.get("content"))
        if not results or len(results) < len(blocks):
            yield message["role"], _text(content)


def _role_of_item(item: Json) -> str:
    return "tool" if "output" in item else str(item.get("role", "assistant"))


def _text(content: str | Sequence[Json] | None) -> str:
    return (
        content if isinstance(content, str) else "".join(p.get("text", "") for p in content or ())
    )
