"""Validating what a page sends. Invalid input raises an HTTPException that says what is wrong."""

from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from ...core import faults_in
from .records import NAME, Record

R = TypeVar("R", bound=Record)

_MAX_FILES = 10


def _name(text: str) -> str:
    # As a Field(pattern=...), pydantic's own engine would spend 6 MB on compiling this.
    if not NAME.fullmatch(text):
        raise ValueError("expected up to 64 letters, digits, - and _")
    return text


Name = Annotated[str, AfterValidator(_name)]


class MessageBody(Record):
    """The body of a request that sends a message. ``key`` is the same on every retry."""

    key: Name
    text: str = ""
    files: list[Name] = Field([], max_length=_MAX_FILES)


class PressBody(Record):
    """The body of a request that presses a button."""

    value: str


def name_in(request: Request, parameter: str) -> str:
    """Return a path parameter. Raise a 404 if it is not a valid name."""
    name: str = request.path_params[parameter]
    if not NAME.fullmatch(name):
        raise HTTPException(404, f"there is no such {parameter}")
    return name


async def read_json(request: Request, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(await request.body())
    except ValidationError as error:
        raise HTTPException(400, faults_in(error)) from None
