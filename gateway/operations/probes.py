"""Trying pi, the model and the channels as the daemon would, on a throwaway state folder."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from ...core import Channel, ChannelSettings, CompletionFailed, Misconfigured, Prompt
from ...core.config.loading import Config
from ...core.config.problems import ConfigError
from ...core.messages import API
from ..base.errors import GatewayError, explain, sole_cause
from ..base.home import Home
from ..base.peers import Peers
from ..config.snapshot import build_snapshot
from ..pi.process import run_pi
from ..pi.worker import PiRefused, Worker, WorkerLost
from ..plugin_api.context import Context
from ..plugin_host.loader import PluginHost
from ..queue.inbox import Inbox
from ..store.sqlite import open_sqlite
from ..turns.runtime import Runtime
from .findings import Finding

_CHANNEL_SECONDS = 20
_PROBE = Prompt(system="This is a connection test.", text="Say OK.", seconds=60, retries=0)
_SIGN_IN = "run `pi-gateway login`, set the provider's key, or mend agent.model or agent.localModel"


def try_out(config: Config, pi: tuple[str, ...], *, offline: bool, channels: bool) -> list[Finding]:
    """With no ``pi``, only the channels are tried."""
    platforms = {id: s for id, s in config.enabled.items() if isinstance(s, ChannelSettings)}
    found: list[Finding] = []

    async def main(home: Home) -> None:
        async with open_sqlite(home.database) as store, anyio.create_task_group() as tasks:
            runtime = Runtime(tasks, home, store, Peers())
            host = PluginHost(tasks, partial(Context, runtime, Inbox(tasks, runtime)))
            plugins = await host.prepare(replace(config, enabled=platforms if channels else {}))
            runtime.setup = build_snapshot(config, home, pi, plugins, None)
            if pi:
                found.extend(await _agent(runtime, offline=offline))
            for origin, channel in runtime.setup.channels.items():
                found.append(await _channel(origin, channel, offline=offline))
            tasks.cancel_scope.cancel()

    with tempfile.TemporaryDirectory(prefix="pi-gateway-doctor-") as folder:
        (home := Home(Path(folder))).create()
        try:
            anyio.run(main, home)
        except* (ConfigError, GatewayError) as errors:
            found.append(Finding("broken", "config", str(sole_cause(errors)), "mend that setting"))
    return found


async def _agent(runtime: Runtime, *, offline: bool) -> list[Finding]:
    profile = runtime.setup.default.profile(API)
    try:
        async with run_pi(profile) as process:
            await (worker := Worker(process, profile)).wait_ready()
            models = await worker.models()
    except (WorkerLost, PiRefused, OSError) as error:
        remedy = "check agent.model, agent.extensions and agent.workspace"
        return [Finding("broken", "pi", f"does not start: {error}", remedy)]
    providers = {model["provider"] for model in models}
    return [
        Finding("ok", "pi", runtime.setup.pi[-1]),
        await _model(runtime, worker.model, providers, offline=offline),
    ]


async def _model(runtime: Runtime, name: str, providers: set[str], *, offline: bool) -> Finding:
    if name.partition("/")[0] not in providers:
        wanted = runtime.setup.settings.agent.model or "any model"
        return Finding("broken", "model", f"pi has no credentials for {wanted}", _SIGN_IN)
    if offline:
        return Finding("ok", "model", f"{name} has credentials, which were not tried")
    try:
        await runtime.completions.text(_PROBE)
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
