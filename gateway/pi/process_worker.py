"""A worker that is a whole pi process."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ...core import wire
from ..base.time_limit import move_on_after_awake
from .errors import AgentCrashed, AgentError, AgentLost, StartFailed
from .launch import LaunchSpec
from .logins import SandboxLogins
from .process import PiProcess, folder_id, run_pi
from .worker import REQUEST_SECONDS, Worker

log = logging.getLogger(__name__)

_GLANCE_SECONDS = 0.1
_RENEW = "gateway:renew"  # The title of js/sandboxed.mjs's dialogs.
_MAX_RENEWALS = 64


class ProcessWorker(Worker):
    """Starts a pi at once, in a task that keeps it until it dies or ``end`` is called."""

    has_process = True

    def __init__(
        self, tasks: TaskGroup, launch: LaunchSpec, on_gone: Callable[[], object] = lambda: None
    ) -> None:
        super().__init__(launch)
        self.is_ending = False
        self.gone = anyio.Event()
        self.folder: int | None = None
        """The ``folder_id`` of the workspace that it was started in."""
        self._on_gone = on_gone
        self._process: PiProcess
        self._failure = StartFailed("pi was ended while it started", by_chance=True)
        self._start_over = anyio.Event()
        self._life = anyio.CancelScope()
        self._sending = anyio.Lock(fast_acquire=True)
        self._tasks = tasks
        self._logins = launch.logins and SandboxLogins(launch.logins)
        self._renewing = anyio.Lock()
        self._renewals = 0
        tasks.start_soon(self._run)

    async def wait_ready(self) -> None:
        """Wait until pi has started and its defaults are known. Raises StartFailed."""
        await self._start_over.wait()
        if self.pid is None:
            raise StartFailed(str(self._failure), by_chance=self._failure.by_chance)

    def end(self) -> None:
        """Begin to end the process, which takes two seconds at most."""
        self.is_ending = True
        self._life.cancel()

    async def exit_reason(self) -> str:
        return await self._process.exit_reason()

    async def close(self) -> None:
        self.end()
        with anyio.CancelScope(shield=True):
            await self.gone.wait()

    async def _run(self) -> None:
        try:
            with self._life:
                if self._logins:
                    await self._logins.update()
                async with run_pi(self.launch) as process:
                    self._process, self.folder = process, folder_id(self.launch.workspace)
                    await self._start()
                    await process.wait()
                    self.is_ending = True
                    self.retire()
                    log.error("%s", await process.exit_reason())
        except StartFailed as error:
            self._failure = error
            log.error("%s", error)
        except OSError as error:
            self._failure = StartFailed(f"pi cannot be started: {error}", by_chance=True)
            log.error("%s", self._failure)
        finally:
            self.is_ending = True
            self._start_over.set()
            self.gone.set()
            self.retire()
            self._on_gone()

    async def _start(self) -> None:
        try:
            self._note_state(await self.request("get_state"), as_default=True)
        except AgentError as error:
            raise StartFailed(str(error), by_chance=not self._process.has_exited_itself) from None
        self._process.forget_stderr()  # Its warnings at the start will not be why it dies.
        self.pid = self._process.pid
        self._start_over.set()

    async def switch_to(self, history: Path | None) -> None:
        if history:
            await self._request_switch(history)
            await self.read_state()
            self.history = history

    async def held_up_until(self) -> float:
        with anyio.move_on_after(_GLANCE_SECONDS):  # We may be the ones who have not been reading.
            await self.listen()
        return 0.0

    async def listen(self) -> None:
        try:
            self._receive(self._decoder.feed(await self._process.stream.receive(2**18)))
        except wire.ProtocolError as error:
            raise AgentLost(str(error)) from None
        except (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise AgentCrashed(await self._process.exit_reason()) from None

    def _receive(self, events: Iterable[wire.PiEvent]) -> None:
        if self._logins:
            events = [each for each in events if not self._take_renewal(self._logins, each)]
        super()._receive(events)

    def _take_renewal(self, logins: SandboxLogins, event: wire.PiEvent) -> bool:
        """Begin to answer a request to renew a login. Return whether the event is one."""
        if not (isinstance(event, wire.Dialog) and event.title == _RENEW):
            return False
        if self._renewals < _MAX_RENEWALS:
            self._renewals += 1
            self._tasks.start_soon(self._renew, logins, event)
        return True

    async def _renew(self, logins: SandboxLogins, dialog: wire.Dialog) -> None:
        async with self._renewing:
            failure = await logins.renew(str(dialog.fields.get("placeholder")))
        self._renewals -= 1
        with suppress(AgentLost):
            await self.answer(dialog.id, value=failure)

    async def write(self, record: wire.Json) -> None:
        try:
            with move_on_after_awake(REQUEST_SECONDS) as limit:
                async with self._sending:
                    if self._logins:  # The user may have signed in or out.
                        with suppress(OSError):
                            await self._logins.update()
                    await self._process.stream.send(wire.encode(record))
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise AgentCrashed(await self._process.exit_reason()) from None
        if limit.is_exceeded:
            raise AgentLost("pi stopped reading its input")
