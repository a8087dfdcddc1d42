"""Moving to the next model when one fails, and saying so."""

import logging
from dataclasses import replace
from time import monotonic

import anyio

from ...core import Message
from ..pi import history
from ..pi.worker import PiRefused, Worker
from . import phrases
from .run import Conclusion
from .turn import ActiveTurn

log = logging.getLogger(__name__)

_CONTINUE = "The model was switched after a fault. Carry on from where the work stands."


class Failover:
    def __init__(self, turn: ActiveTurn, worker: Worker) -> None:
        settings = turn.persona.agent.model_failover
        self._turn = turn
        self._worker = worker
        self._rest_seconds = settings.cooldown_ms / 1000
        self._untried = [each for each in settings.fallbacks if each != worker.model]

    async def first(self, message: Message) -> Message:
        """Pass over a model that has just failed."""
        if self._untried and self._is_resting(self._worker.model):
            await self._move_on(self._turn)
        return message

    async def after(
        self, turn: ActiveTurn, conclusion: Conclusion, message: Message
    ) -> Message | None:
        """What to put to the next model, if there is cause and one to put it to."""
        failed = self._worker.model
        # A 400 is about the request, which the next model would get too.
        if (
            not conclusion.error
            or conclusion.error.startswith("400")
            or turn.stopping
            or not self._untried
        ):
            return None
        turn.runtime.resting[failed] = monotonic() + self._rest_seconds
        if not await self._move_on(turn):
            return None
        cause = turn.setup.redact(conclusion.error)[:200]
        notice = phrases.FAILING_OVER(
            turn.view.language, failed=failed, cause=cause, next=self._worker.model
        )
        log.warning("%s", notice)
        if not turn.message.background:
            await turn.say(turn.reply("notice", notice))
        if turn.progress.started_tool:
            return replace(turn.message, text=_CONTINUE, images=(), quote="", overheard=())
        # The failed prompt is in the history, and would be there twice.
        await anyio.to_thread.run_sync(
            history.cut_back, turn.history_path, turn.conversation.history_length
        )
        turn.runtime.forget(turn.history_path)
        await self._worker.open(
            turn.history_path, replace(turn.conversation, model=self._worker.model)
        )
        return message

    async def _move_on(self, turn: ActiveTurn) -> bool:
        self._untried.sort(key=self._is_resting)
        while self._untried:
            model = self._untried.pop(0)
            try:
                await self._worker.open(turn.history_path, replace(turn.conversation, model=model))
            except PiRefused as error:
                log.error("the fallback %s cannot be used: %s", model, error)
            else:
                return True
        return False

    def _is_resting(self, model: str) -> bool:
        return self._turn.runtime.resting.get(model, 0) > monotonic()
