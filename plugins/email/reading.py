"""A whole mail as the channel understands it, before it is placed in a thread."""

import hashlib
import re
from dataclasses import dataclass

from .content import Content, File, content_of
from .headers import Header, decoded_words
from .quotes import Words, divided, is_for_gateway, is_reply_subject

UNREADABLE = "(a mail whose content cannot be read)"

_LONGEST_SUBJECT = 300
_REFERENCES_KEPT = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Mail:
    """A mail from one sender."""

    sender: str
    name: str
    subject: str
    id: str
    """Its Message-ID, or "" if it has none."""
    ancestors: list[str]
    """The Message-IDs of the mails before it in its thread: the first, and then the latest."""
    is_reply: bool
    written_at: float
    fingerprint: str
    """The same for every copy, whatever has been changed that a signature need not cover."""
    words: Words
    enclosed: list[str]
    files: list[File]


def read(data: bytes) -> Mail:
    """Read a mail, which has no words or files if its body defies that. Raises Ignored.

    This blocks.
    """
    header = Header(data)
    sender, name = header.sender()
    try:
        content = content_of(data)
    except (RecursionError, ValueError, TypeError, AssertionError):
        content = Content(text=UNREADABLE)
    name = decoded_words(name, content.charset)
    subject = decoded_words(header.first("subject"), content.charset)[:_LONGEST_SUBJECT]
    parent = header.ids("in-reply-to")[:1]
    ancestors = [each for each in header.ids("references") if each not in parent] + parent
    is_reply = bool(ancestors) or is_reply_subject(subject)
    known_as = f"{name} {sender}"
    words = divided(content.text, subject, is_reply=is_reply, sender=known_as)
    # With a file, even the logo in a signature, "yes" would not count as an answer.
    drops_pictures = is_reply and is_for_gateway(words.own) and not words.own.startswith("/")
    written_at = header.written_at() or 0
    body = re.split(rb"\r?\n\r?\n", data, maxsplit=1)[-1]
    signed = f"{sender}\0{written_at}\0{header.first('subject')}\0".encode() + body
    return Mail(
        sender=sender,
        name=name,
        subject=subject,
        id=next(iter(header.ids("message-id")), ""),
        ancestors=ancestors[:1] + ancestors[1:][-_REFERENCES_KEPT:],
        is_reply=is_reply,
        written_at=written_at,
        fingerprint=digest(signed.translate(None, b" \t\r\n")),
        words=words,
        enclosed=content.enclosed,
        files=[each for each in content.files if not (drops_pictures and each.is_embedded)],
    )


def digest(data: bytes | str) -> str:
    """Return 32 hex digits that stand for some data."""
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:32]
