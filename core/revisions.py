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
    # A platform may give the same file another ref each time.
    same = {(each.name, each.size): each for each in known.attachments}
    files = tuple(same.get((each.name, each.size), each) for each in edited.attachments)
    if [(f.name, f.size) for f in files] == [(f.name, f.size) for f in known.attachments]:
        files = known.attachments
    message = replace(known, text=edited.text, attachments=files)
    kinds = {each.kind for each in known.quoted}
    added = [each for each in edited.quoted if each.kind not in kinds]
    return with_quoted(message, (*known.quoted, *added)) if added else message


def emptied(message: Message) -> Message:
    """Return what is left of a deleted message: its place among the pieces of a burst."""
    return replace(message, text="", attachments=(), quote="", quoted=())


def is_deleted(message: Message) -> bool:
    """Return whether nothing is left of a chat's message. None is accepted in that state."""
    return bool(message.platform_id) and not (
        message.text or message.attachments or message.images or message.quote or message.quoted
    )
