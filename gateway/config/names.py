"""Who gets a name that several want: a command's, a tool's, a channel's or a view's."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ...core import Address, AgentTool, Channel, ChatCommand, View
from ...core.pi_commands import QUALIFIER, PiCommand
from ...core.routing import GATEWAY_QUALIFIER
from ..pi.tool_specs import RESERVED_TOOLS
from ..plugin_host.discovery import RENAMED
from ..plugin_host.loader import LoadedPlugin

T = TypeVar("T")

_GATEWAY = "the gateway"
# These have always won over a plugin's. Any other built-in command gives way to a plugin's, so
# that adding one can never replace a command that somebody already uses.
_RESERVED_COMMANDS = frozenset(
    {"help", "new", "stop", "retry", "status", "model", "think", "compact", "usage"}
)
# These have always won over `/NAME TEXT` for an agent of the same name. Newer ones give way.
_BEFORE_AGENTS = _RESERVED_COMMANDS | {"role"}
# Chat apps send /start unasked, which must not run anything of the user's.
_BEFORE_PI = _BEFORE_AGENTS | {"start"}
_PI_KINDS = {"prompt": "the pi template", "skill": "the pi skill", "extension": "the pi extension"}


class Names:
    """The commands, tools and channels in force, by name, and a sentence on every clash."""

    def __init__(
        self,
        built_in: Sequence[ChatCommand],
        plugins: Sequence[LoadedPlugin],
        agents: Container[str],
    ) -> None:
        ids = (each.implementer.id for each in plugins if each.is_protected)
        self.clashes = [_renamed(id) for id in ids if id.startswith(RENAMED)]
        by_owner = [(f"the plugin {each.implementer.id}", each) for each in plugins]
        commands = [
            *((_GATEWAY, c.name, c) for c in built_in if c.name in _RESERVED_COMMANDS),
            *(
                (owner, c.name, c)
                for owner, p in by_owner
                if not p.is_protected
                for c in p.commands
            ),
        ]
        giving_way = [
            *((_GATEWAY, c) for c in built_in if c.name not in _RESERVED_COMMANDS),
            *((owner, c) for owner, p in by_owner if p.is_protected for c in p.commands),
        ]
        self.qualified = {each.name: each for _, each in giving_way}
        taken = {name: owner for owner, name, _ in reversed(commands)}
        for owner, each in giving_way:
            is_agents = each.name in agents and each.name not in _BEFORE_AGENTS
            if winner := taken.get(each.name) or (is_agents and f"the agent {each.name}"):
                self.clashes.append(_given_way(each.name, owner, winner))
            else:
                commands.append((owner, each.name, each))
        used = self._first_wins("command /", commands)
        self.owners = {name: owner for owner, name, each in commands if used[name] is each}
        self.yielding = (
            frozenset(c.name for _, c in giving_way if used.get(c.name) is c) - _BEFORE_PI
        )
        own = {each.name: each for each in built_in if used.get(each.name) is each}
        self.built_in = frozenset(own)
        self.commands: dict[str, ChatCommand] = own | used  # /help lists ours first.
        # The protected plugins are found last, so their tools give way.
        tools = [(owner, t.name, t) for owner, plugin in by_owner for t in plugin.tools]
        self.tools: dict[str, AgentTool[Any]] = self._first_wins("tool ", tools, RESERVED_TOOLS)
        protected = (tool for plugin in plugins if plugin.is_protected for tool in plugin.tools)
        self.built_in_tools = {t.name for t in protected if self.tools.get(t.name) is t}
        channels = [
            (owner, Address(channel.name, "", channel.account).origin, channel)
            for owner, plugin in by_owner
            for channel in plugin.channels
        ]
        # Of two channels, it has always been the later one that is used.
        latest = self._first_wins("channel ", reversed(channels))
        self.channels: dict[str, Channel] = dict(reversed(latest.items()))
        views = [(owner, s) for owner, p in by_owner for s in p.services if isinstance(s, View)]
        self._first_wins("view ", ((owner, view.name, view) for owner, view in views))
        self.clashes += [each for owner, view in views for each in _missing_modules(owner, view)]

    def _first_wins(
        self, kind: str, offers: Iterable[tuple[str, str, T]], reserved: Iterable[str] = ()
    ) -> dict[str, T]:
        owners, winners = dict.fromkeys(reserved, _GATEWAY), {}
        for owner, name, item in offers:
            if name in owners:
                self.clashes.append(_clash(kind + name, owner, owners[name]))
            else:
                owners[name], winners[name] = owner, item
        return winners


def pi_clashes(
    commands: Iterable[PiCommand],
    owners: Mapping[str, str],
    yielding: Container[str],
    agents: Container[str],
) -> list[str]:
    """Return a sentence on each of pi's commands whose name a command or an agent has too."""
    clashes = []
    for each in commands:
        name, theirs = each.name.lower(), f"{_PI_KINDS[each.kind]} {each.path}"
        if name in yielding:
            clashes.append(_given_way(name, owners[name], theirs))
        elif winner := owners.get(name) or (name in agents and f"the agent {name}"):
            clash = _clash(f"command /{name}", theirs, winner)
            clashes.append(f"{clash} /{QUALIFIER}{each.name} runs it.")
    return clashes


def _missing_modules(owner: str, view: View) -> Iterator[str]:
    """Yield a sentence on each module that the page would ask a view for in vain. This blocks."""
    for name in ("view.js", "banner.js") if view.banner_cue else ("view.js",):
        if not os.path.isfile(path := view.folder / name):  # noqa: PTH113 (It never raises.)
            yield f"The view {view.name} of {owner} is not valid: {path} is missing."


def _renamed(id: str) -> str:
    taken = id.removeprefix(RENAMED)
    return f"The built-in plugin {taken} runs as {id}, because another plugin has that id."


def _given_way(name: str, loser: str, winner: str) -> str:
    return f"{_clash(f'command /{name}', loser, winner)} /{GATEWAY_QUALIFIER}{name} runs it."


def _clash(what: str, loser: str, winner: str) -> str:
    return f"The {what} of {loser} is not used, because {winner} has one."
