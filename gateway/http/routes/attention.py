"""The route that tells whether anything waits for an owner, cheaply enough to be polled."""

from starlette.requests import Request
from typing_extensions import TypedDict

from ....core import Route
from ...commands.people import People
from ...config.reload import Reloader
from ...outbox.undeliverable import failed_items
from ...store import Store


class Attention(TypedDict):
    """How many people wait to be paired, and how many messages could not be delivered."""

    pairing: int
    undeliverable: int
    badConfig: bool


def attention_route(store: Store, people: People, reloader: Reloader) -> Route:
    async def attention(request: Request) -> Attention:
        """Count what waits for an owner."""
        return {
            "pairing": sum(standing == "waiting" for _, standing in await people.everyone()),
            "undeliverable": sum(not each.kept_until for each in await failed_items(store)),
            "badConfig": bool(reloader.describe()["error"]),
        }

    return Route(path="/api/attention", handle=attention, response=Attention)
