"""What a newer message does to the turn that the agent is working on: steer it, or interrupt it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...core.endings import Ending
from ...core.routing import with_header
from ..pi.interface import AgentSession
from ..queue.batching import is_fresh_talk
from ..queue.open_turns import ConversationQueue, OpenTurn
from .policy import TurnPolicy
from .state import TurnState


class NewerMessages:
    """Applies the chat's message mode to the messages that wait behind a running turn.

    A steering message stays in the queue until pi takes it up. If pi never does, it simply runs
    next, as in the mode ``follow-up``.
    """

    def __init__(self, turn: TurnState, session: AgentSession) -> None:
        self._turn = turn
        self._session = session
        channel = turn.config.channels.get(turn.message.address.origin)
        own = channel.settings.message_mode if channel else None
        self._mode = own or turn.config.settings.agent.message_mode
        self.steering: OpenTurn | None = None
        """The turn whose message has been offered to the agent."""

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Apply the mode during the block, which is while the agent runs."""
        queue = self._turn.queue
        if not queue or self._mode == "follow-up" or not self._turn.policy.meets_newer_messages:
            yield
            return
        apply = self._steer if self._mode == "steer" else self._interrupt
        # Only a message that comes now may interrupt. An earlier one was not meant to.
        if self._mode == "steer" and queue.waiting:
            self._steer(queue)
        with queue.grew.calling(lambda: apply(queue)):
            yield

    def _steer(self, queue: ConversationQueue) -> None:
        if self.steering:  # It stays first in the queue until its own turn begins.
            return
        first = queue.waiting[0]
        message = first.message
        # Steering would lend the running turn's rights to someone else.
        is_same_sender = message.sender == self._turn.message.sender
        is_whole = not (message.attachments or message.partial)
        if not (is_same_sender and is_whole and self._may_meet(first)):
            return
        if self._session.steer(with_header(message), message.images):
            self.steering = first

    def _interrupt(self, queue: ConversationQueue) -> None:
        if self._may_meet(queue.waiting[-1]):
            self._turn.control.stop(Ending("superseded"))

    def _may_meet(self, newer: OpenTurn) -> bool:
        return (
            newer.message.address == self._turn.message.address
            and TurnPolicy.of(newer.message).meets_newer_messages
            and is_fresh_talk(newer, self._turn.config)
        )
