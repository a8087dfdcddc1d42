"""The life of the daemon's process: starting, signals, draining and stopping."""

import errno
import gc
import logging
import shutil
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import anyio
from anyio.abc import TaskGroup

from ..core.config.loading import Config
from .access.sign_in_codes import sign_in_link
from .app import App, open_store
from .base.errors import GatewayError, StoreUnavailable, sole_cause
from .base.home import Home
from .base.tasks import StoppableTask, keep_running
from .config.file import ConfigFile
from .config.snapshot import ConfigSnapshot, locate_pi
from .demo import Demo
from .http.server import bind, local_url, serving
from .operations.lost_store import is_store_lost, set_histories_aside
from .operations.notify import Notifier
from .operations.retention import run_retention
from .operations.self_restart import SelfRestart
from .pi.host import PiHost
from .pi.interface import AgentHost

log = logging.getLogger(__name__)

_OUTBOX_DRAIN_SECONDS = 3
# While a thread renders a long reply, the event loop waits this long after each system call.
# A turn makes dozens of them, so Python's 5 ms would add up.
_SWITCH_SECONDS = 0.001
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class Options:
    """What the command line says about how to run."""

    port: int | None = None
    demo: bool = False
    lifeline: int | None = None
    """A pipe whose closing stops the daemon, for one that serves a single client."""
    show_link: bool = True


def run_daemon(file: ConfigFile, home: Home, options: Options, restart: SelfRestart) -> None:
    """Serve until told to stop. Raises ConfigError or GatewayError if it cannot start."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    config = file.load()
    wanted = config.settings.gateway
    port = wanted.port if options.port is None else options.port
    with _explaining_full_disk(home), home.claimed():
        # Before the port is taken, since a first install takes a while and Ctrl-C should work.
        pi = locate_pi(config)
        shutil.rmtree(home.launch, ignore_errors=True)

        async def main(listener: socket.socket) -> bool:
            daemon = Daemon(file, home, options)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_obey_signals, daemon)
                await tasks.start(restart.obey, daemon.request_restart)
                if options.lifeline is not None:
                    tasks.start_soon(_follow_lifeline, daemon, options.lifeline)
                await daemon.serve(config, pi, listener)
                tasks.cancel_scope.cancel()
            return daemon.is_restarting

        with bind(wanted.bind, port) as listener:
            try:
                is_restarting = anyio.run(main, listener)
            except ExceptionGroup as group:
                raise sole_cause(group) from None
    log.info("stopped")
    if is_restarting:
        restart.start_again()


@contextmanager
def _explaining_full_disk(home: Home) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        where = error.filename or home.root
        raise GatewayError(
            f"cannot write to {where}: {error.strerror}; make room there, and start again"
        ) from None


class Daemon:
    """Runs one ``App`` until it is asked to stop, and then lets its running turns finish."""

    def __init__(
        self,
        file: ConfigFile,
        home: Home,
        options: Options,
        make_host: Callable[[TaskGroup], AgentHost] = PiHost,
    ) -> None:
        self._file = file
        self._home = home
        self._options = options
        self._make_host = make_host
        self._notifier = Notifier()
        self._stop_requested = anyio.Event()
        self._drain_scope = anyio.CancelScope()
        self._app: App | None = None
        self.is_restarting = False
        """Whether it is stopping only to start again."""
        self.started = anyio.Event()
        """Set once the daemon listens, and its channels and plugins have been started."""

    async def reload(self) -> None:
        """Apply the config file now if it has changed, without waiting for the watcher."""
        if self._app:
            await self._app.reloader.reload()

    def request_stop(self) -> None:
        """Begin to shut down. Asking a second time skips the wait for running turns."""
        if self._stop_requested.is_set():
            self._drain_scope.cancel()
        self.is_restarting = False
        self._stop_requested.set()

    def request_restart(self) -> bool:
        """Begin to shut down for a restart. Return False if it is already shutting down."""
        if self._stop_requested.is_set():
            return False
        self.is_restarting = True
        self._stop_requested.set()
        return True

    async def serve(self, config: Config, pi: tuple[str, ...], listener: socket.socket) -> None:
        if not config.settings.store.url and is_store_lost(self._home):
            set_histories_aside(self._home)
        with Demo(was_asked_for=self._options.demo) as demo:
            async with (
                open_store(config.settings.store, self._home) as store,
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(self._notifier.feed_watchdog)
                host = self._make_host(tasks)
                app = self._app = App(tasks, self._file, config, self._home, store, host, demo)
                await app.load(config, pi)
                try:
                    await app.recover()
                except StoreUnavailable as error:
                    remedy = "`pi-gateway doctor` says what to do"
                    raise GatewayError(f"cannot read the store: {error}; {remedy}") from None
                retention = partial(run_retention, app.config, self._home, store, app.conversations)
                tasks.start_soon(keep_running, "retention", retention)
                async with serving(app.router.app, listener):
                    await self._run(app, tasks, local_url(listener))
                tasks.cancel_scope.cancel()

    async def _run(self, app: App, tasks: TaskGroup, url: str) -> None:
        await app.start(url)
        log.info("pi-gateway is listening on %s; talk to it with `pi-gateway chat`", url)
        if self._options.show_link and app.config().has_page:
            print(f"Web chat: {sign_in_link(url, app.config().token)}", flush=True)
            if sys.stdout.isatty():
                await anyio.to_thread.run_sync(_print_phone_link, app.config(), url)
        gc.freeze()  # What start-up built lives for ever, so no turn need stop to scan it.
        watching = StoppableTask(tasks, self._start_turns_and_watch_config, app)
        self._notifier.send("READY=1")
        self.started.set()
        await self._stop_requested.wait()
        app.inbox.stop_accepting()
        if not self.is_restarting:  # systemd would wait for the process to end, and then kill it.
            self._notifier.send("STOPPING=1")
        await watching.stop()
        await app.listeners.stop()
        await self._drain(app)
        await app.listeners.close()

    async def _start_turns_and_watch_config(self, app: App) -> None:
        await app.start_turns()
        await keep_running("the config watcher", partial(app.reloader.watch, self._stop_requested))

    async def _drain(self, app: App) -> None:
        seconds = app.config().settings.gateway.drain_timeout_ms / 1000
        if running := app.inbox.running_count:
            log.info("waiting up to %g s for %d turns; signal again to skip", seconds, running)
        with self._drain_scope:
            with anyio.move_on_after(seconds):
                await app.inbox.drain()
            with anyio.move_on_after(_OUTBOX_DRAIN_SECONDS):
                await app.outbox.drained()
        await app.inbox.close()


def _print_phone_link(config: ConfigSnapshot, url: str) -> None:
    from .access.phone_link import print_phone_link

    wanted = config.settings.gateway
    print_phone_link(sys.stdout, wanted.bind, url, wanted.allowed_hosts, config.token)


async def _obey_signals(daemon: Daemon) -> None:
    # Under nohup, a closed terminal is meant to change nothing.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, *hangup) as signals:
        async for _ in signals:
            daemon.request_stop()


async def _follow_lifeline(daemon: Daemon, descriptor: int) -> None:
    await anyio.wait_readable(descriptor)
    daemon.request_stop()
