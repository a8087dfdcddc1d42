"""The words and files in a mail's body."""

import email
import mimetypes
import re
from dataclasses import dataclass, field
from email.message import Message
from email.policy import Compat32

from .headers import decoded, decoded_words
from .html_text import html_text

MAX_CHARACTERS = 500_000
MAX_FILES = 50

_SIGNATURE_TYPES = ("application/pgp-signature", "application/pkcs7-signature")
# Gmail wraps its plain form, which would make two commands of one, and QQ leaves entities in it.
_NOT_AS_TYPED = re.compile(r"\A\s*/|&(?:nbsp|gt|amp);")


@dataclass(frozen=True, slots=True)
class File:
    """An attachment, or a picture in the text."""

    name: str
    data: bytes = field(repr=False)
    is_embedded: bool
    """Whether it is a picture that the HTML shows, as a signature's logo is."""


@dataclass(slots=True)
class Content:
    """What a mail holds."""

    charset: str | None = None
    """The label of its first text, which is the best guess for raw bytes in its header."""
    text: str = ""
    files: list[File] = field(default_factory=list)
    enclosed: list[str] = field(default_factory=list)
    """The mails that are attached to it, each under its main header fields."""


class _RawFields(Compat32):
    """Gives a field's value with a character a byte, as ``decoded_words`` takes it."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value.encode("utf-8", "surrogateescape").decode("latin-1")


def content_of(mail: bytes) -> Content:
    """Read a whole mail. This blocks, and raises RecursionError if its parts nest too deeply."""
    return _content(email.message_from_bytes(mail, policy=_RawFields()))


def _content(message: Message) -> Content:
    content = Content(next(filter(None, message.get_charsets()), None))
    text = "\n".join(filter(None, _texts(message, content)))
    content.text = _cut(text)
    if len(content.files) > MAX_FILES:
        content.text += f"\n\n(only the first {MAX_FILES} files are included)"
        del content.files[MAX_FILES:]
    return content


def _texts(part: Message, content: Content) -> list[str]:
    """Return the texts in a part, and add its files and enclosed mails to ``content``."""
    kind = part.get_content_type()
    children = (
        [c for c in part.get_payload() if isinstance(c, Message)] if part.is_multipart() else []
    )
    if kind == "message/rfc822" and children:
        _enclose(children[0], content)
        return []
    if kind == "multipart/alternative":
        # The plainest form gives the words, but the pictures and files may be in another.
        forms = [_texts(each, content) for each in children]
        forms = [each for each in forms if "".join(each).strip()] or [[]]
        return forms[-1 if _NOT_AS_TYPED.search("".join(forms[0])) else 0]
    if children:
        return [text for each in children for text in _texts(each, content)]
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes | None)
    name, is_attached = _file_name(part, content), part.get_content_disposition() == "attachment"
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if is_text and not (is_attached or name):
        return [_text(part, data or b"")]
    if data and kind.replace("/x-", "/") not in _SIGNATURE_TYPES:
        is_embedded = "content-id" in part and not is_attached
        name = name or f"file{mimetypes.guess_extension(kind) or ''}"
        content.files.append(File(name, data, is_embedded))
    return []


def _enclose(message: Message, content: Content) -> None:
    inner = _content(message)
    names = (name for name in ("From", "Date", "Subject") if name in message)
    fields = [f"{name}: {decoded_words(message[name], inner.charset)}" for name in names]
    content.enclosed += ["\n".join([*fields, "", inner.text]), *inner.enclosed]
    content.files += inner.files


def _file_name(part: Message, content: Content) -> str:
    name = part.get_param("filename", header="content-disposition") or part.get_param("name", "")
    if isinstance(name, tuple):
        return decoded_words(name[2], name[0])
    return decoded_words(name, content.charset)


def _text(part: Message, data: bytes) -> str:
    text = decoded(data, part.get_content_charset()).replace("\r\n", "\n").replace("\0", "")
    if part.get_content_type() == "text/html":
        # A picture that is written into the page would use up the limit.
        page = re.sub(r"data:image/[\w+]{1,20};base64,[\w+/=\s]+", "", text)
        text = html_text(_cut(page))
    elif str(part.get_param("format")).lower() == "flowed":
        text = _unwrapped(_cut(text), str(part.get_param("delsp")).lower() == "yes")
    return text.strip("\n")


def _unwrapped(text: str, drops_space: bool) -> str:
    """Join the lines that a client has wrapped (RFC 3676)."""
    pieces, open_depth = list[str](), None
    for line in text.split("\n"):
        depth = len(line) - len(words := line.lstrip(">"))
        words = words.removeprefix(" ")
        if depth != open_depth or words == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        open_depth = depth if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if drops_space and open_depth is not None else words)
    return "".join(pieces)


def _cut(text: str) -> str:
    is_long = len(text) > MAX_CHARACTERS
    return f"{text[:MAX_CHARACTERS]}… (the rest is left out)" if is_long else text
