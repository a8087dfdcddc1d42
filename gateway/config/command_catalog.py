"""Which of pi's own commands each agent has in each project, and which of them menus show."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import Message, Phrase
from ...core.messages import API
from ...core.pi_commands import PiCommand, find, meant, menu_name
from ..pi.agents import ResolvedAgent
from ..pi.command_files import commands_version, may_have_commands
from ..pi.errors import AgentCrashed, AgentError
from ..pi.interface import AgentHost
from ..pi.launch import LaunchSpec
from ..store import Store, StoreUnavailable
from .names import pi_clashes
from .snapshot import ConfigSnapshot

log = logging.getLogger(__name__)

_FRESH_SECONDS = 60
_MENU_SECONDS = 10
_MOST_LISTINGS = 128
_SPACE, _KEY = "pi-commands", "menu"
_KINDS = {
    "prompt": Phrase("pi template", "pi 模板"),
    "skill": Phrase("pi skill", "pi 技能"),
    "extension": Phrase("pi extension command, for owners", "pi 扩展命令，仅限所有者"),
}


@dataclass
class _Listing:
    """What pi said of one launch while its files had one version."""

    version: int
    began: float
    done: anyio.Event = field(default_factory=anyio.Event)
    commands: Sequence[PiCommand] = ()
    error: str | None = None


class CommandCatalog:
    """Asks pi for its commands, in a throwaway session, and remembers them until the files change.

    Nothing is asked before a message, a menu or ``doctor`` needs it. However many wait for one
    launch's commands, pi is asked once.
    """

    def __init__(
        self, tasks: TaskGroup, config: Callable[[], ConfigSnapshot], store: Store, host: AgentHost
    ) -> None:
        self._tasks = tasks
        self._config = config
        self._store = store
        self._host = host
        self._listings: dict[LaunchSpec, _Listing] = {}
        """The least recently used first."""
        self._in_menu: Mapping[str, PiCommand] = {}
        self._menu_due = -math.inf

    async def commands(self, agent: ResolvedAgent, *, fresh: bool = False) -> Sequence[PiCommand]:
        """Return an agent's commands. Raises AgentError.

        With ``fresh``, they also include what has come from unusual places until a moment ago.
        """
        listing = await self._listing(agent, _FRESH_SECONDS if fresh else math.inf, retry=True)
        if listing.error is not None:
            raise AgentError(listing.error)
        return listing.commands

    async def commands_within(
        self, seconds: float, agent: ResolvedAgent, *, fresh: bool = False
    ) -> Sequence[PiCommand]:
        """Do as ``commands``, but return what was last known if pi fails or takes too long."""
        with anyio.move_on_after(seconds), suppress(AgentError):
            return await self.commands(agent, fresh=fresh)
        listing = self._listings.get(agent.launch(API))
        return listing.commands if listing else ()

    async def has_command(self, agent: ResolvedAgent, name: str) -> bool:
        """Return whether the user has given an agent's pi a command. Raises AgentError."""
        return await _is_worth_asking(agent) and find(await self.commands(agent), name) is not None

    def is_in_menu(self, name: str) -> bool:
        """Return whether the default agent is known to have a command, outside any project."""
        return find(list(self._in_menu.values()), name) is not None

    def is_known(self, name: str) -> bool:
        """Return whether any agent is known to have a command, in any project."""
        return self.is_in_menu(name) or any(find(e.commands, name) for e in self._listings.values())

    def is_near_miss(self, name: str, argument: str) -> bool:
        """Return whether a name is a slip for one of the gateway's commands, or one in the menu."""
        return bool(meant(name, argument, [*self._config().listed_commands, *self._in_menu]))

    def clashes(self) -> list[str]:
        """Return a sentence on each known command whose name something else has too."""
        config = self._config()
        launches = {agent.launch(API) for agent in config.agents.values()}
        current = (each for launch, each in self._listings.items() if launch.is_among(launches))
        return list(dict.fromkeys(c for each in current for c in self._clashes_of(each.commands)))

    def _clashes_of(self, commands: Sequence[PiCommand]) -> list[str]:
        config = self._config()
        agents = config.settings.agents
        ids = agents.by_id if agents.entries else ()
        return pi_clashes(commands, config.command_owners, config.yielding, ids)

    async def _listing(self, agent: ResolvedAgent, max_age: float, *, retry: bool) -> _Listing:
        launch = agent.launch(API)
        # Starting pi would create the folder again.
        if agent.project and not await anyio.Path(agent.project).is_dir():
            return _Listing(0, 0)
        version = await anyio.to_thread.run_sync(commands_version, launch)
        now, listing = anyio.current_time(), self._listings.pop(launch, None)
        is_old = listing and listing.done.is_set() and now - listing.began > max_age
        if not listing or is_old or listing.version != version or (retry and listing.error):
            listing = _Listing(version, now, commands=listing.commands if listing else ())
            self._tasks.start_soon(self._ask_pi, launch, listing)
        self._listings[launch] = listing
        if len(self._listings) > _MOST_LISTINGS:
            del self._listings[next(iter(self._listings))]
        await listing.done.wait()
        return listing

    async def _ask_pi(self, launch: LaunchSpec, listing: _Listing) -> None:
        try:
            try:
                commands = await self._host.commands(launch)
            except AgentCrashed:  # Another conversation may have brought their host down.
                commands = await self._host.commands(launch)
            told, listing.commands = self._clashes_of(listing.commands), commands
            for clash in self._clashes_of(commands):
                if clash not in told:
                    log.warning("%s", clash)
        except Exception as error:
            listing.error = str(error) or type(error).__name__
            is_ours = not isinstance(error, AgentError | OSError)
            log.warning("pi's commands could not be listed: %s", error, exc_info=is_ours)
        finally:
            listing.done.set()

    # Menus

    def menu(self, *, is_public: bool) -> dict[str, Phrase]:
        """Return the default agent's commands as they are now known, by their names in menus.

        A description may be the first line of a private file, so a public menu has none.
        """
        if anyio.current_time() >= self._menu_due:
            self._menu_due = math.inf
            self._tasks.start_soon(self._update_menu)
        config = self._config()
        return {
            name: (
                _KINDS[each.kind]
                if is_public or not each.description
                else Phrase(each.description, each.description)
            )
            for name, each in self._in_menu.items()
            if config.leaves_to_pi(name) and config.leaves_to_pi(each.name)
        }

    async def restore_menu(self) -> None:
        """Begin with the last run's menu, since platforms limit how often commands are added."""
        with suppress(StoreUnavailable, TypeError, ValueError):
            stored: Any = await self._store.get(_SPACE, _KEY)
            self._in_menu = _by_menu_name([PiCommand(n, k) for n, k in stored or () if k in _KINDS])

    async def _update_menu(self) -> None:
        try:
            agent, listing = self._config().default_agent, _Listing(0, 0)
            if await _is_worth_asking(agent):
                listing = await self._listing(agent, math.inf, retry=False)
            if listing.error is None:
                before, self._in_menu = self._in_menu, _by_menu_name(listing.commands)
                if (stored := _storable(self._in_menu)) != _storable(before):
                    await self._store.put(_SPACE, _KEY, stored or None)
        except Exception as error:
            log.warning("the menu of pi's commands was not updated: %s", error)
        finally:
            self._menu_due = anyio.current_time() + _MENU_SECONDS


def may_use(message: Message, command: PiCommand) -> bool:
    """Return whether a message's sender, who is no guest, may use one of pi's commands."""
    return command.kind != "extension" or message.owner


async def _is_worth_asking(agent: ResolvedAgent) -> bool:
    """Return whether pi may list more than the commands that come with it."""
    if agent.settings.pi_cli_path or agent.settings.sandbox.pi:  # It may look in other places.
        return True
    return await anyio.to_thread.run_sync(may_have_commands, agent.launch(API))


def _by_menu_name(commands: Sequence[PiCommand]) -> dict[str, PiCommand]:
    alike: dict[str, list[PiCommand]] = {}
    for each in commands:
        if not each.is_built_in:
            alike.setdefault(menu_name(each.name), []).append(each)
    return {name: found for name, group in alike.items() if (found := find(group, name))}


def _storable(menu: Mapping[str, PiCommand]) -> list[Any]:
    return [[each.name, each.kind] for each in menu.values()]
