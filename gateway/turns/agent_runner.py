"""The agent's part of a turn: open its session, prompt it, and follow it to an outcome.

The agent is reached through an ``AgentSession`` (``pi/session.py``). A pi that dies is replaced
here. What follows when the model fails is up to ``recovery.py``.
"""

import logging
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

import anyio
import anyio.lowlevel

from ...core import Completions, Message, ToAgent
from ...core.conversation import Retry, after_crash
from ...core.endings import Ending
from ...core.provider_errors import ProviderError
from ...core.quotes import has_files
from ...core.run_state import RunEnded
from ..base.errors import TurnAbandoned
from ..base.tasks import side_tasks
from ..outbox import Outbox
from ..pi.cooldowns import Cooldowns
from ..pi.errors import AgentCrashed, AgentLost, ModelFailed
from ..pi.interface import AgentSession, ExtensionDialog, ToolGate, ToolRequest
from ..queue.inbox import Inbox
from ..queue.open_turns import OpenTurn
from ..queue.revisions import apply_revisions
from ..store import Store
from . import notes, refusals
from .agent_output import NoAnswer, OutputHandler
from .approvals import Approver
from .corrections import catch_up, with_added_files
from .delegation import Delegator
from .live.output import LiveOutput
from .message_modes import Steering, interrupted_by_newer_messages
from .outage import OutageWait
from .outcome import TurnOutcome
from .preparation import reason_not_to_ask, with_attachments, without_known_head
from .prompting import give_prompt
from .questions import Asker
from .recovery import Recovery, TryLater
from .replies import ReplyWriter
from .state import TurnState
from .tool_log import ToolLog
from .tools import ToolCallHandler

log = logging.getLogger(__name__)

# A signal to the whole process tree may reach pi this much sooner than it reaches us.
_SIGNAL_SECONDS = 0.05
# A turn under which pi has died so often may be the cause, and is kept away from the others.
_SUSPECT_CRASHES = 2


@dataclass(frozen=True, slots=True)
class RunningTurn:
    """A running turn's state, its previews and statuses, and its writer of replies."""

    state: TurnState
    live: LiveOutput
    replies: ReplyWriter


class AgentRunner:
    """Runs the agent for any turn. It returns the outcome, which ``TurnRunner`` stores."""

    def __init__(
        self,
        store: Store,
        inbox: Inbox,
        outbox: Outbox,
        asker: Asker,
        completions: Completions,
        cooldowns: Cooldowns,
    ) -> None:
        self._store = store
        self._inbox = inbox
        self._outbox = outbox
        self._asker = asker
        self._completions = completions
        self._cooldowns = cooldowns

    async def ask(self, turn: RunningTurn, asked: ToAgent) -> TurnOutcome:
        """Fetch the message's files and run the agent, again if pi dies before any harm is done."""
        state, policy = turn.state, turn.state.policy
        prompt = state.message
        if isinstance(asked, Retry):
            prompt = asked.request
            if asked.continues:
                await turn.replies.forbid_rerun()
        elif asked.text != prompt.text:
            prompt = replace(prompt, text=asked.text)
        state.note_request(prompt)
        if ending := await reason_not_to_ask(state, self._store):
            return TurnOutcome(ending=ending)
        # Before its files are saved, which would make the folder again.
        state.conversation.require_project(tells_person=not state.message.background)
        with state.control.until_stopped():
            prompt = await self._prompt_for(turn)
            if policy.remembered_turns:
                await state.conversation.count_turn(policy.remembered_turns, state.message.address)
        crashes, outage = 0, self._outage_wait(turn)
        while not state.control.ending:
            try:
                if session := await self._open_session(turn, alone=crashes >= _SUSPECT_CRASHES):
                    is_revised = await catch_up(state, self._store)
                    with state.control.until_stopped():
                        prompt = await self._prompt_for(turn) if is_revised else prompt
                        whole = await with_added_files(prompt, state, self._inbox.downloads)
                        whole = await refusals.with_earlier_reasons(self._store, state, whole)
                    if not state.control.ending:
                        return await self._run_agent(turn, session, whole, outage)
            except TryLater:
                continue
            except AgentCrashed as error:
                crashes += 1
                await self._prepare_rerun(turn, error)
        return TurnOutcome(ending=state.control.ending)

    async def follow(self, turn: RunningTurn, session: AgentSession) -> TurnOutcome:
        """Take over a run that the turn's message has steered."""
        turn.state.note_request(turn.state.message)
        turn.state.note_prompted()
        await turn.replies.forbid_rerun()  # Its text is in the history already.
        if queue := turn.state.queue:  # The next one that waits may steer in its turn.
            await apply_revisions(self._store, queue.key, queue.waiting)
        return await self._run_agent(turn, session, None, self._outage_wait(turn))

    async def _prompt_for(self, turn: RunningTurn) -> Message:
        """Return the turn's request with its files fetched."""
        assert turn.state.request, "it is noted first"
        prompt = without_known_head(turn.state.request, turn.state)
        if not has_files(prompt):
            return prompt
        return await with_attachments(prompt, turn.state, turn.replies, self._inbox.downloads)

    def _outage_wait(self, turn: RunningTurn) -> OutageWait:
        return OutageWait(
            turn.state, turn.live, turn.replies, self._completions, lambda: self._inbox.draining
        )

    async def _open_session(self, turn: RunningTurn, *, alone: bool) -> AgentSession | None:
        """Wait for a place and for the conversation's session in pi. None: the turn was stopped."""
        state, session = turn.state, None
        try:
            with state.control.until_stopped():
                async with state.conversation.lock:
                    session = await state.conversation.open(
                        state.config,
                        state.agent,
                        state.message.address.channel,
                        background=state.policy.low_priority,
                        alone=alone,
                    )
        except AgentCrashed:
            await turn.replies.count_rerun()  # Loading this very history may be what kills pi.
            raise
        if state.control.ending:
            return None
        if state.policy.shows_progress and (notice := state.conversation.take_loss_notice()):
            await turn.replies.say(state.reply("notice", notice))
        await turn.replies.count_rerun()
        return session

    async def _prepare_rerun(self, turn: RunningTurn, error: AgentCrashed) -> None:
        """Undo a run whose pi has died. Raises the error again if it may not be repeated."""
        state = turn.state
        await anyio.sleep(_SIGNAL_SECONDS)
        if self._inbox.draining or after_crash(state.progress) != "run":
            raise error
        log.warning("turn %r runs again, because %s", state.message.id, error)
        await state.conversation.close()
        await state.conversation.rewind_crashed_turn()
        turn.replies.note_crash()

    async def _run_agent(
        self, turn: RunningTurn, session: AgentSession, prompt: Message | None, outage: OutageWait
    ) -> TurnOutcome:
        """Prompt the agent, and again for as long as ``Recovery`` has something else to try.

        Without a ``prompt``, the agent has the message already and is only followed.
        """
        state = turn.state
        recovery = Recovery(state, turn.replies, session, prompt, self._cooldowns, outage)
        with interrupted_by_newer_messages(state):
            await recovery.begin()
            while True:
                ended, successor = await self._run_once(turn, session, prompt, recovery)
                if successor:  # The run has moved on, and its answer is owed to both messages.
                    outcome = ended if isinstance(ended, TurnOutcome) else TurnOutcome()
                    return replace(outcome, successor=successor)
                step = ended if isinstance(ended, TurnOutcome) else await recovery.after(ended)
                if not isinstance(step, Message):
                    await recovery.end()
                    return step if isinstance(step, TurnOutcome) else TurnOutcome(ending=step)
                prompt = step

    async def _run_once(
        self, turn: RunningTurn, session: AgentSession, prompt: Message | None, recovery: Recovery
    ) -> tuple[TurnOutcome | ProviderError | NoAnswer, OpenTurn | None]:
        """Return how one run has ended, and the message that steered it, if any."""
        state = turn.state
        if prompt:
            heard = await notes.for_turn(self._store, state)
            await give_prompt(state, turn.replies, session, prompt, heard, recovery)
            await turn.live.emit_state("started")
        # It shows the text as a preview, and has the plugins review each finished message.
        output = OutputHandler(state, turn.live, turn.replies, session.model)
        steering = Steering(state, session)
        try:
            with state.control.on_stop(session.abort), steering.offering(), output.previewing():
                ended = await self._read_events(turn, session, output, recovery)
        except ModelFailed as failure:
            # After the answer, it can only have been the summary of the history that hung.
            return TurnOutcome() if state.progress.answered else failure.error, None
        outcome = await output.conclude(ended)
        return outcome, steering.offered if ended.steered else None

    async def _read_events(
        self, turn: RunningTurn, session: AgentSession, output: OutputHandler, recovery: Recovery
    ) -> RunEnded:
        """Pass on what the agent writes, and serve what it asks for, until its run ends."""
        state = turn.state
        delegator = Delegator(state, session, self._inbox)
        approver = Approver(state, session, turn.live, turn.replies, self._asker, self._store)
        tools = ToolCallHandler(state, session, turn.replies, self._outbox, approver, delegator)
        tool_log = ToolLog(state, self._store)
        async with side_tasks() as start_soon, aclosing(session.events()) as events:
            if state.policy.seconds:
                start_soon(state.stop_when_overdue)
            async for event in events:
                match event:
                    case RunEnded():
                        return event
                    case ToolGate() | ToolRequest():
                        start_soon(partial(tools.serve, event))
                    case ExtensionDialog():
                        if state.runs_extension_command:  # It may ask about the run's answer.
                            await output.deliver_answer()
                        await turn.replies.send_unsent()
                        start_soon(partial(self._asker.relay, state, session, event))
                    case _:
                        await recovery.see(event)
                        await tool_log.see(event)
                        await output.handle(event)
        raise AgentLost("the run's events ended too soon")

    async def after_losing_pi(self, state: TurnState, error: AgentLost) -> TurnOutcome:
        """Return the outcome of a turn whose pi has died or stopped answering for good."""
        await anyio.sleep(_SIGNAL_SECONDS)
        if self._inbox.draining and not state.control.ending:
            raise TurnAbandoned  # pi went down with us, and the next start takes it from here.
        if state.progress.answered:
            return TurnOutcome()
        ending = state.failure(error)
        if state.progress.started_tool:
            ending = Ending("cut-short", ending.cause)
        return TurnOutcome(ending=state.control.ending or ending)
