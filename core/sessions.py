"""A conversation's projects and sessions, as chat commands see and change them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from .messages import Turn

LONGEST_TITLE = 60
TITLE_SOURCE = 4000
"""How much of a text is looked at for a title."""


@dataclass(frozen=True, slots=True)
class Project:
    """A working folder, with sessions of its own."""

    folder: Path
    is_default: bool
    """Whether it is the agent's own workspace."""
    trusted: bool | None
    """Whether pi loads its resources. None: nobody has decided. True if it has none."""


@dataclass(frozen=True, slots=True)
class SessionSummary:
    """A session as it is listed."""

    id: str
    title: str
    """Its name, or else the start of its first message. Empty if it has neither."""
    last_active: datetime | None
    """None if nothing has been said in it."""
    current: bool = False
    in_terminal: bool = False
    """Whether it is one of those that pi keeps for the user's terminal."""


class Sessions(Protocol):
    """The sessions of a running turn's conversation. Find it with ``context.services(Sessions)``.

    Call it from a handler, or from a command that is not immediate. A change is stored with the
    turn's outcome. What cannot be done raises ConversationError, in the turn's language.
    """

    async def projects(self, turn: Turn) -> Sequence[Project]:
        """Return the current project, and then the earlier ones, the last one left first."""

    async def switch_project(self, turn: Turn, folder: Path | None) -> SessionSummary:
        """Go to a folder, or with None to the agent's workspace, and return its current session.

        The agent works there from the next turn on.
        """

    async def set_trust(self, turn: Turn, trusted: bool) -> None:
        """Record in pi's own settings whether it may load the current project's resources."""

    async def sessions(self, turn: Turn) -> Sequence[SessionSummary]:
        """Return the current project's sessions, the latest first.

        For an owner in a direct chat, those of their terminal are among them.
        """

    async def resume(self, turn: Turn, id: str) -> SessionSummary:
        """Make one of ``sessions`` the current one. A terminal's is copied, and never changed."""

    async def rename(self, turn: Turn, title: str) -> SessionSummary:
        """Give the current session a title, which is cut to 60 characters."""

    async def fork(self, turn: Turn) -> SessionSummary:
        """Go on in a copy of the current session, and keep the original as it is."""

    async def fork_before(self, turn: Turn, number: int) -> SessionSummary:
        """Go on in a copy of a session as it was before a message, given its ``Entry.number``."""


def title_from(text: str, mask: Callable[[str], str]) -> str:
    """Return the start of a text as a title of one line, and ``mask`` its secrets."""
    # Masking comes first, since a secret that was cut in two would no longer be recognised.
    line = "".join(filter(str.isprintable, " ".join(mask(text[:TITLE_SOURCE]).split())))
    return line if len(line) <= LONGEST_TITLE else f"{line[: LONGEST_TITLE - 1].rstrip()}…"
