"""The routes that send without the agent, and that deal with what could not be sent."""

from typing import Annotated

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from ....core import Address, DeliveryState, Route, Target
from ....core.chat_body import Body, Key, Text
from ...outbox import Outbox
from ..bodies import MAX_BODY_BYTES
from ..errors import error_response


class SendBody(Body):
    """A text for a chat, which is given as channel:chat."""

    to: Target
    message: Text
    markdown: bool = True


class ChosenBody(Body):
    """Undeliverable messages, by the ids that /api/status shows. No ids means all of them."""

    ids: list[Key] = []


class NamedBody(Body):
    """At least one message, each by the whole id that /api/status shows."""

    ids: Annotated[set[Key], Field(min_length=1)]


class WholeText(TypedDict):
    """All of an undeliverable or discarded message. For a file, this is its name."""

    text: str


class Sent(TypedDict):
    """How far a text has come on its way to the chat."""

    ok: bool
    state: DeliveryState


class Counted(TypedDict):
    """How many undeliverable messages were sent again, dropped, discarded or brought back."""

    ok: bool
    count: int


class OutboxRoutes:
    """Sending a text straight to a chat, and dealing with undeliverable ones."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self.routes = [
            Route(
                method="POST",
                path="/api/send",
                handle=self.send,
                body=SendBody,
                max_body_bytes=MAX_BODY_BYTES,
                response=Sent,
            ),
            Route(
                method="POST",
                path="/api/outbox/retry",
                handle=self.retry,
                body=ChosenBody,
                response=Counted,
            ),
            Route(
                method="POST",
                path="/api/outbox/drop",
                handle=self.drop,
                body=ChosenBody,
                response=Counted,
            ),
            Route(
                method="POST",
                path="/api/outbox/discard",
                handle=self.discard,
                body=NamedBody,
                response=Counted,
            ),
            Route(
                method="POST",
                path="/api/outbox/restore",
                handle=self.restore,
                body=NamedBody,
                response=Counted,
            ),
            Route(path="/api/outbox/messages/{id}", handle=self.whole_text, response=WholeText),
        ]

    async def send(self, request: Request, body: SendBody) -> Response:
        """Send a text to a chat without the agent."""
        to = Address.parse(body.to)
        if not body.message.strip():
            raise HTTPException(400, "message is empty")
        if not self._outbox.reaches(to):
            raise HTTPException(400, f"the channel {to.origin} is not enabled")
        delivery = await self._outbox.post(to, body.message, markdown=body.markdown)
        state = await delivery.receipt()
        if delivery.error:
            return error_response(502, delivery.error, state=state)
        return JSONResponse(Sent(ok=True, state=state), 202 if state == "queued" else 200)

    async def retry(self, request: Request, body: ChosenBody) -> Counted:
        """Send undeliverable messages again."""
        return {"ok": True, "count": await self._outbox.review_failed(body.ids, retry=True)}

    async def drop(self, request: Request, body: ChosenBody) -> Counted:
        """Forget undeliverable messages."""
        return {"ok": True, "count": await self._outbox.review_failed(body.ids, retry=False)}

    async def discard(self, request: Request, body: NamedBody) -> Counted:
        """Take undeliverable messages off the list. They can be brought back for seven days."""
        return {"ok": True, "count": await self._outbox.discard(body.ids)}

    async def restore(self, request: Request, body: NamedBody) -> Counted:
        """List discarded messages as undeliverable again, without sending them."""
        return {"ok": True, "count": await self._outbox.restore(body.ids)}

    async def whole_text(self, request: Request) -> WholeText:
        """Return the whole text of an undeliverable or discarded message."""
        if (text := await self._outbox.failed_text(request.path_params["id"])) is None:
            raise HTTPException(404, "no undeliverable message has that id")
        return {"text": text}
