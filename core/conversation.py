"""A conversation's stored state, and the decisions made from it."""

import hashlib
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

from .language import Language
from .messages import Message, Reply
from .plugin import ToAgent

MAX_RERUNS = 3

Loss = Literal["everything", "latest", "some"]
"""Which of its messages a damaged history has lost."""


@dataclass(frozen=True, slots=True)
class Unfinished:
    """The turn that /retry would take up, with the length that the history had before it."""

    message_id: str
    history_length: int
    started_tool: bool
    ended_at: float = 0.0
    overtaken: bool = False
    """Other turns have followed it in the history."""
    reached_agent: bool = False
    """Its text went to pi, so whatever that looks like, it was no command of the gateway's."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation's settings, and where its current session stands.

    It is saved with every turn's outcome, so it always describes the moment between two turns.
    """

    key: str
    history_length: int = 0
    model: str | None = None
    thinking: str | None = None
    role: str | None = None
    turns: int = 0
    """Counted only where the history is kept short."""
    language: Language = "en"
    unfinished: Unfinished | None = None
    untold_loss: Loss | None = None
    """It was found by a command or by background work, and waits for the person's next message."""
    reset_at: float = 0.0
    """When the current session was asked for. It has heard nothing that was sent before."""
    known_threads: tuple[str, ...] = ()
    """The latest threads whose head the current session has been given."""
    last_model: tuple[str, int] | None = None
    """Its model's full name and context window when pi was last asked, for /status."""
    left_sessions: tuple[str, ...] = ()
    """The session that was current in each project that it has left, the last one left first."""
    project_missed_at: float = 0.0
    """When the person was told that the project's folder is missing, for as long as it is."""
    attached: str = ""
    """The token of the terminal that has the current session, if one has."""
    counted_for: str = ""
    """The chat that the counted ``turns`` have answered to."""


@dataclass(frozen=True, slots=True)
class Session:
    """One of a conversation's pi histories. /new starts another, and the earlier ones stay."""

    id: str
    conversation: str
    file: str
    """The name of pi's session file, in the folder of histories."""
    title: str = ""
    project: str = ""
    """Its working folder. Empty: the agent's workspace."""
    parent: str | None = None
    """The id of the session that it is a copy of, or the state of a terminal's."""
    created: float = 0.0

    @classmethod
    def of(cls, key: str, suffix: str = "0", created: float = 0.0) -> Self:
        """Name a session of a conversation, by default its first.

        A key is any text, so only its hash appears in the id and the path.
        """
        id = f"{hashlib.sha256(key.encode()).hexdigest()[:32]}-{suffix}"
        return cls(id, key, f"{id}.jsonl", created=created)


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a turn had come when the gateway died."""

    reruns: int = 0
    started_tool: bool = False
    answered: bool = False
    unsent: tuple[Reply, ...] = ()
    """Its replies that are waiting to go out as one message."""


@dataclass(frozen=True, slots=True)
class Retry(ToAgent):
    """What /retry hands to the agent in place of its own message."""

    _: KW_ONLY
    request: Message
    continues: bool
    """The agent carries on work that may have had effects, so a crash must not repeat it."""
    unprompted: Message | None = None
    """The message as it was sent, unless it is known to have reached pi. It may be a /bash."""


def after_crash(progress: Progress) -> Literal["run", "answered", "interrupted"]:
    """Decide what becomes of a turn that has no outcome at start-up."""
    if progress.answered:
        return "answered"
    # A tool may have had effects that we cannot see, so repeating it is the person's choice.
    # The limit keeps a message that kills the gateway from doing so for ever.
    if progress.started_tool or progress.reruns >= MAX_RERUNS:
        return "interrupted"
    return "run"


def left_to_retry(
    earlier: Unfinished | None, this: Unfinished, *, cut_short: bool, began: bool, sent_at: float
) -> Unfinished | None:
    """Return the turn that /retry takes up once ``this`` one has ended."""
    # A message that was already waiting is no sign that the person has moved on.
    unseen = earlier and earlier.message_id != this.message_id and sent_at < earlier.ended_at
    if earlier and unseen and not (cut_short and began):
        return replace(earlier, overtaken=earlier.overtaken or began)
    return this if cut_short else None
