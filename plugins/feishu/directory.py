"""Looking up the people and chats that an event only gives the ids of."""

from contextlib import suppress

import anyio

from ...core import Sender
from .api import TEMPORARY, ApiError, Json, OpenApi
from .content import MALFORMED, body_of, type_of
from .recent import Recent

# Feishu repeats an event that takes over three seconds.
_NAME_SECONDS = 1.5
_CHAT_SECONDS = 8


class Directory:
    """What is known of people, chats and threads. Feishu is asked for each fact only once."""

    def __init__(self, api: OpenApi) -> None:
        self._api = api
        self._names = Recent[str]()
        self._is_group = Recent[bool]()
        self._latest = Recent[str]()
        self.times = Recent[int]()
        """When the latest messages were sent, in milliseconds by Feishu's clock."""

    async def name(self, id: str) -> str:
        """Return the name of a person or a group, or "" if Feishu does not tell it in time."""
        if id not in self._names:
            with anyio.move_on_after(_NAME_SECONDS), suppress(*TEMPORARY):
                path = f"im/v1/chats/{id}" if id.startswith("oc_") else f"contact/v3/users/{id}"
                try:
                    found = await self._api.call("GET", path)
                except ApiError:  # The permission is optional.
                    found = {}
                self._names[id] = (found.get("user") or found).get("name") or ""
        return self._names.get(id, "")

    async def shared_name(self, message: Json) -> str:
        """Return the name of the person or the group that a message shares, if it shares one."""
        with suppress(*MALFORMED):
            key = {"share_user": "user_id", "share_chat": "chat_id"}[type_of(message)]
            return await self.name(body_of(message)[key])
        return ""

    def note_message(self, id: str, sender: Sender) -> None:
        """Learn what a message tells of its chat."""
        self._is_group[sender.address.chat] = sender.group
        if sender.address.thread:
            self._latest[sender.address.thread] = id

    def latest_in(self, thread: str) -> str:
        """Return the id of the last message that was received in a thread, or ""."""
        return self._latest.get(thread, "")

    async def is_group(self, chat: str) -> bool:
        """Return whether a chat is a group. Access depends on it, so a failure is raised."""
        if chat not in self._is_group:
            with anyio.fail_after(_CHAT_SECONDS):
                found = await self._api.call("GET", f"im/v1/chats/{chat}")
            self._is_group[chat] = found["chat_mode"] != "p2p"
        return self._is_group[chat]
