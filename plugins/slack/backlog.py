"""Messages written while no socket was open. Slack gives up on an event within minutes."""

import logging
from collections.abc import AsyncIterator
from typing import Any

import anyio

from ...core import Incoming, RateLimited, Storage, Undeliverable
from .api import Json, WebApi
from .settings import SlackSettings

log = logging.getLogger(__name__)

MAX_AGE_SECONDS = 24 * 3600

_PAGE = 200
_LAG_SECONDS = 60  # An event may still be on its way when a later ping is answered.
_STEP_SECONDS = 300
_MAX_HANDLED = 2000


class Bookmark:
    """The stored record of which messages have been handled.

    Every message up to ``since`` has been handled, and later ones are listed individually. The
    gateway itself only recognises messages that it accepted. Without the list, one that it refused
    or kept only as group context would be judged again, perhaps after its sender has been admitted.
    """

    def __init__(self, storage: Storage, bot: str) -> None:
        self.since = 0.0
        self._storage = storage
        self._key = f"bookmark:{bot}"
        self._handled: dict[str, Any] = {}

    async def load(self, now: float) -> None:
        match await self._storage.get(self._key):
            case {"since": float(since), "handled": dict(handled)}:
                self.since, self._handled = max(since, now - MAX_AGE_SECONDS), handled
            case _:  # What was said before the first start was not said to the agent.
                self.since = now
                await self._save()

    def has(self, incoming: Incoming) -> bool:
        return _key(incoming) in self._handled

    async def add(self, incoming: Incoming) -> None:
        self._handled[_key(incoming)] = written = float(incoming.id)
        if len(self._handled) > _MAX_HANDLED:
            del self._handled[min(self._handled, key=lambda key: self._handled[key])]
        if written > self.since:
            await self._save_if_possible()

    async def advance(self, now: float) -> None:
        """Move ``since`` forward. Call this only when no message is waiting to be handled.

        It moves in large steps, so that an idle gateway seldom writes to disk.
        """
        if now - _LAG_SECONDS > self.since + _STEP_SECONDS:
            self.since = now - _LAG_SECONDS
            self._handled = {key: ts for key, ts in self._handled.items() if ts > self.since}
            await self._save_if_possible()

    async def _save_if_possible(self) -> None:
        """Leave it to the next save if the disk is full, since /stop needs the connection."""
        try:
            await self._save()
        except Exception as error:
            log.warning("slack: the bookmark could not be stored: %s", error)

    async def _save(self) -> None:
        await self._storage.put(self._key, {"since": self.since, "handled": dict(self._handled)})


def _key(incoming: Incoming) -> str:
    # A message that is edited to mention the bot comes again, and deserves a second look.
    return f"{incoming.sender.address.chat}:{incoming.id}:{incoming.addressed:d}"


class Backlog:
    """Reads what was missed from the history of the chats in which anyone can be heard."""

    def __init__(self, api: WebApi, settings: SlackSettings) -> None:
        self._api = api
        self._settings = settings

    async def since(self, since: float) -> AsyncIterator[list[Json]]:
        """Yield each chat's new and edited messages, oldest first and shaped like events."""
        cursor, kinds = "", "im,mpim,private_channel,public_channel"
        while True:
            page = await _read(
                self._api, "users.conversations", types=kinds, exclude_archived=True, cursor=cursor
            )
            for chat in page.get("channels", ()):
                if self._may_be_heard(chat["id"]):
                    yield await _in_chat(self._api, chat["id"], since)
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    def _may_be_heard(self, chat: str) -> bool:
        """Return False for a chat in which the settings admit nobody. The gateway has the say."""
        settings = self._settings
        if chat.startswith("D"):
            return settings.dm_policy != "disabled"
        if settings.group_policy == "disabled":
            return False
        if rule := settings.groups.get(chat) or settings.groups.get("*"):
            return rule.enabled
        return settings.group_policy == "open" or bool(settings.group_allow_from)


async def _in_chat(api: WebApi, chat: str, since: float) -> list[Json]:
    # History leaves replies out, so older messages are read too, for their threads.
    latest = (await _read(api, "conversations.history", channel=chat)).get("messages", [])
    found = list(latest)
    for message in latest:
        if float(message.get("latest_reply", 0)) > since:
            thread = {"channel": chat, "ts": message["ts"], "oldest": f"{since:.6f}"}
            found += (await _read(api, "conversations.replies", **thread)).get("messages", [])
    events: list[Json] = []
    for each in sorted({m["ts"]: m for m in found}.values(), key=lambda each: float(each["ts"])):
        if float(each["ts"]) > since:
            events.append(each | {"channel": chat})
        if float(each.get("edited", {}).get("ts", 0)) > since:
            events.append({"subtype": "message_changed", "channel": chat, "message": each})
    return events


async def _read(api: WebApi, method: str, **fields: Any) -> Json:
    """Call a read method, waiting out rate limits.

    Return {} if Slack refuses, so that one unreadable chat does not stop the others.
    """
    while True:
        try:
            return await api.call(method, limit=_PAGE, **fields)
        except RateLimited as limit:
            await anyio.sleep(max(limit.seconds, 1))
        except Undeliverable as error:
            log.warning("slack: cannot catch up on %s: %s", fields.get("channel", "chats"), error)
            return {}
