"""The gateway's pi processes: which kind a session gets, and when one is started and ended."""

import logging
import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ...core.config.schema import PoolSettings
from ..base.tasks import Signal
from .errors import HostReplaced, NotShareable, StartFailed
from .launch import LaunchSpec, Setup
from .places import Limits
from .process import folder_id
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
            if not host.launch.is_among(launches) or self.why_not_shared(host.launch):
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
        if own_process:
            return await _until_started(partial(self._own_process, launch, idle))
        try:
            return await _until_started(partial(self._hosted, launch, idle))
        except StartFailed as error:
            if error.by_chance:
                raise
            self._stop_sharing(launch.setup, f"this pi cannot host sessions: {error}")
            raise NotShareable(str(error)) from None

    def leave_lost_workspace(self, workspace: Path) -> None:
        """Retire the processes that are in a folder which has since been removed or replaced."""
        present = (None, folder_id(workspace))
        for host in self._hosts:
            if host.launch.workspace == workspace and host.process.folder not in present:
                host.retire()
        for worker in self._own:
            if worker.launch.workspace == workspace and worker.folder not in present:
                worker.retire()

    async def _hosted(self, launch: LaunchSpec, idle: Collection[Worker]) -> Worker:
        while not (reason := self.why_not_shared(launch)):
            with suppress(HostReplaced):  # That is no failure of pi's, so it uses up no try.
                return await self._host_for(launch, idle).new_worker(launch)
        raise NotShareable(reason)

    async def _own_process(self, launch: LaunchSpec, idle: Collection[Worker]) -> Worker:
        spares = (each for each in self._spares if each.launch == launch and not each.is_ending)
        if worker := next(spares, None):
            self._spares.remove(worker)
            worker.on_retire = lambda: None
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
        unused = [*self._spares, *(each for each in idle if isinstance(each, ProcessWorker))]
        quiet = [h for h in hosts if h.is_ready and all(w in idle for w in h.workers.values())]
        quiet.sort(key=lambda host: host.last_used)

        def is_full() -> bool:
            return len(own) + len(hosts) >= self._limits.processes

        # Idle processes are dear, so no more of them are kept than could run turns at once.
        for worker in (each for each in unused if each in own):
            if is_full() or (not for_host and len(own) >= self._limits.heavy_turns):
                own.remove(worker)
                worker.end()
                worker.retire()  # So that the pool lends it no more.
        for host in quiet:
            if is_full():
                hosts.remove(host)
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
        spare.on_retire = spare.end
        self._own.append(spare)
        self._spares.append(spare)
        await spare.wait_ready()
        return spare

    def end_unused_hosts(self) -> float:
        """End the hosts that have been empty for too long, and return when to look again."""
        warm = self._launches[0].setup if self._launches and self._settings.min else None
        due = math.inf
        for host in self.hosts:
            if not (host.workers or host.is_retired or host.launch.setup == warm):
                since = host.last_used if host.is_ready else anyio.current_time() + 1
                expires = since + self._settings.idle_timeout_ms / 1000
                if expires <= anyio.current_time():
                    host.retire()
                else:
                    due = min(due, expires)
        return due


async def _until_started(start: Callable[[], Awaitable[Worker]]) -> Worker:
    """Start pi again each time that it is killed, but only once after it has exited by itself."""
    has_exited = False
    for pause in _RESTART_PAUSES:
        try:
            return await start()
        except StartFailed as error:
            if has_exited and not error.by_chance:
                raise
            has_exited |= not error.by_chance
        await anyio.sleep(pause)
    return await start()
