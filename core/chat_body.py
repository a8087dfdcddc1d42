"""A message as an API client sends it, and the limits on its fields."""

import base64
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from .config.fields import AnyCase
from .language import Language
from .messages import API, Address, Image, Message, well_formed
from .routing import MAIN_SESSION

MAX_MESSAGE_CHARACTERS = 1_000_000
MAX_IMAGES = 16

_WellFormed = BeforeValidator(lambda text: well_formed(text) if isinstance(text, str) else text)
Text = Annotated[str, Field(max_length=MAX_MESSAGE_CHARACTERS), _WellFormed]
Key = Annotated[str, Field(min_length=1, max_length=256)]


class Body(BaseModel):
    """A request's JSON body, with camelCase keys. An unknown key is an error."""

    # A misspelt sessionKey that was ignored would put the message in the wrong conversation.
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", defer_build=True)


class ImageBody(BaseModel):
    """A picture in base64."""

    model_config = ConfigDict(defer_build=True)

    data: str = Field(validation_alias=AliasChoices("data", AliasPath("source", "data")))
    mime_type: str = Field(
        pattern=r"^image/[A-Za-z0-9.+-]+$",
        validation_alias=AliasChoices("mimeType", AliasPath("source", "mediaType")),
    )

    @field_validator("data")
    @classmethod
    def _is_base64(cls, data: str) -> str:
        data = "".join(data.split())
        try:
            base64.b64decode(data, validate=True)
        except ValueError:
            raise ValueError("expected base64") from None
        return data


class ChatBody(Body):
    """A message from a client that holds the gateway's token, as /api/chat takes it."""

    message: Text
    session_key: Key | None = None
    id: Key | None = None
    images: Annotated[list[ImageBody], Field(max_length=MAX_IMAGES)] | None = None
    response_mode: Annotated[Literal["user", "developer"], AnyCase] | None = None
    language: Annotated[Language, AnyCase] | None = None
    interactive: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.message.strip() and not self.images:
            raise ValueError("message is empty")
        return self

    def to_message(self) -> Message:
        """Return the body as an owner's message on the ``api`` channel."""
        key = self.session_key or MAIN_SESSION
        chosen: dict[str, Any] = {"id": self.id} if self.id else {}
        return Message(
            address=Address(API, key),
            text=self.message,
            session_key=key,
            owner=True,
            images=tuple(Image(image.data, image.mime_type) for image in self.images or ()),
            response_mode=self.response_mode,
            language=self.language,
            interactive=self.interactive,
            **chosen,
        )
