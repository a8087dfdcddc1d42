"""Which conversation a message belongs to, and which command it is."""

import hashlib
import re
from typing import Literal

from .messages import Message

DmScope = Literal["main", "per-peer", "per-channel-peer", "per-account-channel-peer"]

MAIN_SESSION = "agent:main:main:main"
GATEWAY_QUALIFIER = "gateway:"
"""Before a command's name, it asks for the gateway's own even if that has given way."""

_COMMAND = re.compile(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL | re.ASCII)


def session_key(message: Message, scope: DmScope) -> str:
    """Return the key of the conversation that a message continues."""
    if message.session_key:
        return message.session_key
    to, agent = message.address, message.agent or "main"
    peer = message.sender or to.chat
    thread = f":thread:{to.thread}" if to.thread else ""
    account = f"{to.channel}:account:{to.account}" if to.account else to.channel
    if message.group:
        return f"agent:{agent}:{account}:group:{to.chat}{thread}"
    if message.guest and scope in ("main", "per-peer"):  # These would join an owner's conversation.
        scope = "per-channel-peer"
    return {
        "main": f"agent:{agent}:main:main",
        "per-peer": f"agent:{agent}:dm:{peer}{thread}",
        "per-channel-peer": f"agent:{agent}:{to.channel}:dm:{peer}{thread}",
        "per-account-channel-peer": f"agent:{agent}:{account}:dm:{peer}{thread}",
    }[scope]


def delegated_from(key: str) -> str:
    """Return what the keys of the conversations that one has delegated to have in them."""
    return f":delegated:{hashlib.sha256(key.encode()).hexdigest()[:12]}-"


def is_in_own_chat(message: Message) -> bool:
    """Return whether a routed message's conversation is its sender's alone."""
    return not message.group and f":dm:{message.sender}:" in f"{message.session_key}:"


def person_behind(message: Message) -> str:
    """Return a message's sender in the form that ``owners`` lists, ``channel:id``."""
    return f"{message.address.channel}:{message.sender}"


def split_command(text: str) -> tuple[str, str] | None:
    """Return the name and argument of ``/name argument``, or None for any other text."""
    # Chinese keyboards put an ideographic space after the name.
    match = _COMMAND.fullmatch(text.strip().replace("\u3000", " ", 1))
    return (match[1].lower(), match[2] or "") if match else None


def split_qualified(text: str) -> tuple[str, str] | None:
    """Return the name and argument of ``/gateway:name argument``, or None for any other text."""
    start, text = f"/{GATEWAY_QUALIFIER}", text.lstrip()
    return split_command(f"/{text[len(start) :]}") if text[: len(start)].lower() == start else None
