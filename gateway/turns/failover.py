"""Moving a turn's session to the next model when one fails."""

import logging

from ...core.config.schema import FailoverSettings
from ..pi.cooldowns import Cooldowns
from ..pi.errors import AgentRefused
from ..pi.interface import AgentSession

log = logging.getLogger(__name__)


class Failover:
    """Takes one session through its own model and the fallbacks, trying each at most once."""

    def __init__(
        self, session: AgentSession, settings: FailoverSettings, cooldowns: Cooldowns
    ) -> None:
        self._session = session
        self._settings = settings
        self._cooldowns = cooldowns
        self._own_model = session.model
        self._untried = [session.model, *settings.fallbacks]

    @property
    def has_switched(self) -> bool:
        return self._session.model != self._own_model

    async def begin(self, *, may_switch: bool) -> None:
        """Count the first model as tried. Unless a run is under way, a resting one is skipped."""
        if may_switch:
            await self.use_next_model()
        self._untried = [each for each in self._untried if each != self._session.model]

    async def use_next_model(self) -> bool:
        """Switch to the first untried model, a resting one last. Return False if none is left."""
        self._untried = self._cooldowns.in_order(self._untried)
        while self._untried:
            model = self._untried.pop(0)
            try:
                if model != self._session.model:
                    await self._session.use_model(model)
            except AgentRefused as error:
                log.error("the fallback %s cannot be used: %s", model, error)
            else:
                return True
        return False

    def rest_model(self) -> None:
        """Have later turns and completions pass over the model in use for a while."""
        self._cooldowns.start(self._session.model, self._settings.cooldown_ms)
