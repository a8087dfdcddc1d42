"""An agent in a role: its settings, its folder, and how its pi is started."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import anyio

from ...core import AgentTool
from ...core.agents import colleagues_of, delegation_of, settings_of
from ...core.config.agents import AgentEntry, Delegation
from ...core.config.schema import AgentSettings, LocalModel
from ...core.messages import API
from .guard import FileGuard, key_files
from .guests import folder_name, guest_workspaces, settings_for_guest
from .launch import Launcher, LaunchSpec
from .tool_specs import describe_tools

PROJECT_SEPARATOR = ":/:"

_GUESTS_REMEMBERED = 256


@dataclass(frozen=True)
class ResolvedAgent:
    """One agent in one role, with everything that the config says of it worked out."""

    name: str
    settings: AgentSettings
    guard: FileGuard
    launches: Mapping[str, LaunchSpec]
    """By channel, since the prompt's layers may differ between them."""
    delegation: Delegation
    launches_with: Callable[[AgentSettings], Mapping[str, LaunchSpec]] = field(repr=False)
    """Builds ``launches`` for other settings. It reads files."""
    for_guest_in: Callable[[Path], "ResolvedAgent"] = field(repr=False)
    """Builds the agent as a guest with that workspace gets it. It reads files."""
    project: str = ""
    """The folder that it works in instead of its own workspace, if any."""
    _in_projects: dict[str, "ResolvedAgent"] = field(default_factory=dict, init=False, repr=False)
    _for_guests: dict[str, "ResolvedAgent"] = field(default_factory=dict, init=False, repr=False)

    def launch(self, channel: str) -> LaunchSpec:
        return self.launches.get(channel) or self.launches[API]

    @property
    def workspace_name(self) -> str:
        """What ``Turn.workspace`` calls the folder that it works in."""
        folder = self.guard.workspace if self.guard.confines else self.project
        return f"{self.name}{PROJECT_SEPARATOR}{folder}" if folder else self.name

    async def in_project(self, project: str) -> "ResolvedAgent":
        """Return the agent as it works in a project, or itself for "". Raises NoSandbox."""
        if project and project not in self._in_projects:
            settings = self.settings.model_copy(update={"workspace": Path(project)})
            self._in_projects[project] = await anyio.to_thread.run_sync(self.variant, settings)
        return self._in_projects.get(project, self)

    def folder_of(self, project: str) -> Path:
        """Return a project's folder as pi names it, without links. This blocks."""
        return Path(project) if project else self.guard.workspace.resolve()

    def forget_project(self, project: str) -> None:
        """Have ``in_project`` work a project's launches out again."""
        self._in_projects.pop(project, None)

    async def for_guest(self, person: str) -> "ResolvedAgent":
        """Return the agent as a guest gets it, which is in no project. Raises NoSandbox."""
        if not (agent := self._for_guests.get(person)):
            workspace = self.guard.guest_workspaces / folder_name(person)
            agent = await anyio.to_thread.run_sync(self.for_guest_in, workspace)
            if len(self._for_guests) >= _GUESTS_REMEMBERED:
                self._for_guests.clear()
            self._for_guests[person] = agent
        return agent

    def variant(self, settings: AgentSettings) -> "ResolvedAgent":
        """Return the agent with other settings, among them another workspace. This blocks."""
        assert settings.workspace, "a resolved agent always has one"
        launches = _derived(self.launches_with(settings), self.launches)
        guard, project = replace(self.guard, workspace=settings.workspace), str(settings.workspace)
        return replace(self, settings=settings, guard=guard, launches=launches, project=project)


def _derived(
    launches: Mapping[str, LaunchSpec], configured: Mapping[str, LaunchSpec]
) -> dict[str, LaunchSpec]:
    return {name: replace(each, variant_of=configured[name]) for name, each in launches.items()}


def resolved_name(agent: str, role: str | None) -> str:
    return f"{agent}/{role}" if role else agent


def resolve_agents(
    launcher: Launcher,
    channels: Sequence[str],
    tools: Iterable[AgentTool[Any]],
    demo: LocalModel | None,
    built_in_tools: Container[str] = (),
) -> dict[str, ResolvedAgent]:
    """Return each agent in each role by name, the default first. A bare id is the usual role.

    ``built_in_tools`` names those among ``tools`` that come from a protected plugin.
    """
    settings, tools = launcher.config.settings, list(tools)
    return {
        resolved_name(entry.id, role): _resolve(
            launcher, entry, role, channels, tools, built_in_tools, demo
        )
        for entry in settings.agents.by_id.values()
        for role in (None, *settings.roles.names)
    }


def _resolve(
    launcher: Launcher,
    entry: AgentEntry,
    role: str | None,
    channels: Sequence[str],
    tools: list[AgentTool[Any]],
    built_in_tools: Container[str],
    demo: LocalModel | None,
) -> ResolvedAgent:
    config, guests = launcher.config, launcher.config.settings.guests
    agent = settings_of(config.settings, entry, role or entry.role)
    workspace: Path = agent.workspace or launcher.home.workspaces / entry.id
    scripted = {"model": None, "local_model": demo} if demo else {}
    agent = agent.model_copy(update={"workspace": workspace, **scripted})
    colleagues = colleagues_of(config.settings, entry)
    media = "media" in config.capabilities(API)
    offered = describe_tools(
        tools, agent.send_to, colleagues, media=media, giving_way=built_in_tools
    )
    specs = [spec for spec in offered if spec["name"] not in agent.tools.deny]
    layers = {channel: config.layers(channel, entry, role or entry.role) for channel in channels}

    def launches_with(settings: AgentSettings) -> dict[str, LaunchSpec]:
        return {name: launcher.launch(settings, each, specs) for name, each in layers.items()}

    def for_guest_in(folder: Path) -> ResolvedAgent:
        shared = [each for each in tools if guests.offer(each.name, each.name in built_in_tools)]
        offered = describe_tools(shared, (), (), media=media, giving_way=built_in_tools)
        specs = [spec for spec in offered if spec["name"] not in agent.tools.deny]
        settings = settings_for_guest(agent, guests, folder, [spec["name"] for spec in specs])
        launches = {
            name: launcher.launch(settings, each, specs, guest=True)
            for name, each in layers.items()
        }
        return replace(
            resolved,
            settings=settings,
            guard=replace(resolved.guard, workspace=folder),
            launches=_derived(launches, resolved.launches),
        )

    private = [*launcher.private, *key_files(agent.runtime.agent_dir)]
    resolved = ResolvedAgent(
        name=resolved_name(entry.id, role),
        settings=agent,
        guard=FileGuard(private, workspace, guest_workspaces(guests, launcher.home)),
        launches=launches_with(agent),
        delegation=delegation_of(config.settings, entry),
        launches_with=launches_with,
        for_guest_in=for_guest_in,
    )
    return resolved
