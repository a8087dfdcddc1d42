"""What the bot knows of its rooms, and the only way in which it posts to one."""

from contextlib import suppress
from dataclasses import dataclass

from ...core import Address, Sender, Storage, Undeliverable
from .api import Homeserver, Json, Rejected, is_room_id, path
from .megolm import RoomCipher
from .olm import MEGOLM

_ROOMS_REMEMBERED = 200
_MAX_READERS = 1000
_PERIODS = ("rotation_period_ms", "rotation_period_msgs")


@dataclass
class _Members:
    names: dict[str, str] | None = None


class Rooms:
    """The bot's rooms.

    A room is a direct chat if the account's ``m.direct`` lists it for a person and nobody else is
    in it or invited. A room counts as unencrypted only if the homeserver has just said so.
    """

    def __init__(self, api: Homeserver, storage: Storage, cipher: RoomCipher) -> None:
        self.direct: Json = {}
        """The account's ``m.direct``: each person's direct rooms."""
        self._api = api
        self._storage = storage
        self._cipher = cipher
        self._members: dict[str, _Members] = {}

    def forget_members(self, room: str) -> None:
        self._members.pop(room, None)

    async def members(self, room: str) -> dict[str, str]:
        """Return the display names of those who have joined or are invited, by user id."""
        if len(self._members) > _ROOMS_REMEMBERED:
            del self._members[next(iter(self._members))]
        # If the members change during the request, its answer lands in an entry that is gone.
        entry = self._members.setdefault(room, _Members())
        if entry.names is None:
            answer = await self._api.get(path("rooms", room, "members"), not_membership="leave")
            entry.names = {
                each["state_key"]: name if isinstance(name, str) else ""
                for each in answer["chunk"]
                if each["content"].get("membership") in ("join", "invite")
                for name in [each["content"].get("displayname")]
            }
        return entry.names

    def is_listed_as_direct(self, room: str, user: str) -> bool:
        return isinstance(listed := self.direct.get(user), list) and room in listed

    async def list_as_direct(self, room: str, user: str, *, listed: bool = True) -> None:
        """Add a room to a person's direct rooms on the homeserver, or take it off."""
        if self.is_listed_as_direct(room, user) != listed:
            old = self.direct.get(user)
            rooms = [each for each in (old if isinstance(old, list) else []) if each != room]
            changed = self.direct | {user: [*rooms, room] if listed else rooms}
            changed = {person: each for person, each in changed.items() if each}
            await self._api.put(self._api.account_data("m.direct"), changed)
            self.direct = changed

    async def sender(self, room: str, user: str, thread: str = "") -> Sender:
        members = await self.members(room)
        is_direct = self.is_listed_as_direct(room, user) and members.keys() <= {
            user,
            self._api.user,
        }
        address = Address("matrix", room, thread=thread)
        return Sender(address=address, id=user, name=members.get(user, ""), group=not is_direct)

    async def encryption(self, room: str) -> Json | None:
        """Return a room's rules of encryption, or None if it has never had any."""
        if not is_room_id(room):
            raise Undeliverable("a Matrix chat is a room's id, such as !abc:example.org")
        if isinstance(known := await self._storage.get(key := f"encrypted {room}"), dict):
            return known
        rules = await self._api.find(path("rooms", room, "state", "m.room.encryption", ""))
        if rules is None:
            return None
        if rules.get("algorithm") != MEGOLM:
            raise Undeliverable("the room is encrypted in a way that the gateway does not know")
        periods = {name: rules[name] for name in _PERIODS if isinstance(rules.get(name), int)}
        await self._storage.put(key, periods)
        return periods

    async def leave(self, room: str) -> None:
        with suppress(Rejected):
            await self._api.post(path("rooms", room, "leave"), {})
        await self._storage.put(f"encrypted {room}", None)

    async def post(self, room: str, kind: str, content: Json, transaction: str) -> str:
        """Post an event and return its id. The homeserver ignores a transaction that it knows."""
        if (rules := await self.encryption(room)) is not None:
            if "url" in content:
                raise ConnectionError("the room became encrypted while the file was uploaded")
            if len(readers := await self.members(room)) > _MAX_READERS:
                raise Undeliverable(f"the room is encrypted and has over {_MAX_READERS} members")
            content = await self._cipher.encrypt(room, rules, readers, kind, content)
            kind = "m.room.encrypted"
        sent = await self._api.put(path("rooms", room, "send", kind, transaction), content)
        return str(sent["event_id"])
