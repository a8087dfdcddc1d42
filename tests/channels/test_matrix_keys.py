"""The checks that the Matrix channel makes of keys, between two of its devices and no server."""

from types import SimpleNamespace

import pytest

from pi_gateway.plugins.matrix import olm
from pi_gateway.plugins.matrix.api import encoded
from pi_gateway.plugins.matrix.key_store import KeyStore
from pi_gateway.plugins.matrix.megolm import MissingKey, RoomCipher
from pi_gateway.plugins.matrix.olm import OlmDevice

pytestmark = pytest.mark.anyio

BOT, PERSON, ROOM = "@bot:example.org", "@person:example.org", "!room"


class Party:
    """A device, which is also its own storage and its own view of the homeserver."""

    def __init__(self, user, parties):
        self.user, self.parties, self.published, self.inbox = user, parties, {}, []
        values = {}

        async def get(key):
            return values.get(key)

        async def put(key, value):
            values[key] = value

        store = KeyStore(SimpleNamespace(get=get, put=put), user, bytes(32))
        self.device = OlmDevice(self, store, "DEVICE", None)
        self.cipher = RoomCipher(user, store, self.device)
        parties[user] = self

    async def post(self, route, body):
        if route == "/keys/upload":
            self.published |= body
            return {}
        kind = "device_keys" if route == "/keys/query" else "one_time_keys"
        found = {user: self.parties[user].published[kind] for user in body[kind]}
        if kind == "one_time_keys":
            found = {user: dict([keys.popitem()]) for user, keys in found.items()}
        return {kind: {user: {"DEVICE": keys} for user, keys in found.items()}}

    async def put(self, route, body):
        for user, devices in body["messages"].items():
            self.parties[user].inbox.append({"sender": self.user, "content": devices["DEVICE"]})

    async def write(self, reader):
        sealed = await self.cipher.encrypt(ROOM, {}, [reader.user], "m.room.message", {"body": "a"})
        return {
            "type": "m.room.encrypted",
            "event_id": "$a",
            "sender": self.user,
            "content": sealed,
        }

    async def read(self, event, room=ROOM):
        while self.inbox:
            await self.device.receive(self.inbox.pop(0), self.cipher.take_key)
        return (await self.cipher.decrypt(room, event))["content"]


@pytest.fixture
async def parties():
    both = {}
    for user in (BOT, PERSON):
        await Party(user, both).device.publish()
    return both[BOT], both[PERSON]


async def test_key_opens_only_its_senders_messages_in_its_room_and_each_once(parties):
    bot, person = parties
    event = await person.write(bot)
    assert await bot.read(event) == await bot.read(event) == {"body": "a"}
    for other, room in ((event | {"sender": "@other:example.org"}, ROOM), (event, "!other")):
        with pytest.raises(MissingKey):
            await bot.read(other, room)
    with pytest.raises(ValueError, match="repeats"):
        await bot.read(event | {"event_id": "$again"})


@pytest.mark.parametrize(
    "change",
    [
        {"sender": "@other:example.org"},
        {"recipient": "@other:example.org"},
        {"recipient_keys": {"ed25519": "A" * 43}},
        {"keys": {"ed25519": "A" * 43}},
    ],
    ids=lambda change: next(iter(change)),
)
async def test_key_that_names_another_sender_or_recipient_opens_nothing(parties, change):
    bot, person = parties
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(olm, "encoded", lambda payload: encoded(payload | change))
        event = await person.write(bot)
    for sender in (PERSON, "@other:example.org"):
        with pytest.raises(MissingKey):
            await bot.read(event | {"sender": sender})


async def test_one_time_key_with_a_false_signature_is_not_used(parties):
    bot, person = parties
    for key in person.published["one_time_keys"].values():
        key["key"] = bot.device.curve25519
    with pytest.raises(ConnectionError, match="no device"):
        await bot.write(person)
    assert not person.inbox


async def test_device_with_a_false_signature_is_given_no_key(parties):
    bot, person = parties
    person.published["device_keys"]["keys"]["curve25519:DEVICE"] = bot.device.curve25519
    await bot.write(person)
    assert not person.inbox
