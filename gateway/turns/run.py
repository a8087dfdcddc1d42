"""One prompt on one worker, followed until pi has settled.

A steering message joins the run but stays a turn of its own: when pi takes it up, the turn before
it ends, and what the model says from then on belongs to the newcomer.
"""

import logging
import time
from dataclasses import asdict, dataclass, replace

import anyio
from anyio.abc import TaskGroup

from ...core import Message, Reply, wire
from ...core.events import ToolDone, ToolUse
from ...core.messages import ReplyKind
from ...core.routing import with_header
from ..base.errors import sole_cause
from ..base.logs import turn_became
from ..pi.tool_specs import SENDING_TOOLS
from ..pi.worker import PiRefused, Worker
from ..usage.tracker import SPENT
from . import notes, phrases
from .asking import answer_dialog
from .endings import failure, stopped
from .lane import Lane
from .preview import Preview
from .tools import ToolDesk, is_ours
from .turn import ActiveTurn
from .watchdog import Watchdog

log = logging.getLogger(__name__)


@dataclass
class _Steer:
    turn: ActiveTurn
    text: str
    request: str
    disposition: str | None = None


@dataclass(frozen=True, slots=True)
class Conclusion:
    """How the run left its last turn."""

    closing: Reply | None = None
    error: str | None = None
    aborted: bool = False


class AgentRun:
    def __init__(self, lane: Lane, turn: ActiveTurn, worker: Worker) -> None:
        self._lane = lane
        self._worker = worker
        self._watchdog = Watchdog(worker, turn.setup.settings.agent)
        self._listening = anyio.CancelScope()
        self._prompt = ""
        self.accepted = False
        self._asked_at = anyio.current_time()
        self._settled = False
        self._has_served = False
        self._abort: str | None = None
        self._aborted = False
        self._steer: _Steer | None = None
        self._adopt(turn)

    def _adopt(self, turn: ActiveTurn) -> None:
        self.turn, turn.worker = turn, self._worker
        turn.view = replace(turn.view, prompted_at=turn.view.prompted_at or time.time())
        self._preview = Preview(turn)
        self._desk = ToolDesk(turn)
        # Held until pi moves on, so that it can usually share one write with the outcome.
        self._last: wire.AssistantMessage | None = None
        turn.on_change = lambda: self._listening.cancel()

    async def follow(self, message: Message) -> Conclusion:
        """Raises WorkerLost or PiRefused."""
        turn = self.turn
        turn.told = (
            () if message.background else await notes.waiting(turn.runtime.store, message.address)
        )
        self._prompt = await self._send_prompt(message, with_header(message, turn.told))
        await self.turn.display.emit_state("started")
        try:
            async with anyio.create_task_group() as tools:
                while not self._finished():
                    await self._step(tools)
                if self._has_served:  # Cancelling even an empty group is slow.
                    tools.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            self._preview.close()
            raise sole_cause(group) from None
        if self._steer:
            await self._worker.request("clear_queue")  # It was not taken up, and runs next.
        return await self._conclude()

    def _finished(self) -> bool:
        # A steering message that came just too late starts a run of its own.
        late = self._steer is not None and self._steer.disposition in (None, "started")
        return self._settled and not late and not self._abort

    async def _step(self, tools: TaskGroup) -> None:
        if event := self._worker.poll():
            await self._handle(event, tools)
        elif self._must_abort():
            await self._send_abort()
        elif newcomer := self._next_steering():
            text = with_header(newcomer.message)
            request = await self._send_prompt(newcomer.message, text, streamingBehavior="steer")
            self._steer = _Steer(newcomer, text, request)
        else:
            if self.turn.stopping:
                self._watchdog.expect_stop()
            with anyio.CancelScope(deadline=self._watchdog.deadline) as self._listening:
                await self._worker.listen()
            await self._watchdog.check(self.turn.view.language)

    def _must_abort(self) -> bool:
        # An abort that overtakes a prompt's response is lost.
        in_flight = not self.accepted or (self._steer and self._steer.disposition is None)
        return bool(self.turn.stopping) and not in_flight and self._abort is None

    async def _send_abort(self) -> None:
        if self._steer and self._steer.disposition == "queued":
            await self._worker.send("clear_queue")
        self._abort = await self._worker.send("abort")

    def _next_steering(self) -> ActiveTurn | None:
        if not self.accepted or self._settled or self._steer or self.turn.stopping:
            return None
        first = self._lane.waiting[0] if self._lane.waiting else None
        if first not in self._lane.steering:
            return None
        self._lane.steering.discard(first)
        return first

    async def _send_prompt(self, message: Message, text: str, **options: str) -> str:
        images = [
            {"type": "image", "data": i.data, "mimeType": i.mime_type} for i in message.images
        ]
        return await self._worker.send("prompt", message=text, images=images, **options)

    async def _handle(self, event: wire.PiEvent, tools: TaskGroup) -> None:
        self._watchdog.saw(event)
        self._has_served |= isinstance(event, wire.Dialog)
        turn = self.turn
        match event:
            case wire.Response():
                self._on_response(event)
            case wire.Dialog() if is_ours(event) and self.accepted:
                tools.start_soon(self._serve, self._desk, event)
            case wire.Dialog() if turn.message.interactive and not is_ours(event):
                tools.start_soon(self._relay, turn, event)
            case wire.Dialog():
                log.info("cancelled a pi extension's dialog: %r", event.title)
                await self._worker.answer(event)
            case _ if not self.accepted:
                pass  # Left over from before this prompt.
            case wire.TextDelta(text):
                await self._deliver_held()
                await self._preview.extend(text)
            case wire.AssistantMessage():
                await self._on_assistant(event)
            case wire.UserMessage(text) if self._steer and self._steer.text.strip() in text:
                await self._hand_over(self._steer.turn)
            case wire.ModelCall():
                self._asked_at = anyio.current_time()
                await turn.display.emit("llm_call", {"model": self._worker.model})
            case wire.ToolStart(call_id, name, arguments):
                turn.view = replace(turn.view, steps=turn.view.steps + 1)
                label = phrases.tool_label(name)(turn.view.language, name=name)
                facts = {"tool_id": call_id, "name": name, "label": label, "arguments": arguments}
                await turn.display.emit("tool_selection", facts)
                turn.display.show(ToolUse(name, label))
            case wire.ToolEnd(_, name, failed):
                if name not in SENDING_TOOLS or failed:
                    turn.view = replace(turn.view, last_sent=None)
                turn.display.show(ToolDone(name, failed))
            case wire.Retry(attempt, attempts, seconds, error):
                self._last = None
                facts = {"failure": error, "attempt": attempt, "attempts": attempts}
                await turn.display.emit(
                    "reflection", facts | {"recovery": f"retry in {seconds:g} s"}
                )
            case wire.CompactionStart(overflow=False):
                await self._deliver_held()  # The answer is ready, and compacting takes a while.
            case wire.CompactionEnd(will_retry, usage):
                turn.spend(self._worker.model, usage)
                if will_retry:
                    self._last = None
                    self._preview.close()
            case wire.Settled(aborted):
                self._settled, self._aborted = True, aborted

    def _on_response(self, response: wire.Response) -> None:
        disposition = response.data.get("disposition")
        if response.id == self._prompt:
            if response.error:
                raise PiRefused(response.error)
            self.accepted = True
            self._settled = disposition == "handled"  # An extension took it; no event follows.
        elif response.id == self._abort:
            self._abort = ""
        elif self._steer and response.id == self._steer.request:
            self._steer.disposition = disposition or "refused"

    async def _on_assistant(self, message: wire.AssistantMessage) -> None:
        await self._deliver_held()
        turn = self.turn
        turn.spend(message.model, message.usage)
        self._last = message
        ms = round((anyio.current_time() - self._asked_at) * 1000)
        tokens = asdict(message.usage)
        await turn.display.emit("llm_call", {"model": message.model, "tokens": tokens, "ms": ms})
        if message.stop_reason in ("error", "aborted"):
            self._preview.close()
        elif message.stop_reason == "toolUse":
            await self._deliver("narration", message.text)
            if not await turn.within_budget():
                turn.stop(failure(turn, SPENT(turn.view.language)))

    async def _deliver_held(self) -> None:
        if self._last and self._last.stop_reason in ("stop", "length"):
            last, self._last = self._last, None
            await self._deliver("closing", last.text)

    async def _deliver(self, kind: ReplyKind, text: str) -> None:
        if not text.strip():
            self._preview.close()
            return
        reply = await self.turn.review(self.turn.reply(kind, text))
        self._preview.close(reply)
        await self.turn.say(reply)

    async def _serve(self, desk: ToolDesk, dialog: wire.Dialog) -> None:
        await self._worker.answer(dialog, value=await desk.serve(dialog))

    async def _relay(self, turn: ActiveTurn, dialog: wire.Dialog) -> None:
        with self._watchdog.excused(dialog.id):
            await self._worker.answer(dialog, **await answer_dialog(turn, dialog))

    async def _conclude(self) -> Conclusion:
        turn, last = self.turn, self._last
        reason = last.stop_reason if last else None
        complete = reason in ("stop", "length") or turn.progress.answered
        if not complete and (self._aborted or reason == "aborted" or turn.stopping):
            self._preview.close()
            return Conclusion(aborted=True)
        if last and reason == "error":
            return Conclusion(error=last.error or "the model's provider reported an error")
        text = last.text if last and reason != "toolUse" else ""
        spoke = any(each.kind != "notice" for each in turn.view.replies)
        if reason in ("stop", "length") and not text.strip() and not spoke:
            return Conclusion(error=phrases.EMPTY_REPLY(turn.view.language))
        closing = await turn.review(turn.reply("closing", text))
        self._preview.close(closing)
        return Conclusion(closing)

    async def _hand_over(self, newcomer: ActiveTurn) -> None:
        self._steer, self._settled, self._aborted = None, False, False
        previous = self.turn
        await finish_with(previous, await self._conclude())
        self._lane.take(newcomer)
        turn_became(newcomer.message.id)
        await newcomer.begin(previous.conversation)
        newcomer.prompted = newcomer.message
        self._adopt(newcomer)
        if previous.stopping:
            newcomer.stop(previous.stopping)
        # Its text is in the history already, so a crash may not make it run again unasked.
        await newcomer.advance(replace(newcomer.progress, started_tool=True))


async def finish_with(turn: ActiveTurn, conclusion: Conclusion) -> None:
    if conclusion.closing:
        await turn.finish(conclusion.closing)
    elif conclusion.error:
        await turn.finish(ending=failure(turn, conclusion.error))
    else:
        await turn.finish(ending=turn.stopping or stopped(turn))
