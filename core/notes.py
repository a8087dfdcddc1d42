"""Notes that go to the model with a conversation's messages, and are never part of its history."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .header import NOTES_TITLE
from .messages import Turn, well_formed


@dataclass(frozen=True, slots=True)
class Note:
    """A line for the model. It is shown above the session's first message after ``time``."""

    text: str
    time: float


class NoteSource(ABC):
    """Is asked before each prompt, once a plugin has registered it as a service.

    A call that raises, or takes more than 30 seconds, is logged, and the turn goes on without it.
    """

    @abstractmethod
    async def notes_for(self, turn: Turn) -> Sequence[Note]:
        """Return all that the model should know in this turn. What is left out, it loses."""


def for_pi(notes: Sequence[Note]) -> dict[str, Any]:
    """Return notes as ``js/notes.mjs`` takes them. Each is quoted, on one line of its own."""
    lines = [[f"> {' '.join(well_formed(each.text).split())}", each.time * 1000] for each in notes]
    return {"title": NOTES_TITLE, "lines": lines}
