"""Everything that follows from one config. A reload builds another and swaps it in whole."""

import hmac
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from ...core import Address, AgentTool, Channel, ChatCommand, Clock, Route
from ...core.config.loading import Config
from ...core.config.redaction import Redactor, mask_for, secrets_among, secrets_in
from ...core.config.schema import Auth, GatewayConfig, LocalModel
from ...core.messages import API
from ...core.pi_commands import QUALIFIER
from ...core.routing import GATEWAY_QUALIFIER, split_command, split_qualified
from ...core.text.secret_mask import SecretMask
from ..base.clock import SystemClock
from ..base.errors import GatewayError
from ..base.home import Home
from ..pi.agents import ResolvedAgent, resolve_agents, resolved_name
from ..pi.install import find_pi
from ..pi.launch import Launcher, LaunchSpec
from ..pi.sandbox import NoSandbox
from ..plugin_host.hooks import Hooks
from ..plugin_host.loader import LoadedPlugin
from .names import Names

T = TypeVar("T")


@dataclass(frozen=True)
class ConfigSnapshot:
    """One config with its plugins, channels and agents. A turn keeps the one it began with."""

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
    built_in: frozenset[str]
    """The names of those among ``commands`` that are the gateway's own."""
    built_in_commands: Sequence[ChatCommand]
    """The gateway's own, with any whose name a plugin or an agent has taken."""
    qualified: Mapping[str, ChatCommand]
    """The commands that may lose their name, and that ``/gateway:NAME`` reaches even then."""
    yielding: frozenset[str]
    """The names of those that give way to a pi command, or to a plugin that claims the message."""
    command_owners: Mapping[str, str]
    """Who provides each command, in words."""
    tools: Mapping[str, AgentTool[Any]]
    agents: Mapping[str, ResolvedAgent]
    completion_launch: LaunchSpec
    clock: Clock
    redact: Redactor
    """Masks the secrets in logs and errors."""
    mask: SecretMask
    """Masks them in what a model or a plugin says, and leaves ordinary words alone."""
    clashes: Sequence[str]
    """A sentence on each command, tool or channel that lost its name to another."""

    @property
    def settings(self) -> GatewayConfig:
        return self.config.settings

    def is_token(self, offered: str) -> bool:
        given = offered.strip().encode(errors="replace")
        return self.token is None or hmac.compare_digest(given, self.token.encode())

    @property
    def zone(self) -> tzinfo | None:
        """The zone in which the agent is told the time. None: the machine's.

        A plugin that reads the agent's times registers its own zone as a service.
        """
        return next(iter(self.services(ZoneInfo)), None)

    @property
    def has_page(self) -> bool:
        """Whether a browser that comes to the port finds something."""
        return any(route.path == "/" and route.method != "WEBSOCKET" for route in self.routes)

    @property
    def default_agent(self) -> ResolvedAgent:
        return next(iter(self.agents.values()))

    def agent(self, agent: str, role: str | None = None) -> ResolvedAgent | None:
        """Return an agent in a role, or None if that agent is no longer in the config."""
        if not agent:
            return self.default_agent
        return self.agents.get(resolved_name(agent, role)) or self.agents.get(agent)

    def services(self, kind: type[T]) -> list[T]:
        """Return what the plugins have registered of a type."""
        return [each for p in self.plugins for each in p.services if isinstance(each, kind)]

    @property
    def listed_commands(self) -> dict[str, ChatCommand]:
        """The commands for /help and menus. Ours named start is only for chat apps to send."""
        unlisted = {"start"}.intersection(self.built_in)
        return {name: each for name, each in self.commands.items() if name not in unlisted}

    def find_command(self, text: str) -> tuple[ChatCommand, str] | None:
        """Return the command that a text names, and its argument. Other slashes are plain text."""
        qualified = split_qualified(text)
        name, argument = qualified or split_command(text) or ("", "")
        command = (qualified and self.qualified.get(name)) or self.commands.get(name)
        return (command, argument) if command else None

    def qualify(self, text: str) -> str:
        """Return a text in the spelling that reaches the gateway's command, if it names one."""
        name, argument = split_command(text) or ("", "")
        return f"/{GATEWAY_QUALIFIER}{name} {argument}".rstrip() if name in self.qualified else text

    def leaves_to_pi(self, name: str) -> bool:
        """Return whether ``/name`` would run a command of pi's, if there is one."""
        return name.lower() not in self.commands or name.lower() in self.yielding

    def name_for_pi(self, name: str) -> str:
        """Return what has to follow the slash to run one of pi's commands."""
        agents = self.settings.agents
        is_agent = agents.entries and name.lower() in agents.by_id
        return name if self.leaves_to_pi(name) and not is_agent else QUALIFIER + name

    def command_prefix(self, chat: Address) -> str:
        """Return what a command begins with in a chat."""
        channel = self.channels.get(chat.origin)
        return channel.command_prefix if channel else "/"


class CurrentConfig:
    """Holds the snapshot that is in force. Calling it returns that snapshot.

    The first snapshot is set only after the plugins are created, because it includes them.
    """

    def __init__(self) -> None:
        self._snapshot: ConfigSnapshot | None = None

    def __call__(self) -> ConfigSnapshot:
        if self._snapshot is None:
            raise RuntimeError("the gateway is still starting; use the context from hooks only")
        return self._snapshot

    def replace(self, snapshot: ConfigSnapshot) -> None:
        self._snapshot = snapshot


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
    built_in: Sequence[ChatCommand],
    demo_model: LocalModel | None,
) -> ConfigSnapshot:
    """Work out all that follows from a config. This reads files, so it runs in a thread."""
    settings = config.settings
    token = access_token(settings.gateway.auth, home)
    secrets = {secret for secret in (*secrets_in(config), token) if secret}
    launcher = Launcher(config, home, pi, secrets)
    names = Names(built_in, plugins, settings.agents.by_id)
    channel_names = list(dict.fromkeys([API, *(each.name for each in names.channels.values())]))
    try:
        tools = names.tools.values()
        agents = resolve_agents(launcher, channel_names, tools, demo_model, names.built_in_tools)
    except NoSandbox as error:
        raise config.error(("agent", "sandbox"), str(error)) from None
    clocks = (each for plugin in plugins for each in plugin.services if isinstance(each, Clock))
    known = secrets | secrets_among(os.environ)
    return ConfigSnapshot(
        config=config,
        demo=demo_model is not None,
        token=token,
        pi=pi,
        plugins=plugins,
        hooks=Hooks([p.implementer for p in plugins], settings.plugins.hook_timeout_ms / 1000),
        channels=names.channels,
        routes=[route for plugin in plugins for route in plugin.routes],
        commands=names.commands,
        built_in=names.built_in,
        built_in_commands=built_in,
        qualified=names.qualified,
        yielding=names.yielding,
        command_owners=names.owners,
        tools=names.tools,
        agents=agents,
        completion_launch=launcher.completion_launch(next(iter(agents.values())).settings),
        clock=next(clocks, SystemClock()),
        redact=Redactor(known),
        mask=mask_for(config, known),
        clashes=names.clashes,
    )
