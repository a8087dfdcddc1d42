"""What is taken from a completion request. Sampling options are the agent's business."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from starlette.exceptions import HTTPException

from ...core import ChatBody, Message, faults_in

_DATA_URL = re.compile(r"data:(image/[\w.+-]+)(?:;[\w-]+=[^;,]*)*;base64,", re.IGNORECASE)


class _Lenient(BaseModel):
    # Clients send many options by default, and would be unusable if those were errors.
    model_config = ConfigDict(extra="ignore", defer_build=True)


class ImageUrl(_Lenient):
    """A picture as a base64 data: URL."""

    url: str


class Part(_Lenient):
    """One part of a message: a text or a picture."""

    type: str
    text: str = ""
    image_url: ImageUrl | str = ""

    def image(self) -> dict[str, str]:
        """Return the part as one of ChatBody's images. Raises 400 if it is anything else."""
        if self.type != "image_url":
            raise HTTPException(400, f"only text and image_url parts work, not {self.type[:40]!r}")
        url = self.image_url if isinstance(self.image_url, str) else self.image_url.url
        if not (found := _DATA_URL.match(url[:200])):
            raise HTTPException(400, "an image must be a base64 data: URL; links are not fetched")
        return {"mimeType": found[1].lower(), "data": url[found.end() :]}


class ChatMessage(_Lenient):
    """One message of the client's copy of the conversation."""

    role: str
    content: str | list[Part] | None = None


class StreamOptions(_Lenient):
    """What a stream is to include besides the text."""

    include_usage: bool | None = None


class CompletionBody(_Lenient):
    """A request for a chat completion. The field user names the conversation."""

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

    def to_message(self) -> Message:
        """Return the last user message, since the gateway has the history. Raises 400."""
        last = next((each for each in reversed(self.messages) if each.role == "user"), None)
        if last is None:
            raise HTTPException(400, "messages: none has the role user")
        content = last.content or ""
        parts = [Part(type="text", text=content)] if isinstance(content, str) else content
        fields = {
            "message": "\n".join(part.text for part in parts if part.type == "text"),
            "images": [part.image() for part in parts if part.type != "text"],
            "sessionKey": self.user or None,
        }
        try:
            return ChatBody.model_validate(fields).to_message()
        except ValidationError as error:
            raise HTTPException(400, faults_in(error)) from None
