"""Sending and receiving through one WeChat bot."""

import math
from collections.abc import AsyncIterator

import anyio

from ...core import (
    Address,
    Attachment,
    Channel,
    Link,
    Misconfigured,
    Outgoing,
    OutgoingFile,
    Storage,
)
from .api import EXPIRED, LOG_IN, POLL_SECONDS, ApiError, BotApi
from .chats import Chats
from .media import Media
from .polling import Poller
from .sending import MessageSender
from .settings import WeChatSettings

_EXPIRED_PAUSE_SECONDS = 3600  # As in Tencent's client.
_LOGIN_EXPIRED = (
    "the WeChat login has expired, or the account was connected elsewhere (微信登录已失效); "
    f"{LOG_IN} and scan the code"
)
_TYPING, _NOT_TYPING = 1, 2


class WeChatChannel(Channel):
    """The channel for one WeChat login.

    It takes each message whole, with its files, because only then can it tell how to fit that into
    the chat's quota. It ``needs_connection`` so that one daemon alone counts and paces the sends.
    """

    name = "wechat"
    settings: WeChatSettings
    limit = 1_000_000
    max_file_bytes = 50 * 2**20
    typing_seconds = 5
    patience = 2.5 * POLL_SECONDS
    needs_connection = True
    one_message_per_turn = True
    attaches_files = True

    def __init__(self, settings: WeChatSettings, storage: Storage) -> None:
        self.settings = settings
        self._api = BotApi(settings)
        self._chats = Chats(storage, self._api.token)
        self._media = Media(self._api, settings.cdn_url)
        self._sender = MessageSender(self._api, self._media, self._chats)
        self._expired_at = -math.inf
        self._tickets: dict[str, str] = {}
        """For each chat in which a turn is running. Empty if typing has failed in that turn."""

    async def run(self, link: Link) -> None:
        if anyio.current_time() < self._expired_at + _EXPIRED_PAUSE_SECONDS:
            raise Misconfigured(_LOGIN_EXPIRED)
        # A poll may be held for half a minute, and nothing is sent before the server has answered.
        has_answered = await self.check()
        await self._chats.load()
        if has_answered and self._expired_at == -math.inf:
            link.alive()
        try:
            await Poller(self._api, link, self._chats).run()
        except ApiError as error:
            self._raise_if_expired(error)
            raise

    async def check(self) -> bool:
        try:
            await self._api.call("msg/notifystart")
        except ApiError as error:
            self._raise_if_expired(error)
            return False  # Tencent's client polls all the same.
        return True

    def _raise_if_expired(self, error: ApiError) -> None:
        if error.code == EXPIRED:
            self._expired_at = anyio.current_time()
            raise Misconfigured(_LOGIN_EXPIRED) from None

    async def send(self, message: Outgoing) -> str:
        return await self._sender.send(message)

    async def send_file(self, file: OutgoingFile) -> str:
        return await self.send(
            Outgoing(to=file.to, text="", key=file.key, unprompted=file.unprompted, files=(file,))
        )

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._media.download(attachment.ref)

    async def typing(self, to: Address, id: str, on: bool) -> None:
        person, chat = to.chat, self._chats[to.chat]
        ticket = self._tickets.pop(person, None)
        if on:
            self._tickets[person] = ""
            await self._chats.note_busy(person)
        if chat.refusal:
            return
        if on and ticket is None:
            config = await self._api.call(
                "getconfig", ilink_user_id=person, context_token=chat.context_token
            )
            ticket = config.get("typing_ticket")
        if ticket:
            status = _TYPING if on else _NOT_TYPING
            await self._api.call(
                "sendtyping", ilink_user_id=person, typing_ticket=ticket, status=status
            )
            if on:
                self._tickets[person] = ticket

    async def close(self) -> None:
        await self._api.aclose()
