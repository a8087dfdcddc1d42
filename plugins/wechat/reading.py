"""Reading the messages that a poll brings. No shape of JSON makes this raise."""

import hashlib
import re
from dataclasses import dataclass, field

from ...core import Attachment, Quoted
from .api import FROM_BOT, Item
from .media import UNTRANSCRIBED, ref_of

PICTURE_NAME = "picture.jpg"

_ID = re.compile(r"[!-9;-~]{1,128}")  # Printable ASCII without the colon of an address.
_SOUND_FORMATS = {7: "voice.mp3", 8: "voice.ogg"}
_MOST_ITEMS = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Received:
    """A person's message to the bot."""

    id: str
    person: str
    context_token: str = field(repr=False)
    text: str
    attachments: tuple[Attachment, ...]
    quoted: Quoted | None
    """What it quotes. Newer apps give only its id."""
    marks: tuple[str, ...]
    """What it shares with its copy under another id, and not with the same words sent again.

    Each is a digest of its content with either the id that the phone gave it, or its time.
    """


def read_message(message: object) -> Received | None:
    """Return a person's direct message, or None for anything else."""
    if not isinstance(message, dict) or message.get("message_type") == FROM_BOT:
        return None
    items = message.get("item_list")
    items = items[:_MOST_ITEMS] if isinstance(items, list) else []
    ids = [message.get("message_id"), *(e.get("msg_id") for e in items if isinstance(e, dict))]
    id, person = next(filter(None, map(_id, ids)), ""), _id(message.get("from_user_id"))
    if not (id and person and items) or message.get("group_id"):
        return None
    contents = [_content(item) for item in items]
    origins = filter(None, (message.get("client_id"), message.get("create_time_ms")))
    token = message.get("context_token")
    return Received(
        id=id,
        person=person,
        context_token=token if isinstance(token, str) and token.isascii() else "",
        text="\n".join(text for text, _ in contents if text),
        attachments=tuple(file for _, files in contents for file in files),
        quoted=next(filter(None, map(_quoted, items)), None),
        marks=tuple(_digest(origin, contents) for origin in origins),
    )


def _id(value: object) -> str:
    return (
        str(value) if value and isinstance(value, int | str) and _ID.fullmatch(str(value)) else ""
    )


def _digest(origin: object, contents: list[tuple[str, tuple[Attachment, ...]]]) -> str:
    content = [(text, [file.ref for file in files]) for text, files in contents]
    return hashlib.sha256(ascii((origin, content)).encode()).hexdigest()[:16]


def _content(item: object) -> tuple[str, tuple[Attachment, ...]]:
    """Return an item's words and its file. An item of an unknown kind has neither."""
    match item:
        case {"type": Item.TEXT, "text_item": {"text": str(text)}}:
            return text, ()
        case {"type": Item.VOICE, "voice_item": {"text": str(text)}} if text.strip():
            return text, ()
        case {
            "type": Item.VOICE,
            "voice_item": {"encode_type": int(form), "media": dict(media)},
        } if form in _SOUND_FORMATS:
            file = Attachment(ref=ref_of(media), name=_SOUND_FORMATS[form], voice=True)
        case {"type": Item.VOICE}:
            file = Attachment(ref=UNTRANSCRIBED, name="voice.silk")
        case {"type": Item.IMAGE, "image_item": {"media": dict(media)} as image}:
            file = Attachment(ref=ref_of(media, image.get("aeskey")), name=PICTURE_NAME)
        case {"type": Item.VIDEO, "video_item": {"media": dict(media)}}:
            file = Attachment(ref=ref_of(media), name="video.mp4")
        case {"type": Item.FILE, "file_item": {"media": dict(media)} as given}:
            name, size = str(given.get("file_name") or "file"), str(given.get("len"))
            is_size = re.fullmatch(r"[0-9]{1,15}", size)
            file = Attachment(ref=ref_of(media), name=name, size=int(size) if is_size else 0)
        case _:
            return "", ()
    return "", (file,)


def _quoted(item: object) -> Quoted | None:
    match item:
        case {"ref_msg": dict(reference)} if reference:
            inner, title = reference.get("message_item"), reference.get("title")
            text, files = _content(inner)
            id = _id(reference.get("svr_id")) or _id(
                isinstance(inner, dict) and inner.get("msg_id")
            )
            summary = title if isinstance(title, str) else ""
            return Quoted(id=id, text=text or summary, attachments=files)
    return None
