"""The ``hooks`` block of the config."""

from typing import ClassVar

from pydantic import Field, field_validator

from ...core import HeaderSecret, PluginSettings


class WebhookSettings(PluginSettings):  # type: ignore[no-redef]
    """Routes through which other systems wake the agent."""

    # The plugin runs whatever the file says, so that a caller is told why it is refused.
    enabled: ClassVar[bool] = True  # type: ignore[misc]
    accepting: bool = Field(
        False, alias="enabled", description="Serves <path>/wake and <path>/event."
    )
    path: str = Field("/hooks", pattern=r"^(/[A-Za-z0-9_-]+)+/?$")
    token: HeaderSecret | None = Field(None, description="Opens these two routes and no other.")

    @field_validator("path")
    @classmethod
    def _is_free(cls, path: str) -> str:
        if path.split("/")[1] in ("api", "v1"):
            raise ValueError("/api and /v1 are taken by the gateway's own routes")
        return path.rstrip("/")
