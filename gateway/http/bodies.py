"""Reading a request's body within a limit, and checking it against a model."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from ...core import faults_in

MAX_BODY_BYTES = 32 * 2**20
"""The limit for a body or a WebSocket frame that carries a message and its pictures."""

M = TypeVar("M", bound=BaseModel)


def within_limit(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Wrap ``receive`` so that it raises 413 as soon as the body is known to be too long."""
    announced, received = int(headers.get("content-length", 0)), 0

    def check(size: int) -> None:
        if size > limit:
            raise HTTPException(413, f"the body is over {limit:,} bytes")

    async def limited() -> Message:
        nonlocal received
        check(announced)
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return limited


def parse_json(raw: bytes) -> Any:
    """Parse a body, taking an empty one as ``{}``. Raises 400 if it is not JSON."""
    try:
        return json.loads(raw or b"{}", parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def validate(model: type[M], fields: object) -> M:
    """Build a model from a JSON object. Raises 400 with the first few faults."""
    if not isinstance(fields, dict):
        raise HTTPException(400, "expected a JSON object")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise HTTPException(400, faults_in(error)) from None
