"""Encrypting and decrypting the events of rooms."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import anyio
from vodozemac import GroupSession, InboundGroupSession, MegolmMessage, SessionKey

from .api import MALFORMED, Json, encoded, is_room_id
from .key_store import KeyStore
from .olm import MEGOLM, Device, OlmDevice

_KEY_LENGTH = 44
_KEYS_PER_SENDER = 1000
_MESSAGES_REMEMBERED = 200
_MESSAGES_PER_KEY = 100
_MS_PER_KEY = 7 * 24 * 3600 * 1000
_DEVICES_PER_REQUEST = 100
_ROOMS_REMEMBERED = 500
_RETRY_SECONDS = 300


class MissingKey(Exception):
    """Raised for an event that no key from one of its sender's devices opens, so far."""


@dataclass
class _SendingKey:
    """The key that the bot writes with in one room. It is never stored, so a restart ends it."""

    session: GroupSession = field(default_factory=GroupSession)
    made: float = field(default_factory=time.time)
    offered: set[Device] = field(default_factory=set)
    """The devices that may have it. If one of them goes, so must the key."""
    holders: set[Device] = field(default_factory=set)
    missed: set[Device] = field(default_factory=set)
    """The devices that could not be given it, and that are left alone until ``retry_at``."""
    retry_at: float = 0
    sharing: anyio.Lock = field(default_factory=anyio.Lock)

    def is_spent(self, rules: dict[str, int]) -> bool:
        def limit(name: str, most: int) -> int:
            return min(most, rules.get(name, most))

        is_old = (time.time() - self.made) * 1000 > limit("rotation_period_ms", _MS_PER_KEY)
        most = limit("rotation_period_msgs", _MESSAGES_PER_KEY)
        return is_old or self.session.message_index >= most


class RoomCipher:
    """The room keys of the bot's device.

    A key is filed under the user who sent it, so nobody can pass another's words off as their own.
    """

    def __init__(self, user: str, store: KeyStore, device: OlmDevice) -> None:
        self._user = user
        self._store = store
        self._device = device
        self._sending: dict[str, _SendingKey] = {}
        self._filing = anyio.Lock()

    async def take_key(self, sender_key: str, event: Json) -> None:
        """Store the room key in an event that another device has sent, if it has one."""
        content = event["content"]
        is_key = event["type"] == "m.room_key" and content["algorithm"] == MEGOLM
        if is_key and is_room_id(content["room_id"]):
            keys = [sender_key, str(event["keys"]["ed25519"])[:_KEY_LENGTH]]
            session_key = SessionKey(content["session_key"])
            await self._file(content["room_id"], event["sender"], keys, session_key)

    def share_again(self, device: Device) -> None:
        """Give a device the rooms' keys with their next messages, even if it should have them."""
        for key in self._sending.values():
            same = {d for d in key.offered if d.curve25519 == device.curve25519}
            key.holders -= same
            key.missed -= same

    async def _file(self, room: str, sender: str, keys: list[str], key: SessionKey) -> None:
        session, store = InboundGroupSession(key), self._store
        name = "megolm", sender, room, session.session_id
        async with self._filing:
            if await store.get(*name):  # A key that is sent again opens no earlier messages.
                return
            filed = [*(await store.get("megolm", sender) or []), [room, session.session_id]]
            for oldest in filed[:-_KEYS_PER_SENDER]:
                await store.put("megolm", sender, *oldest, value=None)
            await store.put_for("megolm", sender, value=filed[-_KEYS_PER_SENDER:])
            record = {"session": session.pickle(store.pickle_key), "device": keys, "seen": []}
            await store.put_for(*name, value=record)

    async def decrypt(self, room: str, event: Json) -> Json:
        """Return an event as it was before it was encrypted, if it was.

        Raises MissingKey, or one of MALFORMED if no key can help.
        """
        outer, sender = event["content"], event["sender"]
        if event["type"] != "m.room.encrypted":
            return event
        name = "megolm", sender, room, outer.get("session_id")
        if not (record := await self._store.get(*name)):
            raise MissingKey
        session = InboundGroupSession.from_pickle(record["session"], self._store.pickle_key)
        try:
            opened = session.decrypt(MegolmMessage.from_base64(outer["ciphertext"]))
        except MALFORMED:
            raise MissingKey from None
        inner = json.loads(opened.plaintext)
        if inner["room_id"] != room:
            raise ValueError("it was encrypted for another room")
        if sender != self._user:
            if not (record["seen"] or await self._has_device(sender, record["device"])):
                raise MissingKey
            if _note_use(record["seen"], opened.message_index, event["event_id"]):
                await self._store.put_for(*name, value=record)
        relation = {"m.relates_to": outer["m.relates_to"]} if "m.relates_to" in outer else {}
        return event | {"type": inner["type"], "content": inner["content"] | relation}

    async def _has_device(self, user: str, keys: list[str]) -> bool:
        for _ in range(2):  # The list that is remembered may predate the device.
            devices = (await self._device.devices_of([user])).get(user, [])
            if any([each.curve25519, each.ed25519] == keys for each in devices):
                return True
            self._device.forget_devices([user])
        return False

    async def encrypt(
        self, room: str, rules: Json, readers: Collection[str], kind: str, content: Json
    ) -> Json:
        """Return the content of the encrypted event, once the readers' devices have its key."""
        listed = await self._device.devices_of(readers)
        devices = {d for each in listed.values() for d in each}
        devices -= {d for d in listed.get(self._user, []) if d.id == self._device.id}
        key = await self._sending_key(room, rules, devices)
        async with key.sharing:
            await self._share(room, key, devices)
            is_awaited = len(listed) < len(readers) or any(d.user != self._user for d in devices)
            if is_awaited and all(each.user == self._user for each in key.holders):
                key.missed.clear()
                raise ConnectionError("no device in the room could be given the message's key")
            payload = encoded({"type": kind, "content": content, "room_id": room})
            ciphertext = key.session.encrypt(payload).to_base64()
        # The homeserver needs the relation to gather threads, edits and reactions.
        relation = {"m.relates_to": content["m.relates_to"]} if "m.relates_to" in content else {}
        return relation | {
            "algorithm": MEGOLM,
            "ciphertext": ciphertext,
            "session_id": key.session.session_id,
            "sender_key": self._device.curve25519,
            "device_id": self._device.id,
        }

    async def _sending_key(self, room: str, rules: Json, devices: set[Device]) -> _SendingKey:
        key = self._sending.get(room)
        if key is None or key.is_spent(rules) or not key.offered <= devices:
            key = _SendingKey()
            # The bot reads its own messages again when somebody replies to one.
            await self._file(room, self._user, [], key.session.session_key)
            if len(self._sending) >= _ROOMS_REMEMBERED:
                del self._sending[next(iter(self._sending))]
            self._sending[room] = key
        key.offered |= devices
        return key

    async def _share(self, room: str, key: _SendingKey, devices: set[Device]) -> None:
        if anyio.current_time() > key.retry_at:
            key.missed, key.retry_at = set(), anyio.current_time() + _RETRY_SECONDS
        content = {
            "algorithm": MEGOLM,
            "room_id": room,
            "session_id": key.session.session_id,
            "session_key": key.session.session_key.to_base64(),
        }
        lacking = list(devices - key.holders - key.missed)
        for start in range(0, len(lacking), _DEVICES_PER_REQUEST):
            some = lacking[start : start + _DEVICES_PER_REQUEST]
            key.holders.update(await self._device.send(some, "m.room_key", content))
            key.missed |= set(some) - key.holders


def _note_use(seen: list[list[Any]], index: int, event_id: str) -> bool:
    """Add a message to those read with a key, and return whether it is new there.

    Raises ValueError if its ciphertext has been posted before as another event.
    """
    if [index, event_id] in seen:
        return False
    indexes = [each[0] for each in seen]
    if index in indexes or (len(seen) == _MESSAGES_REMEMBERED and index < indexes[0]):
        raise ValueError("it repeats an earlier message")
    seen[:] = sorted([*seen, [index, event_id]])[-_MESSAGES_REMEMBERED:]
    return True
