"""Moving to the next model when one fails, and saying so."""

import logging
from dataclasses import replace

import anyio

from ...core import Message
from ..pi.errors import AgentError, AgentRefused, BadRequest
from ..pi.interface import AgentSession
from . import phrases
from .outcome import cause_of
from .replies import ReplyWriter
from .state import TurnState

log = logging.getLogger(__name__)

_CONTINUE = "The model was switched after a fault. Carry on from where the work stands."


class Failover:
    """Takes one turn's session through the fallback models, trying each at most once."""

    def __init__(
        self,
        turn: TurnState,
        replies: ReplyWriter,
        session: AgentSession,
        cooldown_until: dict[str, float],
    ) -> None:
        """``cooldown_until`` is shared by all turns, and says which models are passed over."""
        self._turn = turn
        self._replies = replies
        self._session = session
        self._cooldown_until = cooldown_until
        self._settings = turn.agent.settings.model_failover
        self._untried = [each for each in self._settings.fallbacks if each != session.model]
        self._before_prompt = session.checkpoint() if self._untried else None

    async def skip_failed_model(self) -> None:
        """Begin with a fallback if the session's model has failed lately."""
        if self._is_cooling_down(self._session.model):
            await self._use_next_model()

    async def next_prompt(self, error: AgentError, prompt: Message) -> Message | None:
        """Switch models after an error, and return what to ask the new one. None: give up."""
        turn, failed = self._turn, self._session.model
        if isinstance(error, BadRequest) or turn.control.ending or not self._untried:
            return None
        self._cooldown_until[failed] = anyio.current_time() + self._settings.cooldown_ms / 1000
        if not await self._use_next_model():
            return None
        cause = cause_of(error, turn.config, turn.language)[:200]
        notice = phrases.FAILING_OVER(
            turn.language, failed=failed, cause=cause, next=self._session.model
        )
        log.warning("%s", notice)
        if turn.policy.shows_progress:
            await self._replies.say(turn.reply("notice", notice))
        if turn.progress.started_tool or self._before_prompt is None:
            return replace(turn.message, text=_CONTINUE, images=(), quote="", overheard=())
        await self._session.rewind(self._before_prompt)  # Or the prompt would be there twice.
        return prompt

    async def _use_next_model(self) -> bool:
        self._untried.sort(key=self._is_cooling_down)
        while self._untried:
            model = self._untried.pop(0)
            try:
                await self._session.use_model(model)
            except AgentRefused as error:
                log.error("the fallback %s cannot be used: %s", model, error)
            else:
                return True
        return False

    def _is_cooling_down(self, model: str) -> bool:
        return self._cooldown_until.get(model, 0) > anyio.current_time()
