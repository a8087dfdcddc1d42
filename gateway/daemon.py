"""The one place where the parts are wired together, started, reconfigured and stopped."""

import gc
import logging
import shutil
import signal
import socket
from dataclasses import dataclass
from functools import partial

import anyio
from anyio.abc import TaskGroup

from ..core.config.loading import Config
from ..core.messages import API
from .access.sign_in_codes import sign_in_link
from .base.errors import sole_cause
from .base.home import Home
from .base.logs import configure_logging
from .base.peers import Peers
from .base.tasks import StoppableTask, keep_running
from .config.checks import has_no_model, verify_launch
from .config.file import ConfigFile
from .config.reload import Reloader
from .config.snapshot import ConfigSnapshot, build_snapshot, locate_pi
from .conversations.service import ConversationService
from .demo.system_check import Demo
from .http.router import Router
from .http.routes.chat import ChatRoutes
from .http.routes.conversations import ConversationRoutes
from .http.routes.metrics import MetricsRoutes
from .http.routes.outbox import OutboxRoutes
from .http.routes.sign_in import SignInRoutes
from .http.routes.status import StatusRoutes, StatusSources
from .http.server import bind, local_url, serving
from .http.table import route_clashes
from .inbound.intake import Intake
from .inbound.listeners import Listeners
from .operations.notify import Notifier
from .operations.retention import run_retention
from .plugin_api.context import Context
from .plugin_host.loader import PluginHost
from .queue.inbox import Inbox
from .store import Store
from .store.opening import open_store
from .turns.commands import commands_of
from .turns.runtime import Runtime

log = logging.getLogger(__name__)

_OUTBOX_DRAIN_SECONDS = 3
_NO_MODEL = """No model is available, so the scripted demo is running. To use a real model, either
  - run `pi-gateway login`, or set a provider's key such as ANTHROPIC_API_KEY, and restart; or
  - put a local server in the config:
    "agent": {"localModel": {"baseUrl": "http://localhost:11434/v1", "model": "qwen3"}}"""


@dataclass(frozen=True)
class Options:
    port: int | None = None
    demo: bool = False
    lifeline: int | None = None
    """A pipe whose closing stops the daemon, for one that serves a single client."""
    show_link: bool = True


def run_daemon(file: ConfigFile, home: Home, options: Options) -> None:
    """Serve until told to stop. Raises ConfigError or GatewayError if it cannot start."""
    config = file.load()
    wanted = config.settings.gateway
    port = wanted.port if options.port is None else options.port
    with home.claimed():
        # Before the port is taken, since a first install takes a while and Ctrl-C should work.
        pi = locate_pi(config)
        shutil.rmtree(home.launch, ignore_errors=True)

        async def main(listener: socket.socket) -> None:
            async with (
                open_store(config.settings.store, home) as store,
                anyio.create_task_group() as tasks,
            ):
                runtime = await _runtime(tasks, home, store, config)
                await Daemon(runtime, options, pi).serve(file, config, listener)
                tasks.cancel_scope.cancel()

        with bind(wanted.bind, port) as listener:
            try:
                anyio.run(main, listener)
            except ExceptionGroup as group:
                raise sole_cause(group) from None
    log.info("stopped")


async def _runtime(tasks: TaskGroup, home: Home, store: Store, config: Config) -> Runtime:
    if config.settings.store.url:
        from .cluster import clustered

        return await clustered(tasks, home, store)
    runtime = Runtime(tasks, home, store, Peers())
    runtime.inbox = Inbox(tasks, runtime)
    return runtime


class Daemon:
    def __init__(self, runtime: Runtime, options: Options, pi: tuple[str, ...]) -> None:
        self._tasks = tasks = runtime.tasks
        self._options = options
        self._pi = pi
        self._url = ""
        self._runtime = runtime
        self._inbox = runtime.inbox
        outbox = self._runtime.outbox
        self._listeners = Listeners(
            tasks, outbox, partial(Intake, runtime, self._inbox), runtime.peers
        )
        outbox.connected = self._listeners.connected
        self._plugins = PluginHost(tasks, partial(Context, self._runtime, self._inbox))
        self._stop = anyio.Event()
        self._impatient = anyio.CancelScope()
        self._demo = Demo()
        self._notifier = Notifier()

    async def serve(self, file: ConfigFile, config: Config, listener: socket.socket) -> None:
        runtime, inbox = self._runtime, self._inbox
        self._url = url = local_url(listener)
        self._tasks.start_soon(self._obey_signals)
        self._tasks.start_soon(self._notifier.feed_watchdog)
        if self._options.lifeline is not None:
            self._tasks.start_soon(self._follow_lifeline, self._options.lifeline)
        with self._demo:
            runtime.setup = await self._prepare(config, self._pi, demo=self._options.demo)
            await verify_launch(None, runtime.setup)
            self._configure_outbox(runtime.setup)
            await inbox.recover()
            reloader = Reloader(file, config, self._reconfigure)
            self._router = self._build_router(reloader)
            async with serving(self._router.app, listener):
                await self._activate(runtime.setup)
                log.info("pi-gateway is listening on %s; talk to it with `pi-gateway chat`", url)
                if self._options.show_link and runtime.setup.has_page:
                    print(f"Web chat: {sign_in_link(url, runtime.setup.token)}", flush=True)
                gc.freeze()  # What start-up built lives for ever, so no turn need stop to scan it.
                watching = StoppableTask(self._tasks, self._start_turns_and_watch, reloader)
                self._tasks.start_soon(
                    keep_running, "retention", partial(run_retention, runtime, inbox)
                )
                self._notifier.send("READY=1")
                await self._stop.wait()
                self._notifier.send("STOPPING=1")
                await watching.stop()
                await self._listeners.stop()
                await self._drain()
                await self._listeners.close()

    def _build_router(self, reloader: Reloader) -> Router:
        runtime, inbox = self._runtime, self._inbox

        def config() -> ConfigSnapshot:
            return runtime.setup

        sources = StatusSources(
            node=runtime.peers.node,
            started=runtime.started,
            is_draining=lambda: runtime.draining,
            default_model=lambda: runtime.model_of(runtime.setup.default),
            pool=runtime.pool.describe,
            completions=runtime.completions.describe,
            channels=self._listeners.describe,
            usage=runtime.ledger.describe,
            queue=inbox.describe,
            outbox=runtime.outbox.describe,
        )
        routes = [
            *ChatRoutes(inbox).routes,
            *ConversationRoutes(ConversationService(runtime, inbox)).routes,
            *OutboxRoutes(runtime.outbox).routes,
            *StatusRoutes(config, reloader, sources).routes,
            *MetricsRoutes(config, runtime.tally, sources).routes,
            *SignInRoutes(config, runtime.store).routes,
        ]
        return Router(config, routes)

    async def _start_turns_and_watch(self, reloader: Reloader) -> None:
        setup = self._runtime.setup
        if setup.demo:
            log.warning("the scripted demo is running; no real model is involved")
        elif _may_need_demo(setup.config) and await has_no_model(self._runtime.pool, setup):
            await self._activate(await self._prepare(setup.config, setup.pi, demo=True))
            log.warning("%s", _NO_MODEL)
        self._inbox.start()
        await keep_running("the config watcher", partial(reloader.watch, self._stop))

    async def _prepare(self, config: Config, pi: tuple[str, ...], *, demo: bool) -> ConfigSnapshot:
        plugins = await self._plugins.prepare(config)
        # A demo that nobody asked for ends as soon as the config makes it unnecessary.
        demo = self._options.demo or (demo and _may_need_demo(config))
        model = await anyio.to_thread.run_sync(self._demo.model) if demo else None
        home = self._runtime.home
        return await anyio.to_thread.run_sync(build_snapshot, config, home, pi, plugins, model)

    async def _activate(self, setup: ConfigSnapshot) -> None:
        runtime = self._runtime
        runtime.setup = setup
        configure_logging(setup.settings, runtime.home.log, setup.redact)
        for warning in (*setup.config.warnings, *route_clashes(self._router.routes, setup)):
            log.warning("%s", warning)
        profiles = [
            each for persona in setup.personas.values() for each in persona.profiles.values()
        ]
        runtime.pool.configure(setup.settings.agent.pool, profiles)
        self._configure_outbox(setup)
        await self._listeners.configure(setup.channels)
        await self._plugins.activate(setup.plugins)
        await anyio.to_thread.run_sync(runtime.home.announce, self._url, setup.token)

    def _configure_outbox(self, setup: ConfigSnapshot) -> None:
        self._runtime.outbox.configure(setup.channels, commands_of(setup), setup.redact)

    async def _reconfigure(self, config: Config) -> None:
        old = self._runtime.setup
        pi = old.pi
        if config.settings.agent.pi_cli_path != old.settings.agent.pi_cli_path:
            pi = await anyio.to_thread.run_sync(locate_pi, config, abandon_on_cancel=True)
        new = await self._prepare(config, pi, demo=old.demo)
        await verify_launch(old, new)
        await self._activate(new)

    async def _drain(self) -> None:
        seconds = self._runtime.setup.settings.gateway.drain_timeout_ms / 1000
        if running := self._inbox.playing:
            log.info("waiting up to %g s for %d turns; signal again to skip", seconds, running)
        with self._impatient:
            with anyio.move_on_after(seconds):
                await self._inbox.drain()
            with anyio.move_on_after(_OUTBOX_DRAIN_SECONDS):
                await self._runtime.outbox.drained()
        await self._inbox.close()

    async def _obey_signals(self) -> None:
        # Under nohup, a closed terminal is meant to change nothing.
        hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, *hangup) as signals:
            async for _ in signals:
                if self._stop.is_set():
                    self._impatient.cancel()
                self._runtime.draining = True
                self._stop.set()

    async def _follow_lifeline(self, descriptor: int) -> None:
        await anyio.wait_readable(descriptor)
        self._stop.set()


def _may_need_demo(config: Config) -> bool:
    agent = config.settings.agent
    return not (
        agent.model
        or agent.local_model
        or agent.model_failover.primary
        or any(each.model for each in config.settings.agents.entries)
        or "channel" in config.capabilities(API)
    )
