"""What a message points at: what it replies to or forwards, and the head of its thread."""

from collections.abc import Iterable
from dataclasses import replace

from .channel import Incoming
from .messages import Attachment, Message, Quoted, well_formed

UNREADABLE = "(a message that cannot be read here)"

MAX_QUOTED = 200
MAX_CHARACTERS = 8000
MAX_FORWARDED_CHARACTERS = 100_000


def quoted_in(incoming: Incoming) -> tuple[Quoted, ...]:
    """Return what an incoming message points at, within the limits and with a word on any cut."""
    given = incoming.quoted or ((Quoted(text=incoming.quote),) if incoming.quote else ())
    kept = [_storable(each) for each in given[:MAX_QUOTED]]
    if left_out := len(given) - len(kept):
        kept.append(Quoted(kind="forward", text=f"({left_out} more messages are left out)"))
    return tuple(kept)


def _storable(quoted: Quoted) -> Quoted:
    text = cut(
        quoted.text, MAX_FORWARDED_CHARACTERS if quoted.kind == "forward" else MAX_CHARACTERS
    )
    if quoted.kind == "forward" and not (text.strip() or quoted.attachments):
        text = UNREADABLE
    return replace(
        quoted,
        author=well_formed(quoted.author),
        text=well_formed(text),
        attachments=storable_files(quoted.attachments),
    )


def storable_files(files: Iterable[Attachment]) -> tuple[Attachment, ...]:
    return tuple(replace(each, name=well_formed(each.name)) for each in files)


def cut(text: str, most: int) -> str:
    """Return at most so many characters of a text, and a note for the model if there were more."""
    return text if len(text) <= most else f"{text[:most]}… (the rest is left out)"


def with_quoted(message: Message, quoted: Iterable[Quoted]) -> Message:
    """Return a message that points at these messages, and no others."""
    quoted = tuple(quoted)
    words = (each.text for each in quoted if each.text)
    return replace(message, quoted=quoted, quote="\n".join(words))


def without(message: Message, kind: str) -> Message:
    """Return a message without what it points at of one kind."""
    if not has_quoted(message, kind):
        return message
    return with_quoted(message, (each for each in message.quoted if each.kind != kind))


def has_quoted(message: Message | Incoming, kind: str) -> bool:
    return any(each.kind == kind for each in message.quoted)


def has_thread_head(message: Message) -> bool:
    """Return whether a message has its thread's head. A failed look-up leaves only the id."""
    return any(q.kind == "thread" and (q.text or q.attachments) for q in message.quoted)


def has_files(message: Message) -> bool:
    """Return whether a message, or anything that it points at, has files to fetch."""
    return bool(message.attachments) or any(each.attachments for each in message.quoted)


def replied_words(message: Message) -> str:
    """Return the words that a message replies to, leaving aside the head of its thread."""
    return without(message, "thread").quote


def handed_over(message: Message) -> list[Attachment]:
    """Return the files that a message forwards or replies to, other than the bot's own."""
    meant = (q for q in message.quoted if q.kind == "forward" or (q.kind == "reply" and q.author))
    return [file for each in meant for file in each.attachments]
