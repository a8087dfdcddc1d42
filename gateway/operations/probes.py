"""Trying the plugins, pi, the model and the channels as the daemon would, in a throwaway folder."""

import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

import anyio

from ...core import Channel, ChannelSettings, CompletionFailed, Misconfigured, Prompt
from ...core.config.loading import Config
from ...core.config.problems import ConfigError
from ...core.messages import API
from ..app import App
from ..base.errors import GatewayError, explain, sole_cause
from ..base.home import Home
from ..config.file import ConfigFile
from ..demo import Demo
from ..pi.errors import AgentError
from ..pi.host import PiHost
from ..plugin_host.discovery import is_protected
from ..store.sqlite import open_sqlite
from .findings import Finding

_CHANNEL_SECONDS = 20
_PROBE = Prompt(system="This is a connection test.", text="Say OK.", seconds=60, retries=0)
_MEND_SETUP = "mend or remove that extension or MCP server; `pi` in the workspace shows more"
# By the words with which js/trust.mjs and js/window.mjs begin their warnings.
_REMEDIES = {
    "the workspace is not trusted": "if you trust that folder, run `pi` there and enter /trust",
    "The context window of": "give the model a window of 8,192 tokens or more",
}
_SIGN_IN = "run `pi-gateway login`, set the provider's key, or mend agent.model or agent.localModel"


def run_probes(
    file: ConfigFile, config: Config, pi: tuple[str, ...], *, offline: bool, plugins: bool
) -> list[Finding]:
    """Start the gateway's parts in a temporary state folder, and return what was found.

    pi and the model are tried unless ``pi`` is empty. The plugins are created, and their channels
    tried, only if ``plugins`` is true. The protected ones always are, for their commands' names.
    """
    found: list[Finding] = []

    async def probe(app: App, host: PiHost) -> None:
        ours = {id: each for id, each in config.enabled.items() if is_protected(config.plugins[id])}
        await app.load(config if plugins else replace(config, enabled=ours), pi)
        if pi:
            found.extend(await _agent(app, host, offline=offline))
        found.extend(map(clash_finding, app.clashes()))
        for origin, channel in app.config().channels.items():
            if isinstance(channel.settings, ChannelSettings):
                found.append(await _channel(origin, channel, offline=offline))
                warnings = channel.setup_warnings.items()
                found.extend(Finding("warning", origin, *each) for each in warnings)

    try:
        with_throwaway_app(file, config, probe)
    except* (ConfigError, GatewayError) as errors:
        found.append(Finding("broken", "config", str(sole_cause(errors)), "mend that setting"))
    return found


def try_start(file: ConfigFile, config: Config, pi: tuple[str, ...], *, demo: bool) -> None:
    """Create the plugins and, unless for the demo, start pi. Raises ConfigError or GatewayError."""

    async def probe(app: App, host: PiHost) -> None:
        await app.load(config, pi)
        try:
            if not demo:
                await host.try_launch(app.config().default_agent.launch(API))
        except AgentError as error:
            raise GatewayError(f"pi does not start: {app.config().redact(str(error))}") from None

    try:
        with_throwaway_app(file, config, probe)
    except ExceptionGroup as group:
        raise sole_cause(group) from None


def with_throwaway_app(
    file: ConfigFile, config: Config, probe: Callable[[App, PiHost], Awaitable[None]]
) -> None:
    """Run ``probe`` on a gateway that is not started, and whose state is in a temporary folder."""

    async def main(home: Home) -> None:
        async with open_sqlite(home.database) as store, anyio.create_task_group() as tasks:
            host = PiHost(tasks)
            await probe(
                App(tasks, file, config, home, store, host, Demo(was_asked_for=False)), host
            )
            tasks.cancel_scope.cancel()

    with tempfile.TemporaryDirectory(prefix="pi-gateway-doctor-") as folder:
        (home := Home(Path(folder))).create()
        if (real := Home().workspaces).is_dir():  # What pi loads depends on what is in them.
            home.workspaces = real
        anyio.run(main, home)


def clash_finding(clash: str) -> Finding:
    remedy = "mend it" if " is not valid: " in clash else "rename one of the two"
    return Finding("warning", "plugins", clash, f"{remedy}, or turn that plugin off")


async def _agent(app: App, host: PiHost, *, offline: bool) -> list[Finding]:
    try:
        model, models = await host.try_launch(app.config().default_agent.launch(API))
    except AgentError as error:
        remedy = "check agent.model, agent.extensions and agent.workspace"
        return [Finding("broken", "pi", f"does not start: {error}", remedy)]
    providers = {each["provider"] for each in models}
    return [
        Finding("ok", "pi", app.config().pi[-1]),
        *await _sessions(app, host),
        await _model(app, model, providers, offline=offline),
    ]


async def _sessions(app: App, host: PiHost) -> list[Finding]:
    """Load a session of each agent, and report what fails in it and whether it can share a pi."""
    config = app.config()
    agents = [agent for name, agent in config.agents.items() if "/" not in name]
    launches = [agent.launch(API) for agent in agents]
    host.configure(config.settings.agent.pool.model_copy(update={"min": 0}), launches)
    found = []
    for agent, launch in zip(agents, launches, strict=True):
        whose = f"{agent.name}: " if len(agents) > 1 else ""
        try:
            problems = await host.problems(launch)
            await app.catalog.commands(agent)  # So that their clashes are known.
        except AgentError as error:
            found.append(Finding("broken", "sessions", f"{whose}{error}", _MEND_SETUP))
            continue
        for problem in problems:
            text = whose + " ".join(config.redact(problem).split())
            known = (advice for start, advice in _REMEDIES.items() if problem.startswith(start))
            remedy = next(known, _MEND_SETUP)
            found.append(Finding("warning", "sessions", text, remedy))
        if (reason := host.why_not_shared(launch)) is None:
            found.append(Finding("ok", "sessions", f"{whose}shared in one pi process"))
        else:
            found.append(Finding("ok", "sessions", f"{whose}a pi process for each: {reason}"))
    return found


async def _model(app: App, name: str, providers: set[str], *, offline: bool) -> Finding:
    if name.partition("/")[0] not in providers:
        wanted = app.config().settings.agent.model or "any model"
        return Finding("broken", "model", f"pi has no credentials for {wanted}", _SIGN_IN)
    if offline:
        return Finding("ok", "model", f"{name} has credentials, which were not tried")
    try:
        await app.completions.text(replace(_PROBE, model=name))  # Or a fallback may answer.
    except CompletionFailed as error:
        return Finding("broken", "model", f"{name}: {explain(error)}", _SIGN_IN)
    return Finding("ok", "model", f"{name} answers")


async def _channel(origin: str, channel: Channel, *, offline: bool) -> Finding:
    try:
        with anyio.fail_after(_CHANNEL_SECONDS):
            try:
                if not offline and await channel.check():
                    return Finding("ok", origin, "the platform accepts its credentials")
            finally:
                await channel.close()
    except Misconfigured as error:
        return Finding("broken", origin, str(error), f"mend channels.{channel.name}")
    except Exception as error:
        return Finding("broken", origin, explain(error), "check the network, and any proxy")
    return Finding("warning", origin, "was not tried", "start the gateway and run this again")
