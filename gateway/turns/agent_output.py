"""Turning what the agent writes during one run into previews, statuses and replies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import Enum

import anyio

from ...core import Reply, wire
from ...core.endings import Ending
from ...core.events import ToolDone, ToolUse
from ...core.loops import Sends
from ...core.messages import NO_REPLY, ReplyKind
from ...core.provider_errors import ProviderError
from ...core.run_state import RunEnded
from ...core.text.scaffolding import read_answer
from ..base.long_text import in_thread_if_long
from ..pi.interface import AgentOutput, CommandOutput, ExtensionNotice
from ..pi.tool_specs import SEND_MEDIA, SEND_MESSAGE, SENDING_TOOLS
from ..usage.tracker import SPENT
from . import phrases
from .command_output import CommandOutputHandler
from .live.output import LiveOutput
from .live.preview import Preview
from .outcome import TurnOutcome
from .replies import ReplyWriter
from .review import is_progress, review
from .state import TurnState

_SENDS: dict[str, Sends] = {SEND_MESSAGE: "text", SEND_MEDIA: "file"}
_CUT_TOKEN = re.compile(
    "|".join(rf"{re.escape(NO_REPLY[:end])}\Z" for end in range(1, len(NO_REPLY) - 1))
    + r"|\bNO_(R|RE|REP|REPL)?\Z"
)


class NoAnswer(Enum):
    """How a model can end a run without having answered. The value says so to a person."""

    EMPTY = phrases.EMPTY_REPLY
    UNFINISHED = phrases.NO_ANSWER
    """It reasoned, narrated or used tools, and then said nothing."""
    TOOL_AS_TEXT = phrases.TOOL_AS_TEXT


class OutputHandler:
    """Handles the agent's output for one message.

    Text before a tool call is delivered at once, as narration. An answer is held until pi moves on,
    so that it can usually share one write with the turn's outcome.
    """

    def __init__(self, turn: TurnState, live: LiveOutput, replies: ReplyWriter, model: str) -> None:
        self._turn = turn
        self._live = live
        self._replies = replies
        self._model = model
        self._preview = Preview(turn, live)
        self._last: wire.AssistantMessage | None = None
        self._being_retried: ProviderError | NoAnswer | None = None
        """What pi has said that it will try again, until the model's next message."""
        self._asked_at = anyio.current_time()
        self._has_just_sent = False
        self._aborted_text = ""
        """What had been previewed of the last message, if that has not ended."""
        self._command = CommandOutputHandler(turn, replies) if turn.runs_extension_command else None

    async def handle(self, event: AgentOutput | CommandOutput) -> None:
        turn, live = self._turn, self._live
        if self._command and isinstance(event, CommandOutput):
            if isinstance(event, ExtensionNotice):
                await self.deliver_answer()
            await self._command.handle(event)
            return
        match event:
            case wire.TextDelta(text):
                await self._deliver_held()
                await self._preview.extend(text)
            case wire.AssistantMessage():
                await self._on_message(event)
            case wire.ModelCall():
                if not turn.reached_agent:  # An extension's command has started a run.
                    turn.note_prompted()
                self._asked_at = anyio.current_time()
                turn.note_model_call()
                await live.emit("llm_call", {"model": self._model})
            case wire.ToolStart(call_id, name, arguments):
                turn.note_step()
                turn.steps.note_tool_start(call_id, name, arguments)
                turn.loops.began(call_id, name, arguments, anyio.current_time(), _SENDS.get(name))
                self._stop_if_looping()
                label = phrases.tool_label(name)(turn.language, name=name)
                facts = {"tool_id": call_id, "name": name, "label": label, "arguments": arguments}
                await live.emit("tool_selection", facts)
                live.show(ToolUse(name, label))
            case wire.ToolEnd(call_id, name, failed, result, _):
                turn.steps.note_tool_end(call_id)
                turn.loops.ended(call_id, result, anyio.current_time(), failed=failed)
                self._has_just_sent = name in SENDING_TOOLS and not failed
                if not self._has_just_sent:
                    turn.note_last_sent(None)
                live.show(ToolDone(name, failed))
            case wire.Retry(attempt, attempts, seconds, error):
                self._last, self._being_retried = None, ProviderError.read(error)
                cause = self._being_retried.cause(turn.language)
                facts = {"failure": cause, "attempt": attempt, "attempts": attempts}
                await live.emit("reflection", facts | {"recovery": f"retry in {seconds:g} s"})
            case wire.CompactionStart(overflow):
                turn.steps.note_summary()
                if not overflow:
                    await self.deliver_answer()  # It is ready, and compacting takes a while.
            case wire.CompactionEnd(will_retry, usage):
                turn.note_model_call()
                turn.usage.add(self._model, usage)
                if will_retry:
                    self._last, self._being_retried = None, NoAnswer.UNFINISHED
                    self._preview.close()

    async def deliver_answer(self) -> None:
        """Deliver a whole answer that is being held, so that it comes before what follows it."""
        if self._last and not await self._fault_in(self._last) and not self._last.is_cut_off:
            await self._deliver_held()

    async def conclude(self, ended: RunEnded) -> TurnOutcome | ProviderError | NoAnswer:
        """Return the turn's outcome, or else why the run has not given one."""
        if self._command and (outcome := await self._command.conclude()):
            await self.deliver_answer()
            return outcome
        turn, last = self._turn, self._last
        has_answer = last is not None and last.is_answer
        was_aborted = ended.aborted or (last and last.aborted) or turn.control.ending
        if was_aborted and not (has_answer or turn.progress.answered):
            partial = (self._preview.text or self._aborted_text).strip()
            self._preview.close()
            return TurnOutcome(ending=turn.control.ending or Ending("stopped"), partial=partial)
        if last and last.failed:
            return ProviderError.read(last.error)
        if self._being_retried:  # pi gives up without a word when it cannot write its history.
            return self._being_retried
        if not (last and has_answer):
            return TurnOutcome(await self._reviewed("closing", ""))
        fault = await self._fault_in(last)
        if fault is NoAnswer.TOOL_AS_TEXT or (fault and not self._has_answered):
            await self._deliver("narration", last.commentary)
            is_blank = not (last.text or last.commentary or last.usage.output or turn.view.steps)
            return NoAnswer.EMPTY if is_blank else fault
        reply = await self._closing(last)
        if last.is_cut_off and not reply.suppressed:
            return TurnOutcome(reply, Ending("truncated", phrases.CUT_OFF(turn.language)))
        return TurnOutcome(reply)

    async def _fault_in(self, answer: wire.AssistantMessage) -> NoAnswer | None:
        return await in_thread_if_long(_fault_in, _text_of(answer))

    @property
    def _has_answered(self) -> bool:
        """Whether the agent has said enough to end without a closing reply."""
        replies = self._turn.view.replies
        has_sent_answer = self._has_just_sent and not is_progress(replies[-1].text)
        return self._turn.progress.answered or has_sent_answer

    def _stop_if_looping(self) -> None:
        turn, loops = self._turn, self._turn.loops
        if turn.config.settings.agent.stop_loops and (loops.is_flooding or loops.is_repeating):
            cause = phrases.FLOODING if loops.is_flooding else phrases.REPEATING
            turn.control.stop(Ending("looping", cause(turn.language)))

    @contextmanager
    def previewing(self) -> Iterator[None]:
        """Take the preview back if the block fails, since it will never become a reply."""
        try:
            yield
        except Exception:
            self._preview.close()
            raise

    async def _on_message(self, message: wire.AssistantMessage) -> None:
        # pi reports an answer first, and only then that it could not write it to the history.
        is_unsaved = message.failed and ProviderError.read(message.error).is_about_disk
        await self._deliver_held(is_unsaved=is_unsaved)
        turn = self._turn
        turn.usage.add(message.model, message.usage)
        self._last, self._being_retried = message, None
        ms = round((anyio.current_time() - self._asked_at) * 1000)
        tokens = asdict(message.usage)
        await self._live.emit("llm_call", {"model": message.model, "tokens": tokens, "ms": ms})
        self._aborted_text = self._preview.text if message.failed or message.aborted else ""
        if message.failed or message.aborted:
            self._preview.close()
            return
        if message.calls_tool:
            await self._deliver("narration", f"{message.commentary}\n\n{message.text}".strip())
            if not await turn.usage.within_budget(turn.language):
                turn.control.stop(turn.failure(SPENT(turn.language)))

    async def _deliver_held(self, *, is_unsaved: bool = False) -> None:
        """Deliver an answer after which the run has gone on.

        One that the history lacks must not close the turn, or a crash would leave it ``answered``.
        """
        if self._last and self._last.is_answer:
            last, self._last = self._last, None
            if is_unsaved or last.is_cut_off or await self._fault_in(last):
                await self._deliver("narration", f"{last.commentary}\n\n{_text_of(last)}".strip())
            else:
                await self._replies.say(await self._closing(last))

    async def _closing(self, answer: wire.AssistantMessage) -> Reply:
        """Return the closing reply. Its commentary goes ahead of it, unless it is silence."""
        turn = self._turn
        reply = await review(turn, turn.reply("closing", _text_of(answer)))
        if answer.commentary and not reply.suppressed:
            await self._deliver("narration", answer.commentary)
        self._preview.close(reply)
        return reply

    async def _deliver(self, kind: ReplyKind, text: str) -> None:
        if text.strip():
            await self._replies.say(await self._reviewed(kind, text))
        else:
            self._preview.close()

    async def _reviewed(self, kind: ReplyKind, text: str) -> Reply:
        turn = self._turn
        reply = await review(turn, turn.reply(kind, text))
        self._preview.close(reply)
        return reply


def _text_of(answer: wire.AssistantMessage) -> str:
    """Return an answer's text, without the start of a silence token in which it was cut off."""
    token = answer.is_cut_off and _CUT_TOKEN.search(answer.text, len(answer.text) - len(NO_REPLY))
    return answer.text[: token.start()] if token else answer.text


def _fault_in(text: str) -> NoAnswer | None:
    words, has_tool_call = read_answer(text)
    if has_tool_call:
        return NoAnswer.TOOL_AS_TEXT
    return None if words.strip() else NoAnswer.UNFINISHED
