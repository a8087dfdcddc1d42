"""What a turn's handler returns to the runner, which alone stores it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ...core import Language, Outcome, Reply
from ...core.endings import Ending
from ...core.provider_errors import ProviderError
from ..base.errors import StoreDamaged
from ..config.snapshot import ConfigSnapshot
from ..conversations.history import HistoryUnavailable
from ..pi.errors import AgentSilent, HistoryUnreadable, ModelFailed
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
    partial: str = ""
    """What had been previewed of an answer when it was stopped. It is kept, and never sent."""


def failure_of(
    error: Exception | ProviderError | str, config: ConfigSnapshot, language: Language
) -> Ending:
    """Return the ending for an expected error, in words for the person and without any secret."""
    match error:
        case ModelFailed():
            log.warning("the model failed: %s", error)
            return failure_of(error.error, config, language)
        case ProviderError():
            detail = error.redacted(config.redact).summary
            return Ending("failed", error.cause(language), error.advice(language), detail)
        case AgentSilent():
            cause = phrases.NO_ACTIVITY(language, seconds=error.seconds)
        case HistoryUnreadable():
            cause = phrases.DAMAGED_HISTORY(language, cause=error)
        case HistoryUnavailable(is_lasting=True):
            log.error("a history cannot be opened: %s", error.error)
            cause = phrases.DAMAGED_HISTORY(language, cause=error.error.strerror)
        case StoreDamaged():
            log.error("the store is damaged: %s", error)
            cause = phrases.STORE_DAMAGED(language)
        case _:
            cause = str(error)
    return Ending("failed", config.redact(cause)[:_LONGEST_CAUSE])
