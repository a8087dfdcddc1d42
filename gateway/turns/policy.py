"""How a turn is run, worked out once from its message."""

from dataclasses import dataclass

from ...core import Address, Language, Message
from ...core.endings import Ending
from ...core.messages import API
from . import phrases


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnPolicy:
    """The defaults are for a turn that a person is waiting for."""

    low_priority: bool = False
    """It runs in pi's places for background work."""
    shows_progress: bool = True
    """It may have previews and statuses, and says so when it switches to a fallback model."""
    claimable: bool = True
    """A plugin may answer it in the agent's place."""
    meets_newer_messages: bool = True
    """It can steer or interrupt another turn, and another can steer or interrupt it."""
    retryable: bool = True
    waits_out_outages: bool = True
    """It is tried again until the provider is back. A program is told of the failure at once."""
    leaves_notes: bool = False
    """What it says is noted for the chat's own agent. Otherwise it is given those notes."""
    seconds: float | None = None
    """A limit on the agent's whole run."""
    remembered_turns: int | None = None
    label: str | None = None
    """Names the work in the notice of a failure, in place of the usual advice."""
    reports_failure: bool = True

    @classmethod
    def of(cls, message: Message) -> "TurnPolicy":
        if (background := message.background) is None:
            is_chat = message.interactive and message.address.channel != API
            return _IN_CHAT if is_chat else _FOR_PROGRAM
        return cls(
            low_priority=True,
            shows_progress=False,
            claimable=False,
            meets_newer_messages=False,
            retryable=False,
            waits_out_outages=False,
            leaves_notes=True,
            seconds=background.seconds,
            remembered_turns=background.remembered_turns,
            label=background.label,
            reports_failure=background.reports_failure,
        )

    def notice(self, ending: Ending, language: Language, text: str, *, can_retry: bool) -> str:
        """Return what the chat is told of an ending, if anything."""
        if not self.reports_failure:
            return ""
        if self.label is None:
            return ending.notice(language, text, can_retry=can_retry)
        cause = ending.cause or ending.outcome
        return phrases.BACKGROUND_FAILED(language, label=self.label, cause=cause)


_IN_CHAT = TurnPolicy()
_FOR_PROGRAM = TurnPolicy(waits_out_outages=False)


def is_unprompted(message: Message, to: Address) -> bool:
    """Return whether what a message's turn sends to a chat answers nothing that was said there."""
    return to != message.address or not message.interactive or message.background is not None
