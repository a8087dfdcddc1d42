"""Building the gateway from its parts, and applying a config to them. No other module wires.

Each part gets what it uses through its constructor, and none is given the ``App``. Two things come
later, because they close a circle: the inbox is given the runner when turns may start, and the
config's snapshot is set once the plugins that it lists have been created.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import monotonic

import anyio
from anyio.abc import TaskGroup

from ..core.config.loading import Config
from ..core.config.schema import StoreSettings
from ..core.messages import API
from .access.browsers import Browsers
from .base.home import Home
from .base.logs import configure_logging
from .base.peers import Peers
from .commands.builtin import BuiltInCommands
from .commands.pairing import PairingCommand
from .commands.people import People
from .completions.service import CompletionService
from .config.checks import has_no_model, verify_launch
from .config.command_catalog import CommandCatalog
from .config.file import ConfigFile
from .config.reload import Reloader
from .config.snapshot import ConfigSnapshot, CurrentConfig, build_snapshot, locate_pi
from .conversations.attach import AttachService
from .conversations.service import ConversationService
from .demo import Demo
from .http.router import Router
from .http.routes.access import AccessRoutes
from .http.routes.attach import attach_route
from .http.routes.attention import attention_route
from .http.routes.chat import ChatRoutes
from .http.routes.conversations import ConversationRoutes
from .http.routes.metrics import MetricsRoutes
from .http.routes.outbox import OutboxRoutes
from .http.routes.sign_in import SignInRoutes
from .http.routes.status import StatusRoutes, StatusSources
from .inbound.alerts import tell_owner_of_failure
from .inbound.intake import Intake
from .inbound.listeners import Listeners
from .outbox import Outbox
from .outbox.chat_sender import Outlets
from .outbox.posted_questions import close_left_questions
from .outbox.questions import Questions
from .pi.cooldowns import Cooldowns
from .pi.interface import AgentHost
from .plugin_api.context import Context
from .plugin_host.loader import PluginHost
from .queue.coordinator import Coordinator
from .queue.inbox import Inbox
from .queue.local import LocalCoordinator
from .queue.open_turns import OpenTurns
from .store import Store
from .store.health import StoreHealth
from .store.sqlite import SqliteStore, open_sqlite
from .turns.agent_runner import AgentRunner
from .turns.command_router import CommandRouter
from .turns.questions import Asker
from .turns.runner import TurnRunner
from .usage.metrics import TurnMetrics
from .usage.tracker import UsageTracker

log = logging.getLogger(__name__)

_NO_MODEL = """No model is available, so the scripted demo is running. To use a real model, either
  - run `pi-gateway login`, or set a provider's key such as ANTHROPIC_API_KEY, and restart; or
  - put a local server in the config:
    "agent": {"localModel": {"baseUrl": "http://localhost:11434/v1", "model": "qwen3"}}"""


@asynccontextmanager
async def open_store(settings: StoreSettings, home: Home) -> AsyncIterator[Store]:
    """Open the store that a config asks for. PostgreSQL's driver is loaded only if needed."""
    if settings.url is None:
        async with open_sqlite(home.database) as local:
            yield local
    else:
        from .cluster.store import open_postgres

        async with open_postgres(settings.url.get_secret_value(), home) as shared:
            yield shared


class App:
    """All the parts of one gateway. The daemon starts and stops them, and ``doctor`` tries them."""

    def __init__(
        self,
        tasks: TaskGroup,
        file: ConfigFile,
        first: Config,
        home: Home,
        store: Store,
        host: AgentHost,
        demo: Demo,
    ) -> None:
        self._home, self._store, self._host, self._demo = home, store, host, demo
        self._url = ""
        self.config = config = CurrentConfig()
        turns = OpenTurns()
        coordinator: Coordinator
        if isinstance(store, SqliteStore):
            peers, histories = Peers(), home.histories
            outbox, questions = Outbox(tasks, store, peers.node), Questions(peers)
            coordinator = LocalCoordinator(tasks, store, turns)
        else:
            from .cluster.coordinator import ClusterCoordinator
            from .cluster.peers import PostgresPeers
            from .cluster.store import PostgresStore

            assert isinstance(store, PostgresStore)
            peers, histories = PostgresPeers(tasks, store.url, store.node), home.history_copies
            outbox, questions = Outbox(tasks, store, peers.node), Questions(peers)
            coordinator = ClusterCoordinator(
                tasks, lambda: host.most_turns, store, peers, turns, outbox, questions
            )
        self.outbox = outbox
        self.inbox = inbox = Inbox(tasks, config, store, outbox, questions, turns, coordinator)
        self.conversations = conversations = ConversationService(
            config, store, host, inbox, histories
        )
        usage, metrics = UsageTracker(store, outbox, config), TurnMetrics()
        cooldowns = Cooldowns()
        self.completions = completions = CompletionService(
            tasks, config, store, peers, host, usage, cooldowns
        )
        self.catalog = catalog = CommandCatalog(tasks, config, store, host)
        self._commands = BuiltInCommands(store, inbox, conversations, usage, catalog)
        asker = Asker(store, inbox, outbox, questions)
        agent = AgentRunner(store, inbox, outbox, asker, completions, cooldowns)
        router = CommandRouter(catalog, store, inbox)
        self._runner = runner = TurnRunner(
            tasks, config, store, inbox, conversations, outbox, agent, router, usage, metrics
        )
        intake_for = partial(Intake, config, store, inbox, outbox, questions, catalog, peers)
        alert = partial(tell_owner_of_failure, config, store, outbox)
        self.listeners = Listeners(tasks, store, outbox, intake_for, peers, alert)
        self._browsers = browsers = Browsers(tasks, config, store, peers)
        context_for = partial(
            Context, config, store, peers, inbox, runner, outbox, conversations, completions, usage
        )
        context_for = partial(context_for, home.root, is_credential=browsers.accepts)
        self._plugins = PluginHost(tasks, context_for)
        self.reloader = Reloader(file, first, self._reconfigure)
        people = People(config, store, outbox, self.reloader.edit)
        self._pairing = PairingCommand(people)
        sources = StatusSources(
            node=peers.node,
            started=monotonic(),
            is_draining=lambda: inbox.draining,
            is_store_writable=StoreHealth(tasks, store).is_writable,
            default_model=lambda: conversations.setups.usual_model(config().default_agent),
            clashes=self.clashes,
            pool=host.describe,
            completions=completions.describe,
            channels=self.listeners.describe,
            usage=usage.describe,
            queue=inbox.describe,
            outbox=outbox.describe,
        )
        routes = [
            *ChatRoutes(inbox).routes,
            *ConversationRoutes(conversations).routes,
            attach_route(AttachService(config, store, inbox, histories)),
            *OutboxRoutes(outbox).routes,
            *StatusRoutes(config, self.reloader, sources).routes,
            *MetricsRoutes(config, metrics, sources).routes,
            *SignInRoutes(config, store, browsers).routes,
            *AccessRoutes(config, store, people, browsers).routes,
            attention_route(store, people, self.reloader),
        ]
        self.router = Router(config, browsers, routes)

    async def load(self, config: Config, pi: tuple[str, ...]) -> None:
        """Create the first config's plugins and its snapshot. Nothing runs yet."""
        await self._store.share_token()
        self.config.replace(await self._prepare(config, pi, demo=False))

    async def recover(self) -> None:
        """Take up the messages and the deliveries that the last run left unfinished."""
        await verify_launch(self._host, None, self.config())
        self._configure_outbox(self.config())
        await self._browsers.start()
        await self.inbox.recover()
        if isinstance(self._store, SqliteStore):  # In a cluster, the coordinator's sweep does this.
            await self.outbox.remove_drafts()
            await close_left_questions(self._store, self.outbox, "")
            await self.outbox.resume()

    async def start(self, url: str) -> None:
        """Start pi, the channels and the plugins, and announce the address that is served."""
        self._url = url
        await self.catalog.restore_menu()
        await self._activate(self.config())

    async def start_turns(self) -> None:
        """Let turns run, on the scripted demo if it turns out that pi has no model."""
        snapshot = self.config()
        if snapshot.demo:
            log.warning("the scripted demo is running; no real model is involved")
        elif _may_need_demo(snapshot.config) and await has_no_model(self._host, snapshot):
            await self._activate(await self._prepare(snapshot.config, snapshot.pi, demo=True))
            log.warning("%s", _NO_MODEL)
        self.inbox.start(self._runner)

    def clashes(self) -> list[str]:
        """Return a sentence on each command, tool, channel or route that lost its name."""
        return [*self.config().clashes, *self.catalog.clashes(), *self.router.clashes()]

    async def _reconfigure(self, config: Config, accepted: Callable[[], Awaitable[None]]) -> None:
        old = self.config()
        pi = old.pi
        if config.settings.agent.pi_cli_path != old.settings.agent.pi_cli_path:
            pi = await anyio.to_thread.run_sync(locate_pi, config, abandon_on_cancel=True)
        new = await self._prepare(config, pi, demo=old.demo)
        await verify_launch(self._host, old, new)
        await accepted()
        await self._activate(new)

    async def _prepare(self, config: Config, pi: tuple[str, ...], *, demo: bool) -> ConfigSnapshot:
        """Build a config's snapshot, without changing anything that is running."""
        plugins, commands = (
            await self._plugins.prepare(config),
            [*self._commands.offered(config.settings), self._pairing.command],
        )
        # A demo that nobody asked for ends as soon as the config makes it unnecessary.
        demo = self._demo.was_asked_for or (demo and _may_need_demo(config))
        model = await anyio.to_thread.run_sync(self._demo.model) if demo else None
        build = partial(build_snapshot, config, self._home, pi, plugins, commands, model)
        return await anyio.to_thread.run_sync(build)

    async def _activate(self, snapshot: ConfigSnapshot) -> None:
        self.config.replace(snapshot)
        self._browsers.follow_token()
        configure_logging(snapshot.settings, self._home.log, snapshot.redact)
        for warning in (*snapshot.config.warnings, *self.clashes()):
            log.warning("%s", warning)
        launches = [each for agent in snapshot.agents.values() for each in agent.launches.values()]
        self._host.configure(snapshot.settings.agent.pool, launches)
        self._configure_outbox(snapshot)
        await self.listeners.configure(snapshot.channels)
        await self._plugins.activate(snapshot.plugins)
        await anyio.to_thread.run_sync(self._home.announce, self._url, snapshot.token)

    def _configure_outbox(self, snapshot: ConfigSnapshot) -> None:
        channels = self.listeners.for_sending(snapshot.channels)
        outlets = Outlets(channels, self.listeners.connected, snapshot.redact)
        self.outbox.configure(outlets, snapshot.commands)


def _may_need_demo(config: Config) -> bool:
    agent = config.settings.agent
    return not (
        agent.model
        or agent.local_model
        or agent.model_failover.primary
        or any(each.model for each in config.settings.agents.entries)
        or "channel" in config.capabilities(API)
    )
