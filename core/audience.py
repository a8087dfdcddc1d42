"""Whose words a message's are, which decides who may be reminded of them or find them."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Literal, Self

from .messages import API, Address, Message
from .routing import person_behind

_TOKEN_HOLDER = "token"
_WEBHOOKS = "api:webhook"  # Every webhook has this sender, so it is no person.
_CHAT_KEY = re.compile(
    r"agent:[^:]+:(?:(?P<channel>[^:]+):(?:account:(?P<account>[^:]+):)?)??"
    r"(?P<kind>dm|group):(?P<id>.+?)(?::thread:(?P<thread>.+))?",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Audience:
    """One account of a person, or everyone in one chat. Its written form is stored."""

    kind: Literal["person", "chat"]
    name: str
    """A chat's address. For a person it is ``channel:id``, or ``token`` for the token's holder."""

    @classmethod
    def of(cls, message: Message) -> Self | None:
        """Return the audience of a routed message and its replies.

        A delegated task has none. Nor has scheduled work that is neither an owner's nor any
        sender's, such as the heartbeat, whose checklist anyone in the workspace can edit.
        """
        to = message.address
        if message.delegated_by:
            return None
        if message.background:  # It does not say whether its chat is a group.
            return cls("chat", str(to)) if message.background.for_owner or message.sender else None
        if message.group:
            return cls("chat", str(to if message.private_thread else replace(to, thread="")))
        if to.channel == API and _CHAT_KEY.fullmatch(message.session_key):
            return cls("chat", str(to))  # A program writes into the history of other people.
        if message.sender and person_behind(message) != _WEBHOOKS:
            return cls("person", person_behind(message))
        return cls("person", _TOKEN_HOLDER) if message.owner else cls("chat", str(to))

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


TOKEN_HOLDER = Audience("person", _TOKEN_HOLDER)


def is_main_key(key: str) -> bool:
    """Return whether ``session.dmScope: "main"`` puts everyone's direct chats under a key."""
    return key.endswith(":main:main")


def audience_from_key(
    key: str, answered_in: Address | None, *, was_shown_there: bool, token_channels: Container[str]
) -> Audience:
    """Work out the audience of a transcript's entry that was stored without one.

    In doubt it is the chat that showed the entry, or else only the conversation's own API chat.
    ``token_channels`` are those that nobody but the token's holder can use.
    """
    found = _CHAT_KEY.fullmatch(key)
    channel = found and (found["channel"] or (answered_in and answered_in.channel))
    if found and channel and channel != API and (not answered_in or answered_in.channel == channel):
        if found["kind"] == "group":  # A thread stays apart, since it may be a private one.
            chat = Address(channel, found["id"], found["account"] or "", found["thread"] or "")
            return Audience("chat", str(chat))
        is_token = channel in token_channels
        return Audience("person", _TOKEN_HOLDER if is_token else f"{channel}:{found['id']}")
    return Audience("chat", str(answered_in if was_shown_there else Address(API, key)))
