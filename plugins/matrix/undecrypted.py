"""Messages that wait for their keys."""

import json
import logging
from typing import Any

from ...core import Address, PluginContext
from .api import Json, encoded

log = logging.getLogger(__name__)

TELL_SECONDS = 30
KEEP_SECONDS = 3600
MAX_KEPT = 100

# The language of a message that cannot be read is not known.
_NO_KEY = (
    "I could not decrypt a message: its key has not reached me. If the key comes within an hour, I "
    "will read it then. Otherwise type /discardsession in Element and send it again.\n"
    "有一条消息无法解密：我没有收到它的密钥。如果密钥在一小时内送达，我会再读取它；"
    "否则请在 Element 中输入 /discardsession，然后重新发送。"
)
_NOT_KEPT = (
    "I could not decrypt a message. Type /discardsession in Element and send it again.\n"
    "有一条消息无法解密。请在 Element 中输入 /discardsession，然后重新发送。"
)


class Undecrypted:
    """The events that could not be decrypted yet, oldest first. Each is stored as it came."""

    def __init__(self, context: PluginContext, user: str) -> None:
        self._context = context
        self._prefix = f"{user} undecrypted "
        self._kept: dict[str, Json] = {}
        self._told_of_overflow: set[Address] = set()

    async def load(self) -> None:
        stored: dict[str, Any] = await self._context.storage.scan(self._prefix)
        in_order = sorted(stored.items(), key=lambda each: each[1]["number"])
        self._kept = {key.removeprefix(self._prefix): each for key, each in in_order}

    @property
    def has_untold(self) -> bool:
        return not all(each["told"] for each in self._kept.values())

    def events(self) -> list[tuple[str, Json]]:
        """Return each event with its room."""
        return [(each["room"], json.loads(each["event"])) for each in self._kept.values()]

    async def keep(self, chat: Address, event: Json) -> None:
        if event["event_id"] in self._kept:
            return
        if len(self._kept) < MAX_KEPT:
            self._told_of_overflow.clear()
            number = max((each["number"] for each in self._kept.values()), default=0) + 1
            place = {"room": chat.chat, "thread": chat.thread, "event": encoded(event).decode()}
            state = {"number": number, "at": self._context.clock.now(), "told": False}
            await self._put(event["event_id"], place | state)
        elif chat not in self._told_of_overflow and len(self._told_of_overflow) < MAX_KEPT:
            self._told_of_overflow.add(chat)
            await self._tell(chat, _NOT_KEPT)

    async def drop(self, room: str, id: str) -> None:
        if id in self._kept and self._kept[id]["room"] == room:
            await self._context.storage.put(self._prefix + id, None)
            del self._kept[id]

    async def review(self) -> None:
        """Tell each chat once of the messages that still wait there, and give up on old ones."""
        now, told = self._context.clock.now(), set()
        for id, each in list(self._kept.items()):
            chat = Address("matrix", each["room"], thread=each["thread"])
            is_old = now - each["at"] > KEEP_SECONDS
            if not each["told"] and (chat in told or now - each["at"] >= TELL_SECONDS):
                if chat not in told:
                    await self._tell(chat, _NOT_KEPT if is_old else _NO_KEY)
                    told.add(chat)
                await self._put(id, each | {"told": True})
            if is_old:
                await self.drop(chat.chat, id)

    async def _put(self, id: str, record: Json) -> None:
        await self._context.storage.put(self._prefix + id, record)
        self._kept[id] = record

    async def _tell(self, chat: Address, text: str) -> None:
        log.warning("matrix: a message in %s could not be decrypted", chat.chat)
        await self._context.send(chat, text, markdown=False, wait=False)
