"""The gateway's side of its pi extension: the gate before every tool, and its own tools."""

import json
import logging
from dataclasses import replace

import anyio
from pydantic import ValidationError

from ...core import Address, Reply, TaskFailed, ToolCall
from ...core.messages import well_formed
from ...core.text import media_lines
from ...core.wire import Dialog, Json
from ..media.outgoing import read_for
from ..media.workspace import FileProblem
from ..pi.guard import FILE_TOOLS
from ..pi.tool_specs import DELEGATE, SEND_MEDIA, SEND_MESSAGE, Delegate, SendMedia, SendMessage
from ..plugin_host.hooks import invoke
from ..store import retry_while_unavailable
from .asking import refusal_of
from .delegation import Delegator
from .review import HELD, is_progress
from .turn import ActiveTurn

log = logging.getLogger(__name__)

_PREFIX = "gateway:"
_KEPT = "noted: it is delivered when you finish, so do not repeat it"
_NOBODY_WATCHES = (
    "not sent: nobody follows this turn's progress; put any news in your closing reply"
)


class _ToolError(Exception):
    """Becomes the tool's error result, for the model to read."""


def is_ours(dialog: Dialog) -> bool:
    return dialog.method == "input" and dialog.title.startswith(_PREFIX)


class ToolDesk:
    """Serves one turn's tool calls."""

    def __init__(self, turn: ActiveTurn) -> None:
        self._turn = turn
        self._delegator = Delegator(turn)
        self._in_order = anyio.Lock()

    async def serve(self, dialog: Dialog) -> str:
        """The JSON answer that the extension is waiting for."""
        try:
            request = json.loads(dialog.fields["placeholder"])
            # Lone surrogates hide in the JSON as escapes, and appear only once it is parsed.
            arguments = json.loads(well_formed(json.dumps(request["input"], ensure_ascii=False)))
            call = ToolCall(request["name"], arguments)
            if dialog.title == f"{_PREFIX}gate":
                answer = await self._gate(call, request["cwd"])
            elif call.name == SEND_MESSAGE:
                answer = await self._send(SendMessage.model_validate(call.arguments))
            elif call.name == DELEGATE:
                answer = await self._delegator.delegate(Delegate.model_validate(call.arguments))
            elif call.name == SEND_MEDIA:
                answer = await self._send_media(SendMedia.model_validate(call.arguments))
            else:
                answer = await self._run(call)
        except (_ToolError, TaskFailed, ValidationError) as error:
            answer = {"error": str(error)}
        except (Exception, SystemExit) as error:
            log.exception("a tool failed")
            answer = {"error": f"{type(error).__name__}: {error}"}
        return json.dumps(self._turn.setup.redact.within(answer))

    async def _gate(self, call: ToolCall, cwd: str) -> Json:
        turn = self._turn
        turn.view = replace(turn.view, last_sent=None)
        guard = turn.persona.guard
        if call.name in FILE_TOOLS and await anyio.to_thread.run_sync(guard.forbids, call, cwd):
            raise _ToolError("That path takes in the gateway's own files, which are off limits.")
        if not await retry_while_unavailable(
            turn.hooks.permit, "approve_tool", turn=turn.view, call=call
        ):
            raise _ToolError("The gateway did not allow this call.")
        needs_yes = turn.setup.settings.agent.approvals.cover(call.name)
        if needs_yes and (refusal := await refusal_of(turn, call)):
            raise _ToolError(refusal)
        async with self._in_order:
            await turn.advance(replace(turn.progress, started_tool=True, answered=False))
        return {}

    async def _send(self, request: SendMessage) -> Json:
        turn = self._turn
        to = self._destination(request.to)
        async with self._in_order:
            reply = await turn.review(Reply("sent", request.text, to))
            delivery = await turn.say(reply)
        if reply.suppressed == "empty":
            raise _ToolError("failed: the text is empty")
        if reply.suppressed == HELD:
            turn.view = replace(turn.view, last_sent=reply)
            dropped = is_progress(reply.text) and not request.final
            return {"text": _NOBODY_WATCHES if dropped else _KEPT, "final": request.final}
        if reply.suppressed:
            return {"text": f"not sent ({reply.suppressed})", "final": request.final}
        state = await delivery.receipt() if delivery else "delivered"
        if delivery and state == "failed":
            failed = reply.suppress("undeliverable")
            replies = tuple(failed if each is reply else each for each in turn.view.replies)
            turn.view = replace(turn.view, replies=replies)
            raise _ToolError(f"failed: {delivery.error}")
        turn.view = replace(
            turn.view,
            last_sent=next(each for each in reversed(turn.view.replies) if each.kind == "sent"),
        )
        return {"text": state, "final": request.final}

    async def _send_media(self, request: SendMedia) -> Json:
        try:
            await read_for(
                self._destination(request.to),
                request.path,
                self._turn.setup,
                self._turn.persona.guard,
                "en",
            )
        except FileProblem as problem:
            raise _ToolError(f"failed: {problem}") from None
        text = f"{media_lines.PREFIX}{request.path}\n{request.caption}".strip()
        return await self._send(SendMessage(text=text, to=request.to, final=False))

    def _destination(self, written: str) -> Address:
        here = self._turn.message.address
        if written in ("", str(here)):
            return here
        allowed = self._turn.setup.settings.agent.send_to
        if written not in allowed:
            others = f" or use one of: {', '.join(allowed)}" if allowed else ""
            raise _ToolError(f"failed: that chat is not in agent.sendTo; omit `to`{others}")
        to = Address.parse(written)
        if not self._turn.runtime.outbox.reaches(to):
            raise _ToolError(f"failed: the channel {to.origin} is not enabled")
        return to

    async def _run(self, call: ToolCall) -> Json:
        tool = self._turn.setup.tools[call.name]
        arguments = tool.arguments.model_validate(call.arguments)
        return {"text": str(await invoke(tool.run, self._turn.view, arguments))}
