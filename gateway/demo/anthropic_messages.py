"""Anthropic's Messages API."""

import json

from .steps import Call, Fail, Json
from .stream import Events, ReplyStream, event, new_id

_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_STOP_REASONS = {"length": "max_tokens", "refusal": "refusal"}


class MessagesStream(ReplyStream):
    """A reply as a message's numbered content blocks."""

    request_id_header = "request-id"
    _index = 0

    @staticmethod
    def error_body(failure: Fail, request_id: str) -> Json:
        usual = "api_error" if failure.status >= 500 else "invalid_request_error"
        error = {"type": _ERRORS.get(failure.status, usual), "message": failure.message}
        return {"type": "error", "error": error, "request_id": request_id}

    def start(self) -> Events:
        message: Json = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.request.get("model"),
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": self._usage(output_tokens=1),
        }
        yield _event("message_start", message=message)
        yield _event("ping")

    def open_block(self) -> Events:
        if self.block == "thinking":
            yield self._open(type="thinking", thinking="", signature="")
        else:
            yield self._open(type="text", text="")

    def delta(self, text: str) -> Events:
        if self.block == "thinking":
            yield self._delta(type="thinking_delta", thinking=text)
        else:
            yield self._delta(type="text_delta", text=text)

    def close_block(self) -> Events:
        if self.block == "thinking":
            yield self._delta(type="signature_delta", signature=new_id(""))
        yield self._close()

    def call(self, call: Call) -> Events:
        yield self._open(type="tool_use", id=new_id("toolu_"), name=call.name, input={})
        yield self._delta(type="input_json_delta", partial_json=json.dumps(call.arguments))
        yield self._close()

    def stop(self) -> Events:
        reason = _STOP_REASONS.get(self.step.finish, "tool_use" if self.step.calls else "end_turn")
        delta = {"stop_reason": reason, "stop_sequence": None}
        yield _event("message_delta", delta=delta, usage=self._usage(self.output_tokens))
        yield _event("message_stop")

    def fail(self, failure: Fail) -> Events:
        yield event(failure.body or self.error_body(failure, self.request_id), "error")

    def _usage(self, output_tokens: int) -> Json:
        return {
            "input_tokens": self.input_tokens,
            "cache_creation_input_tokens": self.step.cache_write,
            "cache_read_input_tokens": self.step.cache_read,
            "output_tokens": output_tokens,
        }

    def _open(self, **block: object) -> str:
        return _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, **delta: object) -> str:
        return _event("content_block_delta", index=self._index, delta=delta)

    def _close(self) -> str:
        self._index += 1
        return _event("content_block_stop", index=self._index - 1)


def _event(name: str, **fields: object) -> str:
    return event({"type": name, **fields}, name)
