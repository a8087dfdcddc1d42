"""Reading and changing conversations, as the HTTP API and plugins do."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import JsonValue

from .events import Event
from .messages import Message, Usage


@dataclass(frozen=True, slots=True)
class TranscriptEntry:
    """One message or reply in a transcript. The role ``system`` marks the gateway's own words."""

    role: Literal["user", "assistant", "system"]
    text: str
    time: float
    message_id: str | None
    """The message that this is, or that this answers."""
    kind: str | None
    to: str | None
    suppressed: str | None
    """Why a reply was not delivered."""


@dataclass(frozen=True, slots=True)
class ConversationSummary:
    """A conversation as it is listed."""

    key: str
    messages: int
    """How many messages its transcript holds, without the replies."""
    last_active: float
    running: bool


@dataclass(frozen=True, slots=True)
class ConversationDetails(ConversationSummary):
    """A conversation's summary, with its settings."""

    model: str | None
    """The model of its next turn. None if that is pi's choice and no pi has started yet."""
    thinking: str | None
    """None unless a level was set for this conversation."""


class ConversationError(Exception):
    """A request about a conversation was not carried out. The text says why.

    The cause is ``invalid`` for a model or level that does not exist, ``stopped`` if somebody
    stopped the change, ``failed`` if pi or the model failed, and ``unavailable`` if pi could not be
    asked or the gateway is shutting down.
    """

    def __init__(
        self, cause: Literal["invalid", "stopped", "failed", "unavailable"], explanation: str
    ) -> None:
        super().__init__(explanation)
        self.cause = cause


class Conversations(Protocol):
    """The gateway's conversations. Find it with ``context.services(Conversations)``.

    The caller acts with an owner's rights. A change waits behind the conversation's earlier turns,
    appears in its transcript, and returns a sentence for the person in the conversation's language.
    It raises Refused if it cannot be queued, and ConversationError if it is not carried out.
    """

    async def list(self, last: int) -> Sequence[ConversationSummary]:
        """Return the most recently active conversations, the latest first."""

    async def get(self, key: str) -> ConversationDetails | None:
        """Return one conversation, or None if it has no transcript."""

    async def transcript(self, key: str, last: int) -> Sequence[TranscriptEntry]:
        """Return the end of a transcript, oldest first, each message followed by its replies."""

    async def usage(self, key: str) -> Usage:
        """Return all that a conversation has spent."""

    async def models(self) -> Sequence[Mapping[str, JsonValue]]:
        """Describe the models that pi has credentials for. Raises ConversationError."""

    async def send(self, message: Message) -> AsyncGenerator[Event, None]:
        """Store a message, then return its turn's events from the start. Raises Refused.

        The last event is the Result, unless the gateway shuts down first. A known id gives the
        events of the first message with that id. Closing the generator does not stop the turn.
        """

    async def stop(self, key: str) -> str:
        """Stop the running turn. Unlike the other changes, this does not wait in the queue."""

    async def reset(self, key: str) -> str:
        """Start a new session, so that the agent no longer sees what was said before."""

    async def set_model(self, key: str, name: str) -> str:
        """Choose a model by any part of its name that is unique, or by ``default``."""

    async def set_thinking(self, key: str, level: str) -> str:
        """Set the thinking level to one that the model offers, or to ``default``."""

    async def compact(self, key: str, instructions: str = "") -> str:
        """Have the model summarise the history, to make room."""

    async def bash(self, key: str, command: str) -> str:
        """Run a shell command where the agent's own would run, and let the agent see the result.

        It returns the end of the output and the exit code, as Markdown. A crash never repeats it.
        The cause is ``invalid`` if the agent may not use ``bash``.
        """

    async def delete(self, key: str) -> None:
        """Stop the conversation's turns, then erase its transcript and all its sessions."""
