"""What the page is given of a conversation and its entries."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from ...core import Address, Button, ConversationListing, Entry

CHANNEL = "webchat"
NAME = re.compile(r"[\w-]{1,64}")
"""The pattern for the name of a chat, file or message, which goes into URLs and storage keys."""
SHARED_CHAT = "main"
"""The chat through which the page writes to a conversation that all direct chats share."""

_APPROVAL_MARK = "🔐"


class Record(BaseModel):
    """The base of the web chat's immutable models."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class File(Record):
    """The metadata of a file in a chat. Its content is stored separately."""

    id: str
    name: str
    size: int
    picture: bool
    voice: bool = False


class Shown(Record):
    """How the web chat shows an entry. It is stored with that, so a new field needs a default."""

    id: str = ""
    """Its time in microseconds, padded so that ids sort. A reply keeps the id of its preview."""
    markdown: bool = False
    files: tuple[File, ...] = ()
    buttons: tuple[Button, ...] = ()
    silent: bool = False
    """Whether the agent read it and chose not to answer."""
    awaits_answer: bool = False


class Draft(Shown):
    """A preview or a status, which is only kept in memory."""

    chat: str
    key: str
    text: str
    role: str = "agent"
    draft: bool = True
    quiet: bool = False


def entry_id(seconds: float, suffix: int) -> str:
    return f"{int(seconds * 1e6):017}.{suffix}"


def chat_at(address: str | None) -> str:
    """Return the name of the web chat that has an address, or "" if it is none of them."""
    channel, _, chat = (address or "").partition(":")
    return chat if channel == CHANNEL else ""


def chat_and_key(entry: Entry) -> tuple[str, str]:
    """Return the web chat that an entry came from or went to, and the key it has there."""
    if entry.role != "user":
        return chat_at(entry.to), entry.key or ""
    chat, _, key = chat_at(entry.message_id).partition(":")
    return chat, key


def shown_as(entry: Entry) -> Shown:
    shown = Shown.model_validate({"markdown": entry.markdown} | dict(entry.shown or {}))
    return (
        shown if shown.id else shown.model_copy(update={"id": entry_id(entry.time, entry.number)})
    )


def is_shared(key: str) -> bool:
    """Return whether ``session.dmScope: "main"`` puts all direct chats into a conversation."""
    return key.endswith(":main:main")


def address_of(chat: str) -> Address:
    return Address(CHANNEL, chat)


def listing_json(listing: ConversationListing, shared: frozenset[str]) -> Mapping[str, Any]:
    """Return a row of the page's list. ``shared`` are the keys that every web chat leads to."""
    question = listing.question
    return {
        "key": listing.key,
        "title": listing.title,
        "chat": SHARED_CHAT if listing.key in shared else chat_at(listing.chat) or None,
        "channel": Address.parse(listing.chat).channel if listing.chat else None,
        "lastActive": listing.last_active,
        "pinned": listing.pinned,
        "unread": listing.unread,
        "running": listing.running or None,
        "question": question
        and {"number": question.number, "approval": question.text.startswith(_APPROVAL_MARK)},
    }


def chat_json(listing: ConversationListing) -> Mapping[str, str]:
    """Return a web chat as the events ``hello`` and ``chat`` have it."""
    return {
        "id": chat_at(listing.chat) or SHARED_CHAT,
        "title": listing.title,
        "last": entry_id(listing.last_active, 0),
        "question": shown_as(listing.question).id if listing.question else "",
    }
