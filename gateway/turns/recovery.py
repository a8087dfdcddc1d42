"""What a turn does next when the model has failed or has given no answer.

| The provider's error    | Next                                                             |
|-------------------------|------------------------------------------------------------------|
| account                 | the next fallback                                                |
| rate, outage, hang      | the next fallback, and then in a chat a wait for the provider    |
| overflow                | a summary of the history, and then leaving its older parts out   |
| refused, bad request    | leaving out what is new, or else what the history holds          |

Whichever way the turn ends, it leaves nothing in the history that would fail the next one.
"""

import logging
from dataclasses import replace

import anyio

from ...core import Message, wire
from ...core.endings import Ending
from ...core.messages import NO_REPLY
from ...core.provider_errors import ProviderError
from ...core.quotes import without
from ..conversations.omissions import Part, leave_out
from ..pi.cooldowns import Cooldowns
from ..pi.errors import AgentRefused, ModelFailed
from ..pi.interface import AgentOutput, AgentSession, CommandOutput
from ..usage.tracker import SPENT
from . import phrases
from .agent_output import NoAnswer
from .failover import Failover
from .history_check import error_without_message
from .outage import OutageWait
from .replies import ReplyWriter
from .state import TurnState

log = logging.getLogger(__name__)

_CARRY_ON = "Your last step was lost to a fault. Carry on from where the work stands."
_REMINDERS = {
    NoAnswer.UNFINISHED: (
        "You stopped without a reply that I can see. Finish the work and answer me, briefly. "
        f"If you have sent me the result already, reply with exactly {NO_REPLY}."
    ),
    NoAnswer.TOOL_AS_TEXT: (
        "You wrote a tool call as text, so nothing ran. Make a real tool call, or answer in words."
    ),
}
NUDGES = (_CARRY_ON, *_REMINDERS.values())
"""What the gateway itself may say to the agent in the middle of a turn."""
_SUSPECTS: list[Part] = ["unanswered", "pictures", "latest", "recent", "everything"]
_BULK: list[Part] = ["unanswered", "older", "everything"]
# A slow model or a long thought looks like a hang, so the tries after a wait allow for more.
_PATIENCE_AFTER_WAIT = 2


class TryLater(Exception):
    """The session has been closed, and the turn should open it again and start afresh."""


class Recovery:
    """Decides the next try of one turn in one session. No remedy is tried twice.

    A remedy is told to the person only when the model has begun to answer, and one that does not
    help is taken back.
    """

    def __init__(
        self,
        turn: TurnState,
        replies: ReplyWriter,
        session: AgentSession,
        request: Message | None,
        cooldowns: Cooldowns,
        outage: OutageWait,
    ) -> None:
        """Without a ``request``, the message has joined a run that was under way."""
        self._turn = turn
        self._replies = replies
        self._session = session
        self._may_choose_model = request is not None
        # An extension's command may have had effects, so another try only carries its run on.
        self._request = None if turn.runs_extension_command else request
        self._outage = outage
        self._failover = Failover(session, turn.agent.settings.model_failover, cooldowns)
        self._failures: list[tuple[str, ProviderError]] = []
        """The models that have been given up on, each with its error."""
        self._said_before = len(turn.view.replies)
        self._suspects: list[Part] | None = None
        """The parts of the history that have yet to be left out in turn."""
        self._has_compacted = self._has_reminded = False
        self._failover_notice = self._asides_notice = ""
        self._summary_notice = self._omission_notice = ""
        self.omits_notes = False
        """Whether the prompt has to go without notes, of memory or of jobs, and corrections."""

    @property
    def patience(self) -> int:
        return _PATIENCE_AFTER_WAIT if self._outage.has_waited else 1

    async def begin(self) -> None:
        """Choose the first model, which is a fallback if the session's own has failed lately."""
        await self._failover.begin(may_switch=self._may_choose_model)

    async def see(self, event: AgentOutput | CommandOutput) -> None:
        """Tell the person what it took, once an event shows that the model is answering."""
        match event:
            case wire.Retry():
                self._turn.note_model_failing(True)
            case wire.CompactionEnd(_, usage) if usage.tokens and self._failover.has_switched:
                self._summary_notice = phrases.SUMMARISED_FOR(
                    self._turn.language, model=self._session.model
                )
            case wire.TextDelta():
                await self._tell_of_failover()
            case wire.AssistantMessage() if not (event.failed or event.aborted):
                await self._tell_of_failover()
                # Only now, since a provider may still refuse in the middle of a message.
                notices = (self._asides_notice, self._summary_notice, self._omission_notice)
                self._asides_notice = self._summary_notice = self._omission_notice = ""
                for notice in filter(None, notices):
                    await self._tell(notice)

    async def _tell_of_failover(self) -> None:
        self._turn.note_model_failing(False)
        if notice := self._failover_notice:
            self._failover_notice = ""
            self._said_before += await self._tell(notice)

    async def _tell(self, notice: str) -> bool:
        if is_watched := self._turn.policy.shows_progress:
            await self._replies.say(self._turn.reply("notice", notice))
        return is_watched

    async def end(self) -> None:
        """Take back an omission that has not been seen to help."""
        if self._omission_notice:
            await self._take_back_turn()

    async def after(self, problem: ProviderError | NoAnswer) -> Message | Ending:
        """Return what to ask the model next, or how the turn ends. Raises TryLater."""
        turn, self._failover_notice = self._turn, ""
        if isinstance(problem, NoAnswer):
            step = await self._after_no_answer(problem)
        else:
            log.warning("%s failed (%s): %s", self._session.model, problem.kind, problem.text)
            step = await self._after_error(problem)
        if isinstance(step, Message) and not await turn.usage.within_budget(turn.language):
            step = turn.failure(SPENT(turn.language))
        return turn.control.ending or step

    async def _after_no_answer(self, problem: NoAnswer) -> Message | Ending:
        if problem is NoAnswer.EMPTY:
            cause = problem.value(self._turn.language)
            if step := await self._with_next_model(self._session.model, cause):
                return step
        elif not self._has_reminded:
            self._has_reminded = True
            return self._saying(_REMINDERS[problem])
        return self._turn.failure(problem.value(self._turn.language))

    async def _after_error(self, error: ProviderError) -> Message | Ending:
        if error.is_about_disk:
            return self._turn.failure(error)
        if error.kind == "overflow":
            return await self._after_overflow(error)
        model = self._session.model
        # A fallback that rejects what the first model never saw may just be set up wrongly.
        is_doubtful = self._failures and error.kind == "bad_request" and self._suspects is None
        if not (error.fails_over or (is_doubtful and not await self._outage.is_up(model))):
            return await self._after_refusal(error)
        if error.may_pass or error.kind == "account":
            self._failover.rest_model()
        self._failures.append((model, error))
        model, first = self._failures[0]
        step = await self._with_next_model(model, first.cause(self._turn.language))
        return step or await self._after_last_model()

    # Other models, and waiting

    async def _with_next_model(self, failed: str, cause: str) -> Message | None:
        if not await self._failover.use_next_model():
            return None
        words = {"failed": failed, "cause": cause, "next": self._session.model}
        self._failover_notice = phrases.FAILING_OVER(self._turn.language, **words)
        self._has_compacted = False
        return await self._again()

    async def _after_last_model(self) -> Message | Ending:
        model, error = next((f for f in self._failures if f[1].may_pass), self._failures[0])
        outage, failure = self._outage, self._turn.failure(error)
        if error.kind == "bad_request":
            return await self._after_refusal(error)
        if not self._is_untouched:
            return failure
        if error.may_pass and outage.may_wait:
            if await outage.only_this_request_fails(model, error):
                return await self._after_refusal(error)
            await self._take_back_turn()
            await outage.pause()
            raise TryLater
        is_suspect = error.may_be_content and error.kind != "hang" and self._last_turn_failed
        if is_suspect and await outage.is_up(model):
            return await self._after_refusal(error)
        if error.may_pass or error.may_be_content:
            await self._take_back_turn()  # It may be what makes the provider fail.
        return failure

    # Less for the model to read

    async def _after_refusal(self, error: ProviderError) -> Message | Ending:
        """Try without what came with the message, and then without what may be in the history."""
        turn, request = self._turn, self._request if self._is_untouched else None
        has_asides = request and (request.overheard or turn.background_notes or turn.corrections)
        if request and (has_asides or turn.is_remembering) and not self.omits_notes:
            self._request = replace(without(request, "overheard"), overheard=())
            self.omits_notes = True
            self._asides_notice = (
                phrases.left_out("asides", error, turn.language)
                if has_asides
                else phrases.WITHOUT_NOTES(turn.language, cause=error.cause(turn.language))
            )
            return await self._again()
        if request and self._suspects is None:
            if error.kind == "hang":  # A long history may only be slow to read.
                self._suspects = ["unanswered"]
            elif error.is_about_picture and not request.images:
                self._suspects = list(_SUSPECTS)
            elif self._last_turn_failed:
                await self._again()
                found = await error_without_message(turn, self._session)
                if found and found.may_pass and not error.fails_over:
                    return await self._after_error(found)  # The check has shown nothing.
                self._suspects = list(_SUSPECTS) if found and found.kind == error.kind else []
        return await self._without_next_suspect(error)

    async def _after_overflow(self, error: ProviderError) -> Message | Ending:
        """Summarise the history, where pi did not recognise the error or could not mend it."""
        turn, session = self._turn, self._session
        if not self._has_compacted:
            self._has_compacted, step = True, await self._again()
            try:
                with turn.control.until_stopped():
                    usage = (await session.compact("")).usage
                    turn.usage.add(session.model, usage)
                    await self.see(wire.CompactionEnd(True, usage))
                return step
            except AgentRefused as refusal:
                log.warning("the history could not be compacted: %s", refusal)
                if isinstance(refusal, ModelFailed) and refusal.error.fails_over:
                    return await self._after_error(refusal.error)
        if self._suspects is None:
            self._suspects = list(_BULK)
        return await self._without_next_suspect(error)

    async def _without_next_suspect(self, error: ProviderError) -> Message | Ending:
        """Try again without a part of the history. If none is left, end without what is new."""
        turn, conversation = self._turn, self._turn.conversation
        failure, path = turn.failure(error), conversation.history_path
        if not (self._request and self._is_untouched):
            await conversation.close()
            await anyio.to_thread.run_sync(leave_out, path, "unanswered")
            return replace(failure, advice=phrases.LAST_STEP_LEFT_OUT(turn.language))
        while self._suspects:
            await self._rewind()
            part = self._suspects.pop(0)
            is_found = await anyio.to_thread.run_sync(leave_out, path, part)
            await self._session.reload()  # Even if not, or pi would still hold what was rewound.
            if is_found:
                self._omission_notice = phrases.left_out(part, error, turn.language)
                return self._request
        await self._take_back_turn()
        advice = phrases.MESSAGE_LEFT_OUT(turn.language, advice=failure.advice)
        return replace(failure, advice=advice)

    # The history

    @property
    def _is_untouched(self) -> bool:
        """Whether the turn has done and said nothing, so that it can be taken back."""
        turn = self._turn
        is_quiet = not turn.view.steps and len(turn.view.replies) == self._said_before
        return is_quiet and self._request is not None and turn.conversation.exclusively

    @property
    def _last_turn_failed(self) -> bool:
        """Whether it may have. Only the turns that /retry can take up are on record."""
        turn = self._turn
        return turn.conversation.state.unfinished is not None or not turn.policy.retryable

    async def _again(self) -> Message:
        """Return the prompt for another try, so that the model has the request just once."""
        if not (self._request and self._is_untouched):
            return self._saying(_CARRY_ON)
        await self._rewind()
        await self._session.reload()
        return self._request

    async def _take_back_turn(self) -> None:
        await self._turn.conversation.close()
        await self._rewind()

    async def _rewind(self) -> None:
        self._summary_notice = self._omission_notice = ""
        await self._turn.conversation.rewind_crashed_turn()

    def _saying(self, text: str) -> Message:
        return replace(self._turn.message, text=text, images=(), quote="", quoted=(), overheard=())
