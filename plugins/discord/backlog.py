"""Passing Discord messages to the gateway in order: first missed ones, then live ones."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import anyio

from ...core import Incoming, Link, Refused, Storage
from .api import DiscordApi, Json
from .cursors import Cursors, position_at
from .directory import Directory
from .events import UNREADABLE, Place, deleted_ids, is_from_a_person
from .history import History
from .reader import Reader
from .settings import DiscordSettings

log = logging.getLogger(__name__)

MAX_WAITING = 1000

_FLOOR_SECONDS = 300
_REFUSED_SECONDS = 2


@dataclass(slots=True)
class _Entry:
    item: Json | Incoming
    """An event as Discord sent it, or a slash command."""
    kind: Literal["new", "edit", "deletion"] = "new"
    delivered: anyio.Event = field(default_factory=anyio.Event)

    @property
    def may_be_stop(self) -> bool:
        text = self.item.text if isinstance(self.item, Incoming) else self.item.get("content")
        return self.kind == "new" and "/stop" in str(text).lower()

    @property
    def message_id(self) -> str | None:
        return None if isinstance(self.item, Incoming) else self.item.get("id")

    @property
    def channel_id(self) -> str:
        if isinstance(self.item, Incoming):
            return self.item.sender.address.thread or self.item.sender.address.chat
        return str(self.item.get("channel_id"))


class Backlog:
    """The queue of messages, edits, deletions and commands that the gateway has not accepted yet.

    Discord takes no acknowledgements, so a message stays queued, across reconnects, until the
    gateway has it, and its chat's cursor moves only after that. Messages that a crash or an
    overflow drops from the queue are read again from Discord's history, before any live one.
    Edits and deletions have no history, so those are lost.
    """

    def __init__(
        self, settings: DiscordSettings, api: DiscordApi, directory: Directory, storage: Storage
    ) -> None:
        self._settings = settings
        self._now = api.now
        self._directory = directory
        self._reader = Reader(settings, directory)
        self._cursors = Cursors(storage, settings.bot_id)
        self._history = History(settings, self._directory, self._cursors)
        self._waiting: deque[_Entry] = deque()
        self._changed = anyio.Event()
        self._gaps = 0
        """How many gaps in the live events there have been since history was last read."""
        self._from_history: set[str] = set()
        """The ids recently read from history, whose live copies may still be on their way."""
        self._heartbeat_at = self._floor_at = 0.0

    def add(self, item: Json | Incoming) -> anyio.Event:
        """Queue a message or a command. Return an event that is set once the gateway has it."""
        return self._append(_Entry(item)).delivered

    def add_edit(self, message: Json) -> None:
        """Queue a message's new state. If the message itself still waits here, it is replaced."""
        for entry in self._waiting:
            if entry.kind == "new" and entry.message_id == message["id"]:
                entry.item = message
        self._append(_Entry(message, "edit"))  # The gateway may be taking the old state just now.

    def add_deletion(self, deletion: Json) -> None:
        """Queue the deletion of one or more messages. Those that still wait here are dropped."""
        ids = set(deleted_ids(deletion))
        self._waiting = deque(entry for entry in self._waiting if entry.message_id not in ids)
        self._append(_Entry(deletion, "deletion"))

    def _append(self, entry: _Entry) -> _Entry:
        if len(self._waiting) >= MAX_WAITING:
            self._waiting.clear()
            self.note_gap()
        self._waiting.append(entry)
        self._changed.set()
        return entry

    def note_gap(self) -> None:
        """Record that live messages may have been missed, so that history is read again."""
        self._gaps += 1
        self._changed.set()

    def note_heartbeat(self) -> None:
        self._heartbeat_at = self._now()
        self._changed.set()

    async def process(self, link: Link) -> None:
        """Deliver missed and queued messages to the gateway, until cancelled."""
        while True:
            try:
                await self._take_next_step(link)
            except Refused:
                for entry in self._stops_and_their_messages():
                    with suppress(Refused):
                        await self._deliver_entry(entry, link, in_order=False)
                await anyio.sleep(_REFUSED_SECONDS)

    def _stops_and_their_messages(self) -> list[_Entry]:
        """Return the stops, each after the earlier messages of its chat, which it may drop."""
        waiting = list(enumerate(self._waiting))
        last_stops = {each.channel_id: index for index, each in waiting if each.may_be_stop}
        return [each for index, each in waiting if index <= last_stops.get(each.channel_id, -1)]

    async def _take_next_step(self, link: Link) -> None:
        if gaps := self._gaps:
            await self._catch_up(link)
            self._gaps -= gaps
        elif self._waiting:
            await self._deliver_first(link)
        elif self._heartbeat_at - self._floor_at > _FLOOR_SECONDS:
            await self._raise_floor(self._heartbeat_at)
            self._from_history.clear()
        else:
            self._changed = anyio.Event()
            await self._changed.wait()

    async def _catch_up(self, link: Link) -> None:
        now = self._now()
        if not await self._cursors.floor():
            await self._cursors.begin(now)  # What was said before the first start is not for us.
            self._floor_at = now
            return
        oldest = position_at(now - 3600 * self._settings.catch_up_hours)
        floor = max(await self._cursors.floor(), oldest)
        for place in await self._history.places(link, floor, now):
            for message in await self._history.missed(place, floor):
                await self._deliver_new(message, link, place)
                self._from_history.add(message["id"])
        await self._raise_floor(now)

    async def _raise_floor(self, now: float) -> None:
        await self._cursors.raise_floor(now)
        self._floor_at = now

    async def _deliver_first(self, link: Link) -> None:
        await self._deliver_entry(entry := self._waiting[0], link)
        if self._waiting[0] is entry:  # Unless an overflow or a deletion has taken it away.
            self._waiting.popleft()

    async def _deliver_entry(self, entry: _Entry, link: Link, *, in_order: bool = True) -> None:
        if isinstance(entry.item, Incoming):
            await link.receive(entry.item)
        elif entry.kind == "new":
            await self._deliver_new(entry.item, link, in_order=in_order)
        elif entry.kind == "edit":
            if found := await self._read(entry.item, link):
                await link.receive(replace(found[1], edited=True))
        else:
            await self._deliver_deletion(entry.item, link)
        entry.delivered.set()

    async def _deliver_new(
        self, message: Json, link: Link, place: Place | None = None, *, in_order: bool = True
    ) -> None:
        if message.get("id") in self._from_history:
            return
        if not (found := await self._read(message, link, place)):
            return
        place, incoming = found
        if not place.guild:
            await self._cursors.note_direct_chat(incoming.sender.id, place)
        await link.receive(incoming)
        # A cursor must not pass a message that is still waiting.
        if in_order and place.is_served(self._settings):
            await self._cursors.advance(place, incoming.id)

    async def _deliver_deletion(self, deletion: Json, link: Link) -> None:
        try:
            place = await self._directory.place_of(deletion)
        except UNREADABLE:
            log.exception("discord: skipped a deletion that could not be read")
            return
        if place and place.is_served(self._settings):
            for id in deleted_ids(deletion):
                await link.deleted(place.address, id)

    async def _read(
        self, message: Json, link: Link, place: Place | None = None
    ) -> tuple[Place, Incoming] | None:
        """Return None for what no person wrote, or if not even its chat and sender can be told."""
        try:
            if not is_from_a_person(message):
                return None
            if place := place or await self._directory.place_of(message):
                return place, await self._reader.read(message, place, link.commands)
            log.warning("discord: skipped a message in a channel that could not be looked up")
        except UNREADABLE:
            log.exception("discord: skipped a message that could not be read")
        return None
