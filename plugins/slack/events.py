"""Converting Slack's events to the gateway's types."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ...core import Address, Attachment, Incoming, Link, Press, Sender
from .api import Json
from .directory import Directory
from .markup import mentioned, readable

MESSAGE_EVENTS = ("message", "app_mention")
TIMESTAMP = re.compile(r"\d+\.\d+")
"""The shape of a message's id."""
UNREADABLE = (LookupError, TypeError, AttributeError, ValueError)

# The other subtypes are edits, deletions, joins and the like.
_USER_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_SLACKBOT = "USLACKBOT"
# The apps send a long paste as several messages of up to 4000 characters.
_MAY_BE_SPLIT = 3000
_MAX_NAMES = 10
_COMMAND = re.compile(r"[/!！]([\w-]+)(?=\s|$)", re.ASCII)


@dataclass(frozen=True)
class EventReader:
    """Converts messages and slash commands. Look-ups that miss the ``deadline`` are left out."""

    bot: str
    directory: Directory
    link: Link

    async def message(self, event: Json, deadline: float) -> Incoming | None:
        """Convert a message event, or return None if it is not a person's new message."""
        user, raw = event.get("user"), event.get("text") or ""
        is_person = user not in (None, self.bot, _SLACKBOT) and not event.get("bot_id")
        if not is_person or event.get("subtype") not in _USER_SUBTYPES:
            return None
        if not TIMESTAMP.fullmatch(event["ts"]):
            raise ValueError("a message's ts is not a timestamp")
        sender = await self._named(_sender(event["channel"], event["user"], event), deadline)
        text = await self._readable(raw, deadline)
        command = as_command(text, self.link.commands)
        parent = event.get("parent_user_id") or (event.get("root") or {}).get("user")
        return Incoming(
            sender=sender,
            id=event["ts"],
            text=command or text,
            addressed=bool(command) or self.bot in (parent, *mentioned(raw)),
            quote=await self._readable(await self._quote(event, sender, deadline), deadline),
            attachments=tuple(map(_attachment, event.get("files") or ())),
            partial=len(text) >= _MAY_BE_SPLIT,
        )

    async def slash_command(self, payload: Json, deadline: float) -> Incoming | None:
        """Convert ``/pi stop`` to ``/stop``. Return None if the app is not in that chat."""
        sender = _sender(payload["channel_id"], payload["user_id"], {})
        if not await self.directory.is_member(sender.address.chat, deadline):
            return None
        text = await self._readable(payload.get("text") or "", deadline) or "help"
        return Incoming(
            sender=await self._named(sender, deadline),
            id=f"command-{payload['trigger_id']}",
            text=as_command(f"/{text.removeprefix('/')}", self.link.commands) or text,
            addressed=True,
        )

    async def _named(self, sender: Sender, deadline: float) -> Sender:
        return replace(sender, name=await self.directory.name(sender.id, deadline))

    async def _readable(self, raw: str, deadline: float) -> str:
        others = [user for user in dict.fromkeys(mentioned(raw)) if user != self.bot][:_MAX_NAMES]
        names = {user: await self.directory.name(user, deadline) or user for user in others}
        return readable(raw, names | {self.bot: ""})

    async def _quote(self, event: Json, sender: Sender, deadline: float) -> str:
        """Return the text of a forwarded message, or else of the thread's first message."""
        shared = (each for each in event.get("attachments") or () if each.get("is_msg_unfurl"))
        if forwarded := "\n".join(each.get("text") or "" for each in shared):
            return forwarded
        to = sender.address
        # Strangers' threads are not worth any of the rate limit.
        if to.thread and await self.link.admits(sender):
            return await self.directory.thread_start(to.chat, to.thread, deadline)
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
    match = _COMMAND.match(text.replace("\u3000", " ", 1))
    return f"/{text[1:]}" if match and match[1].lower() in commands else ""


def _sender(chat: str, user: str, message: Json) -> Sender:
    # A message that has replies names itself as their thread, but is not in it.
    thread = message.get("thread_ts") or ""
    address = Address("slack", chat, thread="" if thread == message.get("ts") else thread)
    return Sender(address=address, id=user, group=not chat.startswith("D"))


def _attachment(file: Json) -> Attachment:
    # Clips are sometimes labelled as video, and transcribers go by the end of the name.
    name, voice = file.get("name") or "file", file.get("subtype") == "slack_audio"
    if voice and not PurePosixPath(name).suffix:
        name = f"{name}.{file.get('filetype') or 'm4a'}"
    return Attachment(ref=file["id"], name=name, size=file.get("size") or 0, voice=voice)
