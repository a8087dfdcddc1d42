"""Sending and receiving through one Matrix account."""

import hashlib
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial

import anyio

from ...core import Address, Attachment, Channel, Link, Outgoing, OutgoingFile, PluginContext
from . import media
from .api import LOG_IN, POLL_SECONDS, Homeserver, Json, TokenRejected, encoded, path
from .content import text_content
from .invites import Invites
from .key_store import KeyStore
from .login import sign_in
from .megolm import RoomCipher
from .reading import EventReader
from .rooms import Rooms
from .session import UNSIGNED, device_of_token, open_session
from .settings import MatrixSettings
from .signing import SigningKey, published_keys
from .sync import SyncLoop
from .undecrypted import Undecrypted

# An event may have 65,536 bytes, and encrypting it adds a third.
_MAX_CONTENT_BYTES = 40_000
_EDIT_FALLBACK_LENGTH = 300
_TYPING_MS = 30_000


class MatrixChannel(Channel):
    """The channel for one Matrix account. Each ``run`` starts afresh from what is stored."""

    name = "matrix"
    settings: MatrixSettings
    limit = 16_000
    max_file_bytes = 50 * 2**20
    typing_seconds = 20
    command_prefix = "!"
    patience = 6 * POLL_SECONDS
    needs_connection = True

    def __init__(self, settings: MatrixSettings, context: PluginContext) -> None:
        self.settings = settings
        self.identity = settings.user_id
        self._context = context
        self._api = self._client()
        self._connected: Rooms | None = None

    def _client(self) -> Homeserver:
        settings = self.settings
        token = settings.access_token.get_secret_value() if settings.access_token else ""
        return Homeserver(settings.homeserver or "", settings.user_id, token)

    @property
    def _rooms(self) -> Rooms:
        if not self._connected:
            raise ConnectionError("the channel is not connected")
        return self._connected

    async def run(self, link: Link) -> None:
        api, context = self._api, self._context
        store, device, progress = await open_session(api, self.settings, context.storage)
        cipher = RoomCipher(api.user, store, device)
        self._connected = rooms = Rooms(api, context.storage, cipher)
        invites = Invites(api, self.settings, context, rooms, link)
        reader, waiting = EventReader(api, rooms, cipher, link), Undecrypted(context, api.user)
        try:
            await SyncLoop(
                api, link, progress, store, device, cipher, rooms, invites, reader, waiting
            ).run()
        except TokenRejected:
            if self.settings.access_token:
                raise
            raise ConnectionError("the homeserver has ended the login") from None
        finally:
            self._connected = None
            store.close()

    async def check(self) -> bool:
        """Test the credentials. A password is tried on a device that is removed again."""
        async with aclosing(self._client()) as api:
            if api.token:
                device, published = await device_of_token(api), await published_keys(api)
                own = self.settings.cross_signing_key
                has_key = own and SigningKey(own.get_secret_value()).public == published.signing_key
                will_sign = has_key or not published.has_identity
                is_signed = will_sign or published.is_cross_signed(device)
                self.setup_warnings = {} if is_signed else {UNSIGNED: LOG_IN}
            elif self.settings.password:
                await sign_in(api, self.settings.password.get_secret_value())
                await api.post("/logout", {})
        return True

    def measure(self, text: str, markdown: bool) -> int:
        size = len(encoded(text_content(text, markdown=markdown)))
        return max(len(text), size * self.limit // _MAX_CONTENT_BYTES)

    def edit_seconds(self, to: Address) -> float:
        return 3.0  # An edit is an event. By default Synapse takes ten, then one in five seconds.

    async def send(self, message: Outgoing) -> str:
        content = await _content(message) | _relation(message.to, message.reply_to)
        return await self._rooms.post(message.to.chat, "m.room.message", content, message.key)

    async def edit(self, id: str, message: Outgoing) -> None:
        new = await _content(message)
        content = {
            "msgtype": new["msgtype"],
            "body": f"* {message.text[:_EDIT_FALLBACK_LENGTH]}",
            "m.mentions": {},
            "m.new_content": new,
            "m.relates_to": {"rel_type": "m.replace", "event_id": id},
        }
        # Under the message's own key, the homeserver would take the edit for a repeat of it.
        await self._rooms.post(message.to.chat, "m.room.message", content, uuid.uuid4().hex)

    async def delete(self, to: Address, id: str) -> None:
        await self._api.put(path("rooms", to.chat, "redact", id, uuid.uuid4().hex), {})

    async def send_file(self, file: OutgoingFile) -> str:
        rooms, room = self._rooms, file.to.chat
        is_encrypted = await rooms.encryption(room) is not None
        content = await media.upload(self._api, file, encrypted=is_encrypted) | _relation(file.to)
        return await rooms.post(room, "m.room.message", content, file.key)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        settings = self.settings
        if not (self._connected or settings.access_token) and settings.password:
            # The daemon that holds the connection has signed in, and has stored its token.
            password = settings.password.get_secret_value()
            store = await KeyStore.open(self._context.storage, settings.user_id, password)
            self._api.token = (await store.get("login") or {}).get("token", "")
        async with aclosing(media.download(self._api, attachment)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def typing(self, to: Address, id: str, on: bool) -> None:
        state = {"typing": True, "timeout": _TYPING_MS} if on else {"typing": False}
        await self._api.put(path("rooms", to.chat, "typing", self._api.user), state)

    async def react(self, to: Address, id: str) -> None:
        await self._react(to, id, "👌")

    async def react_queued(self, to: Address, id: str) -> None:
        await self._react(to, id, "👀")

    async def _react(self, to: Address, id: str, emoji: str) -> None:
        content = {"m.relates_to": {"rel_type": "m.annotation", "event_id": id, "key": emoji}}
        transaction = hashlib.sha256(f"{id}{emoji}".encode()).hexdigest()
        await self._rooms.post(to.chat, "m.reaction", content, transaction)

    async def close(self) -> None:
        await self._api.aclose()


async def _content(message: Outgoing) -> Json:
    render = partial(text_content, message.text, markdown=message.markdown, quiet=message.quiet)
    return await anyio.to_thread.run_sync(render)


def _relation(to: Address, reply_to: str = "") -> Json:
    """Return the part of a message's content that puts it in a thread or makes it a reply."""
    relation: Json = {"m.in_reply_to": {"event_id": reply_to or to.thread}}
    if to.thread:
        relation |= {"rel_type": "m.thread", "event_id": to.thread, "is_falling_back": not reply_to}
    return {"m.relates_to": relation} if reply_to or to.thread else {}
