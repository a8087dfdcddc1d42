"""The web chat's channel, which delivers to the transcript and to the open pages."""

import math
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

from ...core import (
    Address,
    Attachment,
    Channel,
    ChatSettings,
    ConversationError,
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
from .files import Files, file_key
from .live import LiveState
from .message_keys import read_key
from .records import CHANNEL, NAME, Draft, File, Shown, address_of, entry_id, shown_as
from .threads import Json, Threads

_LONGEST_PREVIEW = 32_000  # Every edit of a preview renders and sends all of it.


class WebChannel(Channel):
    """The channel between the gateway and the web chat's pages.

    A reply is in the transcript before it gets here, and delivering it only notes how it is shown.
    Drafts are kept in memory. A message's key always maps to the same entry, so a retry never adds
    a second one.
    """

    name = CHANNEL
    limit = 2**30  # A reply is one entry of the transcript, so it is never split.
    max_buttons = 24
    max_file_bytes = 50 * 2**20
    typing_seconds = 5  # Repeated so that a channel made by a reload learns of running turns.
    patience = math.inf  # There is no connection that could silently stall.

    def __init__(self, context: PluginContext, settings: ChatSettings) -> None:
        self.settings = settings
        self.files = Files(context.storage)
        self.threads = Threads(context, self.files)
        self.live = LiveState(context, self.threads)
        self._link: Link | None = None
        self._id_suffix = secrets.randbelow(10**9)  # Two daemons may pick the same time.
        self._latest = 0.0
        self._unsaved: dict[str, str] = {}
        """By key, the ids of the messages that are shown as drafts until they can be stored."""

    # What the gateway calls.

    async def run(self, link: Link) -> None:
        self._link = link  # Kept afterwards: a turn can be stopped while a shutdown waits for it.
        link.alive()
        await self.live.follow_peers()

    def order_of(self, id: str) -> int:
        # By this, a "yes" that was held up on its way cannot answer a question that came later.
        microseconds, _, suffix = id.partition(".")
        return int(microseconds) if suffix else read_key(id).saw

    def edit_seconds(self, to: Address) -> float:
        return 0.2

    async def send(self, message: Outgoing) -> str:
        id = self._unsaved.pop(message.key, "") or self._new_id()
        if message.draft:
            return await self._show_draft(id, message)
        try:
            return await self._show_reply(id, message, may_add=True)
        except ConversationError:
            # On a full disk, it may be the answer to a stop. The gateway will try again.
            self._unsaved[message.key] = await self._show_draft(id, message)
            raise

    async def edit(self, id: str, message: Outgoing) -> None:
        if message.draft:
            await self._show_draft(id, message)
        else:  # Closing a question must not bring back a conversation that has been deleted.
            await self._show_reply(id, message, may_add=id in self.live.drafts)

    async def delete(self, to: Address, id: str) -> None:
        # Only ever a draft. After a crash, its id may be that of the reply it had just become.
        latest = await self._latest_ids(to.chat) if id not in self.live.drafts else ()
        if id not in latest:
            await self.live.publish("entry_gone", chat=to.chat, id=id)

    async def send_file(self, file: OutgoingFile) -> str:
        chat, data = _chat_of(file.to), file.data
        kept = File(id=file.key, name=file.name, size=len(data), picture=bool(image_type(data)))
        await self.files.save(chat, kept, data)
        shown = Shown(id=await self._id_for(chat, file.key, self._new_id()), files=(kept,))
        await self._note(chat, file.key, shown, text="", may_add=True)
        return shown.id

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        if (data := await self.files.content(attachment.ref)) is None:
            raise Undeliverable("the file is no longer there")
        yield data

    async def typing(self, to: Address, id: str, on: bool) -> None:
        await self.live.publish("typing", chat=to.chat, id=id, on=on)

    async def react(self, to: Address, id: str) -> None:
        await self._note(to.chat, f"{to}:{id}", Shown(silent=True))

    async def close(self) -> None:
        self.live.streams.close()

    # What a page calls.

    def require_link(self) -> Link:
        """Mark the channel alive, and return its link. Raise Refused if it has not started yet."""
        if self._link is None:
            raise Refused("unavailable", "the web chat is still starting")
        self._link.alive()
        return self._link

    async def say(self, chat: str, key: str, text: str, files: Sequence[File]) -> Json:
        """Submit a person's message, once however often its key is sent, and return its entry.

        Raise Refused if the gateway does not take it.
        """
        attachments = tuple(
            Attachment(
                ref=file_key(chat, each.id), name=each.name, size=each.size, voice=each.voice
            )
            for each in files
        )
        incoming = Incoming(sender=_owner(chat), id=key, text=text, attachments=attachments)
        await self.require_link().receive(incoming)
        keys, id = await self.threads.keys_of(chat), f"{address_of(chat)}:{key}"
        if not (entry := await self.threads.transcripts.find(keys, id)):
            raise Refused("denied", "the gateway did not take this message")
        if text.startswith("/") and entry.text != text and entry.shown is None:
            # The gateway has taken off the name of the agent that it was addressed to.
            noted = await self.threads.transcripts.note_shown(address_of(chat), id, {}, text=text)
            entry = noted or entry
        (shown,) = await self.threads.rendered([entry])
        await self.live.publish("entry", entry=shown)
        return shown

    async def stop(self, chat: str) -> None:
        command = Incoming(sender=_owner(chat), id=f"stop:{uuid.uuid4().hex}", text="/stop")
        await self.require_link().receive(command)

    async def press(self, chat: str, value: str) -> str:
        return await self.require_link().press(Press(_owner(chat), value))

    def _new_id(self) -> str:
        self._latest = max(time.time(), self._latest + 1e-5)
        return entry_id(self._latest, self._id_suffix)

    async def _latest_ids(self, chat: str) -> list[str]:
        entries = await self.threads.transcripts.entries(await self.threads.keys_of(chat), 20)
        return [shown_as(each).id for each in entries]

    async def _id_for(self, chat: str, key: str, id: str) -> str:
        """Return the id under which an earlier try has shown a message, or else the given one."""
        known = await self.threads.transcripts.find(await self.threads.keys_of(chat), key)
        return shown_as(known).id if known and known.shown else id

    async def _show_draft(self, id: str, message: Outgoing) -> str:
        draft = Draft(
            id=id,
            chat=_chat_of(message.to),
            key=message.key,
            text=message.text[:_LONGEST_PREVIEW],
            markdown=message.markdown,
            quiet=message.quiet,
        )
        if draft.text != getattr(self.live.drafts.get(id), "text", None):
            await self.live.publish("draft", draft=draft.model_dump(mode="json"))
        return id

    async def _show_reply(self, id: str, message: Outgoing, *, may_add: bool) -> str:
        chat = _chat_of(message.to)
        shown = Shown(
            id=await self._id_for(chat, message.key, id),
            markdown=message.markdown,
            buttons=message.buttons,
            awaits_answer=message.awaits_answer,
        )
        is_shown = await self._note(chat, message.key, shown, text=message.text, may_add=may_add)
        if id in self.live.drafts and not (is_shown and shown.id == id):
            await self.live.publish("entry_gone", chat=chat, id=id)
        return shown.id

    async def _note(self, chat: str, key: str, shown: Shown, **how: Any) -> bool:
        """Note how an entry is shown, and show it. Return False if there is no such entry."""
        facts = shown.model_dump(mode="json")
        entry = await self.threads.transcripts.note_shown(
            address_of(chat), key, facts, awaits_answer=shown.awaits_answer, **how
        )
        if entry:
            await self.live.publish("entry", entry=(await self.threads.rendered([entry]))[0])
        return entry is not None


def _owner(chat: str) -> Sender:
    # With no sender's id, the gateway keeps a history for each chat instead of one for all.
    return Sender(address=address_of(chat), id="", owner=True)


def _chat_of(to: Address) -> str:
    if to.thread or not NAME.fullmatch(to.chat):
        raise Undeliverable("a web chat is named by up to 64 letters, digits, - and _")
    return to.chat
