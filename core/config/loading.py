"""From a document to a whole, checked config: the gateway's keys and every plugin's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents import colleagues_of, settings_of
from ..plugin import Plugin
from ..system_prompts import Layer, layers_for
from . import legacy
from .agents import AgentEntry
from .channels import ChannelSettings, ChatSettings
from .document import Document
from .fields import PluginSettings
from .problems import ConfigError, KeyPath, Problem
from .references import check_references, roles_in, warn_of_public_shell, warn_of_roles
from .schema import GatewayConfig, Plugins

FindPlugins = Callable[[Sequence[Path]], Mapping[str, Plugin[Any]]]

_MEMORY = "pi_gateway.plugins.memory."


@dataclass(frozen=True)
class Config:
    """A config that passed every check."""

    settings: GatewayConfig
    plugins: Mapping[str, Plugin[Any]]
    enabled: Mapping[str, PluginSettings]
    """The settings of each plugin that is switched on."""
    document: Document
    private_files: Sequence[Path] = ()
    """The files of secrets that plugins name, whether those plugins are on or off."""

    @property
    def warnings(self) -> list[Problem]:
        return sorted(self.document.warnings)

    def capabilities(self, channel: str) -> frozenset[str]:
        """Return the ids of the plugins that apply to a channel.

        ``media`` is added if any chat channel is on, and ``channel`` if strangers can reach one.
        """
        ids = {id for id, settings in self.enabled.items() if settings.covers(channel)}
        # A user's plugin may have this id too, and the built-in one then runs under another.
        has_memory = any(type(self.enabled[id]).__module__.startswith(_MEMORY) for id in ids)
        ids = ids | {"memory"} if has_memory else ids - {"memory"}
        # These two do not depend on the channel, so that all channels can share their workers.
        for id, kind in (("media", ChatSettings), ("channel", ChannelSettings)):
            if any(isinstance(settings, kind) for settings in self.enabled.values()):
                ids.add(id)
        return frozenset(ids)

    def layers(
        self, channel: str, entry: AgentEntry | None = None, role: str | None = None
    ) -> list[Layer]:
        """Return the layers of an agent's system prompt on a channel. Unset: the default agent."""
        entry = entry or next(iter(self.settings.agents.by_id.values()))
        delegates = ["delegation"] if colleagues_of(self.settings, entry) else []
        agent = settings_of(self.settings, entry, role)
        return layers_for(agent, channel, {*self.capabilities(channel), *delegates})

    def error(self, key: KeyPath, message: str) -> ConfigError:
        """Return an error that points at a key, for a fault that only showed when it was used."""
        return ConfigError(self.document.locate(key, message))


def load(document: Document, find_plugins: FindPlugins) -> Config:
    """Validate a document and return its config. Raises ConfigError with all of its errors."""
    document.take(("$schema",))
    plugins = _discover(document, find_plugins)
    legacy.adapt(document, plugins)
    blocks = _take_plugin_blocks(document, plugins)
    sections = {plugin.key[0] for plugin in plugins.values()}
    settings = document.validate(GatewayConfig, document.data, (), siblings=sections)
    disabled = settings.plugins.disabled if settings else []
    enabled, private = {}, []
    for id, block in blocks.items():
        found = _plugin_settings(document, plugins[id], block)
        private += found.private_files() if found else []
        if found and found.enabled and id not in disabled:
            enabled[id] = found
    if settings:
        check_references(document, settings, plugins)
        for id, found in enabled.items():
            warn_of_public_shell(document, settings, found, plugins[id].key)
            warn_of_roles(document, settings, roles_in(found), plugins[id].key)
    if document.errors or not settings:
        raise ConfigError(*sorted(set(document.errors)))
    settings = _with_owners_as_reported(settings, [plugins[id] for id in enabled])
    return Config(settings, plugins, enabled, document, private)


def _with_owners_as_reported(
    settings: GatewayConfig, plugins: Sequence[Plugin[Any]]
) -> GatewayConfig:
    """Return the settings with each owner's id in lower case, if their channel reports it so."""
    channels = tuple(
        f"{each.key[-1]}:"
        for each in plugins
        if issubclass(each.settings, ChannelSettings) and each.settings.has_lower_case_ids
    )
    owners = [each.lower() if each.startswith(channels) else each for each in settings.owners]
    return settings if owners == settings.owners else settings.model_copy(update={"owners": owners})


def _discover(document: Document, find_plugins: FindPlugins) -> Mapping[str, Plugin[Any]]:
    dirs = document.get(("plugins", "dirs"))
    found = document.validate(Plugins, {"dirs": [] if dirs is None else dirs}, ("plugins",))
    try:
        return find_plugins(found.dirs if found else [])
    except ImportError as error:
        raise ConfigError(document.locate(("plugins", "dirs"), str(error))) from error


def _take_plugin_blocks(document: Document, plugins: Mapping[str, Plugin[Any]]) -> dict[str, Any]:
    blocks = {id: document.take(plugin.key) for id, plugin in plugins.items()}
    # Whatever is left beside the plugins' blocks belongs to nobody.
    for parent in {plugin.key[:-1] for plugin in plugins.values()} - {()}:
        known = [plugin.key[-1] for plugin in plugins.values() if plugin.key[:-1] == parent]
        leftovers = document.take(parent, {})
        if not isinstance(leftovers, dict):
            document.error(parent, "expected an object in { }")
            continue
        for key in leftovers:
            document.unknown((*parent, key), known)
    return blocks


def _plugin_settings(document: Document, plugin: Plugin[Any], block: Any) -> PluginSettings | None:
    if block is None and plugin.needs_config:
        return None
    return document.validate(plugin.settings, {} if block is None else block, plugin.key)
