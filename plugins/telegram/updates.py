"""Converting Telegram's updates to the gateway's types."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from ...core import Address, Attachment, Incoming, Press, Sender, utf16_length

Json = dict[str, Any]

_GENERAL_TOPIC = 1
# The apps cut a long paste at a line or a word somewhere before 4096.
_MAY_BE_SPLIT = 3000
_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)", re.ASCII)
_FILES = {
    "voice": "voice.ogg",
    "audio": "audio.mp3",
    "video_note": "video.mp4",
    "video": "video.mp4",
    "document": "file",
}


@dataclass(frozen=True)
class UpdateReader:
    """Converts one bot's messages and button presses. It makes no requests."""

    account: str
    bot_id: str
    username: str

    def incoming(self, message: Json, commands: Container[str]) -> Incoming | None:
        """Convert a message. Return None if it is not a person's, or is another bot's command."""
        if "from" not in message:
            return None
        if message["from"].get("is_bot") and "sender_chat" not in message:
            return None
        text, mentioned = self._text(message)
        forwarded = text if "forward_origin" in message else ""
        if forwarded:  # Somebody else's words: no command, and no request to the agent.
            text, mentioned = "(forwarded)", False
        elif command := _COMMAND.match(text):
            name, bot = command[1].lower(), command[2]
            if bot and bot.lower() != self.username.lower():
                return None
            mentioned = mentioned or bool(bot) or name in commands
            text = "/help" if name == "start" else f"/{command[1]}{text[command.end() :]}"
        replied = message.get("reply_to_message") or {}
        if "forum_topic_created" in replied:  # Every message in a topic "replies" to its start.
            replied = {}
        quoted = (message.get("quote") or {}).get("text") or replied.get("text")
        files = _attachments(message)
        return Incoming(
            sender=self._sender(message, message["from"]),
            id=str(message["message_id"]),
            text=text or _placeholder_text(message),
            addressed=mentioned or str(replied.get("from", {}).get("id")) == self.bot_id,
            quote=forwarded or quoted or replied.get("caption") or "",
            attachments=files,
            partial="media_group_id" in message or utf16_length(text) >= _MAY_BE_SPLIT,
        )

    def press(self, query: Json) -> Press | None:
        if "message" not in query or "data" not in query:
            return None
        return Press(self._sender(query["message"], query["from"]), query["data"])

    def _sender(self, message: Json, user: Json) -> Sender:
        # Outside a forum, a thread id only says which message is being replied to.
        topic = message.get("message_thread_id") if message.get("is_topic_message") else None
        thread = "" if topic in (None, _GENERAL_TOPIC) else str(topic)
        # Anonymous admins and channels all share one stand-in user, so go by who they speak as.
        who = (message.get("sender_chat") if user is message.get("from") else None) or user
        names = (who.get("first_name"), who.get("last_name"), who.get("title"))
        return Sender(
            address=Address("telegram", str(message["chat"]["id"]), self.account, thread),
            id=str(who["id"]),
            name=" ".join(filter(None, names)),
            group=message["chat"]["type"] != "private",
        )

    def _text(self, message: Json) -> tuple[str, bool]:
        """Return a message's text, and whether it mentions the bot.

        The mention is removed, and the targets of links, which only the entities hold, are added.
        """
        units = (message.get("text") or message.get("caption") or "").encode(
            "utf-16-le", "surrogatepass"
        )
        entities = message.get("entities") or message.get("caption_entities") or []
        mentioned = False
        for entity in sorted(entities, key=lambda each: each["offset"], reverse=True):
            start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            covered = units[start:end].decode("utf-16-le", "replace").lower()
            by_name = entity["type"] == "mention" and covered == f"@{self.username.lower()}"
            if by_name or str(entity.get("user", {}).get("id")) == self.bot_id:
                mentioned, units = True, units[:start] + units[end:]
            elif entity["type"] == "text_link":
                units = units[:end] + f" ({entity['url']})".encode("utf-16-le") + units[end:]
        return units.decode("utf-16-le", "replace").strip(), mentioned


def _attachments(message: Json) -> tuple[Attachment, ...]:
    found = [(kind, message[kind], name) for kind, name in _FILES.items() if kind in message]
    if sizes := message.get("photo"):
        found.append(("photo", max(sizes, key=lambda size: size["width"]), "photo.jpg"))
    return tuple(
        Attachment(
            ref=file["file_id"],
            name=file.get("file_name") or name,
            size=file.get("file_size", 0),
            voice=kind == "voice",
        )
        for kind, file, name in found
    )


def _placeholder_text(message: Json) -> str:
    """Return a description of a sticker, location, contact or poll, which have no text."""
    if sticker := message.get("sticker"):
        return f"(sticker {sticker.get('emoji', '')})"
    if place := message.get("location"):
        return f"(location {place['latitude']}, {place['longitude']})"
    if contact := message.get("contact"):
        return f"(contact {contact['first_name']}, {contact['phone_number']})"
    if poll := message.get("poll"):
        return f"(poll: {poll['question']})"
    return ""
