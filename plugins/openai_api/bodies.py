"""What is taken from a completion request. Sampling options are the agent's business."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from starlette.exceptions import HTTPException

from ...core import ChatBody, Message, faults_in

_DATA_URL = re.compile(r"data:(image/[\w.+-]+)(?:;[\w-]+=[^;,]*)*;base64,", re.IGNORECASE)
_MAX_FILES = 16


class _Lenient(BaseModel):
    # Clients send many options by default, and would be unusable if those were errors.
    model_config = ConfigDict(extra="ignore", defer_build=True)


class ImageUrl(_Lenient):
    """A picture as a base64 data: URL."""

    url: str


class File(_Lenient):
    """A file in base64, with or without the head of a data: URL."""

    filename: Annotated[str, Field(max_length=1024)] | None = None
    file_data: str | None = None

    def content(self) -> bytes:
        """Return the file's bytes. Raises 400 if they were not sent."""
        with suppress(ValueError):
            if data := base64.b64decode((self.file_data or "").rpartition(",")[2], validate=True):
                return data
        raise HTTPException(400, "a file must have file_data in base64; file_id does not work")


class Part(_Lenient):
    """One part of a message: a text, a picture or a file."""

    type: str
    text: str = ""
    image_url: ImageUrl | str = ""
    file: File | None = None

    def image(self) -> dict[str, str]:
        """Return the part as one of ChatBody's images. Raises 400 if it is anything else."""
        if self.type != "image_url":
            kind = self.type[:40]
            raise HTTPException(400, f"only text, image_url and file parts work, not {kind!r}")
        url = self.image_url if isinstance(self.image_url, str) else self.image_url.url
        if not (found := _DATA_URL.match(url[:200])):
            raise HTTPException(400, "an image must be a base64 data: URL; links are not fetched")
        return {"mimeType": found[1].lower(), "data": url[found.end() :]}


class ChatMessage(_Lenient):
    """One message of the client's copy of the conversation."""

    role: str
    content: str | list[Part] | None = None

    @property
    def parts(self) -> Sequence[Part]:
        """The parts that are not text."""
        parts = self.content if isinstance(self.content, list) else ()
        return [part for part in parts if part.type != "text"]

    @property
    def text(self) -> str:
        """The text, without any lone surrogates, which JSON can carry and UTF-8 cannot."""
        text = self.content or ""
        if isinstance(text, list):
            text = "\n".join(part.text for part in text if part.type == "text")
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@dataclass(frozen=True)
class Line:
    """One message of a chat, with its text apart from its pictures and files."""

    role: str
    text: str
    parts: Sequence[Part] = ()

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes when the message is edited."""
        return sha256(repr((self.text, self.parts)).encode()).hexdigest()[:32]

    @property
    def files(self) -> list[File]:
        return [part.file or File() for part in self.parts if part.type == "file"]

    def to_message(self, key: str) -> Message:
        """Return it as an owner's message, without its files. Raises 400."""
        if len(self.files) > _MAX_FILES:
            raise HTTPException(400, f"a message may have up to {_MAX_FILES} files")
        fields = {
            "message": self.text if self.text.strip() or not self.files else "(no text)",
            "images": [part.image() for part in self.parts if part.type != "file"],
            "sessionKey": key,
        }
        try:
            return ChatBody.model_validate(fields).to_message()
        except ValidationError as error:
            raise HTTPException(400, faults_in(error)) from None


class StreamOptions(_Lenient):
    """What a stream is to include besides the text."""

    include_usage: bool | None = None


class CompletionBody(_Lenient):
    """A request for a chat completion. The field user names the person or the conversation."""

    messages: Annotated[list[ChatMessage], Field(max_length=100_000)]
    model: Annotated[str, Field(max_length=256)] | None = None
    user: Annotated[str, Field(min_length=1, max_length=256)] | Literal[""] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tool_choice: str | dict[str, Any] | None = None
    response_format: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        """Refuse the options that the caller's code would depend on, rather than ignore them."""
        if self.tool_choice not in (None, "auto", "none"):
            raise ValueError("tool_choice cannot force a call: the agent uses its own tools")
        if (self.response_format or {}).get("type", "text") != "text":
            raise ValueError("response_format can only be text")
        return self

    def lines(self) -> list[Line]:
        """Return what the person and the assistant said, without answers that are empty."""
        found = (Line(each.role, each.text, each.parts) for each in self.messages)
        return [x for x in found if x.role == "user" or (x.role == "assistant" and x.text.strip())]

    def instructions(self) -> str:
        """Return the client's system prompt."""
        return "\n\n".join(x.text for x in self.messages if x.role in ("system", "developer"))


def as_text(lines: Sequence[Line]) -> str:
    """Return a chat as one text, with each message after its role."""
    return "\n\n".join(f"{line.role}: {line.text}" for line in lines)
