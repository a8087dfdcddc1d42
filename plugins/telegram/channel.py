"""Sending and receiving through one Telegram bot."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

import anyio

from ...core import (
    Address,
    Attachment,
    Channel,
    Link,
    Outgoing,
    OutgoingFile,
    RateLimited,
    Refused,
    Undeliverable,
    image_type,
    utf16_length,
)
from .api import POLL_SECONDS, BotApi
from .markup import TelegramHtml, entity_count, visible
from .settings import AccountSettings
from .updates import Json, UpdateReader

log = logging.getLogger(__name__)

_MAX_PHOTO_BYTES = 10 * 2**20
_MAX_MARKUP_BYTES = 32_768
_MAX_ENTITIES = 100  # Telegram drops the formatting past this many.
_REFUSED_SECONDS = 2
_MENU_NAME = re.compile(r"[a-z0-9_]{1,32}")


class TelegramChannel(Channel):
    """The channel for one Telegram bot.

    An update is confirmed to Telegram only after the gateway has taken it, so a crash can repeat an
    update but not lose one.
    """

    name = "telegram"
    limit = 4096
    max_buttons = 100
    max_file_bytes = 50 * 10**6
    typing_seconds = 4
    patience = 3 * POLL_SECONDS

    def __init__(self, account: str, settings: AccountSettings) -> None:
        self.account = account
        self.settings = settings
        self._link_preview = settings.link_preview
        self._api = BotApi(settings)
        self.identity = self._api.bot_id

    async def run(self, link: Link) -> None:
        reader = UpdateReader(
            self.account, self.identity, (await self._api.call("getMe"))["username"]
        )
        await self._api.call("deleteWebhook")
        await self._publish_menu(link)
        # No offset is saved: Telegram repeats what was not confirmed, and repeats are harmless.
        offset, wait = None, 0
        while True:
            kinds = ["message", "callback_query"]
            updates = await self._api.call(
                "getUpdates", offset=offset, timeout=wait, allowed_updates=kinds
            )
            link.alive()
            # After a quiet week ids start anew, perhaps lower, so an offset is used only once.
            offset = await self._handle_updates(updates, reader, link)
            wait = POLL_SECONDS

    async def _handle_updates(
        self, updates: list[Json], reader: UpdateReader, link: Link
    ) -> int | None:
        """Hand updates over, and return the offset that confirms those which were accepted."""
        for index, update in enumerate(updates):
            try:
                await self._handle_update(update, reader, link)
            except Refused:
                for later in _stops_and_their_messages(updates[index + 1 :]):
                    with suppress(Refused):
                        await self._handle_update(later, reader, link)
                await anyio.sleep(_REFUSED_SECONDS)
                return int(update["update_id"])
        return updates[-1]["update_id"] + 1 if updates else None

    async def _handle_update(self, update: Json, reader: UpdateReader, link: Link) -> None:
        query = update.get("callback_query")
        try:
            press = reader.press(query) if query else None
            incoming = reader.incoming(update.get("message") or {}, link.commands)
        except (LookupError, TypeError, AttributeError):
            log.exception("telegram: skipped an update that could not be read")
            return
        if incoming:
            await link.receive(incoming)
        if query and press:
            note = await link.press(press)
            with suppress(Undeliverable, RateLimited):  # A press that waited too long is refused.
                await self._api.call(
                    "answerCallbackQuery", callback_query_id=query["id"], text=note
                )

    async def _publish_menu(self, link: Link) -> None:
        listed = [each for each in link.commands.items() if _MENU_NAME.fullmatch(each[0])][:100]
        for language, texts in {
            "": [p.en for _, p in listed],
            "zh": [p.zh for _, p in listed],
        }.items():
            commands = [
                {"command": name, "description": text.replace("`", "")[:256] or name}
                for (name, _), text in zip(listed, texts, strict=True)
            ]
            with suppress(Undeliverable, RateLimited):
                await self._api.call("setMyCommands", commands=commands, language_code=language)

    async def check(self) -> bool:
        await self._api.call("getMe")
        return True

    def measure(self, text: str, markdown: bool) -> int:
        if not markdown:
            return utf16_length(text)
        markup = TelegramHtml().render(text)
        return max(
            utf16_length(visible(markup)),
            len(markup.encode()) * self.limit // _MAX_MARKUP_BYTES + 1,
            entity_count(markup) * self.limit // _MAX_ENTITIES,
        )

    def edit_seconds(self, to: Address) -> float:
        return 3.5 if to.chat.startswith(("-", "@")) else 1.0  # Groups get 20 calls a minute.

    async def send(self, message: Outgoing) -> str:
        quote = None
        if message.reply_to:
            quote = {"message_id": int(message.reply_to), "allow_sending_without_reply": True}
        content = await self._content(message)
        sent = await self._api.call(
            "sendMessage", **_chat_fields(message.to), **content, reply_parameters=quote
        )
        return str(sent["message_id"])

    async def edit(self, id: str, message: Outgoing) -> None:
        content = await self._content(message)
        try:
            await self._api.call(
                "editMessageText", chat_id=message.to.chat, message_id=int(id), **content
            )
        except Undeliverable as error:
            if "message is not modified" not in str(error):
                raise

    async def _content(self, message: Outgoing) -> dict[str, Any]:
        text = message.text
        if message.markdown:
            text = await anyio.to_thread.run_sync(TelegramHtml().render, text)
        keys = [{"text": each.label, "callback_data": each.value} for each in message.buttons]
        rows = [keys] if len(keys) == 2 else [[key] for key in keys]
        return {
            "text": text,
            "parse_mode": "HTML" if message.markdown else None,
            "link_preview_options": {"is_disabled": message.draft or not self._link_preview},
            "reply_markup": {"inline_keyboard": rows} if rows else None,
        }

    async def delete(self, to: Address, id: str) -> None:
        try:
            await self._api.call("deleteMessage", chat_id=to.chat, message_id=int(id))
        except Undeliverable as error:
            if "not found" not in str(error):
                raise

    async def send_file(self, file: OutgoingFile) -> None:
        upload = (file.name, file.data, file.mime_type)
        if (
            image_type(file.data) in ("image/png", "image/jpeg")
            and len(file.data) <= _MAX_PHOTO_BYTES
        ):
            with suppress(Undeliverable):  # A very tall or wide picture only goes as a document.
                await self._api.call("sendPhoto", {"photo": upload}, **_chat_fields(file.to))
                return
        await self._api.call("sendDocument", {"document": upload}, **_chat_fields(file.to))

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        found = await self._api.call("getFile", file_id=attachment.ref)
        async with aclosing(self._api.download(found["file_path"])) as chunks:
            async for chunk in chunks:
                yield chunk

    async def typing(self, to: Address, id: str, on: bool) -> None:
        if on:  # It cannot be turned off, and fades within five seconds.
            await self._api.call("sendChatAction", **_chat_fields(to), action="typing")

    async def react(self, to: Address, id: str) -> None:
        mark = [{"type": "emoji", "emoji": "👌"}]
        await self._api.call(
            "setMessageReaction", chat_id=to.chat, message_id=int(id), reaction=mark
        )

    async def close(self) -> None:
        await self._api.close()


def _chat_fields(to: Address) -> dict[str, Any]:
    if to.thread and not to.thread.isdecimal():
        raise Undeliverable("a Telegram topic is a number")
    # The General topic is number 1, and refuses to be addressed as such.
    return {
        "chat_id": to.chat,
        "message_thread_id": None if to.thread in ("", "1") else int(to.thread),
    }


def _stops_and_their_messages(updates: list[Json]) -> list[Json]:
    """Return the stops, each after the earlier messages of its chat, which it may have to drop."""
    chosen, stopped_chats = [], set()
    for update in reversed(updates):
        match update:
            case {"message": {"chat": {"id": int(chat)}} as message}:
                if "/stop" in str(message.get("text")).lower():
                    stopped_chats.add(chat)
                if chat in stopped_chats:
                    chosen.append(update)
    return chosen[::-1]
