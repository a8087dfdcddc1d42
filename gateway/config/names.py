"""Who gets a name that several want: a command's, a tool's or a channel's."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, TypeVar

from ...core import Address, AgentTool, Channel, ChatCommand
from ..pi.tool_specs import RESERVED_TOOLS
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


class Names:
    """The commands, tools and channels in force, by name, and a sentence on every clash."""

    def __init__(
        self,
        built_in: Sequence[ChatCommand],
        plugins: Sequence[LoadedPlugin],
        agents: Container[str],
    ) -> None:
        taken = [c.name for c in built_in if c.name in agents and c.name not in _BEFORE_AGENTS]
        self.clashes = [_clash(f"command /{name}", _GATEWAY, f"the agent {name}") for name in taken]
        built_in = [each for each in built_in if each.name not in taken]
        by_owner = [(f"the plugin {each.implementer.id}", each) for each in plugins]
        commands = [
            *((_GATEWAY, c.name, c) for c in built_in if c.name in _RESERVED_COMMANDS),
            *((owner, c.name, c) for owner, plugin in by_owner for c in plugin.commands),
            *((_GATEWAY, c.name, c) for c in built_in if c.name not in _RESERVED_COMMANDS),
        ]
        used = self._first_wins("command /", commands)
        own = {each.name: each for each in built_in if used[each.name] is each}
        self.built_in = frozenset(own)
        self.commands: dict[str, ChatCommand] = own | used  # /help lists ours first.
        tools = [(owner, t.name, t) for owner, plugin in by_owner for t in plugin.tools]
        self.tools: dict[str, AgentTool[Any]] = self._first_wins("tool ", tools, RESERVED_TOOLS)
        channels = [
            (owner, Address(channel.name, "", channel.account).origin, channel)
            for owner, plugin in by_owner
            for channel in plugin.channels
        ]
        # Of two channels, it has always been the later one that is used.
        latest = self._first_wins("channel ", reversed(channels))
        self.channels: dict[str, Channel] = dict(reversed(latest.items()))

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


def _clash(what: str, loser: str, winner: str) -> str:
    return f"The {what} of {loser} is not used, because {winner} has one."
