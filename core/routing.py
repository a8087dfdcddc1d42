"""Which conversation a message belongs to, and how it is introduced to the model."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from .messages import Message

DmScope = Literal["main", "per-peer", "per-channel-peer", "per-account-channel-peer"]

MAIN_SESSION = "agent:main:main:main"

HEADER = re.compile(r"\[[^\s\]]{1,64} (?:group|direct) chat \|[^\]\n]{0,320}\]")
"""Matches the line that ``with_header`` writes."""
QUOTE_TITLES = (
    "Scheduled work has sent this to the chat:",
    "Said in the group before this:",
    "In reply to:",
)

_COMMAND = re.compile(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL | re.ASCII)
_HEADER_SYNTAX = re.compile(r"[\s\[\]|\x00-\x1f]+")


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
    return {
        "main": f"agent:{agent}:main:main",
        "per-peer": f"agent:{agent}:dm:{peer}{thread}",
        "per-channel-peer": f"agent:{agent}:{to.channel}:dm:{peer}{thread}",
        "per-account-channel-peer": f"agent:{agent}:{account}:dm:{peer}{thread}",
    }[scope]


def split_command(text: str) -> tuple[str, str] | None:
    """Return the name and argument of ``/name argument``, or None for any other text."""
    # Chinese keyboards put an ideographic space after the name.
    match = _COMMAND.fullmatch(text.strip().replace("\u3000", " ", 1))
    return (match[1].lower(), match[2] or "") if match else None


def with_header(message: Message, told: Sequence[str] = ()) -> str:
    """Return a message's text for the model, under a header with its chat, sender and time.

    These change with every message, so they stay out of the system prompt. The header also keeps pi
    from reading a leading slash as one of its own commands. ``told`` is what scheduled work has
    sent to the chat.
    """
    when = datetime.fromtimestamp(message.received_at).astimezone()
    # A display name is the sender's own text: it may not close the header or add a field.
    name = _HEADER_SYNTAX.sub(" ", message.sender_name).strip()[:64]
    sender = f"{name} ({message.sender})" if name and message.sender else name or message.sender
    fields = (
        f"{message.address.channel} {'group' if message.group else 'direct'} chat",
        "nobody is watching" if message.background else "",
        f"from {sender}" if sender else "",
        f"{when:%a %Y-%m-%d %H:%M %z}",
    )
    quotes = zip(
        QUOTE_TITLES, ("\n".join(told), "\n".join(message.overheard), message.quote), strict=True
    )
    background = [line for title, text in quotes for line in _quoted(title, text)]
    return "\n".join([f"[{' | '.join(filter(None, fields))}]", *background, message.text])


def _quoted(title: str, text: str) -> list[str]:
    """Quote every line under a title, so that other people's words cannot pass for the sender's."""
    return [title, *(f"> {line}" for line in text.splitlines()), ""] if text else []
