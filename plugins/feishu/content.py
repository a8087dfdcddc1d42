"""Extracting the text and files from each type of Feishu message."""

import json
import logging
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from ...core import Attachment
from .api import Json
from .card_text import card_text
from .posts import BOT_MENTION, post_files, post_text

log = logging.getLogger(__name__)

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What reading raises when Feishu's JSON does not have the expected shape."""

_MENTION = re.compile(r"@_(?:user_\d+|all)")
_OPENING_MENTION = re.compile(rf"\A(?:{BOT_MENTION}\s*)+")
_OUTER_MENTION = re.compile(rf"^(?: *{BOT_MENTION} *)+|{BOT_MENTION} *$", re.MULTILINE)
_FILE_NAMES = {"file": "file", "audio": "voice.ogg", "media": "video.mp4", "video": "video.mp4"}


@dataclass(frozen=True, slots=True)
class Content:
    """What a Feishu message holds, whatever its type."""

    text: str
    attachments: tuple[Attachment, ...] = ()
    mentions_bot: bool = False


def type_of(message: Json) -> str:
    """Return a message's type, which an event and the API keep under different names."""
    return str(message.get("message_type") or message.get("msg_type"))


def body_of(message: Json) -> Json:
    """Return the parsed content of a message from an event or from the API."""
    return dict(json.loads(message.get("body", message)["content"]))


def read_content(
    message: Json, bot_ids: Collection[str] = (), *, files_in: str = "", shared_name: str = ""
) -> Content:
    """Read a message from an event or from the API. A malformed one becomes a note that says so.

    Mentions of ``bot_ids`` are taken out where they only call the bot. Files are fetched through
    the message ``files_in``, if that is given. ``shared_name`` names the person or the group that
    the message shares.
    """
    kind, names, mentions_bot = type_of(message), {"@_all": "@all"}, False
    try:
        for mention in message.get("mentions") or ():
            id = mention["id"].get("open_id") if isinstance(mention["id"], dict) else mention["id"]
            name = f"@{mention.get('name') or id}"
            names[mention["key"]] = BOT_MENTION if id in bot_ids else name
            mentions_bot = mentions_bot or id in bot_ids
        body = {} if kind == "merge_forward" else body_of(message)  # A bundle has a bare sentence.
        if kind == "text" and message.get("updated"):
            body["text"] = _without_paragraphs(body["text"])
        parts = list(post_files(body)) if kind == "post" else [(kind, body)]
        folders = (_folder(each) for type, each in parts if type == "folder")
        text = "\n".join([_words(kind, body, bot_ids, shared_name), *folders])
        files = (_attachment(files_in or message["message_id"], *part) for part in parts)
        attachments = tuple(dict.fromkeys(filter(None, files)))
    except (*MALFORMED, OSError) as error:  # The last is a date's way of being out of range.
        log.warning("feishu: a message of type %s could not be read: %r", kind, error)
        return Content(_unreadable(kind), mentions_bot=mentions_bot)
    text = _MENTION.sub(lambda found: names.get(found[0], found[0]), text)
    others = tuple(name for name in names.values() if name != BOT_MENTION and name in text)
    return Content(_with_needed_mentions(text.strip(), others).strip(), attachments, mentions_bot)


def _with_needed_mentions(text: str, others: tuple[str, ...]) -> str:
    """Keep the bot's mention inside a sentence, or among others, which would seem alone meant."""
    if (bare := text.replace(BOT_MENTION, "")).lstrip().startswith("/"):
        return bare
    if not others:
        text = _OUTER_MENTION.sub("", text)
    elif not (rest := _OPENING_MENTION.sub("", text)).startswith(others):
        text = rest
    return text.replace(BOT_MENTION, "@you")


def _words(kind: str, body: Json, bot_ids: Collection[str], shared_name: str) -> str:
    match kind:
        case "text":
            return str(body["text"])
        case "post":
            return post_text(body, bot_ids)
        case "interactive":
            return card_text(body)
        case "image" | "file" | "audio" | "media" | "video" | "folder":
            return ""
        case "sticker":
            return "(a sticker, which a bot cannot see)"
        case "hongbao":
            return "(a red packet)"
        case "location":
            return _note("location", body.get("name"), f"{body['latitude']}, {body['longitude']}")
        case "share_chat":
            return _note("shared group", shared_name, body["chat_id"])
        case "share_user":
            return _note("shared contact", shared_name, body["user_id"])
        case "vote":
            return f"(poll: {body['topic']} Options: {'; '.join(body.get('options') or ())})"
        case "todo":
            task = body["summary"]
            words = post_text(task) if isinstance(task, dict) else task
            return _note("task", words, _time("due", body.get("due_time")))
        case "calendar" | "general_calendar" | "share_calendar_event":
            times = _time("from", body.get("start_time")), _time("to", body.get("end_time"))
            what = "calendar invitation" if kind == "calendar" else "calendar event"
            return _note(what, body.get("summary"), " ".join(times).strip())
        case "video_chat":
            number = (found := body.get("meet_number")) and f"number {found}"
            return _note(
                "video call", body.get("topic"), _time("from", body.get("start_time")), number
            )
    return _unreadable(kind)


def _note(what: str, *details: str | None) -> str:
    return f"({what}: {'; '.join(filter(None, details))})"


def _time(label: str, milliseconds: str | int | None) -> str:
    seconds = int(milliseconds or 0) // 1000
    return f"{label} {datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC" if seconds else ""


def _folder(body: Json) -> str:
    return f"(the folder {body.get('file_name')}, which a bot cannot open; a zip file would do)"


def _unreadable(kind: str) -> str:
    return f"(a message of type {kind}, which cannot be read here)"


def _without_paragraphs(text: str) -> str:
    """Remove the tags that Feishu's editor puts around each line of an edited text."""
    is_wrapped = text.startswith("<p>") and text.endswith("</p>")
    return re.sub(r"</p>\n?<p>", "\n", text[3:-4]) if is_wrapped else text


def _attachment(message_id: str, kind: str, part: Json) -> Attachment | None:
    if kind == "image":
        ref = f"{message_id} image {part['image_key']}"
        return Attachment(ref=ref, name=part.get("name") or "image.jpg")
    if name := _FILE_NAMES.get(kind):
        ref = f"{message_id} file {part['file_key']}"
        return Attachment(ref=ref, name=part.get("file_name") or name, voice=kind == "audio")
    return None
