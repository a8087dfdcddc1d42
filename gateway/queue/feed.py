"""A turn's live events. Watchers keep their own place, so a slow one holds nobody up."""

from collections.abc import Callable
from itertools import groupby

from ...core.events import Asked, Delta, Event, Said
from ...core.messages import Result
from ..base.tasks import Signal

MAX_EVENTS = 200_000


class Feed:
    """All that a turn has shown so far, from its first event to its Result.

    Events are only ever added. Past ``MAX_EVENTS``, previews and statuses are dropped.
    Messages, questions and the result never are.
    """

    def __init__(self) -> None:
        self.has_begun = False
        self.position: Callable[[], int] | None = None
        """Gives the turn's place in the line, while it has begun but every place is taken."""
        self.result: Result | None = None
        self.question: Asked | None = None
        """The question that the turn is waiting on, if any."""
        self.watchers = 0
        self.closed = False
        self.events: list[Event] = []
        self.grew = Signal()
        self._closing = Signal()

    @classmethod
    def replay(cls, result: Result) -> "Feed":
        """Return the feed of a turn that ended earlier."""
        feed = cls()
        for text in result.messages:
            feed.publish(Said(text))
        feed.publish(result)
        return feed

    @property
    def running(self) -> bool:
        return self.has_begun and self.position is None

    def publish(self, event: Event) -> None:
        if len(self.events) < MAX_EVENTS or isinstance(event, Said | Asked | Result):
            self.events.append(event)
            self.grew.notify()
        if isinstance(event, Asked):
            self.question = event
        if isinstance(event, Result):
            self.result = event
            self.close()

    def close(self) -> None:
        """Let the watchers go. Without a result, this means that the gateway is stopping."""
        self.closed = True
        self.grew.notify()
        self._closing.notify()

    async def ended(self) -> Result | None:
        """Wait for the turn's result. Return None if the gateway shuts down first."""
        if not self.closed:
            await self._closing.wait()
        return self.result

    def watch(self) -> "Watcher":
        return Watcher(self)


class Watcher:
    """Reads a feed from the turn's start."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._seen = 0
        feed.watchers += 1

    def close(self) -> None:
        self._feed.watchers -= 1

    @property
    def finished(self) -> bool:
        return self._feed.closed and self._seen == len(self._feed.events)

    async def next(self) -> list[Event]:
        """Wait for unseen events and return them, joining the deltas that have piled up."""
        feed = self._feed
        if self._seen == len(feed.events) and not feed.closed:
            await feed.grew.wait()
        fresh, self._seen = feed.events[self._seen :], len(feed.events)
        joined: list[Event] = []
        for is_text, run in groupby(fresh, key=lambda event: isinstance(event, Delta)):
            if is_text:
                joined.append(Delta("".join(each.text for each in run if isinstance(each, Delta))))
            else:
                joined.extend(run)
        return joined
