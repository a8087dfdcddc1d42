"""Everything that follows from one config. A reload builds another and swaps it in whole."""

import hmac
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ...core import Address, AgentTool, Channel, ChatCommand, Clock, Route
from ...core.config.loading import Config
from ...core.config.schema import Auth, GatewayConfig, LocalModel
from ...core.config.views import Redactor, secrets_among, secrets_in
from ...core.messages import API
from ..base.clock import SystemClock
from ..base.errors import GatewayError
from ..base.home import Home
from ..pi.agents import ResolvedAgent, resolve_agents, resolved_name
from ..pi.install import find_pi
from ..pi.launch import Launcher, LaunchSpec
from ..pi.sandbox import NoSandbox
from ..pi.tool_specs import RESERVED_TOOLS
from ..plugin_host.hooks import Hooks
from ..plugin_host.loader import LoadedPlugin

log = logging.getLogger(__name__)


class _Named(Protocol):
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=_Named)


@dataclass(frozen=True)
class ConfigSnapshot:
    config: Config
    demo: bool
    token: str | None
    """None when authentication is off."""
    pi: tuple[str, ...]
    plugins: list[LoadedPlugin]
    hooks: Hooks
    channels: Mapping[str, Channel]
    """By origin."""
    routes: Sequence[Route]
    commands: Mapping[str, ChatCommand]
    tools: Mapping[str, AgentTool[Any]]
    personas: Mapping[str, ResolvedAgent]
    completion_profile: LaunchSpec
    clock: Clock
    redact: Redactor

    @property
    def settings(self) -> GatewayConfig:
        return self.config.settings

    def is_token(self, offered: str) -> bool:
        given = offered.strip().encode(errors="replace")
        return self.token is None or hmac.compare_digest(given, self.token.encode())

    @property
    def has_page(self) -> bool:
        """Whether a browser that comes to the port finds something."""
        return any(route.path == "/" and route.method != "WEBSOCKET" for route in self.routes)

    @property
    def default(self) -> ResolvedAgent:
        return next(iter(self.personas.values()))

    def persona(self, agent: str, role: str | None = None) -> ResolvedAgent | None:
        """None for an agent that is no longer in the config."""
        if not agent:
            return self.default
        return self.personas.get(resolved_name(agent, role)) or self.personas.get(agent)


def access_token(auth: Auth, home: Home) -> str | None:
    if auth.mode == "off":
        return None
    chosen = auth.password or auth.token
    return chosen.get_secret_value() if chosen else home.generated_token()


def locate_pi(config: Config) -> tuple[str, ...]:
    named = config.settings.agent.pi_cli_path
    try:
        return find_pi(named, Path(config.document.source.name).parent)
    except GatewayError as error:
        if named:
            raise config.error(("agent", "piCliPath"), str(error)) from None
        raise


def build_snapshot(
    config: Config,
    home: Home,
    pi: tuple[str, ...],
    plugins: list[LoadedPlugin],
    demo_model: LocalModel | None,
) -> ConfigSnapshot:
    """Reads files, so it runs in a thread."""
    settings = config.settings
    token = access_token(settings.gateway.auth, home)
    secrets = {secret for secret in (*secrets_in(config), token) if secret}
    launcher = Launcher(config, home, pi, secrets)
    channels = {Address(c.name, "", c.account).origin: c for p in plugins for c in p.channels}
    tools = _by_name("tool", (t for p in plugins for t in p.tools), RESERVED_TOOLS)
    names = list(dict.fromkeys([API, *(channel.name for channel in channels.values())]))
    try:
        personas = resolve_agents(launcher, names, tools.values(), demo_model)
    except NoSandbox as error:
        raise config.error(("agent", "sandbox"), str(error)) from None
    clocks = (each for plugin in plugins for each in plugin.services if isinstance(each, Clock))
    return ConfigSnapshot(
        config=config,
        demo=demo_model is not None,
        token=token,
        pi=pi,
        plugins=plugins,
        hooks=Hooks([p.implementer for p in plugins], settings.plugins.hook_timeout_ms / 1000),
        channels=channels,
        routes=[route for plugin in plugins for route in plugin.routes],
        commands=_by_name("command", (c for p in plugins for c in p.commands)),
        tools=tools,
        personas=personas,
        completion_profile=launcher.completion_profile(next(iter(personas.values())).agent),
        clock=next(clocks, SystemClock()),
        redact=Redactor(secrets | secrets_among(os.environ)),
    )


def _by_name(kind: str, items: Iterable[N], reserved: Iterable[str] = ()) -> dict[str, N]:
    found: dict[str, N] = {}
    for item in items:
        if item.name in found or item.name in reserved:
            log.error("there is already a %s named %s; the later one is skipped", kind, item.name)
        else:
            found[item.name] = item
    return found
