"""Translating the content of messages, in both directions."""

import html
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from ...core import Attachment, as_html
from .api import MALFORMED, Json
from .media import attachment_in

_FILES = ("m.image", "m.file", "m.audio", "m.video")
_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([^"'?<]{1,800})[^<>]{0,800}>([^<]*)</a>""")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*+\n?")
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_COMMAND = re.compile(r"[/!！](\S+)")


@dataclass(frozen=True, slots=True)
class Relation:
    """The ids of the events that a message points at. Each is empty if there is none."""

    thread: str = ""
    reply_to: str = ""
    replaces: str = ""


def event_id(value: object) -> str:
    """Return a value if it is an event's id, and otherwise ""."""
    return value if isinstance(value, str) and re.fullmatch(r"\$[!-~]{1,254}", value) else ""


def relation_in(content: Json) -> Relation:
    with suppress(*MALFORMED):
        relation = content["m.relates_to"]
        kind, target = relation.get("rel_type"), event_id(relation.get("event_id"))
        if kind == "m.replace":
            return Relation(replaces=target)
        thread = target if kind == "m.thread" else ""
        # Every message in a thread poses as a reply, for apps that have no threads.
        poses = thread and relation.get("is_falling_back")
        replied = None if poses else relation.get("m.in_reply_to", {}).get("event_id")
        return Relation(thread, event_id(replied))
    return Relation()


def words_and_files(kind: str, content: Json) -> tuple[str, tuple[Attachment, ...]]:
    """Return what a message says and carries. One that cannot be read gives nothing."""
    body = content.get("body")
    body = body.encode(errors="replace").decode() if isinstance(body, str) else ""
    if relation_in(content).reply_to:
        body = _REPLY_FALLBACK.sub("", body)
    if kind == "m.sticker":
        return f"(sticker: {body})", ()
    message_type = content.get("msgtype")
    if message_type in _FILES:
        try:
            file = attachment_in(content)
        except MALFORMED:
            return "", ()
        return (body if content.get("filename") not in (None, "", body) else ""), (file,)
    if message_type == "m.location":
        return f"(place: {body} {ascii(content.get('geo_uri'))[1:-1]})", ()
    return (f"({body})" if message_type == "m.emote" else body), ()


def without_mention(text: str, content: Json, user: str, name: str) -> tuple[str, bool]:
    """Return a text without a mention of the bot at either end, and whether it mentions the bot."""
    markup = str(content.get("formatted_body", "")).rpartition("</mx-reply>")[2]
    labels = [html.unescape(shown) for to, shown in _PILL.findall(markup) if unquote(to) == user]
    mentions = content.get("m.mentions")
    listed = mentions.get("user_ids") if isinstance(mentions, dict) else None
    is_typed = re.search(rf"{re.escape(user)}(?![A-Za-z0-9-]|\.[A-Za-z0-9])", text)
    if not (labels or is_typed or (isinstance(listed, list) and user in listed)):
        return text, False
    # A reply lists its addressee too, so the bare name counts only as in "Bot: hello".
    marks = "|".join(re.escape(each) for each in (user, *labels[:1]) if each)
    link = rf"\[[^\]\n]{{0,256}}\]\(https://matrix\.to/#/{re.escape(user)}\)"
    named = rf"|{re.escape(name)}(?=[:：])" if name else ""
    text, found = re.subn(rf"\A(?:{link}|@?(?:{marks}){named})(?![A-Za-z0-9])[:：,，]?", "", text)
    if not found:
        text = re.sub(rf"(?<![A-Za-z0-9])(?:{link}|@?(?:{marks}))\Z", "", text.rstrip())
    return text.strip(), True


def as_command(text: str, commands: Container[str]) -> str:
    """Return a text as a slash command, or "" if it is none.

    The ``!`` form exists because apps keep the slash for commands of their own. A Chinese keyboard
    types it in full width.
    """
    match = _COMMAND.match(text)
    return f"/{text[1:]}" if match and match[1].lower() in commands else ""


def text_content(text: str, *, markdown: bool, quiet: bool = False) -> Json:
    """Return the content of a message of the bot's. This can be slow, so call it in a thread."""
    # With this key, even if it is empty, a name or "@room" in the text notifies nobody.
    content: Json = {"msgtype": "m.notice" if quiet else "m.text", "body": text, "m.mentions": {}}
    if not markdown:
        return content
    # Apps show only pictures that are on a homeserver.
    markup = _IMAGE.sub(
        lambda image: f'<a href="{image[1]}">{image[2] or image[1]}</a>', as_html(text)
    )
    markup = markup.replace("<br />\n", "<br />").strip()
    if markup.count("<p>") == 1 and markup.startswith("<p>") and markup.endswith("</p>"):
        markup = markup[3:-4]
    if markup == text and "&" not in text:
        return content
    return content | {"format": "org.matrix.custom.html", "formatted_body": markup}
