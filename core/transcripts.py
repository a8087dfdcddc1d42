"""Reading transcripts in full, as a channel does that has no record of its own."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import JsonValue

from .messages import Address, Attachment
from .sessions import SessionSummary

EntryRole = Literal["user", "assistant", "system", "tool", "partial", "summary", "file"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolRun:
    """A tool call, with its secrets masked. Long input and output lose their middle."""

    name: str
    input: str = ""
    """Its arguments as JSON, or the change that it makes to a file. Empty for a shell command."""
    is_diff: bool = False
    output: str = ""
    failed: bool = False
    refused: bool = False
    """Whether it has failed because an owner did not approve it."""
    seconds: float | None = None
    """How long it ran. None while it runs, and for good if it was cut short."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One thing that happened in a conversation.

    Besides the roles of a ``TranscriptEntry``, ``tool`` is a call whose text is its command or
    path, ``partial`` what was previewed of an answer that was stopped, ``summary`` the line with
    which a ``TurnWatcher`` ended a turn, and ``file`` one that a channel has added.
    """

    number: int
    """It is larger for each later entry, and is the number of the entry's ``SearchHit``."""
    conversation: str
    role: EntryRole
    text: str
    time: float
    message_id: str | None = None
    to: str | None = None
    author: str | None = None
    """Who wrote it, if it is a message in a group."""
    key: str | None = None
    """The ``key`` under which its channel is given it. For a message from a channel, its id."""
    shown: Mapping[str, JsonValue] | None = None
    """What was given to ``Transcripts.note_shown``."""
    markdown: bool = True
    attachments: tuple[Attachment, ...] = ()
    tool: ToolRun | None = None
    can_fork: bool = False
    """Whether ``Sessions.fork_before`` knows where the history stood before this message."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ConversationListing:
    """A conversation as a person looks for it."""

    key: str
    title: str
    """Its name, or else the start of its first message."""
    chat: str
    """The address of the chat that it belongs to. Empty if that is none, or several."""
    last_active: float
    pinned: bool
    unread: int
    """The number of the latest entry that was shown and has not been read, or 0."""
    running: str
    """The id of its first message that has no outcome yet, if any."""
    question: Entry | None
    """The shown entry whose answer a turn is waiting for."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ConversationSetup:
    """What a conversation's next turn works with."""

    model: str
    """Empty if that is pi's choice and no pi has started yet."""
    context_tokens: int | None
    """The provider's count at the model's last reply. None if there is no current count."""
    context_window: int | None
    projects: Sequence[str]
    """The current project's folder, and then earlier ones. The agent's workspace is empty."""
    sessions: Sequence[SessionSummary]
    """The current project's, the latest first."""


class Transcripts(Protocol):
    """All conversations, as an owner may read them. Find it with ``context.services(Transcripts)``.

    Texts have their secrets masked. Every async method may raise ConversationError.
    """

    async def keys_of(self, chat: Address) -> Sequence[str]:
        """Return the keys of the conversations that a token holder's chat has with any agent.

        The first is where its next message would go. Other chats may share them.
        """

    async def list(
        self,
        count: int,
        *,
        after: tuple[bool, float, str] | None = None,
        channel: str = "",
        name: str = "",
        keys: Sequence[str] | None = None,
    ) -> Sequence[ConversationListing]:
        """Return conversations, the pinned ones first and then the latest.

        ``after`` is the ``pinned``, ``last_active`` and ``key`` of the last one of the page before.
        The rest keep only a channel's, those with some words in their name, or those with a key.
        """

    async def entries(
        self, keys: Sequence[str], count: int, *, before: int = 0, after: int | None = None
    ) -> Sequence[Entry]:
        """Return the entries of some conversations, oldest first, without suppressed replies.

        They are the latest, those just before a number, or those just after one.
        """

    async def find(self, keys: Sequence[str], key: str) -> Entry | None:
        """Return the entry of some conversations that has a ``key``."""

    async def setup(self, key: str) -> ConversationSetup:
        """Return a conversation's model, context, projects and sessions, without waiting for it."""

    async def note_shown(
        self,
        chat: Address,
        key: str,
        shown: Mapping[str, JsonValue],
        *,
        text: str | None = None,
        awaits_answer: bool = False,
        may_add: bool = False,
    ) -> Entry | None:
        """Record how a chat shows the entry with a ``key``, and return the entry.

        A ``text`` is the one to show from now on. A reply counts as unread when it is first shown.
        With ``may_add``, a text or file that the chat's conversations lack is added to the first.
        """

    async def label(
        self,
        key: str,
        *,
        name: str | None = None,
        pinned: bool | None = None,
        read: int | None = None,
    ) -> bool:
        """Name or pin a conversation, or mark it read up to an entry. False: it is gone."""

    def watching(self, changed: Callable[[str, bool], object]) -> AbstractContextManager[None]:
        """Have a function called, during the block, whenever this daemon changes a conversation.

        It gets the key, and whether the conversation was deleted. It must not block.
        """
