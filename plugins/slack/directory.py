"""Looking up what Slack's events leave out, without delaying a message for long."""

import logging
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import anyio

from .api import Json, WebApi
from .content import lacks_preview
from .recent import Recent

log = logging.getLogger(__name__)

_CACHE_SECONDS = 600
_ASK_AGAIN_SECONDS = 0.3
_NEW_SECONDS = 5


class Directory:
    """A bounded cache of user names, threads' first messages, files and the app's memberships.

    If Slack fails or misses the ``deadline``, a look-up returns the last known answer, or else an
    empty one.
    """

    def __init__(self, api: WebApi) -> None:
        self._api = api
        self._cache = Recent[str, Any](_CACHE_SECONDS)

    async def name(self, user: str, deadline: float) -> str:
        def read(found: Json) -> object:
            return found["user"]["profile"].get("display_name") or found["user"].get("real_name")

        return str(await self._cached(user, read, deadline, "users.info", user=user) or "")

    async def thread_head(self, chat: str, thread: str, deadline: float) -> Json:
        def read(found: Json) -> object:
            return found["messages"][0]

        key, asked = f"{chat}:{thread}", {"channel": chat, "ts": thread, "limit": 1}
        return await self._cached(key, read, deadline, "conversations.replies", **asked) or {}

    def forget_message(self, chat: str, id: str) -> None:
        """Have a message fetched again, because it was changed or deleted."""
        self._cache.drop(f"{chat}:{id}")

    def expects_preview(self, event: Json) -> bool:
        """Return whether a message links to another one whose preview may still come."""
        # One that has no event_ts was read from the history, where an old one has all it will get.
        is_new = "event_ts" in event or self._api.now() - float(event["ts"]) < _NEW_SECONDS
        return is_new and lacks_preview(event)

    async def with_previews(self, event: Json, deadline: float) -> Json:
        """Return a new message with the previews of the messages that it links to.

        Slack adds them about a second later. The event that says so waits behind this one, and
        would come too late for the turn, so the message is read again instead.
        """
        asked = {"channel": event["channel"], "ts": event["ts"], "limit": 1}
        with anyio.CancelScope(deadline=deadline):
            try:
                while lacks_preview(event):
                    await anyio.sleep(_ASK_AGAIN_SECONDS)
                    found = await self._api.call("conversations.replies", **asked)
                    (now,) = (each for each in found["messages"] if each["ts"] == event["ts"])
                    event = event | {"attachments": now.get("attachments")}
            except Exception as error:
                log.debug("slack: looking up the previews in %s failed: %s", event["ts"], error)
        return event

    async def whole_file(self, file: Json, deadline: float) -> Json:
        """Return a file with its name and kind, which events from shared channels leave out."""
        if file.get("name"):
            return file
        id = file["id"]
        return await self._cached(id, itemgetter("file"), deadline, "files.info", file=id) or file

    async def is_member(self, chat: str, deadline: float) -> bool:
        def read(found: Json) -> object:
            # Other people's direct chats are not found at all.
            return found["channel"].get("is_im") or found["channel"].get("is_member")

        return bool(await self._cached(chat, read, deadline, "conversations.info", channel=chat))

    async def _cached(
        self, key: str, read: Callable[[Json], object], deadline: float, method: str, **fields: Any
    ) -> Any:
        if not self._cache.get(key):
            with anyio.CancelScope(deadline=deadline):
                try:
                    self._cache.put(key, read(await self._api.call(method, **fields)))
                except Exception as error:
                    log.debug("slack: looking up %s failed: %s", key, error)
        return self._cache.get(key, even_stale=True)
