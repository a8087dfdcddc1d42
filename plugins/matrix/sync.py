"""The loop that asks the homeserver what is new, and hands it to the gateway."""

import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...core import Address, Incoming, Link, Refused
from .api import MALFORMED, POLL_SECONDS, Homeserver, Json, Rejected
from .content import event_id, relation_in
from .invites import Invites
from .key_store import KeyStore
from .megolm import MissingKey, RoomCipher
from .olm import OlmDevice
from .reading import EventReader
from .rooms import Rooms
from .session import Progress
from .timeline import EVENT_TYPES, new_events
from .undecrypted import Undecrypted

log = logging.getLogger(__name__)

_NOTHING = {"not_types": ["*"]}
_WHILE_WAITING_SECONDS = 3


def _filter(timeline: Json) -> str:
    room = {
        "timeline": timeline,
        "state": _NOTHING,
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    }
    return json.dumps({"presence": _NOTHING, "account_data": {"types": ["m.direct"]}, "room": room})


@contextmanager
def _costing_only_itself(what: str) -> Iterator[None]:
    try:
        yield
    except (Rejected, *MALFORMED) as error:
        # The text of any other error could quote what was decrypted.
        cause = error if isinstance(error, Rejected) else type(error).__name__
        log.warning("matrix: skipping %s that cannot be read: %s", what, cause)


@dataclass
class SyncLoop:
    """Reads the account's events. The cursor moves only past those that the gateway has stored."""

    api: Homeserver
    link: Link
    progress: Progress
    store: KeyStore
    device: OlmDevice
    cipher: RoomCipher
    rooms: Rooms
    invites: Invites
    reader: EventReader
    undecrypted: Undecrypted
    _refusal: Refused | None = None

    async def run(self) -> None:
        await self._start()
        seconds = 0
        while True:
            since = self.progress.cursor.since
            sync = await self._sync(since, seconds, {"types": EVENT_TYPES, "limit": 20})
            await self._take(sync, since)
            seconds = _WHILE_WAITING_SECONDS if self.undecrypted.has_untold else POLL_SECONDS

    async def _sync(self, since: str | None, seconds: int, timeline: Json) -> Json:
        # Synapse repeats its answer to an identical request for minutes, however stale it is.
        timeout = seconds * 1000 + secrets.randbelow(200)
        return await self.api.get("/sync", since=since, timeout=timeout, filter=_filter(timeline))

    async def _start(self) -> None:
        """Learn of the open invitations. At the first start, put the cursor after all history."""
        await self.undecrypted.load()
        sync = await self._sync(None, 0, {"limit": 1, **_NOTHING})
        self._note_changes(sync, fresh=False)
        if not self.progress.cursor.since:
            await self._take_keys(sync)
            await self.progress.save(sync["next_batch"], self.device, had_events=True)

    def _note_changes(self, sync: Json, *, fresh: bool) -> None:
        lists = sync.get("device_lists", {})
        self.device.forget_devices([*lists.get("changed", []), *lists.get("left", [])])
        for event in sync.get("account_data", {}).get("events", []):
            if event["type"] == "m.direct":
                self.rooms.direct = event["content"]
        self.invites.note(sync, fresh=fresh)
        for room, joined in sync.get("rooms", {}).get("join", {}).items():
            timeline = joined.get("timeline", {})
            kinds = [event.get("type") for event in timeline.get("events", [])]
            if timeline.get("limited") or "m.room.member" in kinds:
                self.rooms.forget_members(room)

    async def _take_keys(self, sync: Json) -> None:
        for event in sync.get("to_device", {}).get("events", []):
            if event.get("type") == "m.room.encrypted":
                with _costing_only_itself("a key"):
                    if opener := await self.device.receive(event, self.cipher.take_key):
                        self.cipher.share_again(opener)
        await self.device.replenish(sync)

    async def _take(self, sync: Json, since: str) -> None:
        place = sync["next_batch"]
        self._note_changes(sync, fresh=True)
        self.link.alive()
        await self._take_keys(sync)
        for room, event in self.undecrypted.events():
            await self._take_event(room, event)
            self.link.alive()
        for room, joined in sync.get("rooms", {}).get("join", {}).items():
            events, is_new = await new_events(self.api, room, joined.get("timeline", {}), since)
            if is_new:
                # A message that crosses the joining may stand on either side of it in each list.
                events = await self.invites.written_since_invitation(room, place) + events
                events = list({event_id(each.get("event_id")): each for each in events}.values())
            for event in events:
                await self._take_event(room, event)
                self.link.alive()
        if self._refusal:
            raise self._refusal
        await self.undecrypted.review()
        await self.invites.settle(place)
        had_events = any(sync.get("rooms", {}).values())
        await self.progress.save(place, self.device, had_events=had_events)

    async def _take_event(self, room: str, event: Json) -> None:
        id = event_id(event.get("event_id"))
        if not id or event.get("sender") == self.api.user or "state_key" in event:
            return
        try:
            with _costing_only_itself(f"an event in {room}"):
                if event["type"] == "m.room.redaction":
                    await self._take_redaction(room, event)
                elif event["content"] and (incoming := await self.reader.incoming(room, event)):
                    is_encrypted = event["type"] == "m.room.encrypted"
                    if is_encrypted and await self.link.admits(incoming.sender):
                        await self.store.trust(incoming.sender.id)
                    await self._hand_over(incoming)
            if not self._refusal:
                await self.undecrypted.drop(room, id)
        except MissingKey:
            with _costing_only_itself(f"an event in {room}"):
                await self._wait_for_key(room, event)
        except Refused as refusal:
            self._refusal = refusal

    async def _hand_over(self, incoming: Incoming) -> None:
        # After a refusal the rest comes again, in order. Only a stop cannot wait for that.
        if not self._refusal or incoming.text.lower() == "/stop":
            await self.link.receive(incoming)

    async def _take_redaction(self, room: str, event: Json) -> None:
        id = event_id(event.get("redacts") or event["content"].get("redacts"))
        # A homeserver may pass on a redaction that its sender had no right to make.
        if id and await self.reader.is_deleted(room, id):
            await self.undecrypted.drop(room, id)
            await self.link.deleted(Address("matrix", room), id)

    async def _wait_for_key(self, room: str, event: Json) -> None:
        thread = relation_in(event["content"]).thread
        sender = await self.rooms.sender(room, event["sender"], thread)
        if await self.link.admits(sender):
            await self.undecrypted.keep(sender.address, event)
            await self.device.repair(sender.id)
        else:  # A stranger's pairing code does not depend on their words.
            await self.undecrypted.drop(room, event["event_id"])
            await self._hand_over(Incoming(sender=sender, id=event["event_id"], text=""))
