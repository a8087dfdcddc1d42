"""Encoding JSON that may hold a reply of megabytes, without holding up other turns.

A thread would not help, because the encoder keeps the interpreter's lock until it is done.
"""

from collections.abc import AsyncIterator, Iterator
from json import JSONEncoder

from starlette.responses import JSONResponse, Response

from ..base.long_text import LONGEST_ON_LOOP, give_way

_LIKE_STARLETTE = JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


async def json_response(value: object, status: int = 200) -> Response:
    """Return the response that ``JSONResponse`` would make."""
    if not holds_long_text(value):
        return JSONResponse(value, status)
    body = [piece.encode() async for piece in json_pieces(value, _LIKE_STARLETTE)]
    return Response(b"".join(body), status, media_type=JSONResponse.media_type)


def holds_long_text(value: object) -> bool:
    """Return whether any string in a JSON value is too long to be encoded at once."""
    if isinstance(value, str):
        return len(value) > LONGEST_ON_LOOP
    if isinstance(value, dict):
        return any(map(holds_long_text, value.values()))
    return isinstance(value, list | tuple) and any(map(holds_long_text, value))


async def json_pieces(value: object, encoder: JSONEncoder) -> AsyncIterator[str]:
    """Yield a value's JSON in pieces, and let other tasks run after each."""
    for piece in _pieces(value, encoder):
        yield piece
        await give_way()


def _pieces(value: object, encoder: JSONEncoder) -> Iterator[str]:
    match value:
        case str() if holds_long_text(value):
            yield '"'
            for start in range(0, len(value), LONGEST_ON_LOOP):
                yield encoder.encode(value[start : start + LONGEST_ON_LOOP])[1:-1]
            yield '"'
        case dict() if holds_long_text(value):
            for index, (key, item) in enumerate(value.items()):
                label = encoder.encode({key: 0})[1:-2]  # A key that is no string becomes one.
                yield (encoder.item_separator if index else "{") + label
                yield from _pieces(item, encoder)
            yield "}"
        case list() | tuple() if holds_long_text(value):
            for index, item in enumerate(value):
                yield encoder.item_separator if index else "["
                yield from _pieces(item, encoder)
            yield "]"
        case _:
            yield encoder.encode(value)
