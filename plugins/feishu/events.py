"""Converting Feishu's events to the gateway's types."""

import logging
from collections.abc import Collection
from dataclasses import replace

from ...core import Address, Incoming, Link, Press, Quoted, Sender
from .api import TEMPORARY, Json
from .content import MALFORMED, read_content, type_of
from .directory import Directory
from .quotes import NOT_FETCHED, Quotes, failure_note
from .recent import Recent

log = logging.getLogger(__name__)

_SERVICE_TYPES = ("system",)
# A person cannot write a card, so one that they send has someone else's words.
_FORWARDED_TYPES = ("merge_forward", "interactive")
_COMMENT_MS = 5000


class EventHandler:
    """Passes messages, edits, recalls and button presses to the gateway.

    The comment on a forward is a message of its own that replies to it, and either may come first.
    The forwarded lines are handed over with whichever does.
    """

    def __init__(
        self, link: Link, directory: Directory, quotes: Quotes, bot_ids: Collection[str]
    ) -> None:
        self._link = link
        self._directory = directory
        self._quotes = quotes
        self._bot_ids = bot_ids
        self._forwards = Recent[tuple[Sender, int]]()
        """By the id of a forward: who sent the message that handed it over, and when."""

    async def message(self, event: Json) -> None:
        try:
            message = event["message"]
            if event["sender"]["sender_type"] != "user" or type_of(message) in _SERVICE_TYPES:
                return
            sender = _sender(event["sender"]["sender_id"]["open_id"], message)
            id, sent_ms = message["message_id"], int(message.get("create_time") or 0)
        except MALFORMED as error:
            log.warning("feishu: skipped a message with no sender or chat: %r", error)
            return
        self._directory.note_message(id, sender)
        self._directory.times[id] = sent_ms
        if self._was_just_forwarded(id, sender, sent_ms):
            return
        incoming = await self._incoming(sender, message)
        parent = message.get("parent_id") or ""
        is_comment = self._was_just_forwarded(parent, sender, sent_ms)
        # In a group a forward has no mention, so it was only overheard.
        needs_quote = not is_comment or (sender.group and incoming.addressed)
        if await self._link.admits(sender):
            incoming = await self._with_quoted(incoming, message, parent if needs_quote else "")
        await self._link.receive(incoming)
        for each in incoming.quoted:
            if each.kind == "forward" and each.id:
                self._forwards[each.id] = sender, sent_ms

    async def edit(self, event: Json) -> None:
        """Pass on a person's edit. Edits by the bot itself, or by other apps, are passed over."""
        try:
            message, by = event["message"], event.get("sender") or {}
            id, kind = message["message_id"], by.get("sender_type")
            if self._quotes.is_ours(id):
                return
            self._quotes.forget(id)
            if kind == "user" and message.get("content") and message.get("chat_type"):
                sender = _sender(by["sender_id"]["open_id"], message)
            elif kind in ("user", None):  # The event is undocumented, and may hold only the id.
                message = (await self._quotes.fetch(id))[0]
                if message["sender"]["sender_type"] != "user" or message.get("deleted"):
                    return
                is_group = await self._directory.is_group(message["chat_id"])
                sender = replace(_sender(message["sender"]["id"], message), group=is_group)
            else:
                return
        except TEMPORARY:
            raise  # So that Feishu delivers it again.
        except NOT_FETCHED as error:
            log.warning("feishu: cannot read an edit: %s", error)
            return
        if type_of(message) in _FORWARDED_TYPES:
            return
        incoming = await self._incoming(sender, message | {"updated": True})
        if await self._link.admits(sender):
            incoming = await self._with_quoted(incoming, message, message.get("parent_id") or "")
        await self._link.receive(replace(incoming, edited=True))

    async def recall(self, event: Json) -> None:
        self._quotes.forget(event["message_id"])
        await self._link.deleted(Address("feishu", event["chat_id"]), event["message_id"])

    async def press(self, event: Json) -> Json | None:
        """Pass on a button press, and return the toast to show for it, if any."""
        chat, value = event["context"]["open_chat_id"], event["action"]["value"]
        who, group = event["operator"]["open_id"], await self._directory.is_group(chat)
        address = Address("feishu", chat, thread=value.get("thread") or "")
        sender = Sender(address=address, id=who, group=group)
        note = await self._link.press(Press(sender, value["answer"]))
        return {"toast": {"type": "info", "content": note}} if note else None

    def _was_just_forwarded(self, id: str, sender: Sender, sent_ms: int) -> bool:
        by, when = self._forwards.get(id, (None, 0))
        return by == sender and abs(sent_ms - when) < _COMMENT_MS

    async def _incoming(self, sender: Sender, message: Json) -> Incoming:
        """Return a message as far as the event tells it."""
        kind, shared_name = type_of(message), ""
        if kind.startswith("share_") and await self._link.admits(sender):
            shared_name = await self._directory.shared_name(message)
        content = read_content(message, self._bot_ids, shared_name=shared_name)
        is_bare = content.mentions_bot and not (content.text or content.attachments)
        return Incoming(
            sender=replace(sender, name=await self._directory.name(sender.id)),
            id=message["message_id"],
            text="(only a mention)" if is_bare else content.text,
            addressed=content.mentions_bot,
            attachments=content.attachments,
            # An album comes a picture at a time, and a forward may be followed by its comment.
            partial=kind in ("image", *_FORWARDED_TYPES),
        )

    async def _with_quoted(self, incoming: Incoming, message: Json, parent: str) -> Incoming:
        """Add what a message replies to, the head of its thread, and what it forwards."""
        if parent:
            incoming = await self._with_parent(incoming, parent)
        if type_of(message) in _FORWARDED_TYPES:
            forwarded = await self._forwarded(incoming, message)
            incoming = replace(incoming, text="", quoted=incoming.quoted + forwarded)
        return incoming

    async def _with_parent(self, incoming: Incoming, id: str) -> Incoming:
        # Everything in a thread replies to its first message.
        is_head = id == incoming.sender.address.thread
        try:
            parent = await self._quotes.original(id, keep=is_head)
        except NOT_FETCHED as error:
            is_temporary = isinstance(error, TEMPORARY)
            if is_temporary and incoming.sender.group and not incoming.addressed:
                raise  # It may be a reply to the bot, so have Feishu deliver it again.
            log.warning("feishu: cannot fetch a quoted message: %s", str(error) or repr(error))
            note = Quoted(id=id, text=failure_note(error))
            if is_head and not is_temporary:  # A head is given once, so a later try would be lost.
                note = replace(note, kind="thread")
            return replace(incoming, quoted=(note,))
        quoted = parent.as_thread_head() if is_head else parent.as_reply()
        return replace(incoming, addressed=incoming.addressed or parent.is_ours, quoted=quoted)

    async def _forwarded(self, incoming: Incoming, message: Json) -> tuple[Quoted, ...]:
        try:
            return (await self._quotes.original(incoming.id)).as_forward()
        except NOT_FETCHED as error:
            log.warning("feishu: cannot fetch what was forwarded: %s", str(error) or repr(error))
            # The event has a card's words, if only in short. It has none of a bundle's.
            text = incoming.text if type_of(message) == "interactive" else failure_note(error)
            return (Quoted(kind="forward", text=text),)


def _sender(id: str, message: Json) -> Sender:
    # A thread is written to by replying to its first message, so that is what names it.
    first = message.get("root_id") or message["message_id"]
    thread = first if message.get("thread_id") else ""
    address = Address("feishu", message["chat_id"], thread=thread)
    return Sender(address=address, id=id, group=message.get("chat_type") != "p2p")
