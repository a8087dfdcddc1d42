"""The route behind ``pi-gateway attach``. It is no part of the public API."""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse

from ....core import Route
from ....core.chat_body import Body, Text
from ...conversations.attach import AttachService


class AttachBody(Body):
    """One step of an attachment. The first may name the conversation by a part of its key."""

    conversation: Text
    token: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    closed: bool = False


def attach_route(service: AttachService) -> Route:
    async def step(request: Request, body: AttachBody) -> JSONResponse:
        key = await service.find(body.conversation)
        found = await service.step(key, body.token, closed=body.closed)
        return JSONResponse({"conversation": key, **asdict(found)})

    path = "/api/internal/attach"
    return Route(method="POST", path=path, handle=step, body=AttachBody, in_openapi=False)
