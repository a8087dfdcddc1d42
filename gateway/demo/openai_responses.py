"""OpenAI's Responses API."""

import json
import time
from itertools import count

from .openai_chat import ChatStream, usage_of
from .steps import Call, Fail, Json, Say
from .stream import Events, ReplyStream, event, new_id

_INCOMPLETE_REASONS = {"length": "max_output_tokens", "refusal": "content_filter"}


class ResponsesStream(ReplyStream):
    """A reply as a response's output items: one for each block and each call."""

    error_body = staticmethod(ChatStream.error_body)

    def __init__(self, step: Say, request: Json, request_bytes: int, request_id: str) -> None:
        super().__init__(step, request, request_bytes, request_id)
        self._sequence = count()
        self._output: list[Json] = []
        self._item: Json = {}
        self._text = ""
        self._head = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": request.get("model"),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": request.get("tools", []),
        }

    def start(self) -> Events:
        yield self._response("created", status="in_progress")
        yield self._response("in_progress")

    def open_block(self) -> Events:
        self._text = ""
        if self.block == "thinking":
            yield self._open(id=new_id("rs_"), type="reasoning", summary=[])
            yield self._of_part("reasoning_summary_part.added", part=self._part())
            return
        # What the model says on its way to a tool is commentary too.
        is_final = self.block == "text" and not self.step.calls
        yield self._open(
            id=new_id("msg_"),
            type="message",
            role="assistant",
            status="in_progress",
            phase="final_answer" if is_final else "commentary",
            content=[],
        )
        yield self._of_part("content_part.added", part=self._part())

    def delta(self, text: str) -> Events:
        self._text += text
        if self.block == "thinking":
            yield self._of_part("reasoning_summary_text.delta", delta=text)
        else:
            yield self._of_part("output_text.delta", delta=text, logprobs=[])

    def close_block(self) -> Events:
        part = self._part()
        if self.block == "thinking":
            yield self._of_part("reasoning_summary_text.done", text=self._text)
            yield self._of_part("reasoning_summary_part.done", part=part)
            yield self._close(summary=[part], encrypted_content=new_id(""))
            return
        is_whole = self.block == "commentary" or self.step.finish == "stop"
        yield self._of_part("output_text.done", text=self._text, logprobs=[])
        yield self._of_part("content_part.done", part=part)
        yield self._close(content=[part], status="completed" if is_whole else "incomplete")

    def call(self, call: Call) -> Events:
        arguments = json.dumps(call.arguments)
        yield self._open(
            id=new_id("fc_"),
            type="function_call",
            status="in_progress",
            call_id=new_id("call_"),
            name=call.name,
            arguments="",
        )
        yield self._of_item("function_call_arguments.delta", delta=arguments)
        yield self._of_item("function_call_arguments.done", arguments=arguments)
        yield self._close(arguments=arguments, status="completed")

    def stop(self) -> Events:
        step, usage = self.step, usage_of(self, "input_tokens", "output_tokens")
        if reason := _INCOMPLETE_REASONS.get(step.finish):
            yield self._response("incomplete", usage=usage, incomplete_details={"reason": reason})
        else:
            yield self._response("completed", usage=usage)

    def fail(self, failure: Fail) -> Events:
        if failure.body:
            yield event(failure.body, "error")
            return
        usual = "server_error" if failure.status >= 500 else "invalid_prompt"
        code = "rate_limit_exceeded" if failure.status == 429 else usual
        yield self._response("failed", error={"code": code, "message": failure.message})

    def _part(self) -> Json:
        if self.block == "thinking":
            return {"type": "summary_text", "text": self._text}
        return {"type": "output_text", "text": self._text, "annotations": []}

    def _open(self, **item: object) -> str:
        self._item = item
        return self._event("output_item.added", output_index=len(self._output), item=item)

    def _close(self, **changes: object) -> str:
        self._output.append(item := {**self._item, **changes})
        return self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _of_part(self, name: str, **fields: object) -> str:
        index = "summary_index" if self.block == "thinking" else "content_index"
        return self._of_item(name, **{index: 0}, **fields)

    def _of_item(self, name: str, /, **fields: object) -> str:
        return self._event(name, item_id=self._item["id"], output_index=len(self._output), **fields)

    def _response(self, name: str, **fields: object) -> str:
        response = {**self._head, "status": name, "output": self._output, **fields}
        return self._event(name, response=response)

    def _event(self, name: str, **fields: object) -> str:
        kind = f"response.{name}"
        return event({"type": kind, "sequence_number": next(self._sequence), **fields}, kind)
