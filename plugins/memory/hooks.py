"""The object that carries the plugin's hooks, and wires its parts."""

from pathlib import Path
from typing import Any

from ...core import AgentTool, ChatCommand, PluginContext, Route, View, hookimpl
from . import phrases
from .api import NotesApi
from .command import MemoryCommand
from .notebook import Notebooks, search_of
from .people import People
from .search import SearchSurfaces
from .settings import MemorySettings
from .tools import MemoryTools

_VIEW = View(
    name="memory",
    label=phrases.MEMORY,
    folder=Path(__file__).with_name("static"),
    icon="M8 4h8a2 2 0 0 1 2 2v14l-6-4-6 4V6a2 2 0 0 1 2-2z",
)


class Memory:
    """The plugin. Its hooks only register, so a turn pays for nothing but its notes."""

    def __init__(self, context: PluginContext, settings: MemorySettings) -> None:
        self._context = context
        people = People(context, settings.links)
        notebooks = Notebooks(context, people, settings.budget_characters)
        self._tools = MemoryTools(context, notebooks)
        self._command = MemoryCommand(context, people, notebooks)
        self._search = SearchSurfaces(context, people)
        self._api = NotesApi(people, notebooks)

    @hookimpl
    async def register_services(self) -> list[object]:
        return [self._tools, _VIEW]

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
        return [self._search.route, *self._api.routes]

    @hookimpl
    async def run_in_background(self) -> None:
        await search_of(self._context).keep_indexed()
