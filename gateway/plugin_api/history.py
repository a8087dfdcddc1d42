"""The history of a running turn's session, as a plugin may use it."""

from dataclasses import dataclass

import anyio

from ...core import Branch, ConversationError, Turn
from ..conversations.branches import read_branch
from ..conversations.history import HistoryUnavailable, reporting_unavailable
from ..turns.recovery import NUDGES
from ..turns.runner import TurnRunner
from ..turns.state import TurnState


@dataclass(frozen=True)
class PluginHistory:
    """Implements ``core.History``."""

    runner: TurnRunner

    async def read(self, turn: Turn, last: int) -> Branch:
        conversation = self._state_of(turn).conversation
        try:
            with reporting_unavailable():
                end, exchanges = await anyio.to_thread.run_sync(
                    read_branch, conversation.history_path, last, NUDGES
                )
        except HistoryUnavailable as error:
            raise ConversationError("failed", str(error)) from None
        return Branch(conversation.session.id, end, tuple(exchanges))

    async def go_to(self, turn: Turn, place: str) -> None:
        state = self._state_of(turn)
        conversation = state.conversation
        async with conversation.lock:
            if conversation.agent_session or not conversation.exclusively:
                raise ConversationError("unavailable", "the agent may be at work in this session")
            try:
                workspace = state.agent.guard.workspace
                is_known = await conversation.go_to(place, state.config, workspace)
            except HistoryUnavailable as error:
                raise ConversationError("failed", str(error)) from None
        if not is_known:
            raise ConversationError("invalid", "the history no longer has that place")

    def _state_of(self, turn: Turn) -> TurnState:
        if not (running := self.runner.running(turn.message.id)):
            raise ConversationError("unavailable", "the turn has ended")
        return running.state
