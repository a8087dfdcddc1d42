"""A chat's turn waiting for a provider that is down, hung or limiting requests."""

import random
import time
from collections.abc import Callable

import anyio

from ...core import CompletionFailed, Completions, Prompt
from ...core.provider_errors import ProviderError
from ..base.errors import TurnAbandoned
from ..base.tasks import backoff
from . import phrases
from .live.output import LiveOutput
from .replies import ReplyWriter
from .state import TurnState

MAX_WAIT_SECONDS = 3600
"""How long after its arrival a message is still tried."""
FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 15.0

_GLANCE_SECONDS = 0.2
_CHECKS_TO_BE_SURE = 2
_CHANGING_COMMANDS = ("model", "new", "retry")


class OutageWait:
    """The pauses between one turn's tries, and whether another try makes sense.

    Some requests make a sound provider fail or hang every time. Waiting for those would hold the
    conversation up for an hour, so a turn that keeps failing checks with a request of a few words.
    """

    def __init__(
        self,
        turn: TurnState,
        live: LiveOutput,
        replies: ReplyWriter,
        completions: Completions,
        is_draining: Callable[[], bool],
    ) -> None:
        self._turn = turn
        self._live = live
        self._replies = replies
        self._completions = completions
        self._is_draining = is_draining
        self._pauses = backoff(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
        self._checks_passed = 0
        self.has_waited = False

    @property
    def may_wait(self) -> bool:
        turn = self._turn
        is_recent = time.time() < turn.message.received_at + MAX_WAIT_SECONDS
        may_repeat = is_recent and not turn.progress.started_tool
        return turn.policy.waits_out_outages and may_repeat and not self._holds_up_a_change

    @property
    def _holds_up_a_change(self) -> bool:
        """Whether somebody has asked for another model or a fresh start, which would wait too."""
        turn = self._turn
        for waiting in turn.queue.waiting if turn.queue else ():
            command = turn.config.find_command(waiting.message.text)
            if waiting.pending.change or (command and command[0].name in _CHANGING_COMMANDS):
                return True
        return False

    async def only_this_request_fails(self, model: str, error: ProviderError) -> bool:
        """Return whether the model has answered a small request after the last failures."""
        if not (self.has_waited and error.may_be_content):
            return False
        self._checks_passed = self._checks_passed + 1 if await self.is_up(model) else 0
        return self._checks_passed >= _CHECKS_TO_BE_SURE

    async def is_up(self, model: str) -> bool:
        """Return whether the model answers a request of a few words."""
        turn = self._turn
        prompt = Prompt(
            system="This is a check of the connection.",
            text="Say OK.",
            model=model,
            seconds=min(turn.config.settings.agent.timeout_ms / 1000, LONGEST_PAUSE_SECONDS),
            retries=0,
            max_tokens=16,
            session_key=turn.message.session_key,
        )
        try:
            with turn.control.until_stopped():
                await self._completions.text(prompt)
        except CompletionFailed:
            return False
        return turn.control.ending is None

    async def pause(self) -> None:
        """Tell the chat, the first time, and wait until the next try or a stop."""
        turn = self._turn
        notice = turn.reply("notice", phrases.WAITING_FOR_PROVIDER(turn.language))
        if not (self.has_waited or self._replies.said_before_crash(notice)):
            await self._replies.say(notice, at_once=True)
        self.has_waited = True
        turn.note_model_failing(True)
        self._live.wait_for_model()
        # Turns that failed together should not all come back together.
        seconds = next(self._pauses) * random.uniform(0.75, 1)
        with (
            turn.control.until_stopped(),
            turn.control.external_wait(),
            turn.steps.waiting_for("provider"),
            anyio.move_on_after(seconds),
        ):
            while not self._is_draining():  # noqa: ASYNC110
                await anyio.sleep(_GLANCE_SECONDS)
            raise TurnAbandoned  # It has left no trace, and the next start takes it up.
