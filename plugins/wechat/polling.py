"""Polling for messages, and handing them to the gateway."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from ...core import Address, Incoming, Link, Quoted, Refused, Sender
from .api import POLL_SECONDS, BotApi
from .chats import Chats
from .reading import PICTURE_NAME, Received, read_message

log = logging.getLogger(__name__)

_REFUSED_SECONDS = 2
_SHORTEST_EMPTY_POLL_SECONDS = 1
_NOT_KEPT = "(an earlier message, whose words WeChat does not give)"


@dataclass(frozen=True)
class Poller:
    """Receives for one bot.

    The cursor moves only after the gateway has taken all that came with it, so a crash can repeat
    a message but not lose one.
    """

    api: BotApi
    link: Link
    chats: Chats

    async def run(self) -> None:
        while True:
            earliest = anyio.current_time() + _SHORTEST_EMPTY_POLL_SECONDS
            try:
                answer = await self.api.call(
                    "getupdates", seconds=POLL_SECONDS, get_updates_buf=self.chats.cursor
                )
            except TimeoutError:  # Tencent's client takes this for an empty answer too.
                continue
            self.link.alive()
            given, cursor = answer.get("msgs"), answer.get("get_updates_buf")
            given = given if isinstance(given, list) else []
            messages = list(filter(None, map(read_message, given)))
            if skipped := len(given) - len(messages):
                log.info("wechat: skipped %d events that are no direct messages", skipped)
            if not await self._hand_over_all(messages):
                await anyio.sleep(_REFUSED_SECONDS)
                continue
            if has_moved := isinstance(cursor, str) and cursor not in ("", self.chats.cursor):
                await self.chats.save_cursor(str(cursor))
            if not (given and has_moved):
                await anyio.sleep_until(earliest)

    async def _hand_over_all(self, messages: list[Received]) -> bool:
        """Hand messages over in order, and return whether the gateway took them all."""
        for index, message in enumerate(messages):
            try:
                await self._hand_over(message)
            except Refused:
                for later in _stops_and_their_messages(messages[index + 1 :]):
                    with suppress(Refused):
                        await self._hand_over(later)
                return False
        return True

    async def _hand_over(self, message: Received) -> None:
        sender = Sender(address=Address("wechat", message.person), id=message.person)
        # This comes first, because receiving has the outbox try what it holds for the chat.
        id = await self.chats.note_received(message, is_admitted=await self.link.admits(sender))
        incoming = Incoming(
            sender=sender,
            id=id,
            text=message.text,
            attachments=message.attachments,
            quoted=(await self._completed(message.person, message.quoted),)
            if message.quoted
            else (),
            # Pictures that are chosen together come one by one.
            partial=any(each.name == PICTURE_NAME for each in message.attachments),
        )
        await self.link.receive(incoming)

    async def _completed(self, person: str, quoted: Quoted) -> Quoted:
        if kept := await self.chats.said(person, quoted.id):
            return kept
        return quoted if quoted.text or quoted.attachments else replace(quoted, text=_NOT_KEPT)


def _stops_and_their_messages(messages: list[Received]) -> list[Received]:
    """Return each /stop, and before it the messages of its chat, which it is to stop as well."""
    last_stops = {e.person: at for at, e in enumerate(messages) if e.text.startswith("/stop")}
    return [each for at, each in enumerate(messages) if at <= last_stops.get(each.person, -1)]
