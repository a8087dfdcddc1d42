"""The bot's device, and the Olm sessions over which it trades room keys with other devices."""

import json
import logging
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from vodozemac import Account, AnyOlmMessage, Curve25519PublicKey, Session

from .api import MALFORMED, Homeserver, Json, Rejected, encoded, path
from .key_store import KeyStore
from .signing import from_base64, is_signed, signed, to_base64

log = logging.getLogger(__name__)

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"

_KEY_TYPE = "signed_curve25519"
_ONE_TIME_KEYS = 50
_SESSIONS_PER_DEVICE = 8
_USERS_REMEMBERED = 5000
_REPAIR_SECONDS = 3600
_OTHER_SERVERS_MS = 10_000


@dataclass(frozen=True, slots=True)
class Device:
    """Somebody's app, with the keys that it has published and signed."""

    user: str
    id: str
    curve25519: str
    ed25519: str


class OlmDevice:
    """The bot's own device.

    A session is stored before anything that it has encrypted is sent, so that no key is used twice.
    ``version`` counts the changes, which is how a store that has gone back in time is recognised.
    """

    def __init__(self, api: Homeserver, store: KeyStore, id: str, saved: Json | None) -> None:
        self.id = id
        self.version: int = saved["version"] if saved else 0
        self._api = api
        self._store = store
        self._account = (
            Account.from_pickle(saved["account"], store.pickle_key) if saved else Account()
        )
        self.curve25519 = self._account.curve25519_key.to_base64()
        self.ed25519 = self._account.ed25519_key.to_base64()
        self._devices: dict[str, list[Device]] = {}
        self._list_changes = 0
        self._broken: dict[Device, None] = {}
        """The devices whose events could not be decrypted, oldest first."""
        self._repaired: dict[str, float] = {}
        self._changing = anyio.Lock()

    async def save(self) -> None:
        async with self._changing:
            await self._save()

    async def _save(self) -> None:
        version, account = self.version + 1, self._account.pickle(self._store.pickle_key)
        await self._store.put("olm", value={"id": self.id, "version": version, "account": account})
        self.version = version

    def public_keys(self) -> Json:
        """Return the device's keys as they are published."""
        keys = {f"curve25519:{self.id}": self.curve25519, f"ed25519:{self.id}": self.ed25519}
        names = {"user_id": self._api.user, "device_id": self.id}
        return self._signed(names | {"algorithms": [OLM, MEGOLM], "keys": keys})

    def _signed(self, value: Json) -> Json:
        return signed(value, self._api.user, self.id, lambda b: self._account.sign(b).to_base64())

    async def publish(self) -> None:
        """Publish the device. It comes with one-time keys, or apps would give it no room key."""
        await self._upload(0, has_fallback=False, more={"device_keys": self.public_keys()})

    async def replenish(self, sync: Json) -> None:
        """Replace the keys that others have used to open sessions, going by a sync's counts."""
        left = sync.get("device_one_time_keys_count", {}).get(_KEY_TYPE, 0)
        has_fallback = _KEY_TYPE in sync.get("device_unused_fallback_key_types", [_KEY_TYPE])
        await self._upload(left, has_fallback=has_fallback, more={})

    async def _upload(self, left: int, *, has_fallback: bool, more: Json) -> None:
        account: Any = self._account  # Its type stubs leave the fallback key out.
        if not (account.one_time_keys or account.fallback_key):  # Or else an upload is repeated.
            if left < _ONE_TIME_KEYS // 2:
                account.generate_one_time_keys(_ONE_TIME_KEYS - left)
            if not has_fallback:
                account.generate_fallback_key()
        keys = {
            "one_time_keys": self._offered(account.one_time_keys, {}),
            "fallback_keys": self._offered(account.fallback_key, {"fallback": True}),
        }
        if any(keys.values()):
            await self.save()
            await self._api.post("/keys/upload", keys | more)
            account.mark_keys_as_published()
            await self.save()

    def _offered(self, keys: dict[str, Curve25519PublicKey], marks: Json) -> Json:
        return {
            f"{_KEY_TYPE}:{id}": self._signed({"key": key.to_base64(), **marks})
            for id, key in keys.items()
        }

    def forget_devices(self, users: Iterable[str]) -> None:
        """Have these users' devices looked up again when they are next needed."""
        for user in users:
            self._list_changes += 1
            self._devices.pop(user, None)

    async def devices_of(self, users: Collection[str]) -> dict[str, list[Device]]:
        """Return each user's devices. One whose homeserver does not answer is left out."""
        found = {user: self._devices[user] for user in users if user in self._devices}
        if unknown := {user: list[str]() for user in users if user not in found}:
            changes, query = self._list_changes, {"timeout": _OTHER_SERVERS_MS}
            answer = await self._api.post("/keys/query", query | {"device_keys": unknown})
            found |= await anyio.to_thread.run_sync(_listed_devices, answer, unknown)
            if len(self._devices) > _USERS_REMEMBERED:
                self._devices.clear()
            if changes == self._list_changes:  # Or else the answer may be out of date already.
                self._devices |= found
        return found

    async def send(self, devices: list[Device], kind: str, content: Json) -> list[Device]:
        """Send devices an encrypted event. Return those with which there was a session for it."""
        await self._open_sessions([each for each in devices if not await self._sessions(each)])
        messages: dict[str, Json] = {}
        async with self._changing:
            for device in devices:
                if message := await self._encrypt(device, kind, content):
                    messages.setdefault(device.user, {})[device.id] = message
            if not messages:
                return []
            await self._save()
        route = path("sendToDevice", "m.room.encrypted", uuid.uuid4().hex)
        await self._api.put(route, {"messages": messages})
        return [each for each in devices if each.id in messages.get(each.user, {})]

    async def _encrypt(self, device: Device, kind: str, content: Json) -> Json | None:
        if not (sessions := await self._sessions(device)):
            return None
        payload = {
            "type": kind,
            "content": content,
            "sender": self._api.user,
            "sender_device": self.id,
            "keys": {"ed25519": self.ed25519},
            "recipient": device.user,
            "recipient_keys": {"ed25519": device.ed25519},
        }
        message_type, body = sessions[0].encrypt(encoded(payload)).to_parts()
        await self._keep(device, sessions)
        ciphertext = {device.curve25519: {"type": message_type, "body": to_base64(body)}}
        return {"algorithm": OLM, "sender_key": self.curve25519, "ciphertext": ciphertext}

    async def _open_sessions(self, devices: list[Device]) -> None:
        wanted: dict[str, Json] = {}
        for device in devices:
            wanted.setdefault(device.user, {})[device.id] = _KEY_TYPE
        if not wanted:
            return
        claim = {"one_time_keys": wanted, "timeout": _OTHER_SERVERS_MS}
        answer = await self._api.post("/keys/claim", claim)
        for device in devices:
            with suppress(*MALFORMED):  # It has no key left, or a bad one.
                (key,) = answer["one_time_keys"][device.user][device.id].values()
                if is_signed(key, device.user, device.id, device.ed25519):
                    keys = map(Curve25519PublicKey.from_base64, (device.curve25519, key["key"]))
                    session = self._account.create_outbound_session(*keys)
                    async with self._changing:
                        await self._keep(device, [session, *await self._sessions(device)])

    async def _sessions(self, device: Device) -> list[Session]:
        """Return the sessions with a device, the one that was opened or heard from last first."""
        stored = await self._store.get("olm", device.user, device.curve25519) or []
        return [Session.from_pickle(each, self._store.pickle_key) for each in stored]

    async def _keep(self, device: Device, sessions: list[Session]) -> None:
        kept = [each.pickle(self._store.pickle_key) for each in sessions[:_SESSIONS_PER_DEVICE]]
        await self._store.put_for("olm", device.user, device.curve25519, value=kept)

    async def receive(
        self, event: Json, take: Callable[[str, Json], Awaitable[None]]
    ) -> Device | None:
        """Decrypt an event for this device, and call ``take`` with the sender's key and the event.

        A session cannot decrypt an event twice, so it is stored only after ``take`` has returned.
        Return the sender if it has opened a new session, as an app does when its last has broken.
        """
        content = event["content"]
        own = content["ciphertext"][self.curve25519]
        message = AnyOlmMessage.from_parts(own["type"], from_base64(own["body"]))
        sender_key = Curve25519PublicKey.from_base64(content["sender_key"]).to_base64()
        sender = Device(event["sender"], "", sender_key, "")
        async with self._changing:
            sessions = await self._sessions(sender)
            if opened := self._decrypt(sender, sessions, message):
                session, payload = opened[0], json.loads(opened[1])
                names = (
                    payload["sender"],
                    payload["recipient"],
                    payload["recipient_keys"]["ed25519"],
                )
                if names == (sender.user, self._api.user, self.ed25519):
                    await take(sender.curve25519, payload)
                await self._keep(sender, [session, *(s for s in sessions if s is not session)])
                await self._save()
                return None if session in sessions else sender
        self._broken[sender] = None
        if len(self._broken) > _USERS_REMEMBERED:
            del self._broken[next(iter(self._broken))]
        return None

    def _decrypt(
        self, sender: Device, sessions: list[Session], message: AnyOlmMessage
    ) -> tuple[Session, bytes] | None:
        for session in sessions:
            with suppress(ValueError):
                return session, session.decrypt(message)
        opening = message.to_pre_key()
        if opening and not any(each.session_matches(opening) for each in sessions):
            with suppress(ValueError):
                key = Curve25519PublicKey.from_base64(sender.curve25519)
                return self._account.create_inbound_session(key, opening)
        return None

    async def repair(self, user: str) -> None:
        """Replace the broken sessions with a user's devices. This waits for their homeserver."""
        for device in [each for each in self._broken if each.user == user]:
            del self._broken[device]
            with suppress(Rejected):
                await self._repair(device)

    async def _repair(self, sender: Device) -> None:
        """Open a new session with a device whose last one has failed, at most once an hour."""
        now = anyio.current_time()
        self._repaired = {key: at for key, at in self._repaired.items() if now < at}
        if sender.curve25519 in self._repaired or len(self._repaired) > _USERS_REMEMBERED:
            return
        self._repaired[sender.curve25519] = now + _REPAIR_SECONDS
        log.info("matrix: a key from %s could not be decrypted; opening a new session", sender.user)
        listed = (await self.devices_of([sender.user])).get(sender.user, [])
        devices = [each for each in listed if each.curve25519 == sender.curve25519]
        await self._open_sessions(devices)
        await self.send(devices, "m.dummy", {})


def _listed_devices(answer: Json, users: Iterable[str]) -> dict[str, list[Device]]:
    found: dict[str, list[Device]] = {}
    for user in users:
        listed = answer.get("device_keys", {}).get(user)
        if not listed and user.partition(":")[2] in answer.get("failures", {}):
            continue
        found[user] = []
        for id, keys in (listed or {}).items():
            with suppress(*MALFORMED):
                curve25519, ed25519 = (keys["keys"][f"{k}:{id}"] for k in ("curve25519", "ed25519"))
                is_own = (keys["user_id"], keys["device_id"]) == (user, id)
                if is_own and is_signed(keys, user, id, ed25519):
                    canonical = Curve25519PublicKey.from_base64(curve25519).to_base64()
                    found[user].append(Device(user, id, canonical, ed25519))
    return found
