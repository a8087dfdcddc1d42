"""Telling a hung pi from honest long work."""

import math

import anyio

from ...core import wire
from .errors import AgentLost, AgentSilent
from .worker import Worker

_STOP_SECONDS = 3
_LATE_SECONDS = 0.5
# pi reports nothing while it writes a summary of the history.
_SUMMARY_PATIENCE = 5


class Watchdog:
    """Decides when a run has been quiet for too long.

    A model that is quiet for ``quiet_seconds`` has hung, or for five times that during a summary.
    A tool, a dialog or an extension's command may be quiet for ``tool_seconds``, as long as pi
    answers a probe every ``quiet_seconds``. When a shared host or the daemon stalls and recovers,
    the time starts again.
    """

    def __init__(self, worker: Worker, quiet_seconds: float, tool_seconds: float) -> None:
        self._worker = worker
        self._usual_seconds = quiet_seconds
        self._tool_seconds = max(tool_seconds, quiet_seconds)
        self.reset()

    def reset(self, patience: int = 1, *, is_command: bool = False) -> None:
        """Start watching a new run, in which the model may be quiet so many times as long."""
        self._quiet_seconds = self._usual_seconds * patience
        self._is_command = is_command
        self._is_asking = self._is_summarising = False
        self._working: set[str] = set()
        self._active_at = anyio.current_time()
        self._is_probing = False
        self._probed_at = 0.0
        self._heard = self._worker.last_heard
        self._stop_by = math.inf

    @property
    def deadline(self) -> float:
        """When to call ``check`` if nothing is heard before."""
        if self._stop_by < math.inf:
            return self._stop_by
        patience = _SUMMARY_PATIENCE if self._is_summarising else 1
        return max(self._active_at, self._probed_at) + self._quiet_seconds * patience

    @property
    def is_asking_model(self) -> bool:
        return (self._is_asking or self._is_summarising) and not self._working

    def expect_stop(self) -> None:
        """Give the run three more seconds to end."""
        self._stop_by = min(self._stop_by, anyio.current_time() + _STOP_SECONDS)

    def work_began(self, id: str) -> None:
        """Let pi be quiet, as it may be while a tool runs, until ``work_ended``."""
        self._working.add(id)

    def work_ended(self, id: str) -> None:
        self._working.discard(id)
        self._active_at = max(self._active_at, anyio.current_time())

    def saw(self, event: wire.PiEvent) -> None:
        match event:
            case wire.ModelCall() | wire.AssistantMessage():
                self._is_asking = isinstance(event, wire.ModelCall)
            case wire.ToolStart(call_id):
                self.work_began(call_id)
            case wire.ToolEnd(call_id):
                self.work_ended(call_id)
            case wire.CompactionStart() | wire.CompactionEnd():
                self._is_summarising = isinstance(event, wire.CompactionStart)
                self._active_at = max(self._active_at, anyio.current_time())
            case wire.Retry(seconds=seconds):
                self._active_at = anyio.current_time() + seconds

    async def check(self) -> None:
        """Call after every wait for pi. Raises AgentLost when it is time to give up."""
        if (late := anyio.current_time() - self.deadline) >= 0:
            resumed = await self._worker.held_up_until()
            if late > _LATE_SECONDS:  # The daemon itself stood still, and pi may be waiting for it.
                resumed = anyio.current_time()
            self._active_at = max(self._active_at, resumed)
            self._stop_by = max(self._stop_by, resumed + _STOP_SECONDS)
        now = anyio.current_time()
        if now >= self._stop_by:
            raise AgentLost("pi did not stop when asked to")
        if self._worker.last_heard != self._heard:
            self._heard = self._worker.last_heard
            # The answer to a probe shows that pi is alive, not that the tool is getting anywhere.
            if not self._is_probing:
                self._active_at = max(self._active_at, now)
            self._is_probing = False
        elif now >= self.deadline:
            quiet = now - self._active_at
            is_working = self._working or (self._is_command and not self.is_asking_model)
            if self._is_probing or not is_working or quiet >= self._tool_seconds:
                raise AgentSilent(round(quiet, 1))
            self._is_probing, self._probed_at = True, now
            await self._worker.send("get_state")
