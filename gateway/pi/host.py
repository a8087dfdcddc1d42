"""The ``AgentHost`` that runs real pi.

Opening a session takes a place from ``places.py`` and then a worker from ``pool.py``, which has
``processes.py`` make one unless the history's own is still live.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from anyio.abc import TaskGroup

from ...core import wire
from ...core.config.schema import PoolSettings
from ...core.pi_commands import PiCommand
from .completer import Completer
from .errors import AgentLost, AgentRefused, NotShareable
from .interface import AgentSession, CompletionCall, SessionSpec
from .launch import LaunchSpec
from .places import Limits, Places
from .pool import Pool
from .process_worker import ProcessWorker
from .processes import Processes
from .session import PiSession
from .spending import Spending

_MCP = PiCommand("mcp", "extension", "Show the MCP servers", "builtin:mcp")
_OWN_COMMANDS = ("gateway-frame", "gateway-wait", "gateway-notes")  # See the folder js.


class PiHost:
    """Runs sessions and completions in shared pi processes, or in one each where they need that."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._processes = processes = Processes(tasks)
        self._places = Places(lambda launch: bool(processes.why_not_shared(launch)))
        self._pool = Pool(tasks, processes)
        self._launches: Sequence[LaunchSpec] = ()
        self._completer: Completer | None = None

    @property
    def default_model(self) -> str | None:
        return self._pool.default_model

    @property
    def completions_pid(self) -> int | None:
        return self._completer.pid if self._completer else None

    @property
    def most_turns(self) -> int:
        return self._places.most(self._launches[0]) if self._launches else 0

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        self._launches = launches
        self._pool.configure(settings, launches)
        self._places.configure(Limits.of(settings, launches))

    async def open(self, spec: SessionSpec) -> AgentSession:
        while True:
            # It then has to wait for a place again, since there are fewer for whole processes.
            with suppress(NotShareable):
                return await self._open(spec)

    async def _open(self, spec: SessionSpec) -> AgentSession:
        launch, history = spec.launch, spec.history
        place = await self._places.take(spec)
        try:
            if launch.sandbox:  # The file has to exist to be mounted.
                await history.prepare_mount(launch.workspace)
                version = history.version()
                launch = launch.mounting(history.path, version.inode if version else 0)
            worker = await self._pool.acquire(launch, history.path, own_process=place.needs_process)
        except BaseException:
            self._places.give_back(place)
            raise
        if spec.account:
            worker.intercept = Spending(self._tasks, worker, history, spec.account).intercept
        session = PiSession(self._pool, worker, self._places, place)
        try:
            await session.load(spec.model)
        except BaseException:
            await session.close()
            raise
        return session

    async def forget(self, history: Path) -> None:
        await self._pool.forget(history)

    async def problems(self, launch: LaunchSpec) -> list[str]:
        async with self._pool.without_history(launch) as worker:
            if (mcp := (await worker.commands()).get("mcp")) and mcp.path == _MCP.path:
                await worker.request("prompt", message="/mcp")  # It waits for every server.
            return list(worker.problems)

    async def commands(self, launch: LaunchSpec) -> list[PiCommand]:
        async with self._pool.without_history(launch.adding("--no-mcp")) as worker:
            listed = await worker.commands()
        # pi's other built-in commands need its terminal.
        found = {name: each for name, each in listed.items() if not each.is_built_in}
        if "--no-extensions" not in launch.arguments:  # Listing it would start every MCP server.
            found.setdefault(_MCP.name, _MCP)
        return [c for c in found.values() if c.can_be_typed and c.name not in _OWN_COMMANDS]

    async def models(self, launch: LaunchSpec) -> list[wire.Json]:
        async with self._pool.without_history(launch.adding("--no-mcp")) as worker:
            return await worker.models()

    async def try_launch(self, launch: LaunchSpec) -> tuple[str, list[wire.Json]]:
        worker = ProcessWorker(self._tasks, launch)
        try:
            await worker.wait_ready()
            return worker.model, await worker.models()
        except AgentRefused as error:
            raise AgentLost(str(error)) from None
        finally:
            await worker.close()

    async def complete(
        self,
        launch: LaunchSpec,
        call: CompletionCall,
        idle_seconds: float,
    ) -> wire.AssistantMessage:
        completer = self._completer
        if not (completer and completer.serves(launch)):
            if completer:
                completer.retire()
            completer = self._completer = Completer(self._pool, launch, idle_seconds)
            self._tasks.start_soon(completer.run)
        return await completer.complete(call)

    def why_not_shared(self, launch: LaunchSpec) -> str | None:
        """Return why each session of a launch has a process of its own, if it has."""
        return self._processes.why_not_shared(launch)

    def describe(self) -> dict[str, Any]:
        reasons = [self.why_not_shared(launch) for launch in self._launches]
        calling = self._completer.pid if self._completer and self._completer.is_busy else None
        return {
            "workers": self._pool.describe(calling),
            "max": self.most_turns,
            "waiting": self._places.waiting,
            "isolation": "process" if reasons and reasons[0] else "shared",
            "reasons": list(dict.fromkeys(filter(None, reasons))),
        }
