"""Converting a person's message to an ``Incoming``, together with the messages it points at."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from ...core import Attachment, Incoming, Quoted
from .api import Json
from .content import File, files_of, forwarded_in, text_of
from .directory import Directory
from .events import UNREADABLE, Place
from .settings import DiscordSettings

log = logging.getLogger(__name__)

_REPLY = 19
_MENTION = re.compile(r"<@[!&]?(\d+)>")
_CANNOT_BE_READ = "(a message that cannot be read here)"
_PARTLY_READ = "(the rest of this message cannot be read here)"
_DELETED = "(a deleted message)"


class Reader:
    """Reads messages, and asks Discord for whatever they point at but do not hold."""

    def __init__(self, settings: DiscordSettings, directory: Directory) -> None:
        self._settings = settings
        self._directory = directory

    async def read(self, message: Json, place: Place, commands: Collection[str]) -> Incoming:
        """Convert a message. One of an unexpected shape keeps its sender and its bare text."""
        member = message.get("member") or await self._directory.member(message["author"], place)
        sender = place.sender(message["author"], member)
        bare = Incoming(sender=sender, id=message["id"], text=str(message.get("content") or ""))
        try:
            return await self._read_whole(bare, message, place, commands)
        except UNREADABLE:
            log.exception("discord: a message could be read only in part")
            addressed = self._settings.bot_id in _MENTION.findall(bare.text)
            text = f"{bare.text}\n{_PARTLY_READ}" if bare.text else _CANNOT_BE_READ
            return replace(bare, text=text, addressed=addressed)

    async def _read_whole(
        self, bare: Incoming, message: Json, place: Place, commands: Collection[str]
    ) -> Incoming:
        self._directory.note_members(message, place)
        own_ids = await self._directory.own_ids(message, place)
        names = await self._directory.names(message, place) | dict.fromkeys(own_ids, "")
        # A person's embeds are previews of their links. They come later, and are not their words.
        embeds = not bare.text
        text = text_of(message, names, embeds=embeds)
        attachments = self._attachments(message, files_of(message, embeds=embeds))
        forwards = await self._forwards(message, place)
        if bare.text and not (text or attachments):
            text = "(only a mention)"
        elif not (text or attachments or forwards):
            text = _CANNOT_BE_READ
        replied = await self._replied(message, place)
        named = {*_MENTION.findall(bare.text), (replied or {}).get("author", {}).get("id")}
        command = re.match(r"/(\S+)", text)
        head = await self._thread_head(message, place)
        is_served = place.is_served(self._settings)  # Elsewhere, a quote is not worth requests.
        reply = await self._quote(replied, place) if replied and is_served else None
        return replace(
            bare,
            text=text,
            addressed=bool(named & own_ids or (command and command[1].lower() in commands)),
            quoted=(*filter(None, (head, reply)), *forwards),
            attachments=attachments,
            partial=bool(forwards),  # The comment follows, as a message of its own.
        )

    async def _replied(self, message: Json, place: Place) -> Json | None:
        """Return the message that is replied to, or a note in its place if it cannot be had."""
        if message.get("type") != _REPLY or not place.is_served(self._settings):
            return message.get("referenced_message")
        id = message["message_reference"]["message_id"]
        if "referenced_message" in message:
            return message["referenced_message"] or {"id": id, "content": _DELETED}
        return await self._directory.message(place.id, id) or {"id": id}

    async def _thread_head(self, message: Json, place: Place) -> Quoted | None:
        """Return the title of a thread or a forum post, with its first message if it has one."""
        if not (place.parent and place.is_served(self._settings)):
            return None
        first = message["id"] != place.id and await self._directory.first_message(place)
        head = await self._quote(first, place) if first else Quoted()
        # Discord names a thread after the first words of its message, unless it is given a title.
        title = "" if head.text.startswith(place.name) else f"(title: {place.name})\n"
        return replace(head, kind="thread", id=place.id, text=f"{title}{head.text}".strip())

    async def _quote(self, message: Json, place: Place) -> Quoted:
        names = await self._directory.names(message, place)
        text, files = _everything_in(message, names)
        author = message.get("author", {})
        is_ours = author.get("id") == self._settings.bot_id
        return Quoted(
            id=message["id"],
            # The gateway knows the bot's own messages by their lack of an author.
            author="" if is_ours else await self._directory.name(author, place),
            text=text if text or files else _CANNOT_BE_READ,
            attachments=self._attachments(message, files),
        )

    async def _forwards(self, message: Json, place: Place) -> list[Quoted]:
        quoted = []
        for copy in forwarded_in(message):
            text, files = _everything_in(copy, {})
            quoted.append(
                Quoted(
                    kind="forward",
                    author=await self._forwarded_author(message, place),
                    text=text,
                    attachments=self._attachments(message, files),
                )
            )
        return quoted

    async def _forwarded_author(self, message: Json, place: Place) -> str:
        """Return who wrote a forwarded message. Only the original tells, if the bot can read it."""
        source = message.get("message_reference", {})
        channel, guild = source.get("channel_id"), source.get("guild_id")
        if channel == message["channel_id"] or (guild and self._settings.may_admit(channel, guild)):
            original = await self._directory.message(channel, source["message_id"])
            return await self._directory.name(original["author"], place) if original else ""
        return ""

    def _attachments(self, holder: Json, files: list[File]) -> tuple[Attachment, ...]:
        """Refer to files through the message that holds them, since their addresses expire."""
        found = []
        for file in files:
            ref = f"{holder['channel_id']}/{holder['id']}/{file.id}"
            self._directory.note_file_url(ref, file.url)
            found.append(Attachment(ref=ref, name=file.name, size=file.size, voice=file.voice))
        return tuple(found)


def file_in(message: Json, id: str) -> File | None:
    """Return the file that the last part of an attachment's ``ref`` names."""
    return next((file for file in _all_files(message) if file.id == id), None)


def _all_files(message: Json) -> list[File]:
    parts = (message, *forwarded_in(message))
    return [file for part in parts for file in files_of(part, embeds=True)]


def _everything_in(message: Json, names: Mapping[str, str]) -> tuple[str, list[File]]:
    """Return the text and files of a message that is pointed at, with all that it forwards."""
    texts = [text_of(message, names, embeds=True)]
    texts += (f"(forwarded) {text_of(copy, {}, embeds=True)}" for copy in forwarded_in(message))
    return "\n".join(texts).strip(), _all_files(message)
