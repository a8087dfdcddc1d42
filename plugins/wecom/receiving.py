"""Handing messages and presses to the gateway.

WeCom takes no acknowledgement and never brings a message again, so one that cannot be stored yet
waits here, in memory.
"""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import anyio

from ...core import Attachment, Incoming, Link, Refused, Undeliverable
from .cards import CardPress, update_for
from .chats import Chats
from .connection import Connection, Json
from .content import UNNAMED_FILE, incoming_from
from .media import Downloads
from .mentions import Mentions

log = logging.getLogger(__name__)

MAX_WAITING = 1000

_RETRY_SECONDS = 2
_NAME_SECONDS = 5
_PRESS_SECONDS = 3  # WeCom takes the card's update for five.
_PRESS_IS_SLOW = "Your choice is still being handled. 你的选择仍在处理中。"


@dataclass(eq=False, slots=True)
class _Waiting:
    incoming: Incoming
    req_id: str


class Backlog:
    """The messages that have come and are not stored yet, in order. It outlasts a connection."""

    def __init__(self, chats: Chats, downloads: Downloads) -> None:
        self._chats = chats
        self._downloads = downloads
        self._mentions = Mentions()
        self._waiting = deque[_Waiting]()
        self._arrived = anyio.Event()
        self._has_new_stop = False

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, link: Link, req_id: str, body: Json) -> None:
        """Queue the message in a callback."""
        if not (incoming := incoming_from(body)):
            log.warning("wecom: skipped a message that has no id or no sender")
            return
        sender = incoming.sender
        if len(self._waiting) >= MAX_WAITING:
            log.error("wecom: a message from %s is lost, since %d wait", sender.id, MAX_WAITING)
            return
        if sender.group:
            text = self._mentions.removed_from(incoming.text, link.commands)
            incoming = replace(incoming, text=text)
        self._chats.note_message(sender.address.chat, incoming.id, req_id, is_group=sender.group)
        self._waiting.append(_Waiting(incoming, req_id))
        self._has_new_stop |= _may_stop(incoming)
        self._arrived.set()

    async def hand_over_for_ever(self, link: Link) -> NoReturn:
        while True:
            self._arrived = anyio.Event()
            await self.hand_over(link)
            with anyio.move_on_after(_RETRY_SECONDS if self._waiting else None):
                await self._arrived.wait()

    async def hand_over(self, link: Link) -> None:
        """Hand messages over until none is left or the gateway refuses one."""
        while self._waiting:
            if not await self._offer(link, self._waiting[0]):
                await self._offer_stops(link)
                return
            self._waiting.popleft()
        self._has_new_stop = False

    async def _offer_stops(self, link: Link) -> None:
        """Offer each stop after the earlier messages of its chat, which it may have to drop."""
        if not self._has_new_stop:
            return
        self._has_new_stop = False
        chats = {each.incoming.sender.address for each in self._waiting if _may_stop(each.incoming)}
        for each in list(self._waiting):
            if each.incoming.sender.address in chats and await self._offer(link, each):
                self._waiting.remove(each)

    async def _offer(self, link: Link, waiting: _Waiting) -> bool:
        """Return False if the message has to be offered again."""
        incoming, sender = waiting.incoming, waiting.incoming.sender
        try:
            await link.receive(await self._with_file_names(link, incoming))
            if sender.group and await link.admits(sender):
                await self._chats.store_req_id(sender.address.chat, waiting.req_id)
        except Refused:
            return False
        except Exception:
            log.exception("wecom: handling a message from %s failed", sender.id)
        return True

    async def _with_file_names(self, link: Link, incoming: Incoming) -> Incoming:
        async def named(file: Attachment) -> Attachment:
            if file.name == UNNAMED_FILE:
                # No failure may cost the message. The download itself tells the person of it.
                with anyio.move_on_after(_NAME_SECONDS), suppress(Exception):
                    if await link.admits(incoming.sender):
                        return replace(file, name=await self._downloads.name_of(file) or file.name)
            return file

        quoted = [
            replace(each, attachments=tuple([await named(file) for file in each.attachments]))
            for each in incoming.quoted
        ]
        files = [await named(file) for file in incoming.attachments]
        return replace(incoming, attachments=tuple(files), quoted=tuple(quoted))


def _may_stop(incoming: Incoming) -> bool:
    return "/stop" in incoming.text.lower()


async def answer_press(link: Link, connection: Connection, req_id: str, pressed: CardPress) -> None:
    """Hand a press over, and update its card in time even if the gateway is slow."""
    note, handled = _PRESS_IS_SLOW, anyio.Event()

    async def update_card() -> None:
        with anyio.move_on_after(_PRESS_SECONDS):
            await handled.wait()
        try:
            await connection.request("aibot_respond_update_msg", update_for(pressed, note), req_id)
        except (Undeliverable, OSError) as error:
            log.warning("wecom: a pressed card was not updated: %s", error)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(update_card)
        try:
            note = await link.press(pressed.press)
        except Exception as error:
            log.warning("wecom: a press by %s failed: %r", pressed.press.sender.id, error)
            note = "That did not work. Type your answer instead. 操作未成功，请直接输入回答。"
        handled.set()
