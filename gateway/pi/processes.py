"""The gateway's pi processes: which kind a session gets, and when one is started and ended."""

import logging
import math
from collections.abc import Collection, Sequence
from functools import partial

import anyio
from anyio.abc import TaskGroup

from ...core.config.schema import PoolSettings
from ..base.tasks import Signal
from .errors import NotShareable, StartFailed
from .launch import LaunchSpec, Setup
from .places import Limits
from .process_worker import ProcessWorker
from .shared_host import SharedHost
from .worker import Worker

log = logging.getLogger(__name__)

# The pauses before the further tries of a pi that was killed, or froze, while it started.
_RESTART_PAUSES = (0, 0.25, 0.5, 1, 2, 4)


class Processes:
    """Makes workers: in a host that they share with others of their setup, or else one each.

    A setup has at most one host that takes new sessions. One that has proved unfit for sharing
    stays so until the gateway is restarted or its agents' settings change.
    """

    def __init__(self, tasks: TaskGroup) -> None:
        self.changed = Signal()
        """A process has ended or been retired, or a config has been applied."""
        self._tasks = tasks
        self._settings = PoolSettings(min=0)
        self._limits = Limits()
        self._launches: Sequence[LaunchSpec] = ()
        self._hosts: list[SharedHost] = []
        self._own: list[ProcessWorker] = []
        self._spares: list[ProcessWorker] = []
        """Those of ``_own`` that were started ahead of time and have no session yet."""
        self._unshareable: dict[Setup, str] = {}

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        if set(launches) != set(self._launches):
            self._unshareable.clear()
        self._settings, self._launches = settings, launches
        self._limits = Limits.of(settings, launches)
        for host in self._hosts:
            if host.launch not in launches or self.why_not_shared(host.launch):
                host.retire()
        for spare in self._spares:
            if spare.launch != launches[0] or not self.why_not_shared(spare.launch):
                spare.end()
        self.changed.notify()

    def why_not_shared(self, launch: LaunchSpec) -> str | None:
        """Return why each session of a launch has a process of its own, if it has."""
        if launch.sandbox:
            return "a sandbox is made for one conversation"
        if self._settings.isolation == "process":
            return 'agent.pool.isolation is "process"'
        return self._unshareable.get(launch.setup) if self._unshareable else None

    @property
    def hosts(self) -> list[SharedHost]:
        self._hosts = [each for each in self._hosts if each.death is None]
        return self._hosts

    @property
    def own(self) -> list[ProcessWorker]:
        """The processes that hold one session each."""
        self._own = [each for each in self._own if not each.gone.is_set()]
        self._spares = [each for each in self._spares if not each.is_ending]
        return self._own

    async def new_worker(
        self, launch: LaunchSpec, *, own_process: bool, idle: Collection[Worker]
    ) -> Worker:
        """Return a worker with nothing loaded. Raises StartFailed or NotShareable.

        If a process has to be started, one that holds only ``idle`` workers may make room for it.
        """
        pauses, refusals = iter(_RESTART_PAUSES), 0
        while True:
            try:
                if own_process:
                    return await self._own_process(launch, idle)
                if reason := self.why_not_shared(launch):
                    raise NotShareable(reason)
                return await self._host_for(launch, idle).new_worker(launch)
            except StartFailed as error:
                refusals += not error.by_chance
                if refusals == 2 and not own_process:
                    self._stop_sharing(launch.setup, f"this pi cannot host sessions: {error}")
                elif refusals == 2 or (pause := next(pauses, None)) is None:
                    raise
                else:
                    await anyio.sleep(pause)

    async def _own_process(self, launch: LaunchSpec, idle: Collection[Worker]) -> Worker:
        spares = (each for each in self._spares if each.launch == launch and not each.is_ending)
        if worker := next(spares, None):
            self._spares.remove(worker)
        else:
            self._make_room(idle, for_host=False)
            self._own.append(worker := ProcessWorker(self._tasks, launch, self.changed.notify))
        try:
            await worker.wait_ready()
        except BaseException:
            worker.end()
            raise
        layers = ", ".join(launch.layers) or "none"
        log.info("pi %s runs %s; prompt layers: %s", worker.pid, worker.model, layers)
        return worker

    def _host_for(self, launch: LaunchSpec, idle: Collection[Worker]) -> SharedHost:
        setup = launch.setup
        for host in self.hosts:
            if host.launch.setup == setup and not (host.is_retired or host.process.is_ending):
                return host
        self._make_room(idle, for_host=True)
        # It is started with an agent's prompt even if a completion is the first to need it.
        first = next((each for each in self._launches if each.setup == setup), launch)
        host = SharedHost(
            self._tasks, first, partial(self._stop_sharing, setup), self.changed.notify
        )
        self._hosts.append(host)
        return host

    def _stop_sharing(self, setup: Setup, reason: str) -> None:
        if setup not in self._unshareable:
            self._unshareable[setup] = reason
            log.warning("each conversation now gets a pi process of its own: %s", reason)
        for host in self._hosts:
            if host.launch.setup == setup:
                host.retire()

    def _make_room(self, idle: Collection[Worker], *, for_host: bool) -> None:
        """End the processes that have been unused for longest, until one more is allowed."""
        own = [each for each in self.own if not each.is_ending]
        hosts = [each for each in self.hosts if not each.process.is_ending]
        excess = len(own) + len(hosts) + 1 - self._limits.processes
        own_excess = 0 if for_host else len(own) + 1 - self._limits.heavy_turns
        unused = [*self._spares, *(each for each in idle if isinstance(each, ProcessWorker))]
        for worker in (ended := unused[: max(excess, own_excess, 0)]):
            worker.end()
            worker.retire()
        quiet = [
            host
            for host in hosts
            if host.is_ready and all(w in idle for w in host.workers.values())
        ]
        for host in sorted(quiet, key=lambda host: host.last_used)[: max(excess - len(ended), 0)]:
            host.retire()

    @property
    def lacks_warm_process(self) -> bool:
        """Whether fewer processes run for the first launch than ``agent.pool.min`` asks."""
        # A sandbox is made for one conversation, so none can be started ahead of time.
        if not self._launches or (launch := self._launches[0]).sandbox:
            return False
        own, hosts = self.own, self.hosts
        if len(own) + len(hosts) >= self._limits.processes:
            return False
        if self.why_not_shared(launch):
            wanted = min(self._settings.min, self._limits.heavy_turns)
            return sum(not each.is_retired for each in own) < wanted
        has_host = any(each.launch.setup == launch.setup and not each.is_retired for each in hosts)
        return self._settings.min > 0 and not has_host

    async def start_spare(self) -> Worker:
        """Start a process for the first launch's next session. Raises StartFailed."""
        spare = ProcessWorker(self._tasks, self._launches[0], self.changed.notify)
        self._own.append(spare)
        self._spares.append(spare)
        await spare.wait_ready()
        return spare

    def end_unused_hosts(self) -> float:
        """End the hosts that have been empty for too long, and return when to look again."""
        warm = self._launches[0].setup if self._launches and self._settings.min else None
        due = math.inf
        for host in self.hosts:
            if host.is_ready and not (host.workers or host.is_retired or host.launch.setup == warm):
                expires = host.last_used + self._settings.idle_timeout_ms / 1000
                if expires <= anyio.current_time():
                    host.retire()
                else:
                    due = min(due, expires)
        return due
