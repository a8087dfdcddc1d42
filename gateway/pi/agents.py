"""An agent in a role: its settings, its folder, and how its pi is started."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core import AgentTool
from ...core.agents import colleagues_of, delegation_of, settings_of
from ...core.config.agents import AgentEntry, Delegation
from ...core.config.schema import AgentSettings, LocalModel
from ...core.messages import API
from .guard import FileGuard
from .launch import Launcher, LaunchSpec
from .tool_specs import describe_tools


@dataclass(frozen=True)
class ResolvedAgent:
    """One agent in one role, with everything that the config says of it worked out."""

    name: str
    settings: AgentSettings
    guard: FileGuard
    launches: Mapping[str, LaunchSpec]
    """By channel, since the prompt's layers may differ between them."""
    delegation: Delegation

    def launch(self, channel: str) -> LaunchSpec:
        return self.launches.get(channel) or self.launches[API]


def resolved_name(agent: str, role: str | None) -> str:
    return f"{agent}/{role}" if role else agent


def resolve_agents(
    launcher: Launcher,
    channels: Sequence[str],
    tools: Iterable[AgentTool[Any]],
    demo: LocalModel | None,
) -> dict[str, ResolvedAgent]:
    """Return each agent in each role by name, the default first. A bare id is the usual role."""
    settings, tools = launcher.config.settings, list(tools)
    return {
        resolved_name(entry.id, role): _resolve(launcher, entry, role, channels, tools, demo)
        for entry in settings.agents.by_id.values()
        for role in (None, *settings.roles.names)
    }


def _resolve(
    launcher: Launcher,
    entry: AgentEntry,
    role: str | None,
    channels: Sequence[str],
    tools: list[AgentTool[Any]],
    demo: LocalModel | None,
) -> ResolvedAgent:
    config = launcher.config
    agent = settings_of(config.settings, entry, role or entry.role)
    workspace: Path = agent.workspace or launcher.home.workspaces / entry.id
    scripted = {"model": None, "local_model": demo} if demo else {}
    agent = agent.model_copy(update={"workspace": workspace, **scripted})
    colleagues = colleagues_of(config.settings, entry)
    media = "media" in config.capabilities(API)
    offered = describe_tools(tools, agent.send_to, colleagues, media=media)
    specs = [spec for spec in offered if spec["name"] not in agent.tools.deny]
    layers = {channel: config.layers(channel, entry, role or entry.role) for channel in channels}
    return ResolvedAgent(
        name=resolved_name(entry.id, role),
        settings=agent,
        guard=FileGuard(launcher.private, workspace),
        launches={name: launcher.launch(agent, each, specs) for name, each in layers.items()},
        delegation=delegation_of(config.settings, entry),
    )
