"""Looking up what Slack's events leave out, without delaying a message for long."""

import logging
from collections.abc import Awaitable, Callable

import anyio

from .api import Json, WebApi

log = logging.getLogger(__name__)

_MAX_CACHED = 500
_CACHE_SECONDS = 600


class Directory:
    """A bounded cache of user names, threads' first messages and the app's memberships.

    If Slack fails or misses the ``deadline``, a look-up returns the last known answer, or else an
    empty one.
    """

    def __init__(self, api: WebApi) -> None:
        self._api = api
        self._cache: dict[str, tuple[float, str]] = {}

    async def name(self, user: str, deadline: float) -> str:
        async def fetch() -> str:
            found = (await self._api.call("users.info", user=user))["user"]
            return str(found["profile"].get("display_name") or found.get("real_name") or "")

        return await self._cached(user, fetch, deadline)

    async def thread_start(self, chat: str, thread: str, deadline: float) -> str:
        async def fetch() -> str:
            found = await self._api.call("conversations.replies", channel=chat, ts=thread, limit=1)
            return str(found["messages"][0].get("text", ""))

        return await self._cached(f"{chat}:{thread}", fetch, deadline)

    async def is_member(self, chat: str, deadline: float) -> bool:
        async def fetch() -> str:
            # Other people's direct chats are not found at all.
            found: Json = (await self._api.call("conversations.info", channel=chat))["channel"]
            return "yes" if found.get("is_im") or found.get("is_member") else ""

        return bool(await self._cached(chat, fetch, deadline))

    async def _cached(self, key: str, fetch: Callable[[], Awaitable[str]], deadline: float) -> str:
        asked_at, answer = self._cache.get(key, (0.0, ""))
        if answer and anyio.current_time() - asked_at < _CACHE_SECONDS:
            return answer
        with anyio.CancelScope(deadline=deadline):
            try:
                answer = await fetch()
            except Exception as error:
                log.debug("slack: looking up %s failed: %s", key, error)
                return answer
            self._cache.pop(key, None)
            self._cache[key] = anyio.current_time(), answer
            if len(self._cache) > _MAX_CACHED:
                del self._cache[next(iter(self._cache))]
        return answer
