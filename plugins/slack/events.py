"""Converting Slack's events to the gateway's types."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

import anyio

from ...core import Address, Attachment, Incoming, Link, Press, Quoted, Sender
from .api import Json
from .content import Content, attachment, content_of
from .directory import Directory
from .mrkdwn import Names, readable

MESSAGE_EVENTS = ("message", "app_mention")
TIMESTAMP = re.compile(r"\d+\.\d+")
"""The shape of a message's id."""

# Slack writes these in a person's name. Any other subtype is taken for something that they said.
_SERVICE_SUBTYPE = re.compile(
    r"(channel|group)_(join|leave|topic|purpose|name|archive|unarchive|posting_permissions)"
    r"|channel_convert_to_(private|public)|(channel|tabbed)_canvas_updated|(un)?pinned_item"
    r"|bot_(add|remove|enable|disable|message)|reminder_add|huddle_thread|sh_room_(created|shared)"
    r"|app_conversation_(join|leave)|assistant_app_thread|ekm_access_denied|tombstone"
)
_SLACKBOT = "USLACKBOT"
# The apps send a long paste as several messages of up to 4000 characters.
_MAY_BE_SPLIT = 3000
_MAX_NAMES = 10
# Waiting for a preview can use up the time for look-ups, and its names and files are still to come.
_AFTER_PREVIEW_SECONDS = 0.5
_COMMAND = re.compile(r"[/!！]([\w-]+)(?=\s|$)", re.ASCII)
# A pasted command keeps its style. One in code at the start of a sentence is only talked about.
_STYLED_START = re.compile(r"([*_]{1,2})([/!！][^*\n]*?)[*_]{1,2}(?=\s|$)|(`)([/!！][^`]*)`$")


@dataclass(frozen=True)
class EventReader:
    """Converts messages and commands. Look-ups that miss the ``deadline`` are left out."""

    bot: str
    directory: Directory
    link: Link

    async def message(self, event: Json, deadline: float) -> Incoming | None:
        """Convert a message, or return None if no person wrote it."""
        if not self._is_from_a_person(event):
            return None
        if not TIMESTAMP.fullmatch(event["ts"]):
            raise ValueError("a message's ts is not a timestamp")
        sender = await self._named(_sender(event["channel"], event["user"], event), deadline)
        content, mentioned = await self._content(event, deadline), await self._mentions_bot(event)
        command = as_command(content.text, self.link.commands)
        empty = "(only a mention)" if mentioned else "(a message that cannot be read here)"
        head = await self._head(sender, event, deadline)
        replies_to_bot = self.bot in (event.get("parent_user_id"), head.get("user"))
        addressed = bool(command) or mentioned or replies_to_bot
        is_for_bot = addressed or not sender.group
        if is_for_bot and self.directory.expects_preview(event) and await self.link.admits(sender):
            event = await self.directory.with_previews(event, deadline)
            deadline += _AFTER_PREVIEW_SECONDS
            content = await self._content(event, deadline)
        forwards = [
            Quoted(
                kind="forward",
                author=each.author,
                text=each.text,
                attachments=await self._files(each.files, deadline),
            )
            for each in content.shared
        ]
        return Incoming(
            sender=sender,
            id=event["ts"],
            text=command or content.text or ("" if content.files or forwards else empty),
            addressed=addressed,
            quoted=(*await self._quoted_head(sender.address, head, deadline), *forwards),
            attachments=await self._files(content.files, deadline),
            partial=bool(forwards) or len(content.text) >= _MAY_BE_SPLIT,
        )

    async def edit(self, event: Json, deadline: float) -> Incoming | None:
        """Convert a message_changed event, or return None if no person has changed anything.

        Slack also sends one when a link gets its preview, and when a thread gets a reply.
        """
        message, before = event["message"], event.get("previous_message")
        if not self._is_from_a_person(message):
            return None
        if await _is_same(message, before) if before else "edited" not in message:
            return None
        incoming = await self.message(message | {"channel": event["channel"]}, deadline)
        return incoming and replace(incoming, edited=True)

    async def adds_mention(self, event: Json) -> bool:
        """Return whether a message_changed event shows that a mention of the bot was added."""
        if not (before := event.get("previous_message")):
            return False
        return await self._mentions_bot(event["message"]) and not await self._mentions_bot(before)

    async def slash_command(self, payload: Json, deadline: float) -> Incoming | None:
        """Convert ``/pi stop`` to ``/stop``. Return None if the app is not in that chat."""
        sender = _sender(payload["channel_id"], payload["user_id"], {})
        if not await self.directory.is_member(sender.address.chat, deadline):
            return None
        names = await self._names(payload, deadline)
        text = readable(payload.get("text") or "", names) or "help"
        return Incoming(
            sender=await self._named(sender, deadline),
            id=f"command-{payload['trigger_id']}",
            text=as_command(f"/{text.removeprefix('/')}", self.link.commands) or text,
            addressed=True,
        )

    async def stop_button(self, event: Json, deadline: float) -> Incoming:
        """Convert a press of the stop button beside an agent's status to ``/stop``."""
        sender = await self._named(_sender(event["channel"], event["user"], event), deadline)
        return Incoming(sender=sender, id=f"stop-{event['event_ts']}", text="/stop", addressed=True)

    def _is_from_a_person(self, message: Json) -> bool:
        if message.get("bot_id") or _SERVICE_SUBTYPE.fullmatch(message.get("subtype") or ""):
            return False
        return message.get("user") not in (None, self.bot, _SLACKBOT) and not message.get("hidden")

    async def _mentions_bot(self, message: Json) -> bool:
        """Return whether a message mentions the bot in its own words, not in those it shares."""
        own = {key: message.get(key) for key in ("text", "blocks")}
        return f"<@{self.bot}>" in str(own["text"]) or self.bot in await _users_in(own)

    async def _named(self, sender: Sender, deadline: float) -> Sender:
        return replace(sender, name=await self.directory.name(sender.id, deadline))

    async def _names(self, message: Json, deadline: float) -> Names:
        others = [user for user in await _users_in(message) if user != self.bot][:_MAX_NAMES]
        names = {user: await self.directory.name(user, deadline) or user for user in others}
        return lambda user: "" if user == self.bot else names.get(user, user)

    async def _content(self, message: Json, deadline: float) -> Content:
        names = await self._names(message, deadline)
        return await anyio.to_thread.run_sync(content_of, message, names)

    async def _files(self, files: Iterable[Json], deadline: float) -> tuple[Attachment, ...]:
        return tuple([attachment(await self.directory.whole_file(f, deadline)) for f in files])

    async def _head(self, sender: Sender, event: Json, deadline: float) -> Json:
        """Return the first message of the sender's thread, or {} if there is none to be had."""
        to, head = sender.address, {}
        # Strangers' threads are not worth any of the rate limit.
        if to.thread and await self.link.admits(sender):
            head = await self.directory.thread_head(to.chat, to.thread, deadline)
        return head or event.get("root") or {}

    async def _quoted_head(self, to: Address, head: Json, deadline: float) -> list[Quoted]:
        if not to.thread:
            return []
        # Even without words, the id leads to the agent whose answer began the thread.
        content = await self._content({} if head.get("subtype") == "tombstone" else head, deadline)
        content = content.flattened()
        quoted = Quoted(
            kind="thread",
            id=to.thread,
            author=await self._author(head, deadline) if content != Content("") else "",
            text=content.text,
            attachments=await self._files(content.files, deadline),
        )
        return [quoted]

    async def _author(self, message: Json, deadline: float) -> str:
        if (user := message.get("user")) == self.bot:
            return ""
        app = message.get("username") or (message.get("bot_profile") or {}).get("name")
        return str(app or (user and await self.directory.name(user, deadline)) or user or "an app")


def deleted_id(event: Json) -> str:
    """Return the id of the message whose deletion an event reports, or ""."""
    match event:
        # A message that has replies is replaced by a tombstone, so that they keep their thread.
        case {"deleted_ts": str(id)} | {"message": {"subtype": "tombstone", "ts": str(id)}}:
            return id
    return ""


def press(payload: Json) -> Press | None:
    """Convert an interaction to a button press, or return None if it is something else."""
    if payload["type"] != "block_actions" or "value" not in (action := payload["actions"][0]):
        return None
    chat, user = payload["container"]["channel_id"], payload["user"]["id"]
    return Press(_sender(chat, user, payload.get("message") or {}), action["value"])


def as_command(text: str, commands: Container[str]) -> str:
    """Return ``!stop`` or ``/stop`` as ``/stop`` if it is a known command, or else "".

    The ``!`` form exists because Slack intercepts slash commands, and has none in threads.
    """
    if styled := _STYLED_START.match(text):
        text = (styled[2] or styled[4]) + text[styled.end() :]
    match = _COMMAND.match(re.sub("[\u3000\xa0]", " ", text, count=1))
    return f"/{text[1:]}" if match and match[1].lower() in commands else ""


async def _users_in(message: Json) -> list[str]:
    """Return the ids of the users whose names it takes to read a message."""
    asked: dict[str, str] = {}
    await anyio.to_thread.run_sync(content_of, message, lambda user: asked.setdefault(user, user))
    return list(asked)


async def _is_same(*messages: Json) -> bool:
    def said(message: Json) -> object:
        content = content_of(message, str)
        return content.text, [each["id"] for each in content.files]

    now, before = await anyio.to_thread.run_sync(lambda: list(map(said, messages)))
    return now == before


def _sender(chat: str, user: str, message: Json) -> Sender:
    # A message that has replies names itself as their thread, but is not in it.
    thread = message.get("thread_ts") or ""
    address = Address("slack", chat, thread="" if thread == message.get("ts") else thread)
    return Sender(address=address, id=user, group=not chat.startswith("D"))
