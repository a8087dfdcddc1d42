"""The gateway's part in tool calls: the gate before every tool, and the tools that it runs."""

import logging
from dataclasses import replace

import anyio
from pydantic import ValidationError

from ...core import Address, Reply, TaskFailed, ToolCall
from ...core.text import media_lines
from ..base.errors import TurnAbandoned
from ..base.retry import retry_while_unavailable
from ..media.outgoing import read_for
from ..media.workspace import FileProblem
from ..outbox import Outbox
from ..pi.guard import FILE_TOOLS
from ..pi.interface import AgentSession, ToolAnswer, ToolGate, ToolRequest
from ..pi.tool_specs import DELEGATE, SEND_MEDIA, SEND_MESSAGE, Delegate, SendMedia, SendMessage
from ..plugin_host.hooks import invoke
from . import watchers
from .approvals import Approver
from .delegation import Delegator
from .replies import ReplyWriter
from .review import HELD, is_progress, review
from .state import TurnState

log = logging.getLogger(__name__)

_KEPT = "noted: it is delivered when you finish, so do not repeat it"
_NOBODY_WATCHES = (
    "not sent: nobody follows this turn's progress; put any news in your closing reply"
)


class _ToolError(Exception):
    """Becomes the tool's error result, for the model to read."""


class ToolCallHandler:
    """Serves one turn's tool calls, several at a time. Its writes to the store take turns."""

    def __init__(
        self,
        turn: TurnState,
        session: AgentSession,
        replies: ReplyWriter,
        outbox: Outbox,
        approver: Approver,
        delegator: Delegator,
    ) -> None:
        self._turn = turn
        self._session = session
        self._replies = replies
        self._outbox = outbox
        self._approver = approver
        self._delegator = delegator
        self._in_order = anyio.Lock()

    async def serve(self, request: ToolGate | ToolRequest) -> None:
        """Give pi the answer that it is waiting for. Any failure becomes the tool's error."""
        try:
            if isinstance(request, ToolGate):
                answer = await self._gate(request.call, request.cwd)
            else:
                answer = await self._run(request.call)
        except TurnAbandoned:
            raise
        except (_ToolError, TaskFailed, ValidationError) as error:
            answer = ToolAnswer(error=str(error))
        except Exception as error:
            log.exception("a tool failed")
            answer = ToolAnswer(error=f"{type(error).__name__}: {error}")
        mask, redact = self._turn.config.mask.within, self._turn.config.redact.within
        answer = replace(answer, text=mask(answer.text), error=redact(answer.error))
        await self._session.answer_tool(request, answer)

    async def _gate(self, call: ToolCall, cwd: str) -> ToolAnswer:
        turn = self._turn
        turn.note_last_sent(None)
        if turn.control.ending:
            raise _ToolError("The turn has been stopped.")
        if turn.message.guest and not turn.agent.settings.tools.offer(call.name):
            raise _ToolError("That tool is not for guests.")
        guard = turn.agent.guard
        if call.name in FILE_TOOLS and await anyio.to_thread.run_sync(guard.forbids, call, cwd):
            raise _ToolError(guard.refusal)
        permit = turn.hooks.permit
        if not await retry_while_unavailable(permit, "approve_tool", turn=turn.view, call=call):
            raise _ToolError("The gateway did not allow this call.")
        needs_yes = turn.config.settings.agent.approvals.cover(call.name)
        if needs_yes and (refusal := await self._approver.refusal_of(call, cwd)):
            raise _ToolError(refusal)
        async with self._in_order:
            await self._replies.forbid_rerun()
            await watchers.before_tool(turn, call)
        return ToolAnswer()

    async def _run(self, call: ToolCall) -> ToolAnswer:
        if call.name == SEND_MESSAGE:
            return await self._send(SendMessage.model_validate(call.arguments))
        if call.name == SEND_MEDIA:
            return await self._send_media(SendMedia.model_validate(call.arguments))
        if call.name == DELEGATE:
            return await self._delegator.delegate(Delegate.model_validate(call.arguments))
        tool = self._turn.config.tools[call.name]
        arguments = tool.arguments.model_validate(call.arguments)
        return ToolAnswer(str(await invoke(tool.run, self._turn.view, arguments)))

    async def _send(self, request: SendMessage) -> ToolAnswer:
        turn, to = self._turn, self._destination(request.to)
        async with self._in_order:
            reply = await review(turn, Reply("sent", request.text, to))
            delivery = await self._replies.say(reply)
        if reply.suppressed == "empty":
            raise _ToolError("failed: the text is empty")
        if reply.suppressed == HELD or (self._replies.keeps(reply) and not reply.suppressed):
            turn.note_last_sent(reply)
            dropped = is_progress(reply.text) and not request.final
            return ToolAnswer(_NOBODY_WATCHES if dropped else _KEPT, final=request.final)
        if reply.suppressed:
            return ToolAnswer(f"not sent ({reply.suppressed})", final=request.final)
        state = await delivery.receipt() if delivery else "delivered"
        if delivery and state == "failed":
            turn.note_undeliverable(reply)
            raise _ToolError(f"failed: {delivery.error}")
        turn.note_last_sent(next(r for r in reversed(turn.view.replies) if r.kind == "sent"))
        return ToolAnswer(state, final=request.final)

    async def _send_media(self, request: SendMedia) -> ToolAnswer:
        turn, to = self._turn, self._destination(request.to)
        try:
            await read_for(to, request.path, turn.config, turn.agent.guard, "en")
        except FileProblem as problem:
            raise _ToolError(f"failed: {problem}") from None
        text = f"{media_lines.PREFIX}{request.path}\n{request.caption}".strip()
        return await self._send(SendMessage(text=text, to=request.to, final=False))

    def _destination(self, written: str) -> Address:
        here = self._turn.message.address
        if written in ("", str(here)):
            return here
        allowed = self._turn.agent.settings.send_to
        if written not in allowed:
            others = f" or use one of: {', '.join(allowed)}" if allowed else ""
            raise _ToolError(f"failed: that chat is not in agent.sendTo; omit `to`{others}")
        to = Address.parse(written)
        if not self._outbox.reaches(to):
            raise _ToolError(f"failed: the channel {to.origin} is not enabled")
        return to
