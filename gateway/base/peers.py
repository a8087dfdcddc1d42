"""The other daemons of this gateway, of which there are none on SQLite."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

Subscriber = Callable[[Any], object]


class Peers:
    """Messages and locks between the daemons of one gateway.

    This class serves a daemon that is alone. ``cluster.peers.PostgresPeers`` serves the others.
    """

    node = ""
    """The name of this daemon among the others. Empty when it is alone."""

    def __init__(self) -> None:
        self._subscribers: defaultdict[str, list[Subscriber]] = defaultdict(list)

    def publish(self, topic: str, payload: object) -> None:
        """Send JSON to the other daemons. It may be lost, so keep what matters in the store."""

    def subscribe(self, topic: str, subscriber: Subscriber) -> None:
        """Have a function called with each payload that another daemon publishes on a topic."""
        self._subscribers[topic].append(subscriber)

    @contextmanager
    def subscription(self, topic: str, subscriber: Subscriber) -> Iterator[None]:
        """Subscribe for the length of the block."""
        self.subscribe(topic, subscriber)
        try:
            yield
        finally:
            self._subscribers[topic].remove(subscriber)

    async def alone(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run ``work`` while no other daemon runs under that name, and again if it was cut off."""
        return await work()
