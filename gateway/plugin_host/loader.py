"""Creating plugins, running their background work, and replacing only those that changed."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import AgentTool, Channel, ChatCommand, PluginContext, Route, TaskFailed
from ...core.config.loading import Config
from ..base.tasks import StoppableTask, keep_running
from .discovery import is_protected
from .hooks import Hooks, Implementer, check_hooks, invoke, unavailable

log = logging.getLogger(__name__)

_CREATE_SECONDS = 60
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")


@dataclass(eq=False)
class LoadedPlugin:
    """A plugin that is on, and what it registered."""

    implementer: Implementer
    hooks: Hooks
    channels: list[Channel] = field(default_factory=list)
    commands: list[ChatCommand] = field(default_factory=list)
    tools: list[AgentTool[Any]] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    services: list[Any] = field(default_factory=list)
    is_protected: bool = False


class PluginHost:
    """Creates plugins and runs their background work.

    A plugin object lives for as long as its settings are unchanged. Only the plugins last given to
    ``activate`` have background work running.
    """

    def __init__(self, tasks: TaskGroup, context_for: Callable[[str], PluginContext]) -> None:
        self._tasks = tasks
        self._context_for = context_for
        self._running: dict[LoadedPlugin, list[StoppableTask]] = {}

    async def prepare(self, config: Config) -> list[LoadedPlugin]:
        """Return a config's plugins. Nothing that is running changes until ``activate``."""
        running = {plugin.implementer.id: plugin for plugin in self._running}
        plugins = []
        for id, settings in config.enabled.items():
            unchanged = id in running and running[id].implementer.settings == settings
            plugins.append(running[id] if unchanged else await self._create(config, id))
        return plugins

    async def activate(self, plugins: list[LoadedPlugin]) -> None:
        """Start the background work of these plugins, and stop that of all others."""
        for old in self._running.keys() - set(plugins):
            for task in self._running.pop(old):
                await task.stop()
            log.info("plugin %s stopped", old.implementer.id)
        for new in plugins:
            if new not in self._running:
                name = f"plugin {new.implementer.id}"
                self._running[new] = [
                    StoppableTask(self._tasks, keep_running, name, impl.function)
                    for impl in new.hooks.implementations("run_in_background")
                ]
                log.debug("%s started", name)

    async def _create(self, config: Config, id: str) -> LoadedPlugin:
        plugin, settings = config.plugins[id], config.enabled[id]
        try:
            with anyio.fail_after(_CREATE_SECONDS):
                created = await invoke(plugin.create, self._context_for(id), settings)
            implementer = Implementer(id, created, settings)
            check_hooks(implementer)
        except Exception as error:
            log.debug("plugin %s failed to start", id, exc_info=True)
            cause = str(error) or type(error).__name__
            raise config.error(plugin.key, f"the plugin cannot start: {cause}") from error
        hooks = Hooks([implementer], config.settings.plugins.hook_timeout_ms / 1000)
        channels = await _registered(hooks, id, "register_channels", Channel)
        commands = await _registered(hooks, id, "register_commands", ChatCommand)
        tools = await _registered(hooks, id, "register_tools", AgentTool)
        threads = implementer.threads
        return LoadedPlugin(
            implementer,
            hooks,
            channels,
            [replace(c, run=threads[f"/{c.name}"].bounded(c.run, unavailable)) for c in commands],
            [replace(t, run=threads[f"tool {t.name}"].bounded(t.run, TaskFailed)) for t in tools],
            await _registered(hooks, id, "register_routes", Route),
            await _registered(hooks, id, "register_services", object),
            is_protected(plugin),
        )


async def _registered(hooks: Hooks, id: str, hook: str, kind: Any) -> list[Any]:
    accepted = []
    for result in await hooks.collect(hook):
        for item in result if isinstance(result, Iterable) else [result]:
            if isinstance(item, kind) and (kind in (Route, object) or _NAME.fullmatch(item.name)):
                accepted.append(item)
            else:
                log.error("plugin %s: %s needs %ss with lower-case names", id, hook, kind.__name__)
    return accepted
