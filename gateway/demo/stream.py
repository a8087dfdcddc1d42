"""What the three APIs share: a reply is a run of blocks, sent as server-sent events."""

import json
import random
import string
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal

from .steps import Call, Fail, Json, Say

Block = Literal["thinking", "commentary", "text"]
Events = Iterator[str]

# Near enough for pi's sense of how full the context is.
_BYTES_PER_TOKEN = 4
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def new_id(prefix: str) -> str:
    # No digits, since pi retries any error in whose text it finds a number such as 500.
    return prefix + "".join(random.choices(string.ascii_letters, k=24))


def event(data: Json | str, name: str = "") -> str:
    """Return one server-sent event."""
    lines = (data if isinstance(data, str) else json.dumps(data)).split("\n")
    return (name and f"event: {name}\n") + "".join(f"data: {line}\n" for line in lines) + "\n"


class ReplyStream(ABC):
    """A reply in an API's events. Call ``start``, ``add`` per delta, then ``end`` or ``fail``.

    At most one block is open, and ``block`` names it.
    """

    request_id_header: ClassVar[str] = "x-request-id"

    def __init__(self, step: Say, request: Json, request_bytes: int, request_id: str) -> None:
        self.step = step
        self.request = request
        self.request_id = request_id
        self.block: Block | None = None
        self.input_tokens = request_bytes // _BYTES_PER_TOKEN
        """Without those of the cache."""
        self.thinking_tokens = len(step.thinking) // _BYTES_PER_TOKEN
        spoken = len(step.commentary + "".join(step.text)) // _BYTES_PER_TOKEN
        self.output_tokens = self.thinking_tokens + spoken
        if step.finish == "length":  # pi takes anything short of the limit for a full context.
            self.output_tokens = next(filter(None, map(request.get, _LIMITS)), self.output_tokens)

    def add(self, block: Block, delta: str) -> Events:
        if not delta:
            return
        if block != self.block:
            if self.block:
                yield from self.close_block()
            self.block = block
            yield from self.open_block()
        yield from self.delta(delta)

    def end(self) -> Events:
        if self.block:
            yield from self.close_block()
        for call in self.step.calls:
            yield from self.call(call)
        yield from self.stop()

    @staticmethod
    @abstractmethod
    def error_body(failure: Fail, request_id: str) -> Json: ...

    @abstractmethod
    def start(self) -> Events: ...

    @abstractmethod
    def open_block(self) -> Events: ...

    @abstractmethod
    def delta(self, text: str) -> Events: ...

    @abstractmethod
    def close_block(self) -> Events: ...

    @abstractmethod
    def call(self, call: Call) -> Events: ...

    @abstractmethod
    def stop(self) -> Events: ...

    @abstractmethod
    def fail(self, failure: Fail) -> Events: ...
