"""Keeping each history's session live between its turns, and a process warm for the next one."""

import logging
import math
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from anyio.abc import TaskGroup

from ...core.config.schema import PoolSettings
from ..base.tasks import StoppableTask, backoff
from ..base.time_limit import move_on_after_awake
from .errors import AgentError, AgentLost, NotShareable, StartFailed
from .launch import LaunchSpec
from .process_worker import ProcessWorker
from .processes import Processes
from .worker import REQUEST_SECONDS, Worker

log = logging.getLogger(__name__)

# The idle sessions may weigh this much together. A plain one with a short history weighs 1.
_MAX_IDLE_WEIGHT = 256
_MCP_WEIGHT = 16
_HISTORY_BYTES_PER_WEIGHT = 2**19
_STABLE_SECONDS = 30


class _Idle(NamedTuple):
    history: Path
    since: float
    weight: int
    listener: StoppableTask | None
    """Reads from a process of its own. A shared host is read all the time."""


class Pool:
    """Lends workers out, and keeps those that come back until they are too old or too many.

    A history's earlier worker is closed before another is lent for it, so that two never write to
    one file.
    """

    def __init__(self, tasks: TaskGroup, processes: Processes) -> None:
        self.default_model: str | None = None
        """What pi last chose when it was not told."""
        self._tasks = tasks
        self._processes = processes
        self._idle_seconds = 0.0
        self._launches: set[LaunchSpec] = set()
        self._first: LaunchSpec | None = None
        self._lent: set[Worker] = set()
        self._idle: dict[Worker, _Idle] = {}
        """The oldest first."""
        self._idle_weight = 0
        self._by_history: dict[Path, Worker] = {}
        """The workers that are idle, or are being closed."""
        self._timer = anyio.CancelScope()
        tasks.start_soon(self._expire_when_due)
        tasks.start_soon(self._keep_warm)

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        """Keep the first launch warm. Workers of any unlisted one are ended after their turn."""
        self._idle_seconds = settings.idle_timeout_ms / 1000
        self._launches, self._first = set(launches), launches[0]
        self._processes.configure(settings, launches)
        for worker in [each for each in self._idle if not self._may_keep(each)]:
            self._close_soon(worker)
        self._timer.cancel()

    async def acquire(self, launch: LaunchSpec, history: Path, *, own_process: bool) -> Worker:
        """Lend the history's live worker if it fits, or else a new one. Raises AgentLost."""
        self._processes.leave_lost_workspace(launch.workspace)
        worker = self._by_history.get(history)
        if worker in self._idle and (worker.launch, worker.has_process) == (launch, own_process):
            listener = self._end_idling(worker).listener
            del self._by_history[history]
            if listener:
                with anyio.CancelScope(shield=True):
                    await listener.stop()
        else:
            await self.forget(history)
            worker = await self._new_worker(launch, own_process=own_process)
        self._lent.add(worker)
        return worker

    async def release(self, worker: Worker, *, is_idle: bool) -> None:
        """Take a worker back. Unless it is kept live, it can write no more when this returns."""
        self._lent.discard(worker)
        self._note_default(worker)
        history = worker.history
        if not (is_idle and history and self._may_keep(worker)) or history in self._by_history:
            await self._close(worker)
            return
        weight = _MCP_WEIGHT if worker.has_mcp else 1
        weight += worker.history_size // _HISTORY_BYTES_PER_WEIGHT
        listener = StoppableTask(self._tasks, worker.keep_listening) if worker.has_process else None
        self._idle[worker] = idle = _Idle(history, anyio.current_time(), weight, listener)
        worker.is_idle = True
        self._idle_weight += weight
        self._by_history[history] = worker
        worker.on_retire = partial(self._close_soon, worker)
        while self._idle_weight > _MAX_IDLE_WEIGHT and len(self._idle) > 1:
            self._close_soon(next(iter(self._idle)))
        if (expires := idle.since + self._idle_seconds) < self._timer.deadline:
            self._timer.deadline = expires

    async def forget(self, history: Path) -> None:
        """Close a history's idle worker, and wait until that is done."""
        if worker := self._by_history.get(history):
            self._close_soon(worker)
            await worker.close()

    @asynccontextmanager
    async def without_history(self, launch: LaunchSpec) -> AsyncIterator[Worker]:
        """Give a worker whose session is never saved, and close it afterwards."""
        while True:
            own_process = bool(self._processes.why_not_shared(launch))
            with suppress(NotShareable):
                worker = await self._new_worker(launch, own_process=own_process)
                try:
                    with move_on_after_awake(REQUEST_SECONDS):
                        await worker.switch_to(None)
                        break
                    raise AgentLost(f"pi did not start a session within {REQUEST_SECONDS:g} s")
                except BaseException:
                    await self._close(worker)
                    raise
        self._note_default(worker)
        try:
            yield worker
        finally:
            await self._close(worker)

    def describe(self, calling: int | None = None) -> list[dict[str, Any]]:
        """Return each pi process's id, state and prompt layers, and its sessions and turns.

        ``calling`` is the id of a process that is busy with plain model calls.
        """
        hosts, own = self._processes.hosts, self._processes.own
        return [
            *(self._describe(host.process, host.workers.values(), calling) for host in hosts),
            *(self._describe(process, [process], calling) for process in own),
        ]

    def _describe(
        self, process: ProcessWorker, workers: Collection[Worker], calling: int | None
    ) -> dict[str, Any]:
        turns = len(self._lent.intersection(workers))
        is_busy = turns or process.pid == calling
        state = "starting" if process.pid is None else "busy" if is_busy else "idle"
        return {
            "pid": process.pid,
            "state": "closing" if process.is_ending else state,
            "layers": process.launch.layers,
            "sessions": sum(each.history is not None for each in workers),
            "turns": turns,
        }

    async def _new_worker(self, launch: LaunchSpec, *, own_process: bool) -> Worker:
        self._look_for_empty_hosts()  # The wait for a new one may be given up.
        return await self._processes.new_worker(launch, own_process=own_process, idle=self._idle)

    def _note_default(self, worker: Worker) -> None:
        if worker.default_model and not worker.launch.names_model:
            self.default_model = worker.default_model

    def _may_keep(self, worker: Worker) -> bool:
        needs_process = bool(self._processes.why_not_shared(worker.launch))
        is_current = worker.launch.is_among(self._launches)
        return is_current and not worker.is_retired and worker.has_process == needs_process

    def _end_idling(self, worker: Worker) -> _Idle:
        idle = self._idle.pop(worker)
        self._idle_weight -= idle.weight
        worker.is_idle = False
        return idle

    def _close_soon(self, worker: Worker) -> None:
        async def close(history: Path) -> None:
            await self._close(worker)
            if self._by_history.get(history) is worker:
                del self._by_history[history]

        if worker in self._idle:
            self._tasks.start_soon(close, self._end_idling(worker).history)

    async def _close(self, worker: Worker) -> None:
        await worker.close()
        self._look_for_empty_hosts()

    def _look_for_empty_hosts(self) -> None:
        self._timer.deadline = min(self._timer.deadline, anyio.current_time() + self._idle_seconds)

    async def _expire_when_due(self) -> None:
        while True:
            with self._timer:
                await anyio.sleep_forever()
            due = math.inf
            for worker, idle in list(self._idle.items()):
                if idle.since + self._idle_seconds > anyio.current_time():
                    due = idle.since + self._idle_seconds
                    break
                self._close_soon(worker)
            self._timer = anyio.CancelScope(deadline=min(due, self._processes.end_unused_hosts()))

    async def _keep_warm(self) -> None:
        pauses, started = backoff(0.25), -math.inf
        while True:
            while not (self._first and self._processes.lacks_warm_process):
                await self._processes.changed.wait()
            if anyio.current_time() - started > _STABLE_SECONDS:
                pauses = backoff(0.25)
            try:
                await self._warm_up(self._first)
            except StartFailed:
                pass  # The process has logged why.
            except AgentError as error:
                log.error("%s", error)
            started = anyio.current_time()
            await anyio.sleep(next(pauses))

    async def _warm_up(self, launch: LaunchSpec) -> None:
        if self._processes.why_not_shared(launch):
            self._note_default(await self._processes.start_spare())
            return
        # A trial session shows at once what pi's model is, and whether the setup can be shared.
        trial = launch.adding("--no-mcp")
        with suppress(NotShareable):
            worker = await self._new_worker(trial, own_process=False)
            try:
                with move_on_after_awake(REQUEST_SECONDS):
                    await worker.switch_to(None)
            finally:
                await self.release(worker, is_idle=False)
