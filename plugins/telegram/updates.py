"""Converting Telegram's updates to the gateway's types."""

import logging
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Literal

from ...core import Address, Incoming, Press, Quoted, Sender, utf16_length
from .api import Json
from .chats import message_id, thread_of
from .content import SERVICE_FIELDS, UNREADABLE, content_of, name_of
from .mentions import Mentions

log = logging.getLogger(__name__)

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
"""What reading raises when an update is not as the Bot API describes it."""

# The apps cut a long paste at a line or a word somewhere before 4096.
_MAY_BE_SPLIT = 3000
_COMMAND = re.compile(r"/([\w-]+(?::[\w-]+)*)(?:@(\w+))?(?=\s|$)", re.ASCII)


@dataclass(frozen=True)
class UpdateReader:
    """Converts one bot's messages and button presses. It makes no requests."""

    account: str
    bot_id: str
    username: str
    gateway_chat: Callable[[str], str] = str
    """Gives the id that the gateway has for a chat."""

    def incoming(self, message: Json, commands: Container[str]) -> Incoming | None:
        """Convert a message. Return None if it is not a person's, or is another bot's command."""
        if not SERVICE_FIELDS.isdisjoint(message):
            return None
        # Anonymous admins and channels all share one stand-in user, so go by who they speak as.
        who = message.get("sender_chat") or message.get("from")
        if not who or who.get("is_bot"):
            return None
        id = self._id(message, message["message_id"])
        blank = Incoming(sender=self._sender(message, who), id=id, text="")
        try:
            if "forward_origin" in message:  # Somebody else's words: no command, and no request.
                return replace(blank, quoted=(_quoted(message, "forward"),), partial=True)
            return self._own_words(blank, message, commands)
        except MALFORMED:
            log.exception("telegram: a message in %s could not be read", blank.sender.address)
            words = "" if "forward_origin" in message else message.get("text") or ""
            addressed = f"@{self.username}".lower() in str(words).lower()
            return replace(blank, text=f"{UNREADABLE}\n{words}".strip(), addressed=addressed)

    def edit(self, message: Json, commands: Container[str]) -> Incoming | None:
        """Convert an edited message. Return None for a live location's moves and a poll's votes."""
        if "location" in message or "poll" in message:
            return None
        incoming = self.incoming(message, commands)
        return incoming and replace(incoming, edited=True, partial=False)

    def press(self, query: Json) -> Press | None:
        if "message" not in query or "data" not in query:
            return None
        return Press(self._sender(query["message"], query["from"]), query["data"])

    def stop(self, stopped: Json) -> Incoming:
        """Convert a press of a draft's stop button. A private chat has its person's id and name."""
        sender = self._sender(stopped | {"is_topic_message": True}, stopped["chat"])
        return Incoming(sender=sender, id=f"stop:{stopped['draft_id']}", text="/stop")

    def _sender(self, message: Json, who: Json) -> Sender:
        chat = self.gateway_chat(current := str(message["chat"]["id"]))
        return Sender(
            address=Address("telegram", chat, self.account, thread_of(message)),
            id=str(who["id"]),
            name=name_of(who),
            group=message["chat"]["type"] != "private",
            within=() if chat == current else (current,),  # So that rules may name either id.
        )

    def _is_us(self, user: Json | None) -> bool:
        return user is not None and str(user.get("id")) == self.bot_id

    def _id(self, message: Json, number: int) -> str:
        """Return the gateway's id for the message with this number in a message's chat."""
        chat = str(message["chat"]["id"])
        return message_id(self.gateway_chat(chat), chat, number)

    def _own_words(
        self, blank: Incoming, message: Json, commands: Container[str]
    ) -> Incoming | None:
        mentions = Mentions(self.bot_id, self.username)
        prepared = _with_plain_command(mentions.with_unmarked(message), commands)
        content = content_of(prepared, mentions.rewrite)
        text, mentioned = mentions.without_call(content.text), bool(mentions.ours)
        text = text or ("(only a mention)" if mentioned and not content.files else "")
        if command := _COMMAND.match(text):
            name, bot = command[1].lower(), command[2]
            if not bot or bot.lower() == self.username.lower():
                mentioned = mentioned or bool(bot) or name in commands
                text = f"/{command[1]}{text[command.end() :]}"
            elif blank.sender.group and not mentioned:  # Elsewhere no other bot can be meant.
                return None
        replied = message.get("reply_to_message") or {}
        if not SERVICE_FIELDS.isdisjoint(replied):  # A message in a topic "replies" to its start.
            replied = {}
        length = utf16_length(message.get("text", ""))
        return replace(
            blank,
            text=text or ("" if content.files else UNREADABLE),
            addressed=mentioned or self._is_us(replied.get("from")),
            quoted=self._replied_to(message, replied),
            attachments=content.files,
            partial="media_group_id" in message or length >= _MAY_BE_SPLIT,
        )

    def _replied_to(self, message: Json, replied: Json) -> tuple[Quoted, ...]:
        if replied:
            quoted = replace(_quoted(replied), id=self._id(message, replied["message_id"]))
            if self._is_us(replied.get("from")):  # The agent would not know itself by that name.
                quoted = replace(quoted, author="")
        elif elsewhere := message.get("external_reply"):
            quoted = _quoted(elsewhere)
        elif story := message.get("reply_to_story"):
            quoted = _quoted({"story": story, "sender_chat": story["chat"]})
        else:
            return ()
        return (replace(quoted, text=_chosen_part(message, replied) or quoted.text),)


def _quoted(message: Json, kind: Literal["reply", "forward"] = "reply") -> Quoted:
    content = content_of(message)
    text = content.text or ("" if content.files else UNREADABLE)
    return Quoted(kind=kind, author=_author(message), text=text, attachments=content.files)


def _author(message: Json) -> str:
    """Return the name of whoever first wrote a message, though it may have been forwarded since."""
    source = message.get("forward_origin") or message.get("origin")
    if not source:
        return name_of(message.get("sender_chat") or message.get("from") or {})
    who = source.get("sender_user") or source.get("sender_chat") or source.get("chat") or {}
    return name_of(who) or str(source.get("sender_user_name", ""))


def _chosen_part(message: Json, replied: Json) -> str:
    """Return the words, task or option that a reply is about, if it is about only a part."""
    if quote := message.get("quote"):
        return content_of(quote).text
    for task in replied.get("checklist", {}).get("tasks", []):
        if task["id"] == message.get("reply_to_checklist_task_id"):
            return f"(a task of the checklist {replied['checklist']['title']}: {task['text']})"
    for option in replied.get("poll", {}).get("options", []):
        if option.get("persistent_id", "") == message.get("reply_to_poll_option_id"):
            return f"(an option of the poll {replied['poll']['question']}: {option['text']})"
    return ""


def _with_plain_command(message: Json, commands: Container[str]) -> Json:
    """Remove the styles that would break a command, as when it is copied from a piece of code."""
    text = message.get("text") or message.get("caption") or ""
    start = text.find("/") if text.startswith(("/", "@")) else -1
    command = _COMMAND.match(text, start) if start >= 0 and len(text[:start].split()) < 2 else None
    if not command:
        return message
    # The gateway's commands read their arguments as they stand, but an agent is helped by code.
    literal = ("code", "pre") if command[1].lower() in commands else ()
    entities = [
        each
        for each in message.get("entities") or message.get("caption_entities") or []
        if each["type"] == "mention"
        or (each["offset"] >= command.end() and each["type"] not in literal)
    ]
    return message | {"entities": entities, "caption_entities": entities}
