"""The object that carries the plugin's hooks, and wires its parts."""

from typing import Any

from ...core import AgentTool, ChatCommand, PluginContext, Route, hookimpl
from . import phrases
from .command import MemoryCommand
from .notebook import Notebooks
from .people import People
from .search import SearchSurfaces, search_of
from .settings import MemorySettings
from .tools import MemoryTools


class Memory:
    """The plugin. Its hooks only register, so a turn pays for nothing but its notes."""

    def __init__(self, context: PluginContext, settings: MemorySettings) -> None:
        self._context = context
        people = People(context, settings.links)
        notebooks = Notebooks(context, people, settings.budget_characters)
        self._tools = MemoryTools(context, notebooks)
        self._command = MemoryCommand(context, people, notebooks)
        self._search = SearchSurfaces(context, people)

    @hookimpl
    async def register_services(self) -> list[object]:
        return [self._tools]

    @hookimpl
    async def register_tools(self) -> list[AgentTool[Any]]:
        return [*self._tools.tools, self._search.tool]

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        return [
            ChatCommand(name="memory", help=phrases.HELP_MEMORY, run=self._command.run),
            ChatCommand(name="search", help=phrases.HELP_SEARCH, run=self._search.command),
        ]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return [self._search.route]

    @hookimpl
    async def run_in_background(self) -> None:
        await search_of(self._context).keep_indexed()
