"""The web chat's channel, which delivers to the stored history and to the open pages."""

import math
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, replace

from ...core import (
    Address,
    Attachment,
    Channel,
    ChatSettings,
    Incoming,
    Link,
    Outgoing,
    OutgoingFile,
    PluginContext,
    Press,
    Refused,
    Sender,
    Undeliverable,
    image_type,
)
from .event_streams import Event
from .history import History, file_key
from .live import LiveState
from .records import NAME, Entry, File


class WebChannel(Channel):
    """The channel between the gateway and the web chat's pages.

    A finished message is stored before it is shown, while drafts are kept only in memory. A
    message's key always maps to the same entry, so a retry never adds a second one.
    """

    name = "webchat"
    limit = 32_000  # Every edit of a preview renders and sends all of it.
    max_buttons = 24
    max_file_bytes = 50 * 2**20
    typing_seconds = 5  # Repeated so that a channel made by a reload learns of running turns.
    patience = math.inf  # There is no connection that could silently stall.

    def __init__(self, context: PluginContext, settings: ChatSettings) -> None:
        self.settings = settings
        self.history = History(context)
        self.live = LiveState(context)
        self._link: Link | None = None
        self._unsaved: dict[str, str] = {}
        """By key, the ids of the messages that are shown as drafts until they can be stored."""

    # What the gateway calls.

    async def run(self, link: Link) -> None:
        self._link = link  # Kept afterwards: a turn can be stopped while a shutdown waits for it.
        link.alive()
        await self.live.follow_peers()

    def edit_seconds(self, to: Address) -> float:
        return 0.2

    async def send(self, message: Outgoing) -> str:
        id = self._unsaved.pop(message.key, "") or await self.history.new_id(_chat_of(message.to))
        try:
            return await self._put(id, message)
        except Exception:
            # On a full disk, it may be the answer to a stop. The gateway will try again.
            if not message.draft:
                self._unsaved[message.key] = await self._put(id, replace(message, draft=True))
            raise

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._put(id, message)

    async def delete(self, to: Address, id: str) -> None:
        # Only ever a draft. After a crash, its id may be that of the reply it had just become.
        if not await self.history.has(to.chat, id):
            await self.live.publish("entry_gone", chat=to.chat, id=id)

    async def send_file(self, file: OutgoingFile) -> str:
        chat, data = _chat_of(file.to), file.data
        kept = File(id=file.key, name=file.name, size=len(data), picture=bool(image_type(data)))
        await self.history.save_file(chat, kept, data)
        id = await self.history.reserve_id(chat, file.key)
        await self._save_and_show(
            Entry(id=id, chat=chat, role="agent", key=file.key, files=(kept,))
        )
        return id

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        if (data := await self.history.content(attachment.ref)) is None:
            raise Undeliverable("the file is no longer there")
        yield data

    async def typing(self, to: Address, id: str, on: bool) -> None:
        await self.live.publish("typing", chat=to.chat, id=id, on=on)

    async def react(self, to: Address, id: str) -> None:
        if entry := await self.history.find(to.chat, id):
            await self._save_and_show(entry.model_copy(update={"silent": True}))

    async def close(self) -> None:
        self.live.streams.close()

    # What a page calls.

    def require_link(self) -> Link:
        """Mark the channel alive, and return its link. Raise Refused if it has not started yet."""
        if self._link is None:
            raise Refused("unavailable", "the web chat is still starting")
        self._link.alive()
        return self._link

    async def greeting(self) -> Event:
        """Return the event that opens each stream, with the chats, commands and limits."""
        return {
            "type": "hello",
            "chats": [chat.model_dump() for chat in await self.history.chats()],
            "busy": self.live.busy,
            "commands": {name: asdict(help) for name, help in self.require_link().commands.items()},
            "maxFileMb": self.settings.media_max_mb,
        }

    async def say(self, chat: str, key: str, text: str, files: Sequence[File]) -> Entry:
        """Submit and store a person's message, once however often its key is sent.

        Raise Refused if the gateway does not take it.
        """
        if known := await self.history.find(chat, key):
            return known
        attachments = tuple(
            Attachment(
                ref=file_key(chat, each.id), name=each.name, size=each.size, voice=each.voice
            )
            for each in files
        )
        incoming = Incoming(sender=self._owner(chat), id=key, text=text, attachments=attachments)
        # Its id is reserved first, to sort before the answer. It is shown only once it is accepted.
        try:
            await self.history.ensure_chat(chat)
            id = await self.history.reserve_id(chat, key)
        except Exception:
            if text.lower().startswith(
                "/stop"
            ):  # It works on a full disk, though it cannot be shown.
                await self.require_link().receive(incoming)
            raise
        await self.require_link().receive(incoming)
        entry = Entry(id=id, chat=chat, role="person", key=key, text=text, files=tuple(files))
        await self._save_and_show(entry)
        return entry

    async def stop(self, chat: str) -> None:
        command = Incoming(sender=self._owner(chat), id=uuid.uuid4().hex, text="/stop")
        await self.require_link().receive(command)

    async def press(self, chat: str, value: str) -> str:
        return await self.require_link().press(Press(self._owner(chat), value))

    async def forget(self, chat: str) -> None:
        await self.history.delete(chat)
        await self.live.publish("chat_gone", chat=chat)

    def _owner(self, chat: str) -> Sender:
        # With no sender's id, the gateway keeps a history for each chat instead of one for all.
        return Sender(address=Address(self.name, chat), id="", owner=True)

    async def _put(self, id: str, message: Outgoing) -> str:
        chat = message.to.chat
        entry = Entry(
            id=id if message.draft else await self.history.reserve_id(chat, message.key, id),
            chat=chat,
            role="agent",
            key=message.key,
            text=message.text,
            markdown=message.markdown,
            buttons=message.buttons,
            draft=message.draft,
            awaits_answer=message.awaits_answer,
        )
        if entry.draft:
            await self._show(entry)
        else:
            await self._save_and_show(entry)
            if entry.id != id:  # An earlier try had arrived after all.
                await self.delete(message.to, id)
        return entry.id

    async def _save_and_show(self, entry: Entry) -> None:
        chat = await self.history.save(entry)
        await self.live.publish("chat", chat=chat.model_dump())
        await self._show(entry)

    async def _show(self, entry: Entry) -> None:
        await self.live.publish("entry", entry=entry.model_dump(mode="json"))


def _chat_of(to: Address) -> str:
    if to.thread or not NAME.fullmatch(to.chat):
        raise Undeliverable("a web chat is named by up to 64 letters, digits, - and _")
    return to.chat
