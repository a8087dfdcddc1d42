"""Extracting the text and files from each type of Feishu message."""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...core import Attachment
from .api import Json

_PLACEHOLDER = re.compile(r"@_(?:user_\d+|all)")


@dataclass(frozen=True, slots=True)
class Content:
    """What a Feishu message holds, whatever its type."""

    text: str
    attachments: tuple[Attachment, ...]
    mentions_bot: bool


def read_content(message: Json, bot: str) -> Content:
    """Read a message from an event or from the API, which name the same fields differently."""
    kind = message.get("message_type") or message["msg_type"]
    body = _parsed(message.get("body", message)["content"])
    names, mentions_bot = {"@_all": "@all"}, False
    for mention in message.get("mentions") or ():
        id = mention["id"]["open_id"] if isinstance(mention["id"], dict) else mention["id"]
        names[mention["key"]] = "" if id == bot else f"@{mention['name']}"
        mentions_bot = mentions_bot or id == bot
    text = _PLACEHOLDER.sub(lambda found: names.get(found[0], found[0]), _words(kind, body))
    parts = (
        [(each["tag"], each) for line in _lines(body) for each in line] if kind == "post" else []
    )
    files = (_attachment(message["message_id"], *part) for part in parts or [(kind, body)])
    return Content(text.strip(), tuple(filter(None, files)), mentions_bot)


def _parsed(content: str) -> Json:
    try:
        return dict(json.loads(content))
    except ValueError:  # A bundle of forwarded messages has a bare sentence here.
        return {}


def _words(kind: str, body: Json) -> str:
    match kind:
        case "text":
            return str(body["text"])
        case "post":
            lines = ("".join(map(_span, line)) for line in _lines(body))
            return "\n".join([body.get("title") or "", *lines])
        case "interactive":
            return "\n".join(_card_texts(body)) or "(card)"
        case "location":
            return f"(location {body.get('name', '')} {body['latitude']}, {body['longitude']})"
        case "image" | "file" | "audio" | "media" | "system":
            return ""
        case "sticker":
            return "(sticker)"
    return f"(a {kind} message, which cannot be read here)"


def _lines(post: Json) -> list[list[Json]]:
    return [line or [] for line in post.get("content") or ()]


def _span(span: Json) -> str:
    text = str(span.get("text") or "")
    match span["tag"]:
        case "a" if span["href"] != text:
            return f"{text} ({span['href']})"
        case "at" if _PLACEHOLDER.fullmatch(span["user_id"]):
            return str(span["user_id"])
        case "at":
            return f"@{span.get('user_name') or span['user_id']}"
        case "code_block":
            return f"```{(span.get('language') or '').lower()}\n{text.rstrip()}\n```"
        case "emotion":
            return f"[{span['emoji_type']}]"
    return text


def _card_texts(node: Any) -> Iterator[str]:
    match node:
        case {"tag": "markdown" | "lark_md", "content": str(text)}:
            yield html.unescape(text)
        case {"tag": "plain_text", "content": str(text)} | {"tag": "text", "text": str(text)}:
            yield text
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _card_texts(child)


def _attachment(message_id: str, kind: str, part: Json) -> Attachment | None:
    if kind in ("image", "img"):
        return Attachment(ref=f"{message_id} image {part['image_key']}", name="image.jpg")
    if name := {"file": "file", "audio": "voice.ogg", "media": "video.mp4"}.get(kind):
        ref = f"{message_id} file {part['file_key']}"
        return Attachment(ref=ref, name=part.get("file_name") or name, voice=kind == "audio")
    return None
