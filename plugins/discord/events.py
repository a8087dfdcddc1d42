"""Where a Discord event happened, who caused it, and whether it is for the gateway at all."""

from dataclasses import dataclass
from typing import Self

from ...core import Address, Incoming, Sender
from .api import Json
from .content import name_of
from .settings import DiscordSettings

UNREADABLE = (LookupError, TypeError, AttributeError, ValueError)
"""The exceptions that reading an event of an unexpected shape can raise."""

_PRIVATE_THREAD = 12
_THREADS = (10, 11, 12)
# Discord writes these in a person's name. Any other type, even a new one, is taken for their own.
_SERVICE_MESSAGES = {
    *(1, 2, 4, 5, 7),  # Members come and go, and a chat is renamed or gets an icon.
    *(3, 27, 28, 29, 30, 31, 55),  # Calls, stages and streams.
    *(6, 12, 46, 63),  # A pin, a followed channel, the end of a poll, and a new emoji.
    *(8, 9, 10, 11, 25, 26, 32, 44),  # Boosts, subscriptions and purchases.
    *(14, 15, 16, 17, 22),  # Notices about discovery and invitations.
    *(18, 21),  # A new thread, and its pointer to the message that it was started from.
    *(24, 36, 37, 38, 39),  # AutoMod and raid alerts.
}


@dataclass(frozen=True, slots=True)
class Place:
    """A Discord channel, thread or direct chat.

    A thread has its own id, and a ``parent`` channel.
    """

    id: str
    guild: str = ""
    parent: str = ""
    name: str = ""
    is_private: bool = False
    """Whether it is a thread that only those who were invited can read."""

    @classmethod
    def of(cls, channel: Json, guild: str) -> Self:
        # An ordinary channel has a parent too: its category.
        parent = channel["parent_id"] if channel["type"] in _THREADS else ""
        is_private = channel["type"] == _PRIVATE_THREAD
        return cls(channel["id"], guild, parent, channel.get("name") or "", is_private)

    @property
    def chat(self) -> str:
        return self.parent or self.id

    @property
    def address(self) -> Address:
        return Address("discord", self.chat, thread=self.id if self.parent else "")

    def is_served(self, settings: DiscordSettings) -> bool:
        """Return whether anyone at all could be answered here."""
        return not self.guild or settings.may_admit(self.chat, self.guild)

    def sender(self, user: Json, member: Json | None = None) -> Sender:
        return Sender(
            address=self.address,
            id=user["id"],
            name=name_of(user, member),
            group=bool(self.guild),
            private_thread=self.is_private,
            within=(self.guild,) if self.guild else (),
            roles=tuple((member or {}).get("roles", ())),
        )


def is_service_message(message: Json) -> bool:
    return message.get("type") in _SERVICE_MESSAGES


def is_from_a_person(message: Json) -> bool:
    author = message["author"]
    automatic = author.get("bot") or author.get("system") or message.get("webhook_id")
    return not automatic and not is_service_message(message)


def deleted_ids(deletion: Json) -> list[str]:
    """Return the ids of the messages in a single or a bulk deletion."""
    return list(deletion["ids"]) if "ids" in deletion else [deletion["id"]]


def sender_of(interaction: Json) -> Sender:
    place = Place.of(interaction["channel"], interaction.get("guild_id", ""))
    return place.sender(interaction.get("member", interaction)["user"], interaction.get("member"))


def read_command(interaction: Json) -> Incoming:
    data = interaction["data"]
    words = [f"/{data['name']}", *(str(option["value"]) for option in data.get("options", ()))]
    return Incoming(
        sender=sender_of(interaction), id=interaction["id"], text=" ".join(words), addressed=True
    )
