"""When several messages become one turn."""

from collections.abc import Sequence
from dataclasses import replace

from .messages import Message, Quoted
from .quotes import has_quoted, with_quoted

PAUSE_SECONDS = 1.0
"""How long the next piece of an album, a paste or a burst of forwards is waited for."""

_SAME_BURST_SECONDS = 10


def belongs_with(earlier: Message, later: Message, *, collect: bool) -> bool:
    """Return whether two waiting chat messages may be merged into one turn.

    Messages from different senders never are, since one's words would run with the other's rights.
    """
    chats = bool(earlier.platform_id and later.platform_id)
    same = _origin(earlier) == _origin(later)
    is_piece = earlier.partial or has_quoted(later, "forward")
    continues = is_piece and later.received_at - earlier.received_at < _SAME_BURST_SECONDS
    return chats and same and (collect or continues)


def _origin(message: Message) -> tuple[object, ...]:
    return message.agent, message.address, message.sender, message.owner, message.guest


def merged(messages: Sequence[Message]) -> Message:
    """Return the last message, carrying the texts, quotes and files of all of them."""
    message = replace(
        messages[-1],
        text="\n".join(each.text for each in messages if each.text),
        overheard=tuple(line for each in messages for line in each.overheard),
        attachments=tuple(file for each in messages for file in each.attachments),
        images=tuple(image for each in messages for image in each.images),
        partial=False,
    )
    quoted: list[Quoted] = []
    for each in messages:
        given = each.quoted or ((Quoted(text=each.quote),) if each.quote else ())
        # Every piece of an album replies to the same message, but two people can both say "yes".
        quoted += [q for q in given if q.kind == "forward" or q not in quoted]
    return with_quoted(message, quoted)
