"""Checks that span several keys: names that must exist, and channels that are unsafely open."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..access import is_open_to_anyone
from ..agents import admits_only_as_guests
from ..plugin import Plugin
from ..system_prompts import LATER_LAYER_IDS, LAYER_IDS
from . import legacy
from .channels import ChannelSettings
from .document import Document
from .fields import PI_TOOLS, PluginSettings
from .problems import KeyPath, did_you_mean
from .schema import GatewayConfig


def check_references(
    document: Document, settings: GatewayConfig, plugins: Mapping[str, Plugin[Any]]
) -> None:
    """Record a problem for each name of a plugin, tool, agent or prompt layer that is wrong."""
    for index, id in enumerate(settings.plugins.disabled):
        path = ("plugins", "disabled", index)
        if id in legacy.PLUGIN_IDS - plugins.keys():
            document.warn(path, "has no effect; this version has no such plugin")
        elif id not in plugins:
            document.error(path, "no such plugin" + did_you_mean(id, plugins))
    agent = settings.agent
    for key, names in {
        ("tools", "allow"): agent.tools.allow or [],
        ("tools", "deny"): agent.tools.deny,
        ("approvals", "tools"): agent.approvals.tools,
    }.items():
        # Extensions add names that we cannot know, so only a near miss gets a warning.
        for index, name in enumerate(names):
            if name not in PI_TOOLS and (hint := did_you_mean(name, PI_TOOLS)):
                document.warn(("agent", *key, index), f"pi has no such tool of its own{hint}")
    _check_agents(document, settings)
    layers = set(LAYER_IDS) - LATER_LAYER_IDS
    for index, segment in enumerate(settings.agent.segments):
        if segment.id in layers:
            document.error(("agent", "segments", index, "id"), "another layer has this id")
        layers.add(segment.id)
    layers |= LATER_LAYER_IDS
    for id in settings.agent.gateway_prompts.keys() - layers:
        document.unknown(("agent", "gatewayPrompts", id), layers)


def warn_of_public_shell(
    document: Document, settings: GatewayConfig, plugin: PluginSettings, key: KeyPath
) -> None:
    """Warn if a channel admits anyone while an agent can run bash without approval."""
    agent = settings.agent
    accounts = plugin.per_account().values() if isinstance(plugin, ChannelSettings) else ()
    tools = (each.tools or agent.tools for each in settings.agents.by_id.values())
    if not (any(each.offer("bash") for each in tools) and any(map(is_open_to_anyone, accounts))):
        return
    if admits_only_as_guests(settings.agents, str(key[-1])):
        return
    if not agent.approvals.cover("bash"):
        document.warn(
            key,
            "DANGER: this channel is open, so ANYONE can run commands on this machine; "
            'put "bash" in agent.approvals.tools or agent.tools.deny',
        )
    elif agent.approvals.allow:
        document.warn(
            key, "this channel is open, so anyone can run what agent.approvals.allow lists"
        )


def _check_agents(document: Document, settings: GatewayConfig) -> None:
    agents = settings.agents
    known = [each.id for each in agents.entries] or [agents.default_id]
    for key, id in _agents_named(settings):
        if id not in known:
            document.error(key, "no such agent" + did_you_mean(id, known))
    for index, entry in enumerate(agents.entries):
        warn_of_roles(document, settings, [entry.role], ("agents", "list", index, "role"))
    if settings.agent.sandbox.mode == "non-main":
        document.warn(
            ("agent", "sandbox", "mode"), 'is taken as "all": every conversation is confined'
        )
    model, primary = settings.agent.model, settings.agent.model_failover.primary
    if model and primary not in (None, model):
        key = ("agent", "modelFailover", "primary")
        document.warn(key, "has no effect; agent.model comes first")


def _agents_named(settings: GatewayConfig) -> Iterator[tuple[KeyPath, str]]:
    yield ("agents", "default"), settings.agents.default_id
    for index, binding in enumerate(settings.agents.bindings):
        yield ("agents", "bindings", index, "agentId"), binding.agent_id
    owners: list[tuple[KeyPath, Any]] = [((), settings)]
    owners += [
        (("agents", "list", index), each) for index, each in enumerate(settings.agents.entries)
    ]
    for key, owner in owners:
        for index, id in enumerate(owner.delegation.allow_agents if owner.delegation else ()):
            if id != "*":
                yield (*key, "delegation", "allowAgents", index), id


def warn_of_roles(
    document: Document, settings: GatewayConfig, roles: Iterable[str | None], key: KeyPath
) -> None:
    """Warn of each of these roles that is not described under ``roles``."""
    for role in {each for each in roles if each} - set(settings.roles.names):
        document.warn(key, f'the role "{role}" has no effect until it is described under roles')


def roles_in(plugin: PluginSettings) -> Iterator[str | None]:
    """Yield the role of every account, group and topic in a channel's settings."""
    for account in plugin.per_account().values() if isinstance(plugin, ChannelSettings) else ():
        yield account.role
        for rule in account.groups.values():
            yield from (rule.role, *(topic.role for topic in rule.topics.values()))
