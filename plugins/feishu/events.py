"""Converting Feishu's events to the gateway's types, and looking up what they leave out."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import anyio

from ...core import Address, Incoming, Link, Press, RateLimited, Sender, Undeliverable
from .api import ApiError, Json, OpenApi
from .content import read_content

log = logging.getLogger(__name__)

T = TypeVar("T")

_UNREADABLE = (LookupError, TypeError, AttributeError, ValueError)
_TEMPORARY = (ConnectionError, TimeoutError, RateLimited)
_MAX_CACHED = 1000
# Feishu repeats an event that takes over three seconds, which is harmless. A quote is worth that.
_NAME_SECONDS = 1.5
_QUOTE_SECONDS = 8


class EventHandler:
    """Passes messages and button presses to the gateway.

    Its caches are bounded, and last for one connection.
    """

    def __init__(self, api: OpenApi, link: Link, *, app_id: str, bot: str) -> None:
        self._api = api
        self._link = link
        self._app_id = app_id
        self._bot = bot
        self._names: dict[str, str] = {}
        self._is_group: dict[str, bool] = {}
        self._quoted_threads: deque[Address] = deque(maxlen=_MAX_CACHED)

    async def message(self, event: Json) -> None:
        try:
            if event["sender"]["sender_type"] != "user":
                return
            incoming, parent = self._incoming(event), event["message"].get("parent_id")
        except _UNREADABLE as error:
            log.warning("feishu: skipped a message that could not be read: %r", error)
            return
        sender = replace(incoming.sender, name=await self._name(incoming.sender.id))
        incoming = replace(incoming, sender=sender)
        _cache(self._is_group, sender.address.chat, sender.group)
        admitted = await self._link.admits(sender)
        if parent and admitted:
            incoming = await self._as_reply(incoming, parent)
        await self._link.receive(incoming)
        if admitted and sender.address.thread and (incoming.addressed or not sender.group):
            self._quoted_threads.append(sender.address)

    async def press(self, event: Json) -> Json | None:
        """Pass on a button press, and return the toast to show for it, if any."""
        chat, value = event["context"]["open_chat_id"], event["action"]["value"]["answer"]
        if chat not in self._is_group:  # A press does not say, and access depends on it.
            with anyio.fail_after(_QUOTE_SECONDS):
                found = await self._api.call("GET", f"im/v1/chats/{chat}")
            _cache(self._is_group, chat, found["chat_mode"] != "p2p")
        who, group = event["operator"]["open_id"], self._is_group[chat]
        sender = Sender(address=Address("feishu", chat), id=who, group=group)
        note = await self._link.press(Press(sender, value))
        return {"toast": {"type": "info", "content": note}} if note else None

    def _incoming(self, event: Json) -> Incoming:
        message = event["message"]
        id, content = message["message_id"], read_content(message, self._bot)
        # A thread is written to by replying to its first message, so that is what names it.
        thread = (message.get("root_id") or id) if message.get("thread_id") else ""
        return Incoming(
            sender=Sender(
                address=Address("feishu", message["chat_id"], thread=thread),
                id=event["sender"]["sender_id"]["open_id"],
                group=message["chat_type"] != "p2p",
            ),
            id=id,
            text=content.text,
            addressed=content.mentions_bot,
            attachments=content.attachments,
            partial=message["message_type"] == "image",  # An album comes a picture at a time.
        )

    async def _as_reply(self, incoming: Incoming, parent_id: str) -> Incoming:
        """Fetch the message that is replied to, and add its text and files to ``incoming``."""
        try:
            parent = await self._fetch(parent_id)
            is_ours = parent["sender"]["id"] == self._app_id
            quoted = read_content(parent, self._bot)
        except (Undeliverable, *_UNREADABLE, *_TEMPORARY) as error:
            undecided = incoming.sender.group and not incoming.addressed
            if undecided and isinstance(error, _TEMPORARY):
                raise  # It may be a reply to the bot, so have Feishu deliver it again.
            log.info("feishu: cannot read the quoted message: %r", error)
            return incoming
        incoming = replace(incoming, addressed=incoming.addressed or is_ours)
        # Everything in a thread replies to its first message, which only needs telling once.
        if incoming.sender.address in self._quoted_threads:
            return incoming
        # A file cannot carry a mention, so in a group it is handed over by replying to it.
        files = () if is_ours else quoted.attachments
        return replace(incoming, quote=quoted.text, attachments=incoming.attachments + files)

    async def _fetch(self, id: str) -> Json:
        as_sent = {"card_msg_content_type": "user_card_content"}  # Or a card is a placeholder.
        with anyio.fail_after(_QUOTE_SECONDS):
            found = await self._api.call("GET", f"im/v1/messages/{id}", params=as_sent)
        return dict(found["items"][0])

    async def _name(self, id: str) -> str:
        if id not in self._names:
            with anyio.move_on_after(_NAME_SECONDS), suppress(*_TEMPORARY):
                try:
                    user = (await self._api.call("GET", f"contact/v3/users/{id}")).get("user", {})
                except ApiError:  # The permission is optional.
                    user = {}
                _cache(self._names, id, user.get("name", ""))
        return self._names.get(id, "")


def _cache(known: dict[str, T], key: str, value: T) -> None:
    if len(known) >= _MAX_CACHED:
        known.clear()
    known[key] = value
