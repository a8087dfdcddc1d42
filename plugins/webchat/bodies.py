"""Validating what a page sends. Invalid input raises an HTTPException that says what is wrong."""

from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core import faults_in
from .records import NAME, Record

R = TypeVar("R", bound=Record)

NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
STILL_WORKING = "the agent is still working there; stop it first"

_MAX_FILES = 10


def _name(text: str) -> str:
    # As a Field(pattern=...), pydantic's own engine would spend 6 MB on compiling this.
    if not NAME.fullmatch(text):
        raise ValueError("expected up to 64 letters, digits, - and _")
    return text


Name = Annotated[str, AfterValidator(_name)]
Key = Annotated[str, Field(max_length=2000)]
Number = Annotated[int, Field(ge=0, lt=2**62)]


class MessageBody(Record):
    """The body of a request that sends a message. ``key`` is the same on every retry."""

    key: Name
    text: str = ""
    files: list[Name] = Field([], max_length=_MAX_FILES)


class PressBody(Record):
    """The body of a request that presses a button."""

    value: str


class LabelBody(Record):
    """A conversation's new name, whether it is pinned, or the last entry that was read of it."""

    key: Key
    name: str | None = None
    pinned: bool | None = None
    read: Number | None = None


class StopBody(Record):
    """The id of the message whose turn is to stop."""

    message: Key


class DeleteBody(Record):
    """A conversation to delete, and when the page last saw it active."""

    key: Key
    last_active: float = Field(alias="lastActive")


class ListQuery(Record):
    """Which conversations to list, and the last one of the page before, if any."""

    everywhere: bool = False
    pinned: bool = False
    time: float = Field(0, allow_inf_nan=False)
    key: Key = ""


class ThreadQuery(Record):
    """A web chat or a conversation, and the entry that is next to the wanted ones, if any."""

    chat: Name | None = None
    key: Key = ""
    before: Number = 0
    after: Number | None = None


class EntryQuery(Record):
    """A conversation, and perhaps one of its entries."""

    key: Key
    number: Number = 0


class WordsQuery(Record):
    """What to search for."""

    q: str = Field(min_length=1, max_length=1000)


def ok(**fields: object) -> Response:
    return JSONResponse({"ok": True, **fields}, headers=NO_SNIFFING)


def read_query(request: Request, kind: type[R]) -> R:
    try:
        return kind.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise HTTPException(400, faults_in(error)) from None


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
