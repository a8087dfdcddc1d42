"""Questions about a config that only a running pi can answer."""

import json

import anyio

from ...core.config.problems import KeyPath
from ...core.config.schema import AgentSettings
from ...core.messages import API
from ...core.wire import Json
from ..pi.agents import ResolvedAgent
from ..pi.launch import LaunchSpec
from ..pi.pool import Pool
from ..pi.process import run_pi
from ..pi.sandbox import settings_folder
from ..pi.worker import PiRefused, Worker, WorkerLost
from .snapshot import ConfigSnapshot

# The settings that can keep pi from starting.
_RISKY = {
    "pi_cli_path": "piCliPath",
    "model": "model",
    "extensions": "extensions",
    "runtime": "runtime",
    "workspace": "workspace",
    "tools": "tools",
    "sandbox": "sandbox",
}


async def has_no_model(pool: Pool, setup: ConfigSnapshot) -> bool:
    """Whether pi has neither a usable model nor a default that merely lacks its key."""
    profile = setup.default.profile(API)
    if await anyio.to_thread.run_sync(_names_default_model, profile):
        return False
    try:
        return not await available_models(pool, profile)
    except (WorkerLost, PiRefused):
        return False


async def available_models(pool: Pool, profile: LaunchSpec) -> list[Json]:
    """Raises WorkerLost or PiRefused."""
    worker = await pool.acquire(profile)
    try:
        return await worker.models()
    except WorkerLost:
        await pool.discard(worker)
        raise
    finally:
        pool.release(worker)


def _names_default_model(profile: LaunchSpec) -> bool:
    file = settings_folder(dict(profile.environment)) / "settings.json"
    try:
        return "defaultModel" in json.loads(file.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


async def verify_launch(old: ConfigSnapshot | None, new: ConfigSnapshot) -> None:
    """Raise ConfigError if workers could not start. At start-up, only a sandbox is tried."""
    if old is None:
        keys = [("agent", "sandbox")] * (new.settings.agent.sandbox.mode != "off")
        trials: list[tuple[KeyPath, ResolvedAgent]] = [(key, new.default) for key in keys]
    else:
        trials = [trial for name in new.personas if (trial := _what_changed(old, new, name))]
    for key, persona in trials:
        if cause := await _start_failure(persona.profile(API)):
            raise new.config.error(key, new.redact(cause))


def _what_changed(
    old: ConfigSnapshot, new: ConfigSnapshot, name: str
) -> tuple[KeyPath, ResolvedAgent] | None:
    def changes(before: AgentSettings, after: AgentSettings) -> list[str]:
        return [
            key for field, key in _RISKY.items() if getattr(before, field) != getattr(after, field)
        ]

    persona, earlier = new.personas[name], old.personas.get(name)
    if "/" in name or (earlier and not changes(earlier.agent, persona.agent)):
        return None
    shared = changes(old.settings.agent, new.settings.agent)
    return (("agent", shared[0]) if shared else ("agents",)), persona


async def _start_failure(profile: LaunchSpec) -> str | None:
    try:
        async with run_pi(profile) as process:
            await Worker(process, profile).wait_ready()
    except (WorkerLost, PiRefused, OSError) as error:
        return str(error)
    return None
