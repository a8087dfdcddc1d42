"""Warm workers, lent out for one turn at a time."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import anyio
from anyio.abc import TaskGroup

from ...core.config.schema import PoolSettings
from ..base.tasks import backoff
from .errors import AgentLost, AgentRefused
from .launch import LaunchSpec
from .process import run_pi
from .worker import Worker

log = logging.getLogger(__name__)

# A switch costs some 40 ms and a start a whole second, so wait while workers keep coming free.
_STALLED_SECONDS = 0.3
_LONGEST_WAIT_SECONDS = 1.5
_STABLE_SECONDS = 30
MAX_PARKED = 8
TURNS_PER_WORKER = 500


@dataclass(eq=False)
class _Slot:
    launch: LaunchSpec
    state: Literal["starting", "idle", "busy", "closing"] = "starting"
    since: float = field(default_factory=anyio.current_time)
    worker: Worker | None = None
    turns: int = 0
    waits: list[bool] = field(default_factory=list)
    """One entry for each wait that has parked it: True for an agent, False for a person."""
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    gone: anyio.Event = field(default_factory=anyio.Event)

    def become(self, state: Literal["idle", "busy", "closing"]) -> None:
        self.state, self.since = state, anyio.current_time()
        if state == "closing":
            self.scope.cancel()


@dataclass(eq=False)
class _Waiter:
    launch: LaunchSpec
    history: Path | None
    since: float = field(default_factory=anyio.current_time)
    served: anyio.Event = field(default_factory=anyio.Event)
    outcome: Worker | AgentLost | None = None
    met_failed_start: bool = False


class Pool:
    """Starts pi processes as turns need them, lends each to one session at a time, and ends them.

    Waiters are served in order. There are at most ``max`` processes, not counting those that are
    parked, and at least ``min`` are kept warm. ``_balance`` restores all this after every change.
    """

    def __init__(self, tasks: TaskGroup) -> None:
        self.default_model: str | None = None
        """What pi last chose when it was not told."""
        self._tasks = tasks
        self._settings = PoolSettings(min=0)
        self._launches: Sequence[LaunchSpec] = ()
        self._slots: list[_Slot] = []
        self._waiters: list[_Waiter] = []
        self._timer = anyio.CancelScope()
        self._warm_after = 0.0
        self._pauses = backoff(0.5)
        tasks.start_soon(self._balance_when_due)

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        """Keep the first launch warm. Workers of any unlisted one are ended after their turn."""
        # A sandbox is made for one conversation, so none can be started ahead of time.
        cold = {"min": 0} if any(each.sandbox for each in launches) else {}
        self._settings = settings.model_copy(update=cold)
        self._launches, self._warm_after = launches, 0.0
        self._balance()

    async def acquire(self, launch: LaunchSpec, history: Path | None = None) -> Worker:
        """Wait for a worker, however long it takes. Raises AgentLost if pi cannot start.

        A worker that has ``history`` loaded is preferred.
        """
        waiter = _Waiter(launch, history)
        self._waiters.append(waiter)
        self._balance()
        try:
            if not waiter.outcome:
                await waiter.served.wait()
        except BaseException:
            if isinstance(waiter.outcome, Worker):
                self.release(waiter.outcome)
            elif not waiter.outcome:
                self._waiters.remove(waiter)
            raise
        if not isinstance(waiter.outcome, Worker):
            raise AgentLost(str(waiter.outcome))
        return waiter.outcome

    def release(self, worker: Worker) -> None:
        """Take an idle worker back."""
        for slot in self._slots:
            if slot.worker is worker and slot.state == "busy":
                slot.turns += 1
                # pi's memory only grows, by about half a megabyte for each switch.
                slot.become("idle" if slot.turns < TURNS_PER_WORKER else "closing")
        self._balance()

    @contextmanager
    def parked(self, worker: Worker, *, for_agent: bool = False) -> Iterator[None]:
        """Leave a worker out of the pool's size while it waits for a person or another agent.

        Waits for agents have no cap here, or a full pool could wait for itself. Delegation's own
        limits bound them.
        """
        slots = [slot for slot in self._in("busy") if slot.worker is worker]
        try:
            for slot in slots:
                slot.waits.append(for_agent)
            self._balance()
            yield
        finally:
            for slot in slots:
                slot.waits.remove(for_agent)

    async def discard(self, worker: Worker) -> None:
        """End a worker that is in an unknown state. When this returns, it can write no more."""
        for slot in [slot for slot in self._slots if slot.worker is worker]:
            slot.become("closing")
            with anyio.CancelScope(shield=True):  # Ending a process takes two seconds at most.
                await slot.gone.wait()

    def describe(self) -> dict[str, object]:
        workers = [
            {"pid": s.worker and s.worker.pid, "state": s.state, "layers": s.launch.layers}
            for s in self._slots
        ]
        return {"workers": workers, "max": self._settings.max, "waiting": len(self._waiters)}

    def _in(self, *states: str) -> list[_Slot]:
        return [slot for slot in self._slots if slot.state in states]

    @property
    def _room(self) -> int:
        waiting = [any(slot.waits) for slot in self._slots if slot.waits]
        return self._settings.max + waiting.count(True) + min(waiting.count(False), MAX_PARKED)

    def _balance(self) -> None:
        """Serve the waiters in order, then trim and top up. Runs after every change."""
        now = anyio.current_time()
        serve_at = self._serve(now) if self._waiters else math.inf
        self._timer.deadline = min(serve_at, self._trim(now), self._top_up(now))

    def _serve(self, now: float) -> float:
        due = math.inf
        starting = Counter(slot.launch for slot in self._in("starting"))
        leaving = len(self._in("closing"))
        for waiter in list(self._waiters):
            if slot := self._idle_for(waiter):
                slot.become("busy")
                self._answer(waiter, slot.worker)
            elif starting[waiter.launch]:
                starting[waiter.launch] -= 1
            elif (grow_at := self._grow_at(waiter)) > now:
                due = min(due, grow_at)
            elif len(self._slots) < self._room:
                self._start(waiter.launch)
            elif leaving:
                leaving -= 1
            elif idle := self._in("idle"):
                min(idle, key=lambda slot: slot.since).become("closing")
            else:
                break
        return due

    def _idle_for(self, waiter: _Waiter) -> _Slot | None:
        fitting = [slot for slot in self._in("idle") if slot.launch == waiter.launch]
        warm = (slot for slot in fitting if slot.worker and slot.worker.history == waiter.history)
        # Otherwise always the oldest, so that the spare ones stay idle and are trimmed.
        return next(warm, fitting[0] if fitting else None)

    def _grow_at(self, waiter: _Waiter) -> float:
        peers = [s.since for s in self._in("busy", "starting") if s.launch == waiter.launch]
        if not peers:
            return 0.0
        stalled = min(max(peers) + _STALLED_SECONDS, waiter.since + _LONGEST_WAIT_SECONDS)
        return max(stalled, self._warm_after)

    def _trim(self, now: float) -> float:
        for slot in self._in("idle"):
            if slot.launch.mounting(None) not in self._launches:
                slot.become("closing")
        for slot in sorted(self._in("idle"), key=lambda slot: slot.since):
            size = len(self._in("idle", "busy"))
            if size <= self._settings.min:
                break
            expires = slot.since + self._settings.idle_timeout_ms / 1000
            if expires > now and size <= self._room:
                return expires
            slot.become("closing")
        return math.inf

    def _top_up(self, now: float) -> float:
        current = [s for s in self._in("starting", "idle", "busy") if s.launch in self._launches]
        missing = min(self._settings.min - len(current), self._settings.max - len(self._slots))
        if missing > 0 and now < self._warm_after:
            return self._warm_after
        for _ in range(missing):
            self._start(self._launches[0])
        return math.inf

    async def _balance_when_due(self) -> None:
        while True:
            with self._timer:
                await anyio.sleep_forever()
            self._timer = anyio.CancelScope()
            self._balance()

    def _answer(self, waiter: _Waiter, outcome: Worker | AgentLost | None) -> None:
        self._waiters.remove(waiter)
        waiter.outcome = outcome
        waiter.served.set()

    def _start(self, launch: LaunchSpec) -> None:
        self._slots.append(slot := _Slot(launch))
        self._tasks.start_soon(self._run_slot, slot)

    async def _run_slot(self, slot: _Slot) -> None:
        born = anyio.current_time()
        try:
            with slot.scope:
                cause = await self._run_worker(slot)
                self._on_worker_exit(
                    slot, cause, young=anyio.current_time() - born < _STABLE_SECONDS
                )
        finally:
            self._slots.remove(slot)
            slot.gone.set()
        self._balance()

    async def _run_worker(self, slot: _Slot) -> str:
        """Keep one pi until it dies, and return the cause of its death."""
        try:
            async with run_pi(slot.launch) as process:
                worker = Worker(process, slot.launch)
                await worker.wait_ready()
                layers = ", ".join(slot.launch.layers) or "none"
                log.info("worker %d runs %s; prompt layers: %s", worker.pid, worker.model, layers)
                slot.worker = worker
                if not slot.launch.names_model:
                    self.default_model = worker.model
                slot.become("idle")
                self._balance()
                await process.wait()
                slot.state = "closing"
                return await process.exit_reason()
        except (AgentLost, AgentRefused) as error:
            return str(error)
        except OSError as error:
            return f"pi cannot be started: {error}"

    def _on_worker_exit(self, slot: _Slot, cause: str, *, young: bool) -> None:
        log.error("%s", cause)
        if not young:
            self._pauses = backoff(0.5)
        self._warm_after = anyio.current_time() + next(self._pauses)
        if slot.worker:
            return
        if any(peer.launch == slot.launch for peer in self._in("idle", "busy")):
            return  # The waiters can still be served by a worker that did start.
        for waiter in [waiter for waiter in self._waiters if waiter.launch == slot.launch]:
            # One failure may be chance, such as a kill for lack of memory, so it costs no turn.
            if waiter.met_failed_start:
                self._answer(waiter, AgentLost(cause))
            waiter.met_failed_start = True
