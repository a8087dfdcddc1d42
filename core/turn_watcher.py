"""The service by which a plugin acts just before a turn's tools, and just after them."""

from abc import ABC, abstractmethod

from .messages import Turn
from .plugin import ToolCall


class TurnWatcher(ABC):
    """Is awaited around a turn's tools, once a plugin has registered it as a service.

    A turn that uses no tool never calls it. A call that raises, or takes more than 30 seconds, is
    logged, and the turn goes on.
    """

    @abstractmethod
    async def before_tool(self, turn: Turn, call: ToolCall) -> None:
        """Prepare for a call that has been allowed. One turn's calls come one at a time."""

    @abstractmethod
    async def before_outcome(self, turn: Turn) -> str | None:
        """Act when the agent is done, however the turn ends, and before the next one begins.

        For a turn that a crash has cut short, this is called after the restart.

        Return a line of Markdown to end the turn with, or None. A chat gets it without a sound, and
        a stream as a ``Status``, unless the turn shows no statuses. It is no part of the result,
        and is kept as an ``Entry`` with the role ``summary``.
        """
