"""Watching a turn that may run on any daemon."""

from contextlib import closing, suppress
from functools import partial
from typing import Any, get_args

import anyio
from anyio.abc import TaskGroup

from ...core.events import Event, Reset, Said
from ...core.messages import Result
from ..store import StoreUnavailable
from ..store.records import dump, load
from ..turns.feed import Feed, Watcher
from .peers import PostgresPeers
from .store import PostgresStore

_KINDS = {kind.__name__: kind for kind in get_args(Event)}
_BATCH_SECONDS = 0.02
_DRAIN_LOOK_SECONDS = 0.1


class _Followed(Feed):
    is_awaited = False

    async def ended(self) -> Result | None:
        self.is_awaited = True
        return await super().ended()


class Feeds:
    """A caller gets a feed of its own here. The daemon that runs the turn fills it."""

    def __init__(self, tasks: TaskGroup, store: PostgresStore, peers: PostgresPeers) -> None:
        self._tasks = tasks
        self._store = store
        self._peers = peers
        self._followed: dict[str, _Followed] = {}
        self._sources: dict[str, tuple[Feed, set[str]]] = {}
        """The turns that run here, each with the nodes that its events go to."""
        peers.subscribe("offered", self._ask_for)
        peers.subscribe("watch", self._start_relay)
        peers.subscribe("events", self._take)
        peers.subscribe("done", self.note_end)

    def follow(self, id: str) -> Feed:
        if id not in self._followed:
            self._followed[id] = feed = _Followed()
            feed.on_watch = partial(self._ask_for, id)
        return self._followed[id]

    def offer(self, id: str, feed: Feed) -> None:
        self._sources[id] = feed, set()
        self._tell_all("offered", id)

    def withdraw(self, id: str) -> None:
        if source := self._sources.pop(id, None):
            source[0].close()

    def note_end(self, id: str) -> None:
        # One that is watched waits for the last events, which are just behind this payload.
        if id in self._followed and not self._followed[id].watchers:
            self._tasks.start_soon(self.catch_up, [id])

    async def catch_up(self, ids: list[str] | None = None) -> None:
        """Outcomes come from the store, so none depends on payload that may be lost."""
        if ids := ids or list(self._followed):
            try:
                for result in await self._store.results(ids):
                    self.conclude(result)
            except StoreUnavailable:
                return

    def conclude(self, result: Result) -> None:
        if feed := self._followed.pop(result.id, None):
            for text in result.messages[sum(isinstance(each, Said) for each in feed.events) :]:
                feed.publish(Said(text))
            feed.publish(result)

    async def drain(self) -> None:
        """Give the callers here the outcomes that the other daemons are working on."""
        with suppress(StoreUnavailable):
            while await self._store.is_served_elsewhere(self._awaited()):  # noqa: ASYNC110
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
        if id in self._sources and node not in (source := self._sources[id])[1]:
            source[1].add(node)
            self._tasks.start_soon(self._relay, id, node, source[0].watch())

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
        if is_first and feed.events:  # Another daemon has taken the turn over.
            feed.publish(Reset())
        for kind, text in events:
            event = load(_KINDS[kind], text)
            if isinstance(event, Result):
                self.conclude(event)
            else:
                feed.publish(event)
