"""The settings under ``plugins.config.reports``."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...core import (
    AnyCase,
    ConfigPath,
    HeaderSecret,
    Milliseconds,
    ModelName,
    PluginSettings,
    Settings,
    WebUrl,
)

Format = Literal["md", "html", "docx", "pdf"]
ReportType = Literal["daily", "analysis", "research"]


class WebSearch(Settings):
    """The ``search`` settings: which web search service to use, and how to reach it."""

    provider: Annotated[Literal["searxng", "tavily", "brave"], AnyCase]
    url: WebUrl | None = Field(None, description="SearXNG's address, or another for the others.")
    api_key: HeaderSecret | None = None

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if not (self.url if self.provider == "searxng" else self.api_key):
            raise ValueError("searxng needs url, and the others need apiKey")
        return self


class ReportSettings(PluginSettings):
    """The settings under ``plugins.config.reports``."""

    model: ModelName | None = Field(None, description="Unset: the agent's.")
    folders: list[ConfigPath] = Field(
        [], description="Sources of every report asked for in a chat."
    )
    search: WebSearch | None = None
    private_hosts: list[Annotated[str, AnyCase]] = Field(
        [], description="Hosts whose pages may be fetched although their address is private."
    )
    threshold: float = Field(0.7, ge=0, le=1, description="The confidence that a section needs.")
    max_rewrites: int = Field(3, ge=0, le=10)
    max_parallel: int = Field(7, ge=1, le=32, description="Sections written at once.")
    step_timeout_ms: Milliseconds = Field(300_000, description="For one model call.")
    idle_timeout_ms: Milliseconds = Field(3_600_000, description="When a chat leaves its report.")
    format: Annotated[Format, AnyCase] = Field("md", description="Of the file sent to a chat.")
    pdf_font: ConfigPath | None = Field(None, description="Unset: one of the system's.")
