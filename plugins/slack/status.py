"""The line under a thread that says that the agent is working."""

import logging
from contextlib import suppress

from ...core import Address, RateLimited
from .api import CallRefused, WebApi
from .recent import Recent

log = logging.getLogger(__name__)

_SESSIONS = "agents.sessions.setStatus"
_PROCESSING = "processing"
# Each method's status for working and for idle, best first. The first needs an app that is
# declared as an agent, and Slack is retiring the second.
_METHODS = {
    _SESSIONS: (_PROCESSING, "active"),
    "assistant.threads.setStatus": ("is working…", ""),
}
_ASK_AGAIN_SECONDS = 600
_LONGEST_STATUS_SECONDS = 3600


class AgentStatus:
    """Sets a thread's status with the first method that Slack takes there, if it takes any.

    Clearing needs no memory of setting, so it also works after a restart.
    """

    def __init__(self, api: WebApi) -> None:
        self._api = api
        self._refused = Recent[tuple[str, str], bool](_ASK_AGAIN_SECONDS)
        self._sessions = Recent[Address, str](_LONGEST_STATUS_SECONDS)

    def of(self, to: Address) -> str:
        """Return the status that a thread's agent session has been given for now, or ""."""
        return self._sessions.get(to) or ""

    async def show(self, to: Address) -> None:
        with suppress(RateLimited, ConnectionError):  # No reply should wait for this.
            if await self._set(to, working=True) == _SESSIONS:
                self._sessions.put(to, _PROCESSING)

    async def clear(self, to: Address) -> None:
        self._sessions.drop(to)
        await self._set(to, working=False)

    async def _set(self, to: Address, *, working: bool) -> str | None:
        """Return the method that worked."""
        for method, (busy, idle) in _METHODS.items():
            if to.thread and not self._refused.get((method, to.chat)):
                status = busy if working else idle
                try:
                    await self._api.call(
                        method, channel_id=to.chat, thread_ts=to.thread, status=status
                    )
                    return method
                except CallRefused as error:
                    log.debug("slack: no status in %s: %s", to.chat, error)
                    self._refused.put((method, to.chat), True)
        return None
