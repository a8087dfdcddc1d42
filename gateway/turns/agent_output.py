"""Turning what the agent writes during one run into previews, statuses and replies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import anyio

from ...core import Reply, wire
from ...core.events import ToolDone, ToolUse
from ...core.messages import ReplyKind
from ...core.run_state import RunEnded
from ..pi.errors import AgentError, EmptyReply, model_error
from ..pi.interface import AgentOutput
from ..pi.tool_specs import SENDING_TOOLS
from ..usage.tracker import SPENT
from . import phrases
from .live.output import LiveOutput
from .live.preview import Preview
from .replies import ReplyWriter
from .review import review
from .state import TurnState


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
        self._asked_at = anyio.current_time()

    async def handle(self, event: AgentOutput) -> None:
        turn, live = self._turn, self._live
        match event:
            case wire.TextDelta(text):
                await self._deliver_held()
                await self._preview.extend(text)
            case wire.AssistantMessage():
                await self._on_message(event)
            case wire.ModelCall():
                self._asked_at = anyio.current_time()
                await live.emit("llm_call", {"model": self._model})
            case wire.ToolStart(call_id, name, arguments):
                turn.note_step()
                label = phrases.tool_label(name)(turn.language, name=name)
                facts = {"tool_id": call_id, "name": name, "label": label, "arguments": arguments}
                await live.emit("tool_selection", facts)
                live.show(ToolUse(name, label))
            case wire.ToolEnd(_, name, failed):
                if name not in SENDING_TOOLS or failed:
                    turn.note_last_sent(None)
                live.show(ToolDone(name, failed))
            case wire.Retry(attempt, attempts, seconds, error):
                self._last = None
                facts = {"failure": error, "attempt": attempt, "attempts": attempts}
                await live.emit("reflection", facts | {"recovery": f"retry in {seconds:g} s"})
            case wire.CompactionStart(overflow=False):
                await self._deliver_held()  # The answer is ready, and compacting takes a while.
            case wire.CompactionEnd(will_retry, usage):
                turn.usage.add(self._model, usage)
                if will_retry:
                    self._last = None
                    self._preview.close()

    async def conclude(self, ended: RunEnded) -> Reply | AgentError | None:
        """Return the closing reply, or the model's failure, or None if the run was aborted."""
        turn, last = self._turn, self._last
        has_answer = last is not None and last.is_answer
        was_aborted = ended.aborted or (last and last.aborted) or turn.control.ending
        if was_aborted and not (has_answer or turn.progress.answered):
            self._preview.close()
            return None
        if last and last.failed:
            return model_error(last)
        text = last.text if last and not last.calls_tool else ""
        spoke = any(each.kind != "notice" for each in turn.view.replies)
        if has_answer and not text.strip() and not spoke:
            return EmptyReply()
        return await self._reviewed("closing", text)

    @contextmanager
    def previewing(self) -> Iterator[None]:
        """Take the preview back if the block fails, since it will never become a reply."""
        try:
            yield
        except Exception:
            self._preview.close()
            raise

    async def _on_message(self, message: wire.AssistantMessage) -> None:
        await self._deliver_held()
        turn = self._turn
        turn.usage.add(message.model, message.usage)
        self._last = message
        ms = round((anyio.current_time() - self._asked_at) * 1000)
        tokens = asdict(message.usage)
        await self._live.emit("llm_call", {"model": message.model, "tokens": tokens, "ms": ms})
        if message.failed or message.aborted:
            self._preview.close()
        elif message.calls_tool:
            await self._deliver("narration", message.text)
            if not await turn.usage.within_budget(turn.language):
                turn.control.stop(turn.failure(SPENT(turn.language)))

    async def _deliver_held(self) -> None:
        if self._last and self._last.is_answer:
            last, self._last = self._last, None
            await self._deliver("closing", last.text)

    async def _deliver(self, kind: ReplyKind, text: str) -> None:
        if text.strip():
            await self._replies.say(await self._reviewed(kind, text))
        else:
            self._preview.close()

    async def _reviewed(self, kind: ReplyKind, text: str) -> Reply:
        turn = self._turn
        reply = await review(turn.hooks, turn.view, turn.reply(kind, text))
        self._preview.close(reply)
        return reply
