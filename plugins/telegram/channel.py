"""Sending and receiving through one Telegram bot."""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

import anyio

from ...core import (
    Address,
    Attachment,
    Channel,
    Link,
    Outgoing,
    OutgoingFile,
    Storage,
    Undeliverable,
    image_type,
    utf16_length,
)
from . import chats
from .api import POLL_SECONDS, BotApi, GroupUpgraded, Json, TopicUnavailable
from .drafts import Drafts, is_draft
from .markup import TelegramHtml, entity_count, visible
from .menu import keep_menu_current, publish_menu
from .polling import Poller
from .rich_writing import rich_message
from .settings import PUBLIC_SERVER, AccountSettings
from .updates import UpdateReader

log = logging.getLogger(__name__)

_MAX_PHOTO_BYTES = 10 * 2**20
# A server run with --local takes 2,000 MB, but the gateway holds a file in memory to send it.
_MAX_OWN_SERVER_FILE_BYTES = 200 * 10**6
_MAX_MARKUP_BYTES = 32_768
_MAX_ENTITIES = 100  # Telegram drops the formatting past this many.
_PRIVACY_PROBLEM = (
    "privacy mode is on, so in groups the bot gets only its commands and replies to it, "
    "not mentions"
)
_PRIVACY_REMEDY = (
    "make the bot an admin of the group, or turn the mode off with /setprivacy at @BotFather "
    "and then remove the bot from the group and add it again"
)


class TelegramChannel(Channel):
    """The channel for one Telegram bot.

    Drafts and rich messages are tried first, and whatever refuses them gets an ordinary message.
    """

    name = "telegram"
    settings: AccountSettings
    limit = 4096
    max_buttons = 100
    max_file_bytes = 50 * 10**6
    typing_seconds = 4
    patience = 3 * POLL_SECONDS

    def __init__(self, account: str, settings: AccountSettings, storage: Storage) -> None:
        self.account = account
        self.settings = settings
        self._api = BotApi(settings)
        self.identity = self._api.bot_id
        self._supergroups = chats.Supergroups(storage, self.identity, settings)
        self._drafts = Drafts(self._api)
        if settings.api_root != PUBLIC_SERVER:
            self.max_file_bytes = _MAX_OWN_SERVER_FILE_BYTES

    async def run(self, link: Link) -> None:
        warned = self.setup_warnings
        bot = await self._check_bot()
        if self.setup_warnings and not warned:
            log.warning("telegram: %s; %s", _PRIVACY_PROBLEM, _PRIVACY_REMEDY)
        await self._api.call("deleteWebhook")
        await publish_menu(self._api, commands := link.commands)
        groups = self._supergroups
        reader = UpdateReader(self.account, self.identity, bot["username"], groups.gateway_id)
        advice = f"; {_PRIVACY_PROBLEM}; {_PRIVACY_REMEDY}" if _has_privacy_mode(bot) else ""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_menu_current, self._api, link, commands)
            await Poller(self._api, link, reader, groups, self._drafts, advice).run()
            tasks.cancel_scope.cancel()

    async def check(self) -> bool:
        await self._check_bot()
        return True

    async def _check_bot(self) -> Json:
        """Return the bot's account, and set ``setup_warnings`` by it."""
        bot: Json = await self._api.call("getMe")
        is_hampered = _has_privacy_mode(bot) and self.settings.may_admit_group()
        self.setup_warnings = {_PRIVACY_PROBLEM: _PRIVACY_REMEDY} if is_hampered else {}
        return bot

    def measure(self, text: str, markdown: bool) -> int:
        if not markdown:
            return utf16_length(text)
        markup = TelegramHtml().render(text)
        return max(
            utf16_length(visible(markup)),
            len(markup.encode()) * self.limit // _MAX_MARKUP_BYTES + 1,
            entity_count(markup) * self.limit // _MAX_ENTITIES,
        )

    def order_of(self, id: str) -> int:
        return chats.order_of(id)

    def edit_seconds(self, to: Address) -> float:
        return 1.0 if chats.is_private(to) else 3.5  # Groups get 20 calls a minute.

    async def send(self, message: Outgoing) -> str:
        to, text = message.to, await _text_fields(message)
        if self._may_be_draft(message) and (id := await self._drafts.start(to, text)):
            return id
        common: Json = {
            "reply_to": message.reply_to,
            "reply_markup": _keyboard(message),
            "disable_notification": message.quiet or None,
        }
        if rich := await self._rich(message):
            with suppress(Undeliverable):
                return await self._post("sendRichMessage", to, rich_message=rich, **common)
        return await self._post("sendMessage", to, **text, **self._link_fields(message), **common)

    def _may_be_draft(self, message: Outgoing) -> bool:
        is_preview = message.draft and not message.quiet
        return is_preview and self.settings.native_drafts and chats.is_private(message.to)

    async def _post(self, method: str, to: Address, reply_to: str = "", **fields: Any) -> str:
        """Call a method that posts a message, wherever its chat now is. Return the message's id."""

        async def post_in(chat: str) -> str:
            reply = chats.reply_parameters(to, reply_to, chat)
            sent = await self._api.call(
                method, chat_id=chat, reply_parameters=reply, **chats.topic_fields(to), **fields
            )
            self._drafts.note_message(to)
            return chats.message_id(to.chat, chat, sent["message_id"])

        try:
            return await post_in(await self._chat_id(to))
        except GroupUpgraded as upgrade:
            await self._supergroups.follow(to.chat, upgrade.new_id)
            return await post_in(upgrade.new_id)
        except TopicUnavailable as error:
            # Whoever can read a topic can read its chat, except in a channel's direct messages.
            if not to.thread or chats.is_channel_direct(to):
                raise
            log.warning("telegram: writing outside the topic %s: %s", to, error)
            return await self._post(method, replace(to, thread=""), **fields)

    async def _chat_id(self, to: Address) -> str:
        if not chats.is_private(to):
            await self._supergroups.load()
        return self._supergroups.telegram_id(to.chat)

    async def edit(self, id: str, message: Outgoing) -> None:
        to, text = message.to, await _text_fields(message)
        if is_draft(id):
            if message.draft:
                return await self._drafts.update(to, id, text)
            self._drafts.close(to, id)  # The answer, which is sent next, removes it.
            raise Undeliverable("a draft cannot become a message")
        target = chats.message_fields(to, id)
        if target["chat_id"] != await self._chat_id(to):
            raise Undeliverable("the group has become a supergroup since that message")
        target["reply_markup"] = _keyboard(message)
        if rich := await self._rich(message):
            with suppress(Undeliverable):
                return await self._edit_text(**target, rich_message=rich)
        return await self._edit_text(**target, **text, **self._link_fields(message))

    async def _edit_text(self, **fields: Any) -> None:
        try:
            await self._api.call("editMessageText", **fields)
        except Undeliverable as error:
            if "message is not modified" not in str(error):
                raise

    async def _rich(self, message: Outgoing) -> Json | None:
        """Return the rich form of a finished message that has a table, or else None."""
        is_wanted = self.settings.rich_tables and message.markdown and not message.draft
        if not is_wanted or "|" not in message.text:
            return None
        return await anyio.to_thread.run_sync(rich_message, message.text)

    def _link_fields(self, message: Outgoing) -> Json:
        is_disabled = message.draft or not self.settings.link_preview
        return {"link_preview_options": {"is_disabled": is_disabled}}

    async def delete(self, to: Address, id: str) -> None:
        if is_draft(id):
            if not self._drafts.close(to, id):
                return
            # Only a message removes a draft, whose words would otherwise stand for half a minute.
            id = await self._post("sendMessage", to, text="…", disable_notification=True)
        try:
            await self._api.call("deleteMessage", **chats.message_fields(to, id))
        except Undeliverable as error:
            if "not found" not in str(error):
                raise

    async def send_file(self, file: OutgoingFile) -> str:
        upload = (file.name, file.data, file.mime_type)
        if (
            image_type(file.data) in ("image/png", "image/jpeg")
            and len(file.data) <= _MAX_PHOTO_BYTES
        ):
            with suppress(Undeliverable):  # A very tall or wide picture only goes as a document.
                return await self._post("sendPhoto", file.to, files={"photo": upload})
        return await self._post("sendDocument", file.to, files={"document": upload})

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        found = await self._api.call("getFile", file_id=attachment.ref)
        async with aclosing(self._api.download(found["file_path"])) as chunks:
            async for chunk in chunks:
                yield chunk

    async def typing(self, to: Address, id: str, on: bool) -> None:
        # The sign cannot be turned off, and fades within five seconds. A draft stands in for it.
        if on and not chats.is_channel_direct(to) and not await self._drafts.renew(to):
            chat, topic = await self._chat_id(to), chats.topic_fields(to)
            await self._api.call("sendChatAction", chat_id=chat, **topic, action="typing")

    async def react(self, to: Address, id: str) -> None:
        await self._set_reaction(to, id, "👌")

    async def react_queued(self, to: Address, id: str) -> None:
        await self._set_reaction(to, id, "👀")

    async def _set_reaction(self, to: Address, id: str, emoji: str) -> None:
        mark = [{"type": "emoji", "emoji": emoji}]
        await self._api.call("setMessageReaction", **chats.message_fields(to, id), reaction=mark)

    async def close(self) -> None:
        await self._api.close()


def _has_privacy_mode(bot: Json) -> bool:
    return not bot.get("can_read_all_group_messages")


async def _text_fields(message: Outgoing) -> Json:
    if not message.markdown:
        return {"text": message.text}
    html = await anyio.to_thread.run_sync(TelegramHtml().render, message.text)
    return {"text": html, "parse_mode": "HTML"}


def _keyboard(message: Outgoing) -> Json | None:
    keys = [{"text": each.label, "callback_data": each.value} for each in message.buttons]
    rows = [keys] if len(keys) == 2 else [[key] for key in keys]
    return {"inline_keyboard": rows} if rows else None
