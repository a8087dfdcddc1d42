"""The settings under ``heartbeat``."""

import math
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from ...core import Milliseconds, PluginSettings, Settings, Target, Zone, seconds_in

TimeOfDay = Annotated[str, Field(pattern=r"^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$")]


def _not_too_often(every: str) -> str:
    if seconds_in(every) < 60:
        raise ValueError("expected at least 1m")
    return every


class ActiveHours(Settings):
    """The part of each day in which heartbeats run. It may span midnight."""

    start: TimeOfDay
    end: TimeOfDay
    timezone: Zone | None = Field(None, description="Unset: the machine's.")

    def include(self, instant: float) -> bool:
        """Return whether an instant is within the active hours."""
        local = datetime.fromtimestamp(instant, ZoneInfo(self.timezone) if self.timezone else None)
        start, now, end = self.start.zfill(5), f"{local:%H:%M}", self.end.zfill(5)
        if start < end:
            return start <= now < end
        return now >= start or now < end

    def opening_after(self, instant: float) -> float:
        """Return the first active minute after an instant.

        Stepping minute by minute stays correct when the clocks change.
        """
        minutes = (60 * (instant // 60 + count) for count in range(1, 2 * 24 * 60))
        return next(filter(self.include, minutes), math.inf)


class AgentHeartbeatSettings(PluginSettings):
    """The settings of one agent's heartbeat."""

    every: Annotated[str, AfterValidator(_not_too_often)] = "30m"
    active_hours: ActiveHours | None = None
    prompt: str = Field("", description="Goes above the checklist, and runs even without one.")
    to: Target | None = Field(None, description="Unset: the owner's chat.")
    message_timeout_ms: Milliseconds = 300_000
    max_failures: int = Field(3, ge=1, description="In a row, before it pauses.")


class HeartbeatSettings(AgentHeartbeatSettings):
    """The settings under ``heartbeat``: the default agent's, and overrides for other agents."""

    agents: dict[str, AgentHeartbeatSettings] = Field(
        {}, description="More agents, each inheriting the keys above."
    )

    def per_agent(self, default_agent: str) -> dict[str, AgentHeartbeatSettings]:
        """Return the merged settings of each agent whose heartbeat is enabled, by agent id."""
        own = {
            id.lower(): {key: getattr(each, key) for key in each.model_fields_set}
            for id, each in self.agents.items()
        }
        merged = {id: self.model_copy(update=own.get(id)) for id in (default_agent, *own)}
        return {id: each for id, each in merged.items() if each.enabled}
