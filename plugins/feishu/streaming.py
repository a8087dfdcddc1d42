"""Previews as CardKit's streaming cards, which type their text out as it grows."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from ...core import Undeliverable
from .api import NO_PERMISSION, ApiError, Json, OpenApi
from .cards import TEXT_ELEMENT, compact_json
from .recent import Recent

log = logging.getLogger(__name__)

_STREAMING_MS = 10 * 60 * 1000


@dataclass(frozen=True, slots=True)
class Stream:
    """A streaming card, with the Unix time in milliseconds at which it was created."""

    card_id: str
    opened_ms: int


OPEN_STREAMS = Recent[Stream]()
"""The latest previews, by message id.

They belong to the process, since a reload replaces the channel while its previews are growing.
"""


class CardKit:
    """Creates, updates and finishes streaming cards.

    Each change to a card needs a higher sequence number than the last. The card's age in
    milliseconds serves as that number, so there is no counter to lose in a reload.
    """

    def __init__(self, api: OpenApi) -> None:
        self._api = api
        self._permitted = True
        self._clock_ms = 0

    async def open(self, card: Json) -> Stream | None:
        """Create a streaming card.

        Return None if Feishu refuses, so that an ordinary one is used.
        """
        if not self._permitted:
            return None
        streaming = card | {"config": {"update_multi": True, "streaming_mode": True}}
        try:
            made = await self._api.call("POST", "cardkit/v1/cards", json=_entity(streaming))
        except ApiError as error:
            self._permitted = error.code != NO_PERMISSION
            log.info("feishu: previews do without CardKit (cardkit:card:write): %s", error)
            return None
        return Stream(made["card_id"], self._next_ms())

    async def show(self, stream: Stream, card: Json) -> None:
        """Stream a card's new text, or replace the whole card if it can no longer stream."""
        text = card["body"]["elements"][0]
        if text["tag"] == "markdown" and self._next_ms() - stream.opened_ms < _STREAMING_MS:
            with suppress(Undeliverable):  # Feishu may have closed the stream sooner.
                path = f"/elements/{TEXT_ELEMENT}/content"
                return await self._change("PUT", stream, path, content=text["content"])
        return await self._change("PUT", stream, "", card=_entity(card))

    async def finish(self, stream: Stream, card: Json) -> None:
        # Until it is closed, a card reads "generating" in the chat list and cannot be forwarded.
        closed = {"config": card["config"] | {"streaming_mode": False}}
        await self._change("PATCH", stream, "/settings", settings=compact_json(closed))
        await self._change("PUT", stream, "", card=_entity(card))

    async def _change(self, method: str, stream: Stream, path: str, **fields: object) -> None:
        fields["sequence"] = self._next_ms() - stream.opened_ms
        await self._api.call(method, f"cardkit/v1/cards/{stream.card_id}{path}", json=fields)

    def _next_ms(self) -> int:
        """Return the time in milliseconds, always greater than the last value returned."""
        self._clock_ms = max(self._clock_ms + 1, int(time.time() * 1000))
        return self._clock_ms


def _entity(card: Json) -> Json:
    return {"type": "card_json", "data": compact_json(card)}
