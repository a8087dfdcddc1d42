"""Edits and deletions of messages that the gateway has already accepted."""

from dataclasses import dataclass, replace

from .messages import Attachment, Message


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
    attachments: tuple[Attachment, ...] | None = None
    """The message's new files, or None if they are as they were."""

    def replaces(self, message: Message) -> bool:
        """Return whether this is of the whole message, which it is not once others have joined."""
        return (self.message_id, self.before) == (message.id, message.text)

    def applied_to(self, message: Message) -> Message:
        """Return the message as it now reads."""
        files = message.attachments if self.attachments is None else self.attachments
        return replace(message, text=self.text or "", attachments=files)

    def applied_within(self, text: str) -> str | None:
        """Return a text of several messages with this one's lines as they now read.

        Return None if that cannot stand for the revision: it has files, or its lines are not there.
        """
        above, found, below = f"\n{text}\n".partition(f"\n{self.before}\n")
        if not (found and self.before) or self.attachments is not None:
            return None
        return (above + (f"\n{self.text}\n" if self.text else "\n") + below)[1:-1]

    def after(self, earlier: "Revision | None") -> "Revision":
        """Return one revision that stands for an earlier one of the same message and then this."""
        return replace(self, before=earlier.before) if earlier else self


def new_files(known: Message, edited: Message) -> tuple[Attachment, ...] | None:
    """Return an edited message's files, or None if it has no new one."""
    # A platform may give the same file another ref each time.
    same = {(each.name, each.size) for each in known.attachments}
    is_new = any((each.name, each.size) not in same for each in edited.attachments)
    return edited.attachments if is_new else None
