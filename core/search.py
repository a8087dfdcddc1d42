"""Searching what was said in earlier conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from .audience import Audience
from .conversation_service import TranscriptEntry
from .messages import Turn
from .sessions import SessionSummary


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchQuery:
    """What to look for. Any text is safe. With dates and no words, the latest entries are found."""

    words: str
    since: float | None = None
    until: float | None = None
    """The first instant that is left out."""
    conversation: str = ""
    """The key of the only conversation to look in, if any."""
    limit: int = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchHit:
    """A message or a reply that was found, with those next to it."""

    number: int
    """Names it for ``Search.resume``."""
    conversation: str
    entry: TranscriptEntry
    author: str
    """Who wrote it, if it is a message in a group."""
    before: TranscriptEntry | None
    after: TranscriptEntry | None
    session: str | None
    """Its session's id. None if that was not recorded, and empty for scheduled work."""
    title: str
    """The start of that session's first message, of those that the search may see."""
    matches: bool = True
    """False if it has none of the words, and was found as the answer to an entry that has."""


class Search(Protocol):
    """The full-text index of all transcripts. Find it with ``context.services(Search)``.

    A turn reaches what belongs to its message's ``Audience``, what was said in its own chat, and
    what belongs to the audiences in ``linked``. Every method may raise ConversationError.
    """

    async def keep_indexed(self) -> None:
        """Index old and new entries in the background, until this is cancelled."""

    async def find(
        self, query: SearchQuery, turn: Turn | None, linked: Sequence[Audience] = ()
    ) -> tuple[Sequence[SearchHit], bool]:
        """Return the hits, the best first, and whether every entry has been indexed yet.

        Without a turn, all conversations are searched.
        """

    async def resume(
        self, number: int, turn: Turn, linked: Sequence[Audience] = ()
    ) -> SessionSummary:
        """Make a hit's session the turn's current one. Another conversation's is copied."""

    async def hide(self, messages: Mapping[str, str]) -> None:
        """Take messages and their replies out of the index for good, even running ones.

        ``messages`` gives the key of each one's conversation, by its id.
        """
