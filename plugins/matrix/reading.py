"""Turning a room's events into messages for the gateway."""

from contextlib import suppress
from typing import Literal

from ...core import Incoming, Link, Quoted
from .api import MALFORMED, Homeserver, Json, Rejected, path
from .content import as_command, relation_in, without_mention, words_and_files
from .megolm import MissingKey, RoomCipher
from .rooms import Rooms

_MESSAGES = ("m.room.message", "m.sticker", "m.poll.start", "org.matrix.msc3381.poll.start")


class EventReader:
    """Reads events, and looks up those that they point at."""

    def __init__(self, api: Homeserver, rooms: Rooms, cipher: RoomCipher, link: Link) -> None:
        self._api = api
        self._rooms = rooms
        self._cipher = cipher
        self._link = link

    async def incoming(self, room: str, event: Json) -> Incoming | None:
        """Return an event as a message, or None if it is none. Raises as decrypting does."""
        event = await self._cipher.decrypt(room, event)
        content, user = event["content"], event["sender"]
        if event["type"] not in _MESSAGES or not content:  # A deleted message has no content.
            return None
        if replaced := relation_in(content).replaces:
            original = await self._fetch(room, replaced)
            if not original or original["sender"] != user:
                return None
            event, content = original, _edited(original, event)
        # Bots write notices, and answering them could start a loop.
        if content.get("msgtype") in ("m.notice", "m.key.verification.request"):
            return None
        relation, bot = relation_in(content), self._api.user
        sender = await self._rooms.sender(room, user, relation.thread)
        text, files = words_and_files(event["type"], content)
        name = (await self._rooms.members(room)).get(bot, "")
        text, is_mention = without_mention(text, content, bot, name)
        command = as_command(text, self._link.commands)
        quoted = []
        if (relation.thread or relation.reply_to) and await self._link.admits(sender):
            quoted += await self._quoted(room, relation.thread, "thread")
            quoted += await self._quoted(room, relation.reply_to, "reply")
        return Incoming(
            sender=sender,
            id=event["event_id"],
            text=command or text,
            addressed=is_mention or bool(command) or any(not each.author for each in quoted),
            quoted=tuple(quoted),
            attachments=files,
            edited=bool(replaced),
        )

    async def is_deleted(self, room: str, id: str) -> bool:
        event = await self._api.find(path("rooms", room, "event", id))
        return event is None or not event["content"]

    async def _fetch(self, room: str, id: str) -> Json | None:
        """Return an earlier event, decrypted, or None if the bot cannot read it."""
        with suppress(Rejected, MissingKey, *MALFORMED):
            event = await self._api.get(path("rooms", room, "event", id))
            return await self._cipher.decrypt(room, event)
        return None

    async def _quoted(self, room: str, id: str, kind: Literal["reply", "thread"]) -> list[Quoted]:
        if not (event := id and await self._fetch(room, id)):
            return []
        content, user = event["content"], event["sender"]
        # An answer that began as a preview has all but its first words in its last edit.
        with suppress(MissingKey, *MALFORMED):
            edit = event["unsigned"]["m.relations"]["m.replace"]
            if edit["sender"] == user:
                content = _edited(event, await self._cipher.decrypt(room, edit))
        text, files = words_and_files(event["type"], content)
        name = (await self._rooms.members(room)).get(user) or user
        author = "" if user == self._api.user else name
        return [Quoted(kind=kind, id=id, author=author, text=text, attachments=files)]


def _edited(original: Json, edit: Json) -> Json:
    """Return a message's content after an edit, which cannot change what it points at."""
    relation = original["content"].get("m.relates_to")
    return {**edit["content"]["m.new_content"], "m.relates_to": relation}
