"""Edits and deletions of messages that the gateway has already accepted."""

from dataclasses import dataclass, field, replace

from .messages import Attachment, Message
from .quotes import with_quoted


@dataclass(frozen=True, slots=True, kw_only=True)
class Revision:
    """An edit or a deletion that the agent has yet to learn of. Its field names are stored."""

    message_id: str
    sent_at: float
    """When the message itself arrived."""
    author: str
    before: str
    text: str | None
    """None if the message was deleted."""
    added_files: tuple[Attachment, ...] = ()
    turn_id: str = field(default="", compare=False)
    """The message that this one has been merged into, or its own id. The store fills this in."""

    def after(self, earlier: "Revision | None") -> "Revision":
        """Return one revision that stands for an earlier one of the same message and then this."""
        if earlier is None:
            return self
        return replace(
            self, before=earlier.before, added_files=self.added_files or earlier.added_files
        )


def with_edit(known: Message, edited: Message) -> Message:
    """Return a message with the words and files of its edit. It is equal if nothing has changed."""
    is_same = list(map(_look, edited.attachments)) == list(map(_look, known.attachments))
    message = replace(known, text=edited.text)
    message = message if is_same else replace(message, attachments=edited.attachments)
    # One that was withdrawn after a refused edit has lost what it points at.
    return with_quoted(message, edited.quoted) if is_deleted(known) else message


def added_files(known: Message, now: Message) -> tuple[Attachment, ...]:
    """Return the files that a message has gained."""
    had = set(map(_look, known.attachments))
    return tuple(each for each in now.attachments if _look(each) not in had)


def _look(file: Attachment) -> tuple[str, int]:
    """Return what tells a file from others. A platform may give it another ref each time."""
    return file.name, file.size


def emptied(message: Message) -> Message:
    """Return what is left of a deleted message: its place among the pieces of a burst."""
    return replace(message, text="", attachments=(), quote="", quoted=())


def is_deleted(message: Message) -> bool:
    """Return whether nothing is left of a chat's message. None is accepted in that state."""
    return bool(message.platform_id) and not (
        message.text or message.attachments or message.images or message.quote or message.quoted
    )
