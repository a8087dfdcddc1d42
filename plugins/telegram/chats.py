"""Translating between the gateway's ids for chats, topics and messages, and Telegram's.

A group that becomes a supergroup gets a new id. The gateway goes on using the old one, so that the
conversation, rules, bindings and reminders stay. The supergroup numbers its messages from 1 again,
so the gateway knows them as ``<new id>/<number>``.
"""

import logging
import math

import anyio

from ...core import Address, Refused, Storage, Undeliverable
from .api import Json
from .settings import AccountSettings

log = logging.getLogger(__name__)

_GENERAL_TOPIC = 1
_DIRECT_TOPIC = "dm"
_RELOAD_SECONDS = 60  # Another daemon may have learnt of an upgrade, by sending to the group.


class Supergroups:
    """The stored record of which of one bot's groups have become supergroups."""

    def __init__(self, storage: Storage, bot_id: str, settings: AccountSettings) -> None:
        self._storage = storage
        self._prefix = f"{bot_id}:supergroup:"
        self._settings = settings
        self._new_ids: dict[str, str] = {}
        self._kept_ids: dict[str, str] = {}
        self._loaded_at = -math.inf

    def telegram_id(self, chat: str) -> str:
        """Return the id that Telegram now has for one of the gateway's chats."""
        return self._new_ids.get(chat, chat)

    def gateway_id(self, chat: str) -> str:
        """Return the id that the gateway has for one of Telegram's chats."""
        return self._kept_ids.get(chat, chat)

    async def load(self) -> None:
        """Read the record, unless that was done lately. Raises Refused if it never could be."""
        if anyio.current_time() - self._loaded_at < _RELOAD_SECONDS:
            return
        try:
            stored = await self._storage.scan(self._prefix)
        except Exception as error:
            if self._loaded_at == -math.inf:
                raise Refused("unavailable", f"the store cannot be read: {error}") from error
            stored = {}
        self._loaded_at = anyio.current_time()
        for key, value in stored.items():
            match value:
                case {"id": str(new), "keepsOldId": bool(keeps)}:
                    self._note(key.removeprefix(self._prefix), new, keeps)

    async def follow(self, old: str, new: str) -> None:
        """Record that a group has become a supergroup. Raises Refused if that cannot be stored."""
        if self._new_ids.get(old) == new:
            return
        # A group that was never let in has nothing to keep, and people will look up its new id.
        keeps = self._settings.may_admit_group(old)
        try:
            await self._storage.put(self._prefix + old, {"id": new, "keepsOldId": keeps})
        except Exception as error:
            raise Refused("unavailable", f"the store cannot be written: {error}") from error
        self._note(old, new, keeps)
        outcome = "it keeps its old id here" if keeps else "list that id under groups to use it"
        log.info("telegram: the group %s has become the supergroup %s; %s", old, new, outcome)

    def _note(self, old: str, new: str, keeps: bool) -> None:
        self._new_ids[old] = new
        if keeps:
            self._kept_ids[new] = old


def is_private(to: Address) -> bool:
    return to.chat.isdecimal()


def is_channel_direct(to: Address) -> bool:
    """Return whether an address is one person's direct messages to a channel."""
    return to.thread.startswith(_DIRECT_TOPIC)


def thread_of(message: Json) -> str:
    """Return the gateway's name for a message's topic, or "" if it is in none."""
    if direct := message.get("direct_messages_topic"):
        return f"{_DIRECT_TOPIC}{direct['topic_id']}"
    # Outside a forum, a thread id only says which message is being replied to.
    topic = message.get("message_thread_id") if message.get("is_topic_message") else None
    return "" if topic in (None, _GENERAL_TOPIC) else str(topic)


def topic_fields(to: Address) -> Json:
    """Return the fields that direct a call to an address's topic."""
    number = to.thread.removeprefix(_DIRECT_TOPIC)
    if to.thread and not number.isdecimal():
        raise Undeliverable("a Telegram topic is a number")
    if is_channel_direct(to):
        return {"direct_messages_topic_id": int(number)}
    # The General topic refuses to be addressed by its number.
    return {} if number in ("", str(_GENERAL_TOPIC)) else {"message_thread_id": int(number)}


def message_id(gateway_chat: str, telegram_chat: str, number: int) -> str:
    """Return the gateway's id for a message."""
    return str(number) if telegram_chat == gateway_chat else f"{telegram_chat}/{number}"


def order_of(id: str) -> int:
    """Return a message's place in its chat, or 0 if ``id`` is not a message's."""
    supergroup, _, number = id.rpartition("/")
    # A group that has become a supergroup numbers its messages from the start again.
    return int(number) + (2**32 if supergroup else 0) if number.isdecimal() else 0


def message_fields(to: Address, id: str) -> Json:
    """Return the chat and number of the message that the gateway knows by an id."""
    chat, _, number = id.rpartition("/")
    if not number.isdecimal():
        raise Undeliverable("that is not the id of a message")
    return {"chat_id": chat or to.chat, "message_id": int(number)}


def reply_parameters(to: Address, id: str, telegram_chat: str) -> Json | None:
    """Return what makes a message a reply, or None if ``id`` is no message in its chat."""
    chat, _, number = id.rpartition("/")
    if not number.isdecimal() or (chat or to.chat) != telegram_chat:
        return None
    return {"message_id": int(number), "allow_sending_without_reply": True}
