"""OpenAI's chat completions, which most other providers and local servers speak too."""

import json
import time
import uuid

from .steps import Call, Fail, Json, Say
from .stream import Events, ReplyStream, event, new_id

_ERRORS = {
    401: ("invalid_request_error", "invalid_api_key"),
    404: ("invalid_request_error", "model_not_found"),
    429: ("requests", "rate_limit_exceeded"),
}
_FINISH_REASONS = {"length": "length", "refusal": "content_filter"}


class ChatStream(ReplyStream):
    """A reply as ``chat.completion.chunk`` objects. It has one text, so blocks have no events."""

    def __init__(self, step: Say, request: Json, request_bytes: int, request_id: str) -> None:
        super().__init__(step, request, request_bytes, request_id)
        self._calls = 0
        self._head = {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": request.get("model"),
        }

    @staticmethod
    def error_body(failure: Fail, request_id: str) -> Json:
        usual = "server_error" if failure.status >= 500 else "invalid_request_error"
        kind, code = _ERRORS.get(failure.status, (usual, None))
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}

    def start(self) -> Events:
        yield self._chunk({"role": "assistant", "content": ""})

    def open_block(self) -> Events:
        if self.block == "text" and self.step.commentary:
            yield from self.delta("\n\n")

    def delta(self, text: str) -> Events:
        # OpenAI sends no reasoning here. The field is that of DeepSeek and llama.cpp.
        yield self._chunk({"reasoning_content" if self.block == "thinking" else "content": text})

    def close_block(self) -> Events:
        yield from ()

    def call(self, call: Call) -> Events:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        made = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
        yield self._chunk({"tool_calls": [{"index": self._calls, **made}]})
        self._calls += 1

    def stop(self) -> Events:
        step = self.step
        usual = "tool_calls" if step.calls else "stop"
        yield self._chunk({}, _FINISH_REASONS.get(step.finish, usual))
        usage = usage_of(self, "prompt_tokens", "completion_tokens")
        yield event({**self._head, "choices": [], "usage": usage})
        yield event("[DONE]")

    def fail(self, failure: Fail) -> Events:
        yield event(failure.body or self.error_body(failure, self.request_id))

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event({**self._head, "choices": [choice]})


def usage_of(reply: ReplyStream, read: str, written: str) -> Json:
    """Return a reply's usage in OpenAI's shape, whose two APIs differ only in these two names."""
    step = reply.step
    prompt = reply.input_tokens + step.cache_read + step.cache_write
    return {
        read: prompt,
        f"{read}_details": {
            "cached_tokens": step.cache_read,
            "cache_write_tokens": step.cache_write,
        },
        written: reply.output_tokens,
        f"{written}_details": {"reasoning_tokens": reply.thinking_tokens},
        "total_tokens": prompt + reply.output_tokens,
    }
