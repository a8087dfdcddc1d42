"""A stand-in for a model: a server on loopback that follows a script, in three providers' APIs."""

import json
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from .anthropic_messages import MessagesStream
from .openai_chat import ChatStream
from .openai_responses import ResponsesStream
from .steps import Call, Fail, ModelRequest, Say, Step
from .stream import Block, Events, ReplyStream, new_id

__all__ = ["Call", "Fail", "ModelRequest", "Say", "ScriptedModel"]

_REQUESTS_KEPT = 1000
_APIS: dict[str, type[ReplyStream]] = {"messages": MessagesStream, "responses": ResponsesStream}
"""By the last part of the request's path. Any other path gets chat completions."""


def echo(request: ModelRequest) -> Step:
    return f"echo: {request.said[-1]}"


class ScriptedModel:
    """A model's server on loopback, which serves during its ``with`` block.

    It speaks OpenAI's chat completions and Responses APIs and Anthropic's Messages API at ``url``.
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
        api = _APIS.get(urlsplit(self.path).path.rpartition("/")[2], ChatStream)
        request, request_id = ModelRequest(json.loads(raw)), new_id("req_")
        headers = {api.request_id_header: request_id}
        step = self.server.next_step(request)
        if isinstance(step, Fail):
            body = json.dumps(api.error_body(step, request_id)) if step.body is None else step.body
            self._send_error(step.status, body.encode(), headers)
            return
        if not isinstance(step, Say):
            step = Say(step) if isinstance(step, str) else Say(calls=[step])
        self._begin(200, "text/event-stream", headers | {"Transfer-Encoding": "chunked"})
        self._send_reply(step, api(step, request.body, len(raw), request_id))

    def _send_error(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        kind = {b"{": "application/json", b"[": "application/json", b"<": "text/html"}
        length = {"Content-Length": str(len(body))}
        self._begin(status, kind.get(body[:1], "text/plain"), headers | length)
        self.wfile.write(body)

    def _send_reply(self, step: Say, stream: ReplyStream) -> None:
        self._send(stream.start())
        for block, delta in _deltas(step):
            if step.pause:
                self.wfile.flush()
                self.server.closing.wait(step.pause)
            self._send(stream.add(block, delta))
        if step.until:
            self.wfile.flush()
            while not step.until.wait(0.05) and not self.server.closing.is_set():
                pass
        if step.cut:
            self.close_connection = True
            return
        self._send(stream.fail(step.error) if step.error else stream.end())
        self._chunk(b"")

    def _begin(self, status: int, content_type: str, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, events: Events) -> None:
        for event in events:
            self._chunk(event.encode())

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _deltas(step: Say) -> Iterator[tuple[Block, str]]:
    if step.thinking:
        yield "thinking", step.thinking
    if step.commentary:
        yield "commentary", step.commentary
    for piece in [step.text] if isinstance(step.text, str) else step.text:
        yield "text", piece
