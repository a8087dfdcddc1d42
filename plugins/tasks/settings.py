"""The settings under ``plugins.config.tasks``."""

from typing import Self

from pydantic import Field, model_validator

from ...core import Milliseconds, ModelName, PluginSettings, Target
from .fast_format import FEED_NAMES, folded


class TaskSettings(PluginSettings):
    """The settings under ``plugins.config.tasks``."""

    contacts: dict[str, Target] = Field({}, description="Each name's channel:chat.")
    feed: Target | None = Field(None, description="Where posts go, such as a Telegram channel.")
    model: ModelName | None = Field(None, description="For classifying. Unset: the agent's.")
    idle_timeout_ms: Milliseconds = Field(600_000, description="When a chat leaves task mode.")

    @model_validator(mode="after")
    def _check_contact_names(self) -> Self:
        taken = set(FEED_NAMES)
        for name in self.contacts:
            if not folded(name) or ":" in folded(name) or folded(name) in taken:
                raise ValueError(f'the contact "{name}" is empty, has a colon, or is taken')
            taken.add(folded(name))
        return self

    def contact(self, typed: str) -> str | None:
        """Return a contact's name as the config spells it, or None if there is no such contact."""
        return next((name for name in self.contacts if folded(name) == folded(typed)), None)
