"""What a guest's pi is given: a folder of their own, file tools, and nothing of the owner's."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from ...core.config.operations import Guests
from ...core.config.schema import AgentSettings
from ..base.home import Home
from .guard import FILE_TOOLS


def guest_workspaces(guests: Guests, home: Home) -> Path:
    """Return the folder that holds every guest's workspace."""
    return guests.workspaces or home.workspaces / "_guests"  # No agent's id starts like that.


def folder_name(person: str) -> str:
    """Return a name for a person's folder that nobody else has, even where case is ignored."""
    digest = hashlib.sha256(person.encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', person)[:48]}-{digest}"


def settings_for_guest(
    agent: AgentSettings, guests: Guests, workspace: Path, gateway_tools: Sequence[str]
) -> AgentSettings:
    """Return an agent's settings without all that a guest may not have."""
    allowed = [*sorted(filter(agent.tools.offer, FILE_TOOLS)), *gateway_tools]
    return agent.model_copy(
        update={
            "workspace": workspace,
            "tools": agent.tools.model_copy(update={"allow": allowed}),
            "extensions": guests.extensions,
            "skills": [],
            "prompt_templates": [],
            "no_extensions": True,
            "no_skills": True,
            "no_prompt_templates": True,
            "send_to": [],
        }
    )
