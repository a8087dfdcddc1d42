"""The agent host that lends each open session a pi process of its own."""

from collections.abc import Callable, Sequence
from typing import Any

from anyio.abc import TaskGroup

from ...core import Prompt, wire
from ...core.config.schema import PoolSettings
from .completer import Completer
from .errors import AgentLost, AgentRefused
from .interface import AgentSession, SessionSpec
from .launch import LaunchSpec
from .pool import Pool
from .process import run_pi
from .session import ProcessSession
from .worker import Worker

BACKGROUND_WORKERS = 2


class ProcessHost:
    """An ``AgentHost`` made of two pools of pi processes, and one more process for completions.

    Background sessions have a pool of their own, which is never kept warm, so that they take
    nothing that a person could need.
    """

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._pool = Pool(tasks)
        self._background_pool = Pool(tasks)
        self._background_pool.configure(PoolSettings(min=0, max=BACKGROUND_WORKERS), [])
        self._completer: Completer | None = None

    @property
    def default_model(self) -> str | None:
        return self._pool.default_model

    @property
    def completions_pid(self) -> int | None:
        return self._completer.pid if self._completer else None

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        self._pool.configure(settings, launches)

    async def open(self, spec: SessionSpec) -> AgentSession:
        pool = self._background_pool if spec.background else self._pool
        launch, history = spec.launch, spec.history
        if launch.sandbox:  # The file has to exist to be mounted.
            await history.prepare(launch.workspace)
            version = history.version()
            launch = launch.mounting(history.path, version.inode if version else 0)
        session = ProcessSession(pool, await pool.acquire(launch, history.path), spec)
        try:
            await session.load(spec.model)
        except BaseException:
            await session.close()
            raise
        return session

    async def models(self, launch: LaunchSpec) -> list[wire.Json]:
        worker = await self._pool.acquire(launch)
        try:
            return await worker.models()
        except AgentLost:
            await self._pool.discard(worker)
            raise
        finally:
            self._pool.release(worker)

    async def try_launch(self, launch: LaunchSpec) -> tuple[str, list[wire.Json]]:
        try:
            async with run_pi(launch) as process:
                worker = Worker(process, launch)
                await worker.wait_ready()
                return worker.model, await worker.models()
        except (OSError, AgentRefused) as error:
            raise AgentLost(str(error)) from None

    async def complete(
        self,
        launch: LaunchSpec,
        prompt: Prompt,
        on_text: Callable[[str], None] | None,
        idle_seconds: float,
    ) -> wire.AssistantMessage:
        completer = self._completer
        if not (completer and completer.serves(launch)):
            if completer:
                completer.retire()
            completer = self._completer = Completer(launch, idle_seconds)
            self._tasks.start_soon(completer.run)
        return await completer.complete(prompt, on_text)

    def describe(self) -> dict[str, Any]:
        return self._pool.describe()
