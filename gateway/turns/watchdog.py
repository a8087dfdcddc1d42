"""Telling a hung pi from honest long work."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from ...core import Language, wire
from ...core.config.schema import AgentSettings
from ..pi.worker import Worker, WorkerLost
from . import phrases

_STOP_SECONDS = 3


class Watchdog:
    """A model that is quiet for too long has hung. A tool may be quiet as long as pi is alive."""

    def __init__(self, worker: Worker, agent: AgentSettings) -> None:
        self._worker = worker
        self._patience = agent.timeout_ms / 1000
        self._tool_patience = max(agent.tool_timeout_ms / 1000, self._patience)
        self._working: set[str] = set()
        self._active_at = anyio.current_time()
        self._probe: str | None = None
        self._probed_at = 0.0
        self._heard = worker.last_heard
        self._stop_by = math.inf

    @property
    def deadline(self) -> float:
        """When to call ``check`` if nothing is heard before."""
        quiet_since = max(self._active_at, self._probed_at)
        return min(quiet_since + self._patience, self._stop_by)

    def expect_stop(self) -> None:
        self._stop_by = min(self._stop_by, anyio.current_time() + _STOP_SECONDS)

    @contextmanager
    def excused(self, reason: str) -> Iterator[None]:
        """pi may be quiet meanwhile, as it may while a tool runs."""
        self._working.add(reason)
        try:
            yield
        finally:
            self._working.discard(reason)
            self._active_at = anyio.current_time()

    def saw(self, event: wire.PiEvent) -> None:
        match event:
            case wire.ToolStart(call_id):
                self._working.add(call_id)
            case wire.ToolEnd(call_id):
                self._working.discard(call_id)
            case wire.CompactionStart():
                self._working.add("compaction")
            case wire.CompactionEnd():
                self._working.discard("compaction")
            case wire.Retry(seconds=seconds):
                self._active_at = anyio.current_time() + seconds

    async def check(self, language: Language) -> None:
        """Call after every wait. Raises WorkerLost when it is time to give up."""
        now = anyio.current_time()
        if now >= self._stop_by:
            raise WorkerLost("pi did not stop when asked to")
        if self._worker.last_heard != self._heard:
            self._heard = self._worker.last_heard
            # The answer to a probe shows that pi is alive, not that the tool is getting anywhere.
            if not self._probe:
                self._active_at = max(self._active_at, now)
            self._probe = None
        elif now >= self.deadline:
            quiet = now - self._active_at
            if self._probe or not self._working or quiet >= self._tool_patience:
                raise WorkerLost(phrases.NO_ACTIVITY(language, seconds=round(quiet, 1)))
            self._probe, self._probed_at = await self._worker.send("get_state"), now
