"""People on Matrix, played by mautrix and libolm, which share no code with the channel.

This runs in the environment of ``matrix_servers``. Each line of input calls a method of a
``Person``, and each line of output has the result and any error.
"""

import asyncio
import json
import sys
import traceback
import uuid
from urllib.parse import quote

from mautrix.api import Method
from mautrix.client import Client, SyncStream
from mautrix.client.state_store import MemoryStateStore
from mautrix.crypto import MemoryCryptoStore, OlmMachine
from mautrix.crypto.attachments import decrypt_attachment, encrypt_attachment
from mautrix.types import EncryptedEvent, EventType, ToDeviceEvent, TOFUSigningKey, TrustState

URL, PASSWORD = sys.argv[1:]
NO_ROOMS = json.dumps({"room": {"rooms": []}, "presence": {"not_types": ["*"]}})


class StateStore(MemoryStateStore):
    async def find_shared_rooms(self, user_id):
        return []


class CryptoStore(MemoryCryptoStore):
    async def put_cross_signing_key(self, user_id, usage, key):
        """mautrix's own method assigns to a tuple when it is given a key for the second time."""
        keys = self._cross_signing_keys.setdefault(user_id, {})
        keys[usage] = TOFUSigningKey(key=key, first=keys[usage].first if usage in keys else key)


class Person:
    """One device. It gives keys only to cross-signed devices of the bot, as Element means to."""

    async def sign_in(self, user):
        self.client = client = Client(user, base_url=URL, state_store=StateStore())
        await client.login(user, password=PASSWORD)
        self.store = CryptoStore(user, "pickle key")
        self.machine = OlmMachine(client, self.store, client.state_store)
        await self.machine.load()
        await self.machine.share_keys()
        self.since, self.readers, self.held = None, {}, None
        send_to_device = client.send_to_device

        async def send_or_hold(*arguments):
            if self.held is None:
                await send_to_device(*arguments)
            else:
                self.held.append(arguments)

        client.send_to_device = send_or_hold

    async def call(self, method, route, body=None):
        return await self.client.api.request(Method(method), f"_matrix/client/v3{route}", body)

    async def hold_keys(self):
        """Keep room keys back until ``release_keys``, as a slow link between servers would."""
        self.held = []

    async def release_keys(self):
        held, self.held = self.held, None
        for arguments in held or []:
            await self.client.send_to_device(*arguments)

    async def discard_session(self, room):
        self.readers.pop(room, None)
        await self._sync()

    async def lose_keys_from(self, user):
        """Forget every room key, and do as for sessions with a user's devices that have broken."""
        self.store._inbound_sessions.clear()
        for device in (await self.store.get_devices(user)).values():
            del self.store._olm_sessions[device.identity_key]
            await self.machine._unwedge_session(user, device.identity_key)

    async def trust_in(self, user):
        """How far each of a user's devices is trusted, by its id."""
        devices = (await self.machine._fetch_keys([user], include_untracked=True)).get(user, {})
        return {id: str(await self.machine.resolve_trust(each)) for id, each in devices.items()}

    async def encrypt(self, room, kind, content, bot):
        readers = await self.trust_in(bot)
        if self.readers.get(room) != readers:
            self.readers[room] = readers
            await self.store.remove_outbound_group_session(room)
            self.machine.send_keys_min_trust = TrustState.CROSS_SIGNED_UNTRUSTED
            await self.machine.share_group_session(room, [bot])
        sealed = await self.machine.encrypt_megolm_event(room, EventType.find(kind), content)
        return sealed.serialize()

    async def send(self, room, kind, content, bot, encrypted, file=None):
        if file is not None:
            data = bytes.fromhex(file)
            data, keys = encrypt_attachment(data) if encrypted else (data, None)
            url = await self.client.upload_media(data, "application/octet-stream")
            content |= {"file": keys.serialize() | {"url": url}} if keys else {"url": url}
        if encrypted:
            kind, content = "m.room.encrypted", await self.encrypt(room, kind, content, bot)
        route = f"/rooms/{quote(room)}/send/{kind}/{uuid.uuid4().hex}"
        return (await self.call("PUT", route, content))["event_id"]

    async def _sync(self):
        sync = await self.client.sync(self.since, timeout=0, filter_id=NO_ROOMS)
        self.since = sync["next_batch"]
        for event in sync.get("to_device", {}).get("events", []):
            if event["type"] == "m.room.encrypted":
                parsed = ToDeviceEvent.deserialize(event)
                parsed.source = SyncStream.TO_DEVICE
                await self.machine.handle_to_device_event(parsed)
        if (left := sync["device_one_time_keys_count"].get("signed_curve25519", 0)) < 10:
            await self.machine.share_keys(left)

    async def read(self, room, id):
        """An event's type and content, decrypted, and any file that it carries as hex."""
        event = await self.call("GET", f"/rooms/{quote(room)}/event/{quote(id)}")
        if event["type"] == "m.room.encrypted":
            if not await self.store.has_group_session(room, event["content"]["session_id"]):
                await self._sync()
            sealed = EncryptedEvent.deserialize(json.loads(json.dumps(event)))
            await self.machine.decrypt_megolm_event(sealed)  # This makes mautrix's checks.
            session = await self.store.get_group_session(room, sealed.content.session_id)
            event = json.loads(session.decrypt(sealed.content.ciphertext)[0])
        content, data = event["content"], None
        if url := content.get("file", content).get("url"):
            data = await self.client.download_media(url)
        if file := content.get("file"):
            data = decrypt_attachment(data, file["key"]["k"], file["hashes"]["sha256"], file["iv"])
        return event["type"], content, data and data.hex()


async def main():
    people = {}
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, action, arguments = json.loads(line)
        try:
            if name not in people:
                people[name] = Person()
                await people[name].sign_in(name.partition(" ")[0])  # "@a:b phone" is a new device.
            answer = [await getattr(people[name], action)(**arguments), None]
        except Exception:
            answer = [None, traceback.format_exc()]
        print(json.dumps(answer), flush=True)


asyncio.run(main())
