"""Reading a message callback: its sender, words, files and quote."""

import json
import re
from collections.abc import Iterator
from itertools import count

from ...core import Address, Attachment, Incoming, Quoted, Sender
from .connection import Json

UNNAMED_FILE = "file"

_ID = re.compile(r"[^\s\x00-\x1f\ud800-\udfff]{1,256}")
_MOST_ITEMS = 100
_SPLIT_PASTE = 3900  # The app cuts a long paste into messages of 4,000 characters.


def sender_of(body: Json) -> Sender | None:
    """Return who caused a callback and where, or None if it does not say."""
    is_group = body.get("chattype", "group" if body.get("chatid") else "single") == "group"
    match body.get("from"), body.get("chatid") if is_group else "direct":
        case {"userid": str(user)}, str(group) if _ID.fullmatch(user) and _ID.fullmatch(group):
            address = Address("wecom", group if is_group else user)
            return Sender(address=address, id=user, group=is_group)
    return None


def incoming_from(body: Json) -> Incoming | None:
    """Return a message with its mention still in it, or None if it lacks an id or a sender."""
    id, sender = body.get("msgid"), sender_of(body)
    if not (sender and isinstance(id, str) and _ID.fullmatch(id)):
        return None
    numbers = count(1)
    text, files = _words_and_files(body, numbers)
    quoted_text, quoted_files = _words_and_files(body.get("quote"), numbers)
    quoted = Quoted(text=quoted_text, attachments=quoted_files)
    return Incoming(
        sender=sender,
        id=id,
        text=text,
        addressed=True,  # A group passes on nothing but mentions.
        attachments=files,
        quoted=(quoted,) if quoted_text or quoted_files else (),
        # A file has no caption, so the words about it come as the next message.
        partial=bool(files and not text) or len(text) >= _SPLIT_PASTE,
    )


def _words_and_files(content: object, numbers: Iterator[int]) -> tuple[str, tuple[Attachment, ...]]:
    match content:
        case {"msgtype": "mixed", "mixed": {"msg_item": list(items)}}:
            pieces = [_piece(each, numbers) for each in items[:_MOST_ITEMS]]
        case _:
            pieces = [_piece(content, numbers)]
    files = tuple(each for each in pieces if isinstance(each, Attachment))
    # With several pictures, the words may refer to them by where they stand.
    marks_places = len(files) > 1
    words = (
        each if isinstance(each, str) else f"({each.name})" if marks_places else ""
        for each in pieces
    )
    return "\n".join(filter(None, words)), files


def _piece(item: object, numbers: Iterator[int]) -> str | Attachment:
    if not (isinstance(item, dict) and isinstance(kind := item.get("msgtype"), str)):
        return ""
    match kind, item.get(kind):
        case "text" | "voice", {"content": str(words)}:
            return words
        case "image" | "video" | "file", {"url": str(url), **rest}:
            name = UNNAMED_FILE
            if kind != "file":
                name = f"{kind}-{next(numbers)}.{'jpg' if kind == 'image' else 'mp4'}"
            return Attachment(ref=json.dumps([url, str(rest.get("aeskey") or "")]), name=name)
    return ""
