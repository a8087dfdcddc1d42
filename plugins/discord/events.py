"""Converting Discord's messages and interactions to the gateway's types."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from ...core import Address, Attachment, Incoming, Sender
from .api import Json

UNREADABLE = (LookupError, TypeError, AttributeError, ValueError)
"""The exceptions that reading an event of an unexpected shape can raise."""

_THREADS = (10, 11, 12)
_USER_MESSAGE_TYPES = (0, 19)  # The other types are notices, as of a pin or a new member.
_VOICE_MESSAGE = 1 << 13
_MENTION = re.compile(r"<@[!&]?(\d+)>")
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


@dataclass(frozen=True, slots=True)
class Place:
    """A Discord channel, thread or direct chat.

    A thread has its own id, and a ``parent`` channel.
    """

    id: str
    guild: str = ""
    parent: str = ""

    @classmethod
    def of(cls, channel: Json, guild: str) -> Self:
        # An ordinary channel has a parent too: its category.
        return cls(
            channel["id"], guild, channel["parent_id"] if channel["type"] in _THREADS else ""
        )

    @property
    def chat(self) -> str:
        return self.parent or self.id

    def sender(self, user: Json, member: Json | None = None) -> Sender:
        return Sender(
            address=Address("discord", self.chat, thread=self.id if self.parent else ""),
            id=user["id"],
            name=_name(user),
            group=bool(self.guild),
            within=(self.guild,) if self.guild else (),
            roles=tuple((member or {}).get("roles", ())),
        )


def is_from_a_person(message: Json) -> bool:
    automatic = message["author"].get("bot") or message["author"].get("system")
    return (
        message["type"] in _USER_MESSAGE_TYPES and not automatic and not message.get("webhook_id")
    )


def read_message(
    message: Json, place: Place, own_ids: Collection[str], commands: Collection[str]
) -> Incoming:
    """Convert a Discord message. ``own_ids`` holds the ids of the bot's user and role."""
    text = _text(message, own_ids)
    replied = message.get("referenced_message") or {}
    quoted = [replied] if replied else _forwarded(message)
    named = {*_MENTION.findall(message["content"]), replied.get("author", {}).get("id")}
    command = re.match(r"/(\S+)", text)
    return Incoming(
        sender=place.sender(message["author"], message.get("member")),
        id=message["id"],
        text=text or _placeholder_text(message),
        addressed=not named.isdisjoint(own_ids) or bool(command and command[1].lower() in commands),
        quote="\n".join(_text(each, ()) for each in quoted),
        attachments=tuple(
            Attachment(
                ref=f"{place.id}/{message['id']}/{file['id']}",
                name=_file_name(file),
                size=file["size"],
                voice=bool(message.get("flags", 0) & _VOICE_MESSAGE),
            )
            for file in files_of(message)
        ),
    )


def files_of(message: Json) -> list[Json]:
    return [
        file for each in (message, *_forwarded(message)) for file in each.get("attachments", ())
    ]


def sender_of(interaction: Json) -> Sender:
    place = Place.of(interaction["channel"], interaction.get("guild_id", ""))
    return place.sender(interaction.get("member", interaction)["user"], interaction.get("member"))


def read_command(interaction: Json) -> Incoming:
    data = interaction["data"]
    words = [f"/{data['name']}", *(str(option["value"]) for option in data.get("options", ()))]
    return Incoming(
        sender=sender_of(interaction), id=interaction["id"], text=" ".join(words), addressed=True
    )


def _forwarded(message: Json) -> list[Json]:
    return [snapshot["message"] for snapshot in message.get("message_snapshots", ())]


def _name(user: Json) -> str:
    return str(user.get("global_name") or user.get("username") or "")


def _text(message: Json, own_ids: Collection[str]) -> str:
    """Return a message's text without the bot's mention, and with names in place of user ids."""
    names = {user["id"]: f"@{_name(user)}" for user in message.get("mentions", ())}
    names |= dict.fromkeys(own_ids, "")
    text = _MENTION.sub(lambda found: names.get(found[1], found[0]), message.get("content", ""))
    return _CUSTOM_EMOJI.sub(r"\1", text).strip()


def _file_name(file: Json) -> str:
    """Return a file's original name.

    Where Discord has simplified a name, as it does a Chinese one, the title holds the original.
    """
    name, title = file["filename"], file.get("title")
    suffix = PurePosixPath(name).suffix
    return str(title.removesuffix(suffix) + suffix if title else name)


def _placeholder_text(message: Json) -> str:
    """Return a description of a sticker or a poll, which have no text of their own."""
    if stickers := message.get("sticker_items"):
        return f"(sticker {stickers[0]['name']})"
    if poll := message.get("poll"):
        return f"(poll: {poll['question']['text']})"
    return ""
