"""Questions about a config that only a running pi can answer."""

import json

import anyio

from ...core.config.problems import KeyPath
from ...core.config.schema import AgentSettings
from ...core.messages import API
from ..pi.agents import ResolvedAgent
from ..pi.errors import AgentError
from ..pi.interface import AgentHost
from ..pi.launch import LaunchSpec
from ..pi.sandbox import settings_folder
from .snapshot import ConfigSnapshot

# The settings that can keep pi from starting, each with its key in the file.
_RISKY = {
    "pi_cli_path": "piCliPath",
    "model": "model",
    "extensions": "extensions",
    "runtime": "runtime",
    "workspace": "workspace",
    "tools": "tools",
    "sandbox": "sandbox",
}


async def has_no_model(host: AgentHost, snapshot: ConfigSnapshot) -> bool:
    """Return whether pi has neither a usable model nor a default that merely lacks its key."""
    launch = snapshot.default_agent.launch(API)
    if await anyio.to_thread.run_sync(_names_default_model, launch):
        return False
    try:
        return not await host.models(launch)
    except AgentError:
        return False


def _names_default_model(launch: LaunchSpec) -> bool:
    file = settings_folder(dict(launch.environment)) / "settings.json"
    try:
        return "defaultModel" in json.loads(file.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


async def verify_launch(host: AgentHost, old: ConfigSnapshot | None, new: ConfigSnapshot) -> None:
    """Raise ConfigError if pi could not start. At start-up, only a sandbox is tried."""
    trials: list[tuple[KeyPath, ResolvedAgent]] = []
    if old is not None:
        trials = [trial for name in new.agents if (trial := _what_changed(old, new, name))]
    elif new.settings.agent.sandbox.mode != "off":
        trials = [(("agent", "sandbox"), new.default_agent)]
    for key, agent in trials:
        try:
            await host.try_launch(agent.launch(API))
        except AgentError as error:
            raise new.config.error(key, new.redact(str(error))) from None


def _what_changed(
    old: ConfigSnapshot, new: ConfigSnapshot, name: str
) -> tuple[KeyPath, ResolvedAgent] | None:
    """Return the key to blame and the agent to try, if a risky setting of that agent changed."""

    def changes(before: AgentSettings, after: AgentSettings) -> list[str]:
        return [
            key for field, key in _RISKY.items() if getattr(before, field) != getattr(after, field)
        ]

    agent, earlier = new.agents[name], old.agents.get(name)
    is_in_a_role = "/" in name
    if is_in_a_role or (earlier and not changes(earlier.settings, agent.settings)):
        return None
    shared = changes(old.settings.agent, new.settings.agent)
    return (("agent", shared[0]) if shared else ("agents",)), agent
