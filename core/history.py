"""Reading where a session's history stands, and going back to an earlier place in it."""

from dataclasses import dataclass
from typing import Protocol

from .messages import Turn


@dataclass(frozen=True, slots=True)
class Exchange:
    """One message to the agent or one /bash, with all that follows it up to the next."""

    id: str
    """It stays the same in a fork of the session."""
    text: str
    tools: frozenset[str]
    """The names of the tools that the agent asked for."""
    start: str
    """The place just before it."""


@dataclass(frozen=True, slots=True)
class Branch:
    """The end of what the model remembers of a session."""

    session: str
    """The session's id."""
    end: str
    """The place where it ends."""
    exchanges: tuple[Exchange, ...]
    """The latest first."""


class History(Protocol):
    """The history of a running turn's session. Find it with ``context.services(History)``.

    Both methods raise ConversationError if the turn has ended or the history cannot be used.
    """

    async def read(self, turn: Turn, last: int) -> Branch:
        """Return where the history stands, with up to ``last`` exchanges."""

    async def go_to(self, turn: Turn, place: str) -> None:
        """Have the session go on from a place, so that the model forgets what followed it.

        Nothing is deleted, so going to the former ``end`` brings it back. This is on disk when it
        returns. It is for a command that is not immediate, and fails while the agent is at work.
        """
