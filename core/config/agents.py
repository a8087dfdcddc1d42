"""The config keys for several agents: their entries, bindings, roles and delegation."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .fields import (
    AnyCase,
    ChannelName,
    ConfigPath,
    Milliseconds,
    ModelName,
    PlatformId,
    Settings,
    ToolName,
)

AgentId = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,31}$"), AnyCase]


def lists_tool(entries: Iterable[str], tool: str) -> bool:
    """Return whether an entry matches a tool's name. As in pi, ``*`` stands for any characters."""
    return any(re.fullmatch(".*".join(map(re.escape, each.split("*"))), tool) for each in entries)


class Tools(Settings):
    """Which tools an agent is offered."""

    allow: list[ToolName] | None = Field(None, description="Only these of pi's tools.")
    deny: list[ToolName] = Field([], description="Never these tools, the gateway's included.")

    def offer(self, tool: str) -> bool:
        is_allowed = self.allow is None or lists_tool(self.allow, tool)
        return is_allowed and not lists_tool(self.deny, tool)


class Delegation(Settings):
    """Which agents an agent may hand work to, and the limits on that work."""

    allow_agents: list[Annotated[str, AnyCase]] = Field([], description='To whom; "*" is all.')
    max_depth: int = Field(1, ge=0, le=5, description="How often work may be handed on.")
    max_concurrent: int = Field(2, ge=1, le=8, description="For one turn.")
    timeout_ms: Milliseconds = 120_000
    max_timeout_ms: Milliseconds = Field(600_000, description="The most that an agent may ask for.")
    on_timeout: Annotated[Literal["abort", "return-partial"], AnyCase] = "abort"


class AgentEntry(Settings):
    """One agent in ``agents.list``. Unset keys follow ``agent``, and lists add to its lists."""

    id: AgentId
    description: str = Field("", description="Tells other agents what this one is for.")
    workspace: ConfigPath | None = None
    model: ModelName | None = None
    tools: Tools | None = None
    skills: list[ConfigPath] = []
    extensions: list[ConfigPath] = []
    append_system_prompt: str = ""
    role: str | None = None
    owners_only: bool = Field(
        False, description="Keeps others from /<id> and from delegating to it."
    )
    for_guests: bool = Field(False, description="Makes a guest of everyone but the owners.")
    delegation: Delegation | None = None


class Peer(Settings):
    """The person or group chat that a binding matches."""

    kind: Annotated[Literal["dm", "direct", "group", "channel"], AnyCase] | None = None
    id: PlatformId


class Match(Settings):
    """The conditions of a binding. A message has to meet every one that is set."""

    channel: ChannelName | None = None
    account_id: PlatformId | None = None
    guild_id: PlatformId | None = None
    roles: list[PlatformId] = []
    peer: Peer | None = None
    parent_peer: Peer | None = None


class Binding(Settings):
    """A rule that routes the messages that it matches to one agent."""

    agent_id: AgentId
    match: Match


class Agents(Settings):
    """The agents, and the bindings that route messages to them."""

    default: AgentId | None = Field(None, description='Unset: "main", or else the first listed.')
    entries: list[AgentEntry] = Field([], alias="list", max_length=50)
    bindings: list[Binding] = []

    @property
    def default_id(self) -> str:
        ids = [each.id for each in self.entries]
        return self.default or ("main" if "main" in ids or not ids else ids[0])

    @property
    def by_id(self) -> dict[str, AgentEntry]:
        """Every agent by id, the default one first. That one exists even if it is not listed."""
        listed = {each.id: each for each in self.entries}
        if self.default_id in listed:
            return {self.default_id: listed[self.default_id]} | listed
        return {self.default_id: AgentEntry.model_construct(id=self.default_id)} | listed

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({each.id for each in self.entries}) < len(self.entries):
            raise ValueError("two agents have the same id")
        return self


class RoleCapabilities(Settings):
    """The skills, extensions and prompt templates that a role adds to an agent's own."""

    skills: list[ConfigPath] = []
    extensions: list[ConfigPath] = []
    prompt_templates: list[ConfigPath] = []


class Roles(Settings):
    """The workspace and the capabilities of each role, by the role's name."""

    workspace_dirs: dict[str, ConfigPath] = {}
    capabilities: dict[str, RoleCapabilities] = {}
    merge_mode: Literal["append"] = "append"

    @property
    def names(self) -> list[str]:
        return list(self.workspace_dirs | self.capabilities)
