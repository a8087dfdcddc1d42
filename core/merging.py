"""When several messages become one turn."""

from collections.abc import Sequence
from dataclasses import replace

from .messages import Message

PAUSE_SECONDS = 1.0
"""How long the next piece of an album or a paste is waited for."""

_SAME_BURST_SECONDS = 10


def belongs_with(earlier: Message, later: Message, *, collect: bool) -> bool:
    """Return whether two waiting chat messages may be merged into one turn.

    Messages from different senders never are, since one's words would run with the other's rights.
    """
    chats = bool(earlier.platform_id and later.platform_id)
    same = _origin(earlier) == _origin(later)
    continues = earlier.partial and later.received_at - earlier.received_at < _SAME_BURST_SECONDS
    return chats and same and (collect or continues)


def _origin(message: Message) -> tuple[object, ...]:
    return message.agent, message.address, message.sender, message.owner


def merged(messages: Sequence[Message]) -> Message:
    """Return the last message, carrying the texts, quotes and files of all of them."""
    return replace(
        messages[-1],
        text="\n".join(each.text for each in messages if each.text),
        quote="\n".join(dict.fromkeys(each.quote for each in messages if each.quote)),
        overheard=tuple(line for each in messages for line in each.overheard),
        attachments=tuple(file for each in messages for file in each.attachments),
        images=tuple(image for each in messages for image in each.images),
        partial=False,
    )
