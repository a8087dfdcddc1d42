"""What a turn's handler returns to the runner, which alone stores it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ...core import Language, Outcome, Reply
from ...core.endings import Ending
from ..base.errors import StoreDamaged
from ..config.snapshot import ConfigSnapshot
from ..pi.errors import AgentSilent, EmptyReply, HistoryUnreadable, NoCredentials
from ..queue.open_turns import OpenTurn
from . import phrases

log = logging.getLogger(__name__)

_LONGEST_CAUSE = 600


@dataclass(frozen=True, slots=True)
class TurnOutcome:
    """How a turn ends. Without an ``ending`` it is answered, or silent if it has said nothing."""

    reply: Reply | None = None
    """Its last reply, which is stored in one write with the outcome."""
    ending: Ending | None = None
    afterword: Callable[[Outcome], str] | None = None
    successor: OpenTurn | None = None
    """A steering message that the agent has taken up. Its turn continues the same run."""


def cause_of(error: Exception | str, config: ConfigSnapshot, language: Language) -> str:
    """Put an expected error into words for the person, without any secret."""
    match error:
        case NoCredentials():  # pi's own advice is to type /login, which a chat cannot.
            cause = phrases.NO_CREDENTIALS(language)
        case AgentSilent():
            cause = phrases.NO_ACTIVITY(language, seconds=error.seconds)
        case EmptyReply():
            cause = phrases.EMPTY_REPLY(language)
        case HistoryUnreadable():
            cause = phrases.DAMAGED_HISTORY(language, cause=error)
        case StoreDamaged():
            log.error("the store is damaged: %s", error)
            cause = phrases.STORE_DAMAGED(language)
        case _:
            cause = str(error)
    return config.redact(cause)[:_LONGEST_CAUSE]
