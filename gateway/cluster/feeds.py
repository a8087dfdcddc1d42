"""Watching a turn that may run on any daemon."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, get_args

import anyio
from anyio.abc import TaskGroup

from ...core.events import Event, Reset, Said, Status
from ...core.messages import Result
from ..queue.feed import Feed, Watcher
from ..queue.open_turns import OpenTurn
from ..store import StoreUnavailable
from ..store.records import dump, load
from .claims import Claims
from .peers import PostgresPeers

_KINDS = {kind.__name__: kind for kind in get_args(Event)}
_BATCH_SECONDS = 0.02
_DRAIN_LOOK_SECONDS = 0.1


class _FollowedFeed(Feed):
    """A feed that asks the turn's daemon for its events once somebody watches it."""

    def __init__(self, ask_for_events: Callable[[], None]) -> None:
        super().__init__()
        self._ask_for_events = ask_for_events
        self.is_awaited = False

    def watch(self) -> Watcher:
        watcher = super().watch()
        self._ask_for_events()
        return watcher

    async def ended(self) -> Result | None:
        self.is_awaited = True
        return await super().ended()


class Feeds:
    """Gives a caller on this daemon a feed of its own, which the turn's daemon fills.

    Events travel as notifications and may be lost. Results never are, since they are also read
    from the store.
    """

    def __init__(self, tasks: TaskGroup, claims: Claims, peers: PostgresPeers) -> None:
        self._tasks = tasks
        self._claims = claims
        self._peers = peers
        self._followed: dict[str, _FollowedFeed] = {}
        self._sources: dict[str, tuple[Feed, set[str]]] = {}
        """The turns that run here, each with the nodes that its events go to."""
        peers.subscribe("offered", self._ask_for)
        peers.subscribe("watch", self._start_relay)
        peers.subscribe("events", self._take)
        peers.subscribe("done", self.note_end)
        peers.subscribe("status", self._take_status)

    def follow(self, id: str) -> Feed:
        if id not in self._followed:
            self._followed[id] = _FollowedFeed(partial(self._ask_for, id))
        return self._followed[id]

    def offer(self, turn: OpenTurn) -> None:
        """Let the daemons ask for a turn's events. Nobody watches a message from a chat."""
        if not turn.message.platform_id:
            self._sources[turn.message.id] = turn.feed, set()
            self._tell_all("offered", turn.message.id)

    def show_everywhere(self, id: str, status: Status) -> None:
        """Show a status to whoever follows a message that no daemon is running yet."""
        self._tell_all("status", [id, dump(status)])

    def _take_status(self, payload: list[str]) -> None:
        id, status = payload
        if feed := self._followed.get(id):
            feed.publish(load(Status, status))

    def note_end(self, id: str) -> None:
        """Learn that a turn has its result, on any daemon."""
        # One that is watched waits for the last events, which are just behind this notification.
        if id in self._followed and not self._followed[id].watchers:
            self._tasks.start_soon(self.catch_up, [id])

    async def catch_up(self, ids: list[str] | None = None) -> None:
        """Read from the store the results of these messages, or of all that are followed."""
        self._sources = {id: each for id, each in self._sources.items() if not each[0].closed}
        if ids := ids or list(self._followed):
            try:
                for result in await self._claims.results(ids):
                    self._conclude(result)
            except StoreUnavailable:
                return

    def _conclude(self, result: Result) -> None:
        if feed := self._followed.pop(result.id, None):
            for text in result.messages[sum(isinstance(each, Said) for each in feed.events) :]:
                feed.publish(Said(text))
            feed.publish(result)

    async def drain(self) -> None:
        """Give the callers here the outcomes that the other daemons are working on."""
        with suppress(StoreUnavailable):
            while await self._claims.is_served_elsewhere(self._awaited()):  # noqa: ASYNC110
                await anyio.sleep(_DRAIN_LOOK_SECONDS)
        await self.catch_up()

    def _awaited(self) -> list[str]:
        return [id for id, feed in self._followed.items() if feed.is_awaited or feed.watchers]

    def close(self) -> None:
        for feed in self._followed.values():
            feed.close()

    def _tell_all(self, topic: str, payload: object) -> None:
        self._peers.publish(topic, payload)
        self._peers.deliver(topic, payload)

    def _ask_for(self, id: str) -> None:
        if id in self._followed and self._followed[id].watchers:
            self._tell_all("watch", [id, self._peers.node])

    def _start_relay(self, payload: list[str]) -> None:
        id, node = payload
        if id in self._sources:
            feed, nodes = self._sources[id]
            if node not in nodes:
                nodes.add(node)
                self._tasks.start_soon(self._relay, id, node, feed.watch())

    async def _relay(self, id: str, node: str, watcher: Watcher) -> None:
        pass_on = self._peers.deliver if node == self._peers.node else self._peers.publish
        is_first = True
        with closing(watcher):
            while not watcher.finished:
                events = [[type(each).__name__, dump(each)] for each in await watcher.next()]
                pass_on("events", [id, node, is_first, events])
                is_first = False
                await anyio.sleep(_BATCH_SECONDS)

    def _take(self, payload: list[Any]) -> None:
        id, node, is_first, events = payload
        if node != self._peers.node or (feed := self._followed.get(id)) is None:
            return
        if is_first and feed.events and not _only_waited(feed):  # Another daemon has taken over.
            feed.publish(Reset())
        for kind, text in events:
            event = load(_KINDS[kind], text)
            if isinstance(event, Result):
                self._conclude(event)
            else:
                feed.publish(event)


def _only_waited(feed: Feed) -> bool:
    return all(isinstance(each, Status) and each.kind == "waiting" for each in feed.events)
