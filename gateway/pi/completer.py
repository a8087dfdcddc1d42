"""The worker that completions run in: made by the first call, and closed when it has been idle."""

import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import anyio

from ...core import wire
from ...core.provider_errors import ProviderError
from ..base.errors import explain
from .errors import AgentLost, AgentRefused, CallFailed, ModelFailed
from .interface import CompletionCall
from .launch import LaunchSpec
from .pool import Pool
from .worker import Worker

log = logging.getLogger(__name__)

_PREFIX = "gateway:"
_CANCEL_SECONDS = 1


@dataclass
class _Call:
    on_text: Callable[[str], None] | None
    joiner: wire.DeltaJoiner = field(default_factory=wire.DeltaJoiner)
    outcome: wire.AssistantMessage | CallFailed | None = None
    has_hung: bool = False
    ended: anyio.Event = field(default_factory=anyio.Event)

    def end(self, outcome: wire.AssistantMessage | CallFailed) -> None:
        self.outcome = outcome
        self.ended.set()


class Completer:
    """One worker that makes many plain model calls side by side.

    It ends when it has had no call for ``idle_seconds``, and is never started again. When it ends
    for any reason, every call in flight fails.
    """

    def __init__(self, pool: Pool, launch: LaunchSpec, idle_seconds: float) -> None:
        self._pool = pool
        self._launch = launch
        self._gone = self._is_retired = False
        self._worker: Worker | None = None
        self._idle_seconds = idle_seconds
        self._ready = anyio.Event()
        self._life = anyio.CancelScope()
        self._calls: dict[int, _Call] = {}
        self._ids = count(1)
        self._cause = "pi has ended"

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker and not self._gone else None

    @property
    def is_busy(self) -> bool:
        return bool(self._calls)

    def serves(self, launch: LaunchSpec) -> bool:
        """Return whether it still takes calls, and was started with this spec."""
        return not (self._gone or self._is_retired) and self._launch == launch

    def retire(self) -> None:
        """End as soon as the calls in flight have."""
        self._is_retired, self._idle_seconds = True, 0
        self._reset_idle_timer()

    async def run(self) -> None:
        """Get a worker, and pass its answers on until it ends."""
        try:
            async with self._pool.without_history(self._launch) as worker:
                with self._life:
                    log.info("completions run in pi %s", worker.pid)
                    worker.on_retire = self.retire
                    self._worker = worker
                    self._ready.set()
                    await self._read(worker)
                self._close()  # Before the worker is closed, so that new calls go to another.
        except (AgentLost, AgentRefused, OSError) as error:
            self._cause = explain(error)
            log.error("completions: %s", self._cause)
        finally:
            self._close()

    def _close(self) -> None:
        self._gone = True
        self._ready.set()
        for call in self._calls.values():
            call.end(call.outcome or CallFailed(self._cause))

    def _reset_idle_timer(self) -> None:
        self._life.deadline = math.inf if self._calls else anyio.current_time() + self._idle_seconds

    async def complete(self, asked: CompletionCall) -> wire.AssistantMessage:
        """Make one model call. Raises CallFailed, or ModelFailed if the provider hangs."""
        prompt = asked.prompt
        self._calls[id := next(self._ids)] = call = _Call(asked.on_text)
        self._reset_idle_timer()
        try:
            await self._ready.wait()
            try:
                await self._command(
                    id=id,
                    system=prompt.system,
                    text=prompt.text,
                    model=prompt.model,
                    maxTokens=prompt.max_tokens,
                    streams=bool(asked.on_text),
                    quietSeconds=asked.quiet_seconds,
                )
                await call.ended.wait()
            finally:
                with anyio.CancelScope(shield=True):
                    await self._settle(id, call, asked)
        finally:
            del self._calls[id]
            self._reset_idle_timer()
        if call.has_hung:
            raise ModelFailed(ProviderError.hang(asked.quiet_seconds or 0))
        if isinstance(call.outcome, wire.AssistantMessage):
            return call.outcome
        raise call.outcome or CallFailed(self._cause)

    async def _settle(self, id: int, call: _Call, asked: CompletionCall) -> None:
        """Stop the model if it is still at work, and report what it has cost."""
        if not call.outcome:
            call.on_text = None
            with suppress(CallFailed), anyio.move_on_after(_CANCEL_SECONDS):
                await self._command(id=id, cancel=True)
                await call.ended.wait()
        if asked.on_usage and isinstance(call.outcome, wire.AssistantMessage):
            await asked.on_usage(call.outcome.model, call.outcome.usage)

    async def _command(self, **request: object) -> None:
        if self._gone or not self._worker:
            raise CallFailed(self._cause)
        try:
            # Half a line would garble the next caller's. The worker limits the wait itself.
            with anyio.CancelScope(shield=True):
                await self._worker.send(
                    "prompt", message=f"/gateway-complete {json.dumps(request)}"
                )
        except AgentLost as error:
            self._life.cancel()
            raise CallFailed(str(error)) from None

    async def _read(self, worker: Worker) -> None:
        while True:
            match worker.poll():
                case None:
                    await worker.listen()
                case wire.Dialog() as dialog:
                    await worker.answer(dialog.id)
                case wire.Response(error=str(error)):
                    raise AgentRefused(error)
                case wire.Notice(text) if text.startswith(_PREFIX):
                    with suppress(ValueError):
                        self._take(json.loads(text.removeprefix(_PREFIX)))

    def _take(self, payload: wire.Json) -> None:
        if (call := self._calls.get(payload.get("id", 0))) is None or call.outcome:
            return
        if "delta" in payload and call.on_text:
            try:
                call.on_text(call.joiner.feed(payload["delta"]))
            except Exception:
                log.exception("a plugin failed on a streamed completion")
                call.on_text = None
        elif "message" in payload:
            call.has_hung = payload.get("hasHung", False)
            call.end(wire.assistant_message(payload["message"]))
        elif "error" in payload:
            call.end(CallFailed(payload["error"], lasting=payload.get("lasting", False)))
