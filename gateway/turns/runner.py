"""Step 3 of a message: run its turn, from the head of its queue to its one outcome.

Read this file from top to bottom. ``_begin`` loads what the turn needs, and ``_handle`` chooses a
handler: a command, a plugin or the agent. A handler returns a ``TurnOutcome``, or passes the turn
to the agent with ``ToAgent``. ``_finish`` stores the outcome, or ``run`` does if even that fails.

``agent_runner.py`` gives the message to ``pi/session.py``. Whatever the turn says goes to its
``ReplyWriter``, which stores it and then calls ``dispatch`` in ``outbox/outbox.py``.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from ...core import ChatCommand, ConversationError, Handler, Phrase, Result, ToAgent, Turn
from ...core.choices import Choices
from ...core.conversation import after_crash
from ...core.endings import Ending
from ...core.language import language_of
from ...core.messages import well_formed
from ...core.quotes import has_quoted, has_thread_head
from ...core.revisions import is_deleted
from ...core.routing import person_behind
from ..access.owners import OWNERS_ONLY
from ..access.senders import access_revoked, with_pairing
from ..base.errors import StoreUnavailable, TurnAbandoned, exits_as_errors
from ..base.logs import during_turn
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..conversations.changes import TurnContext
from ..conversations.held import HeldConversation
from ..conversations.service import ConversationService
from ..media.workspace import FileProblem
from ..outbox import Outbox
from ..pi.errors import AgentError, AgentLost
from ..plugin_host.hooks import Hooks, invoke
from ..queue.inbox import Inbox
from ..queue.open_turns import OpenTurn
from ..store import Store
from ..usage.metrics import TurnMetrics
from ..usage.tracker import TurnUsage, UsageTracker
from . import phrases, watchers
from .agent_runner import AgentRunner, RunningTurn
from .attached import wait_until_detached
from .command_router import CommandRouter
from .guests import refusal_of_command
from .last_resort import store_failure
from .live.output import LiveOutput
from .outcome import TurnOutcome
from .policy import TurnPolicy
from .replies import ReplyWriter
from .state import TurnState
from .waiting import waiting_in_line

log = logging.getLogger(__name__)


class TurnRunner:
    """The only owner of a running turn, and its only exit.

    Each turn that it is given gets exactly one outcome, unless it is abandoned to another daemon or
    to the next start. No fault in a turn, ours or a plugin's, gets past ``run``.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        inbox: Inbox,
        conversations: ConversationService,
        outbox: Outbox,
        agent: AgentRunner,
        router: CommandRouter,
        usage: UsageTracker,
        metrics: TurnMetrics,
    ) -> None:
        self._tasks = tasks
        self._config = config
        self._store = store
        self._inbox = inbox
        self._conversations = conversations
        self._outbox = outbox
        self._agent = agent
        self._router = router
        self._usage = usage
        self._metrics = metrics
        self._running: dict[str, RunningTurn] = {}

    def running(self, id: str) -> RunningTurn | None:
        """Return a message's turn while it is running on this daemon."""
        return self._running.get(id)

    async def run(self, open_turn: OpenTurn, note: str | None = None) -> None:
        """Run a turn, and then each steering message that takes its run over."""
        key, exclusively = open_turn.message.session_key, open_turn.queue is not None
        try:
            with exits_as_errors():
                async with self._conversations.hold(key, exclusively=exclusively) as conversation:
                    while successor := await self._run_turn(open_turn, conversation, note):
                        open_turn = successor
        except TurnAbandoned:
            log.debug("turn %r is left to whoever takes it up next", open_turn.message.id)
        except Exception as error:  # The fault boundary. Nothing in here calls a plugin.
            if open_turn.feed.closed:
                log.exception("turn %r had a fault after its end", open_turn.message.id)
            else:
                result = await store_failure(open_turn, error, self._store, self._outbox)
                await self._end(open_turn, result, Turn(open_turn.message), self._config().hooks)

    async def _run_turn(
        self, open_turn: OpenTurn, conversation: HeldConversation, note: str | None
    ) -> OpenTurn | None:
        """Take one turn to its outcome. Return the steering message that follows it, if any."""
        id = open_turn.message.id
        with during_turn(id):
            turn = self._running[id] = await self._begin(open_turn, conversation)
            try:
                with self._conversations.called_from(turn.state.context):
                    outcome = await self._outcome_of(turn, open_turn, note)
                await self._finish(turn, open_turn, outcome)
            finally:
                del self._running[id]
                result = open_turn.feed.result
                turn.live.end(silent=result is not None and result.outcome == "silent")
        if (successor := outcome.successor) and successor.queue:
            successor.queue.start(successor)
            if ending := open_turn.control.ending:  # The run that it has joined is being aborted.
                successor.control.stop(ending)
        return successor

    async def _begin(self, open_turn: OpenTurn, conversation: HeldConversation) -> RunningTurn:
        """Take the config as it is now, and settle the turn's language, agent and streaming."""
        message, config = open_turn.message, self._config()
        open_turn.feed.has_begun = True
        if message.background:  # Whoever scheduled it may have been made a guest since.
            message = await retry_while_unavailable(with_pairing, self._store, message)
        hooks = config.hooks.on(message.address.channel)
        chosen = message.language or await hooks.first("choose_language", message=message)
        language = chosen or language_of(message.text, conversation.state.language)
        conversation.set_language(language)
        role = conversation.state.role or message.role
        agent = config.agent(message.agent, role) or config.default_agent
        if message.guest:
            agent = await agent.for_guest(person_behind(message))
        else:
            agent = await conversation.agent_in_project(agent, message)
        said = open_turn.pending.replies
        workspace, project = agent.workspace_name, agent.project
        view = Turn(message, language, said, workspace=workspace, role=role, project=project)
        opinions = await hooks.collect("allow_streaming", turn=view)
        if TurnPolicy.of(message).shows_progress and False not in opinions:
            view = replace(view, streams=True)
        usage = conversation.account = TurnUsage(self._usage, message)
        context = TurnContext(message, language, config, agent, conversation, usage)
        state = TurnState(open_turn, context, view)
        conversation.waiting = partial(waiting_in_line, self._tasks, self._outbox, state)
        live = LiveOutput(state, self._tasks, self._outbox)
        replies = ReplyWriter(state, live, self._store, self._outbox)
        conversation.before_effects = replies.forbid_rerun
        return RunningTurn(state, live, replies)

    async def _outcome_of(
        self, turn: RunningTurn, open_turn: OpenTurn, note: str | None
    ) -> TurnOutcome:
        """Run the turn's handlers, and turn whatever goes wrong in them into an outcome."""
        state, afterword = turn.state, None
        try:
            outcome = await self._handle(turn, open_turn, note)
            if isinstance(outcome, ToAgent):
                afterword = outcome.afterword
                outcome = await self._router.route(state, outcome)
            if isinstance(outcome, ToAgent):
                outcome = await self._agent.ask(turn, outcome)
        except TurnAbandoned:
            raise
        except AgentLost as error:
            outcome = await self._agent.after_losing_pi(state, error)
        except (AgentError, ConversationError, FileProblem, StoreUnavailable) as error:
            outcome = TurnOutcome(ending=state.control.ending or state.failure(error))
        except Exception:
            log.exception("turn %r failed", state.message.id)
            outcome = TurnOutcome(ending=state.failure(phrases.INTERNAL_ERROR(state.language)))
        return replace(outcome, afterword=afterword) if afterword else outcome

    async def _handle(
        self, turn: RunningTurn, open_turn: OpenTurn, note: str | None
    ) -> TurnOutcome | ToAgent:
        """Choose who answers the message. ToAgent means that the agent does."""
        state, message = turn.state, turn.state.message
        if session := state.conversation.agent_session:  # The message has steered a running agent.
            return await self._agent.follow(turn, session)
        if is_deleted(message):
            return TurnOutcome(ending=Ending("deleted"))
        if state.recovered:
            if (verdict := after_crash(state.progress)) != "run":
                return _without_rerun(state, is_answered=verdict == "answered")
            await state.conversation.rewind_crashed_turn()
            await _tell_of_rerun(turn)
        if note is not None:
            return state.answer(note)
        if await retry_while_unavailable(access_revoked, self._store, state.config, message):
            return TurnOutcome(ending=Ending("denied"))
        if state.conversation.state.attached and state.conversation.exclusively:
            await wait_until_detached(state, self._store, self._inbox, self._outbox)
            if state.control.ending:
                return TurnOutcome(ending=state.control.ending)
        if change := open_turn.pending.change:
            try:
                return await self._call(
                    turn, self._conversations.change, message.session_key, change
                )
            except ConversationError as declined:
                return TurnOutcome(ending=Ending("declined", str(declined)))
        if found := state.config.find_command(message.text):
            theirs = await self._router.in_place_of(state, found[0])
            if callable(theirs):
                return await self._run_handler(turn, theirs)
            return theirs or await self._run_command(turn, *found)
        if state.policy.claimable and (handler := await state.config.hooks.claim(message)):
            return await self._run_handler(turn, handler)
        return ToAgent(message.text)

    async def _run_handler(self, turn: RunningTurn, handler: Handler) -> TurnOutcome | ToAgent:
        # A handler's effects cannot be taken back, and the message may yet be refused.
        await retry_while_unavailable(self._store.check_hold, turn.state.message)
        return await self._call_plugin(turn, handler, turn.state.view)

    async def _run_command(
        self, turn: RunningTurn, command: ChatCommand, argument: str
    ) -> TurnOutcome | ToAgent:
        state = turn.state
        if command.owner_only and not state.message.owner:
            return state.answer(OWNERS_ONLY(state.language))
        state.note_command(command)
        is_own = command in state.config.built_in_commands
        if is_own and (refusal := await refusal_of_command(command.name, state, self._store)):
            return state.answer(refusal(state.language))
        call = self._call if is_own else self._call_plugin
        outcome = await call(turn, command.run, state.view, argument)
        if isinstance(outcome, ToAgent):
            again = await self._router.to_repeat(state, outcome)
            return await self._run_command(turn, *again) if isinstance(again, tuple) else again
        if outcome.ending and state.progress.started_tool and not state.request:
            state.note_request(state.message)  # /retry runs a stopped /bash again.
        if unused := _unused(state, is_own=is_own):
            return replace(outcome, afterword=lambda _: unused(state.language))
        return outcome

    async def _call_plugin(
        self, turn: RunningTurn, handler: Callable[..., Any], *arguments: object
    ) -> TurnOutcome | ToAgent:
        """Run a plugin's command or handler, for no longer than a tool may take."""
        seconds = turn.state.config.settings.agent.tool_timeout_ms / 1000
        with anyio.fail_after(seconds), turn.state.control.external_wait():
            return await self._call(turn, handler, *arguments)

    async def _call(
        self, turn: RunningTurn, handler: Callable[..., Any], *arguments: object
    ) -> TurnOutcome | ToAgent:
        """Run a change, a command or a plugin's handler until it returns or is stopped."""
        state, control = turn.state, turn.state.control
        if not control.ending:
            await turn.replies.count_rerun()
            with control.until_stopped():
                answer = await invoke(handler, *arguments)
                if isinstance(answer, ToAgent):
                    return answer
                if isinstance(answer, Choices):
                    reply = state.reply("notice", well_formed(answer.text))
                    return TurnOutcome(replace(reply, options=answer.options))
                return state.answer(well_formed(str(answer or "")))
        return TurnOutcome(ending=control.ending)

    async def _finish(self, turn: RunningTurn, open_turn: OpenTurn, outcome: TurnOutcome) -> None:
        """Store the outcome with the last reply and the conversation, then make it known."""
        state, conversation = turn.state, turn.state.conversation
        if not outcome.successor:
            await conversation.close()  # So that the history is complete, and pi's place is free.
        began = state.reached_agent or state.progress.started_tool or state.progress.answered
        if state.request and began and not conversation.session.title:
            await conversation.give_title(state.request.text, state.config.mask)
        if state.request and has_thread_head(state.request) and not outcome.ending:
            conversation.note_thread_head(state.request.address)
        if state.request and state.policy.retryable and outcome.ending != Ending("deleted"):
            conversation.note_turn(
                state.request,
                sent_at=state.message.received_at,
                began=began,
                reached_agent=state.reached_agent,
                started_tool=state.progress.started_tool,
                cut_short=outcome.ending is not None,
            )
            if outcome.ending and outcome.reply:  # /retry must continue it, and not take it back.
                conversation.note_other_turn()
        elif began:
            conversation.note_other_turn()
        line = await watchers.before_outcome(state)
        result = await turn.replies.finish(outcome, line)  # One write, and then Outbox.dispatch.
        await self._end(open_turn, result, state.view, state.hooks)
        detail = f": {result.error}" if result.error else ""
        log.info("turn %r %s in %.2f s%s", result.id, result.outcome, result.seconds, detail)
        if state.message.delegated_by:  # Nobody writes to such a conversation again.
            await conversation.end_live_session()

    async def _end(self, open_turn: OpenTurn, result: Result, view: Turn, hooks: Hooks) -> None:
        self._metrics.add(result)
        self._inbox.end(open_turn, result)
        await anyio.lowlevel.cancel_shielded_checkpoint()  # The answer goes out before the rest.
        if hooks.implementations("turn_ended"):
            self._tasks.start_soon(hooks.tell_of_end, view, result)


async def _tell_of_rerun(turn: RunningTurn) -> None:
    """Tell whoever was asked a question in this chat why the same may be asked again."""
    state, last = turn.state, next(reversed(turn.state.view.replies), None)
    was_asking = last and (last.kind, last.to) == ("question", state.message.address)
    if was_asking and state.message.platform_id and not state.control.ending:
        await turn.replies.say(state.reply("notice", phrases.STARTING_AGAIN(state.language)))


def _unused(state: TurnState, *, is_own: bool) -> Phrase | None:
    """Return the notice for what came with a command that has not used it, if anything."""
    message = state.message
    # A plugin's command can read inline pictures and forwarded words without our knowing.
    if (message.attachments or (is_own and message.images)) and not state.files_taken:
        return phrases.UNUSED_FILES
    return phrases.UNUSED_FORWARD if is_own and has_quoted(message, "forward") else None


def _without_rerun(state: TurnState, *, is_answered: bool) -> TurnOutcome:
    """Return the outcome of a turn that a crash has cut short, and that may not run again."""
    found = state.config.find_command(state.message.text)
    # The request that /retry had taken up is still the one to take up.
    if is_answered or not (found and found[0].name == "retry"):
        state.note_request(state.message)
    return TurnOutcome(ending=None if is_answered else state.control.ending or Ending("restarted"))
