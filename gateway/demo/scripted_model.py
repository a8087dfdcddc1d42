"""A stand-in for a model: an OpenAI-compatible server on loopback that follows a script."""

import json
import socket
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self

_REQUESTS_KEPT = 1000


@dataclass(frozen=True)
class Call:
    """A scripted step in which the model calls a tool."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Say:
    """A scripted step in which the model replies. ``text`` may be given as the deltas to stream."""

    text: str | Sequence[str] = ""
    calls: Sequence[Call] = ()
    pause: float = 0.0
    """Seconds before each delta."""
    until: threading.Event | None = None
    """Keep the stream open, after the text, until this is set."""
    cut: bool = False
    """Drop the connection after the text."""
    commentary: str = ""
    """A text block of its own, ahead of ``text``."""
    thinking: str = ""
    """Reasoning, sent the API's own way."""
    finish: Literal["stop", "length", "refusal"] = "stop"
    """``length`` is a reply that has reached the request's limit of tokens."""


@dataclass(frozen=True)
class Fail:
    """A scripted step in which the server answers with an HTTP error."""

    status: int
    message: str = "scripted failure"


Step = str | Call | Say | Fail


@dataclass(frozen=True)
class ModelRequest:
    """One chat completion request that pi sent to the scripted model."""

    body: Mapping[str, Any]

    def texts(self, *roles: str) -> list[str]:
        """Return the text of each message with one of these roles."""
        return [_text(each) for each in self.body["messages"] if each["role"] in roles]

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
        messages = self.body["messages"]
        start = max(index for index, each in enumerate(messages) if each["role"] == "user")
        return [_text(each) for each in messages[start:] if each["role"] == "tool"]

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def echo(request: ModelRequest) -> Step:
    return f"echo: {request.said[-1]}"


class ScriptedModel:
    """An OpenAI-compatible server on loopback, which serves during its ``with`` block.

    Each request uses up the next step given to ``expect``. When none is left, ``script`` answers.
    """

    def __init__(self, script: Callable[[ModelRequest], Step] = echo) -> None:
        self.script = script
        self.requests: deque[ModelRequest] = deque(maxlen=_REQUESTS_KEPT)
        self._expected: deque[Step] = deque()
        self._server = _Server(self._next)
        self._serving = threading.Thread(target=self._server.serve_until_closing, daemon=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def expect(self, *steps: Step) -> None:
        self._expected.extend(steps)

    def __enter__(self) -> Self:
        self._serving.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.closing.set()
        socket.create_connection(("127.0.0.1", self._server.server_port)).close()  # To wake it.
        self._serving.join()
        self._server.server_close()

    def _next(self, request: ModelRequest) -> Step:
        try:
            step = self._expected.popleft()
        except IndexError:
            step = None
        self.requests.append(request)
        return self.script(request) if step is None else step


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, next_step: Callable[[ModelRequest], Step]) -> None:
        self.next_step = next_step
        self.closing = threading.Event()
        super().__init__(("127.0.0.1", 0), _Handler)

    def serve_until_closing(self) -> None:
        while not self.closing.is_set():
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 2**16

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        step = self.server.next_step(ModelRequest(json.loads(raw)))
        if isinstance(step, Fail):
            body = json.dumps({"error": {"message": step.message}}).encode()
            self._begin(step.status, "application/json", "Content-Length", str(len(body)))
            self.wfile.write(body)
            return
        if not isinstance(step, Say):
            step = Say(step) if isinstance(step, str) else Say(calls=[step])
        self._begin(200, "text/event-stream", "Transfer-Encoding", "chunked")
        for delta in self._deltas(step):
            self._event({"choices": [{"index": 0, "delta": delta}]})
        if step.cut:
            self.close_connection = True
            return
        end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if step.calls else "stop"}
        # Four bytes to a token is near enough for pi's sense of how full the context is.
        tokens = {"prompt_tokens": len(raw) // 4, "completion_tokens": len("".join(step.text)) // 4}
        self._event({"choices": [end], "usage": tokens})
        self._chunk(b"data: [DONE]\n\n")
        self._chunk(b"")

    def _deltas(self, step: Say) -> Iterator[dict[str, Any]]:
        for piece in [step.text] if isinstance(step.text, str) else step.text:
            if step.pause:
                self.wfile.flush()
                self.server.closing.wait(step.pause)
            yield {"role": "assistant", "content": piece}
        if step.until:
            self.wfile.flush()
            while not step.until.wait(0.05) and not self.server.closing.is_set():
                pass
        for index, call in enumerate(step.calls):
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            id = f"call_{uuid.uuid4().hex[:12]}"
            yield {
                "tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]
            }

    def _begin(self, status: int, content_type: str, header: str, value: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header(header, value)
        self.end_headers()

    def _event(self, record: Mapping[str, Any]) -> None:
        self._chunk(f"data: {json.dumps(record)}\n\n".encode())

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
