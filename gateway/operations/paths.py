"""Where a config keeps the things that are backed up, checked and cleared out."""

from pathlib import Path

from ...core import safe_name
from ...core.agents import settings_of
from ...core.config.schema import GatewayConfig
from ..base.errors import GatewayError
from ..base.home import Home
from ..pi.guests import guest_workspaces


def workspaces(settings: GatewayConfig, home: Home) -> dict[str, Path]:
    """Return the workspaces of the agents, the roles and the guests, by names fit for folders."""
    found = {
        id: settings_of(settings, entry, None).workspace or home.workspaces / id
        for id, entry in settings.agents.by_id.items()
    }
    if (guests := guest_workspaces(settings.guests, home)).is_dir():
        found["_guests"] = guests
    roles = settings.roles.workspace_dirs
    return found | {safe_name(f"role-{role}"): folder for role, folder in roles.items()}


def workspaces_in_state_folder(home: Home) -> dict[str, Path]:
    """Return those workspaces by name. They include the guests', which no config names."""
    return {each.name: each for each in sorted(home.workspaces.glob("*")) if each.is_dir()}


def sqlite_store(home: Home) -> Path:
    """Return the path of the SQLite store. Raises GatewayError if there is none."""
    if not home.database.is_file():
        raise GatewayError(
            f"there is no SQLite store in {home.root}; is PI_GATEWAY_HOME the daemon's?"
        )
    return home.database
