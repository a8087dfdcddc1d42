"""The real daemon in a thread of the test's own process, on a fake pi and a movable clock."""

import asyncio
import gc
import math
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import anyio
from click.testing import CliRunner

from ...core.config.loading import Config
from ..base import retry
from ..base.home import Home
from ..base.logs import logging_to
from ..cli import main
from ..cli.client import Client
from ..config.file import ConfigFile
from ..daemon import Daemon, Options
from ..demo.scripted_model import ScriptedModel
from ..http.server import bind
from ..plugin_host import discovery
from ._fake_pi import FakeHost
from .harness import Gateway

T = TypeVar("T")

_WAIT_SECONDS = 40
_CURRENT_TEST = "PYTEST_CURRENT_TEST"  # pytest expects to find it again.

_one_at_a_time = threading.Lock()


class MovableLoop(asyncio.SelectorEventLoop):
    """An event loop whose clock runs as usual, and can also jump ahead."""

    _skipped = 0.0

    def time(self) -> float:
        return super().time() + self._skipped

    async def advance(self, seconds: float) -> None:
        """Jump ahead, and let the timers that this makes due fire."""
        await anyio.sleep(0.001)  # What is ready to run may be about to set a timer.
        self._skipped += seconds
        await anyio.sleep(0.001)


class InProcessGateway(Gateway):
    """A ``Gateway`` that starts in a moment, because it starts neither Python nor pi.

    While it runs, the process's environment and logging are the daemon's, so only one can run at a
    time. It has no ``process``, cannot be killed, and what a plugin prints is not in its ``log``.
    """

    def __init__(self, folder: Path, model: ScriptedModel) -> None:
        self._running: _DaemonThread | None = None
        self._cleanup = ExitStack()
        super().__init__(folder, model)

    def start(self, changes: Mapping[str, Any] | None = None, *options: str) -> Self:
        """Start the daemon. Raises the ConfigError or GatewayError that keeps it from starting."""
        assert not options, "the options of the command line need a real daemon"
        self.configure(changes or {})
        with ExitStack() as stack:
            stack.enter_context(_as_own_process(self.environment, self._log))
            home = Home(self.home)
            file = ConfigFile(self.config_path, home)
            config = file.load()
            stack.enter_context(home.claimed())
            wanted = config.settings.gateway
            listener = stack.enter_context(bind(wanted.bind, wanted.port))
            running = _DaemonThread(file, config, home, listener, self.model)
            running.ready.result(_WAIT_SECONDS)
            self._running, self._cleanup = running, stack.pop_all()
        self._connect(os.getpid())
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Stop the daemon as SIGTERM would, and return 0. Raises whatever made it crash."""
        assert how != signal.SIGKILL, "only a real daemon can be killed"
        running, self._running = self._running, None
        if running is None:
            return None
        with self._cleanup:
            running.request_stop()
            running.ended.result(_WAIT_SECONDS)
        return 0

    def close(self) -> None:
        if self._running:
            self._running.request_stop()  # With the next request, this skips the drain.
        super().close()

    def cli(self, *arguments: str, input: str = "") -> subprocess.CompletedProcess[str]:
        """Run a command in this process too, unless it reads input or runs a daemon or pi."""
        assert arguments[:1] != ("stop",), "that would signal the test's own process"
        if input or arguments[:1] in (("start",), ("doctor",)):
            return super().cli(*arguments, input=input)
        return self.cli_in_process(*arguments)

    def cli_in_process(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run a command in this process, where what the test has patched applies to it."""
        with _environment(self.environment):
            client = Client(Home(self.home))
            done = CliRunner().invoke(main, arguments, catch_exceptions=False, obj=client)
        return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)

    def advance(self, seconds: float) -> None:
        """Move the clock of timeouts, backoffs and cooldowns ahead, in one jump.

        Every wait that has begun is shortened, even the timeout of a request that is in flight, so
        first wait until the daemon is where you want it. ``set_time`` moves the calendar instead.
        """
        assert self._running, "the daemon is not running"
        self._running.call(self._running.loop.advance(seconds))

    def advance_until(self, check: Callable[[], T | None], step: float = 1) -> T:
        """Move the clock ahead in steps until ``check`` gives something true, and return that."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while not (found := check()):
            assert time.monotonic() < deadline, f"still not true after {_WAIT_SECONDS} s"
            self.advance(step)
            time.sleep(0.005)  # For the work that the daemon does in threads.
        return found

    @contextmanager
    def _reloading(self) -> Iterator[None]:
        yield
        if self._running:
            self._running.call(self._running.daemon.reload())


class _DaemonThread:
    """Runs a ``Daemon`` on a loop of its own. ``ready`` and ``ended`` carry its failure, if any."""

    daemon: Daemon

    def __init__(
        self,
        file: ConfigFile,
        config: Config,
        home: Home,
        listener: socket.socket,
        model: ScriptedModel,
    ) -> None:
        self.loop = MovableLoop()
        self.ready: Future[None] = Future()
        self.ended: Future[None] = Future()

        async def serve() -> None:
            self.daemon = Daemon(file, home, Options(show_link=False), lambda _: FakeHost(model))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._report_ready)
                await self.daemon.serve(config, ("pi",), listener)

        threading.Thread(target=self._run, args=(serve,), name="daemon", daemon=True).start()

    def _run(self, serve: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            anyio.run(serve, backend_options={"loop_factory": lambda: self.loop})
        except BaseException as error:
            while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            (self.ended if self.ready.done() else self.ready).set_exception(error)
        else:
            self.ended.set_result(None)

    async def _report_ready(self) -> None:
        await self.daemon.started.wait()
        self.ready.set_result(None)

    def call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self.loop).result(_WAIT_SECONDS)

    def request_stop(self) -> None:
        if not self.loop.is_closed():
            self.loop.call_soon_threadsafe(self.daemon.request_stop)


@contextmanager
def _as_own_process(environment: Mapping[str, str], log: Path) -> Iterator[None]:
    """Give a daemon what a new process would have, and put the test's own state back afterwards."""
    assert _one_at_a_time.acquire(blocking=False), "another in-process gateway is running"
    discovery._from_file.cache_clear()
    retry._last_reported = -math.inf
    try:
        with (
            _environment(environment),
            log.open("a", errors="backslashreplace") as stream,
            logging_to(stream),
        ):
            yield
    finally:
        gc.unfreeze()
        _one_at_a_time.release()


@contextmanager
def _environment(wanted: Mapping[str, str]) -> Iterator[None]:
    def become(variables: Mapping[str, str]) -> None:
        for name in os.environ.keys() - variables.keys() - {_CURRENT_TEST}:
            del os.environ[name]
        os.environ.update(variables)

    before = {name: value for name, value in os.environ.items() if name != _CURRENT_TEST}
    become(wanted)
    try:
        yield
    finally:
        become(before)
