"""Sending and receiving through one Feishu or Lark app."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio

from ...core import (
    Address,
    Attachment,
    Channel,
    Link,
    Misconfigured,
    Outgoing,
    OutgoingFile,
    Undeliverable,
    image_type,
)
from .api import MESSAGE_GONE, ApiError, Json, OpenApi
from .cards import card_for, compact_json, request_bytes
from .connection import MAX_SILENCE_SECONDS, FeishuConnection
from .events import EventHandler
from .settings import FeishuSettings
from .streaming import CardKit, Stream

# A card's request may have 30 KB. The rest is for its frame, its summary and its buttons.
_MAX_TEXT_BYTES = 24_000
_MAX_IMAGE_BYTES = 10 * 10**6
_MIN_EDIT_SECONDS = 0.25  # A message takes five a second.
_MESSAGES = "im/v1/messages"
_TYPING, _SEEN = "Typing", "OK"


class FeishuChannel(Channel):
    """The channel for one Feishu or Lark app.

    The id of a streaming preview also holds its card's id and opening time, so that another
    instance can finish the preview after a reload.
    """

    name = "feishu"
    limit = 6000
    max_buttons = 10
    max_file_bytes = 30 * 10**6
    patience = MAX_SILENCE_SECONDS + 30

    def __init__(self, settings: FeishuSettings) -> None:
        self.settings = settings
        self.identity = settings.app_id
        self._edit_seconds = max(settings.stream_throttle_ms / 1000, _MIN_EDIT_SECONDS)
        self._api = OpenApi(settings)
        self._cardkit = CardKit(self._api)
        self._typing: dict[str, str] = {}

    async def run(self, link: Link) -> None:
        events = EventHandler(self._api, link, app_id=self.identity, bot=await self._own_id())
        endpoint = await self._api.endpoint()
        await FeishuConnection(
            endpoint, link.alive, message=events.message, press=events.press
        ).run(self._api.tls)

    async def _own_id(self) -> str:
        try:
            return str((await self._api.call("GET", "bot/v3/info"))["bot"]["open_id"])
        except (ApiError, KeyError) as error:
            raise Misconfigured(
                f"the app has no bot: {error}; add the Bot (机器人) feature and publish a version"
            ) from None

    async def check(self) -> bool:
        await self._own_id()
        return True

    def measure(self, text: str, markdown: bool) -> int:
        """Return a text's size in characters, scaled up if it would reach the byte limit first."""
        return max(len(text), request_bytes(text, markdown) * self.limit // _MAX_TEXT_BYTES)

    def edit_seconds(self, to: Address) -> float:
        return self._edit_seconds

    async def send(self, message: Outgoing) -> str:
        card = await anyio.to_thread.run_sync(card_for, message)
        stream = await self._cardkit.open(card) if message.draft else None
        content = {"type": "card", "data": {"card_id": stream.card_id}} if stream else card
        id = await self._post(message.to, message.key, "interactive", content, message.reply_to)
        # The gateway keeps this id, so a preview can be finished by the channel that replaces us.
        return f"{id} {stream.card_id} {stream.opened_ms}" if stream else id

    async def edit(self, id: str, message: Outgoing) -> None:
        card = await anyio.to_thread.run_sync(card_for, message)
        match id.split():
            case [_, card_id, opened_ms]:
                change = self._cardkit.show if message.draft else self._cardkit.finish
                await change(Stream(card_id, int(opened_ms)), card)
            case _:
                await self._api.call(
                    "PATCH", f"{_MESSAGES}/{id}", json={"content": compact_json(card)}
                )

    async def delete(self, to: Address, id: str) -> None:
        await self._call_unless_gone("DELETE", f"{_MESSAGES}/{id.split()[0]}")

    async def _post(self, to: Address, key: str, kind: str, content: Json, quote: str = "") -> str:
        if to.thread and not re.fullmatch(r"om_\w+", to.thread):
            raise Undeliverable("a Feishu thread is named by its first message's id, om_...")
        body = {"msg_type": kind, "content": compact_json(content), "uuid": key}
        reply = body | {"reply_in_thread": bool(to.thread)}
        sent = None
        if quote:
            sent = await self._call_unless_gone("POST", f"{_MESSAGES}/{quote}/reply", json=reply)
        if not sent and to.thread:
            sent = await self._api.call("POST", f"{_MESSAGES}/{to.thread}/reply", json=reply)
        if not sent:
            whom = {"receive_id_type": "open_id" if to.chat.startswith("ou_") else "chat_id"}
            body["receive_id"] = to.chat
            sent = await self._api.call("POST", _MESSAGES, params=whom, json=body)
        return str(sent["message_id"])

    async def _call_unless_gone(self, method: str, path: str, **request: object) -> Json | None:
        """Call the API, and return None if the message concerned no longer exists."""
        try:
            return await self._api.call(method, path, **request)
        except ApiError as error:
            if error.code not in MESSAGE_GONE:
                raise
        return None

    async def send_file(self, file: OutgoingFile) -> None:
        await self._post(file.to, file.key, *await self._upload(file))

    async def _upload(self, file: OutgoingFile) -> tuple[str, Json]:
        upload = (file.name, file.data, file.mime_type)
        if image_type(file.data) and len(file.data) <= _MAX_IMAGE_BYTES:
            with suppress(ApiError):  # A picture with too many pixels only goes as a file.
                form = {"image_type": "message"}
                image = {"image": upload}
                return "image", await self._api.call("POST", "im/v1/images", data=form, files=image)
        form = {"file_type": "stream", "file_name": file.name}
        return "file", await self._api.call(
            "POST", "im/v1/files", data=form, files={"file": upload}
        )

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        id, kind, key = attachment.ref.split()
        return self._api.download(f"{_MESSAGES}/{id}/resources/{key}", type=kind)

    async def typing(self, to: Address, id: str, on: bool) -> None:
        """Add or remove a reaction, which stands in for the typing indicator that bots lack."""
        if id and on:
            self._typing[id] = await self._add_reaction(id, _TYPING)
        elif id and (reaction := self._typing.pop(id, "") or await self._find_typing(id)):
            await self._api.call("DELETE", f"{_MESSAGES}/{id}/reactions/{reaction}")

    async def _find_typing(self, id: str) -> str:
        """Look up our typing reaction's id, for when a reload or a lost answer left it unknown."""
        wanted = {"reaction_type": _TYPING, "page_size": 50}
        found = await self._api.call("GET", f"{_MESSAGES}/{id}/reactions", params=wanted)
        ours = (
            r for r in found.get("items") or () if r["operator"]["operator_id"] == self.identity
        )
        return next((each["reaction_id"] for each in ours), "")

    async def react(self, to: Address, id: str) -> None:
        await self._add_reaction(id, _SEEN)

    async def _add_reaction(self, id: str, emoji: str) -> str:
        body = {"reaction_type": {"emoji_type": emoji}}
        added = await self._api.call("POST", f"{_MESSAGES}/{id}/reactions", json=body)
        return str(added["reaction_id"])

    async def close(self) -> None:
        await self._api.close()
