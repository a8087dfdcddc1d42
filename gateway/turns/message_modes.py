"""What a newer message does to the turn that the agent is working on: steer it, or interrupt it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...core.config.schema import MessageMode
from ...core.endings import Ending
from ...core.header import with_header
from ...core.quotes import has_files
from ...core.revisions import is_deleted
from ..pi.interface import AgentSession
from ..queue.batching import is_fresh_talk
from ..queue.open_turns import OpenTurn
from .policy import TurnPolicy
from .preparation import without_known_head
from .state import TurnState


@contextmanager
def interrupted_by_newer_messages(turn: TurnState) -> Iterator[None]:
    """In the mode ``interrupt``, stop a turn if a message arrives during the block."""
    if not (queue := turn.queue) or _mode_of(turn) != "interrupt":
        yield
        return

    def interrupt() -> None:
        if _may_meet(turn, queue.waiting[-1]):
            turn.control.stop(Ending("superseded"))

    with queue.grew.calling(interrupt):
        yield


class Steering:
    """In the mode ``steer``, offers the next waiting message to one run of the agent.

    The message stays in the queue until pi takes it up. If pi never does, it simply runs next, as
    in the mode ``follow-up``.
    """

    def __init__(self, turn: TurnState, session: AgentSession) -> None:
        self._turn = turn
        self._session = session
        self.offered: OpenTurn | None = None

    @contextmanager
    def offering(self) -> Iterator[None]:
        """Offer a message that is waiting already, or that arrives during the block."""
        if not (queue := self._turn.queue) or _mode_of(self._turn) != "steer":
            yield
            return
        if queue.waiting:
            self._offer(queue.waiting[0])
        with queue.grew.calling(lambda: self._offer(queue.waiting[0])):
            yield

    def _offer(self, first: OpenTurn) -> None:
        message, met = first.message, first.arrived_during
        # One that waited through a restart, or behind a job, was not written to steer anything.
        if self.offered or not (met and TurnPolicy.of(met).meets_newer_messages):
            return
        # Steering would lend the running turn's rights to someone else.
        is_same_sender = message.sender == met.sender == self._turn.message.sender
        message = without_known_head(message, self._turn)
        is_whole = not (has_files(message) or message.partial or is_deleted(message))
        if not (is_same_sender and is_whole and _may_meet(self._turn, first)):
            return
        if message.images and not self._session.sees_pictures:
            return  # In a run of its own, its sender is told so.
        if self._session.steer(with_header(message, zone=self._turn.config.zone), message.images):
            self.offered, first.is_steering = first, True


def _mode_of(turn: TurnState) -> MessageMode:
    if not turn.policy.meets_newer_messages:
        return "follow-up"
    channel = turn.config.channels.get(turn.message.address.origin)
    own = channel.settings.message_mode if channel else None
    return own or turn.config.settings.agent.message_mode


def _may_meet(turn: TurnState, newer: OpenTurn) -> bool:
    return (
        not turn.is_model_failing  # Then both messages have to wait for it.
        and newer.message.address == turn.message.address
        and newer.message.guest == turn.message.guest
        and (not newer.message.guest or newer.message.sender == turn.message.sender)
        and TurnPolicy.of(newer.message).meets_newer_messages
        and is_fresh_talk(newer)
    )
