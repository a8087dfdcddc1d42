"""Sending and receiving through one Feishu or Lark app."""

import logging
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
from .api import (
    MESSAGE_GONE,
    MESSAGES,
    NO_REPLY_TO_IT,
    QUOTA_SPENT,
    TEMPORARY,
    ApiError,
    Json,
    OpenApi,
)
from .cards import card_for, compact_json, request_bytes
from .connection import MAX_SILENCE_SECONDS, FeishuConnection
from .content import MALFORMED
from .directory import Directory
from .events import EventHandler
from .pacing import Pacing
from .quotes import Quotes
from .scopes import scope_warnings
from .settings import FeishuSettings
from .streaming import OPEN_STREAMS, CardKit

log = logging.getLogger(__name__)

# A card's request may have 30 KB. The rest is for its frame, its summary and its buttons.
_MAX_TEXT_BYTES = 24_000
_MAX_IMAGE_BYTES = 10 * 10**6
_SCOPES_SECONDS = 5
_TYPING, _SEEN, _QUEUED = "Typing", "OK", "OneSecond"


class FeishuChannel(Channel):
    """The channel for one Feishu or Lark app.

    A free plan has 10,000 calls a month, so nothing is asked twice that can be remembered.
    """

    name = "feishu"
    settings: FeishuSettings
    limit = 6000
    max_buttons = 10
    max_file_bytes = 30 * 10**6
    patience = MAX_SILENCE_SECONDS + 30

    def __init__(self, settings: FeishuSettings) -> None:
        self.settings = settings
        self.identity = settings.app_id
        self._api = OpenApi(settings)
        self._cardkit = CardKit(self._api)
        self._directory = Directory(self._api)
        self._quotes = Quotes(self._api, self._directory, settings.app_id)
        self._pacing = Pacing(settings.stream_throttle_ms)
        self._bot_id = ""
        self._typing: dict[str, str] = {}

    async def run(self, link: Link) -> None:
        if not self._bot_id:
            await self.check()
            for problem, remedy in self.setup_warnings.items():
                log.warning("feishu: %s; %s", problem, remedy)
        events = EventHandler(link, self._directory, self._quotes, {self._bot_id, self.identity})
        handlers = {
            "im.message.receive_v1": events.message,
            "im.message.updated_v1": events.edit,
            "im.message.recalled_v1": events.recall,
            "card.action.trigger": events.press,
        }
        endpoint = await self._api.endpoint()
        await FeishuConnection(endpoint, link.alive, handlers).run(self._api.tls)

    async def check(self) -> bool:
        try:
            self._bot_id = (await self._api.call("GET", "bot/v3/info"))["bot"]["open_id"]
        except (ApiError, KeyError) as error:
            if isinstance(error, ApiError) and error.code == QUOTA_SPENT:
                raise Misconfigured(f"{error}; wait for the 1st, or upgrade the plan") from None
            raise Misconfigured(
                f"the app seems to have no bot: {error}; "
                "add the Bot (机器人) feature and publish a version"
            ) from None
        try:
            with anyio.fail_after(_SCOPES_SECONDS):
                self.setup_warnings = await scope_warnings(self._api, self.settings)
        except (ApiError, *TEMPORARY, *MALFORMED) as error:
            problem = f"the app's permissions could not be listed: {error!r}"
            self.setup_warnings = {problem: "compare them with docs/channels/feishu.md"}
        return True

    def measure(self, text: str, markdown: bool) -> int:
        """Return a text's size in characters, scaled up if it would reach the byte limit first."""
        return max(len(text), request_bytes(text, markdown) * self.limit // _MAX_TEXT_BYTES)

    def order_of(self, id: str) -> int:
        return self._directory.times.get(id, 0)

    def edit_seconds(self, to: Address) -> float:
        return self._pacing.seconds(to.chat)

    async def send(self, message: Outgoing) -> str:
        card = await anyio.to_thread.run_sync(card_for, message)
        # A status is replaced rather than typed out, and a streaming card costs one more call.
        stream = await self._cardkit.open(card) if message.draft and not message.quiet else None
        content = {"type": "card", "data": {"card_id": stream.card_id}} if stream else card
        id = await self._post(message.to, message.key, "interactive", content, message.reply_to)
        if stream:
            OPEN_STREAMS[id] = stream
        self._note_shown(id, message)
        return id

    async def edit(self, id: str, message: Outgoing) -> None:
        card = await anyio.to_thread.run_sync(card_for, message)
        if not (stream := OPEN_STREAMS.get(id)):
            await self._api.call("PATCH", f"{MESSAGES}/{id}", json={"content": compact_json(card)})
        elif message.draft:
            await self._cardkit.show(stream, card)
        else:
            await self._cardkit.finish(stream, card)
        self._note_shown(id, message)

    def _note_shown(self, id: str, message: Outgoing) -> None:
        self._quotes.note_sent(id, message.text)
        self._pacing.note(message.to.chat, is_draft=message.draft)

    async def delete(self, to: Address, id: str) -> None:
        id = id.split()[0]  # Version 0.1.0 stored a preview's id with its card's after it.
        self._pacing.note(to.chat, is_draft=False)
        await self._call_unless(MESSAGE_GONE, "DELETE", f"{MESSAGES}/{id}")

    async def _post(self, to: Address, key: str, kind: str, content: Json, quote: str = "") -> str:
        """Send a message, without its quote if need be, but never outside its thread."""
        if to.thread and not re.fullmatch(r"om_\w+", to.thread):
            raise Undeliverable("a Feishu thread is named by its first message's id, om_...")
        body = {"msg_type": kind, "content": compact_json(content), "uuid": key}
        reply = body | {"reply_in_thread": bool(to.thread)}
        # A reply to any message of a thread lands in that thread.
        parents = (quote, to.thread, self._directory.latest_in(to.thread))
        for parent in dict.fromkeys(filter(None, parents)):
            path = f"{MESSAGES}/{parent}/reply"
            if sent := await self._call_unless(NO_REPLY_TO_IT, "POST", path, json=reply):
                return self._note_posted(sent)
        if to.thread:
            raise Undeliverable("the thread's first message is recalled, or hidden from the bot")
        whom = {"receive_id_type": "open_id" if to.chat.startswith("ou_") else "chat_id"}
        body["receive_id"] = to.chat
        return self._note_posted(await self._api.call("POST", MESSAGES, params=whom, json=body))

    def _note_posted(self, sent: Json) -> str:
        """Remember when a message was posted, and return its id."""
        id, time = str(sent["message_id"]), str(sent.get("create_time"))
        self._directory.times[id] = int(time) if time.isdecimal() else 0
        return id

    async def _call_unless(
        self, codes: set[int], method: str, path: str, **request: object
    ) -> Json | None:
        """Call the API, and return None if it refuses with one of these codes."""
        try:
            return await self._api.call(method, path, **request)
        except ApiError as error:
            if error.code not in codes:
                raise
        return None

    async def send_file(self, file: OutgoingFile) -> str:
        return await self._post(file.to, file.key, *await self._upload(file))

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
        return self._api.download(f"{MESSAGES}/{id}/resources/{key}", kind)

    async def typing(self, to: Address, id: str, on: bool) -> None:
        """Add or remove a reaction, which stands in for the typing indicator that bots lack."""
        if id and on:
            self._typing[id] = await self._add_reaction(id, _TYPING)
        elif id and (reaction := self._typing.pop(id, "") or await self._find_typing(id)):
            await self._api.call("DELETE", f"{MESSAGES}/{id}/reactions/{reaction}")

    async def _find_typing(self, id: str) -> str:
        """Look up our typing reaction's id, for when a reload or a lost answer left it unknown."""
        wanted = {"reaction_type": _TYPING, "page_size": 50}
        found = await self._api.call("GET", f"{MESSAGES}/{id}/reactions", params=wanted)
        ours = (
            r for r in found.get("items") or () if r["operator"]["operator_id"] == self.identity
        )
        return next((each["reaction_id"] for each in ours), "")

    async def react(self, to: Address, id: str) -> None:
        await self._add_reaction(id, _SEEN)

    async def react_queued(self, to: Address, id: str) -> None:
        await self._add_reaction(id, _QUEUED)

    async def _add_reaction(self, id: str, emoji: str) -> str:
        body = {"reaction_type": {"emoji_type": emoji}}
        added = await self._api.call("POST", f"{MESSAGES}/{id}/reactions", json=body)
        return str(added["reaction_id"])

    async def close(self) -> None:
        await self._api.close()
