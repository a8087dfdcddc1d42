"""The keys for running unattended: logs, metrics, budgets, guests, and how long things are kept."""

from typing import Annotated, Literal

from pydantic import Field

from .agents import lists_tool
from .fields import AnyCase, ConfigPath, Settings, ToolName

_MEMORY_TOOLS = ("remember", "forget", "search_history")

Days = Annotated[int, Field(ge=1, le=36_500)]
# The inbox is how a message that a platform brings again is recognised.
InboxDays = Annotated[int, Field(ge=2, le=36_500)]


class Logging(Settings):
    """The format of the log, and the rotation of its file."""

    file: bool = Field(False, description="Also write logs/gateway.log in the state folder.")
    level: Annotated[Literal["debug", "info", "warn", "error"], AnyCase] | None = Field(
        None, description="The file's level. Unset: gateway.logLevel."
    )
    format: Annotated[Literal["text", "json"], AnyCase] = "text"
    max_mb: float = Field(10, ge=0.001, le=10_000, description="When a new file is begun.")
    max_files: int = Field(5, ge=1, le=100, description="Full files kept.")
    retention_days: Days = Field(7, description="How long a full file is kept.")


class Metrics(Settings):
    """The settings of the Prometheus endpoint."""

    enabled: bool = Field(True, description="Serve /metrics, behind the token.")


class Budget(Settings):
    """The daily limits on model usage. An unset one does not apply."""

    daily_usd: float | None = Field(None, ge=0)
    daily_tokens: int | None = Field(None, ge=0)


class Guests(Settings):
    """What each guest is given besides file tools and a workspace of their own."""

    budget: Budget = Field(default_factory=Budget)
    tools: list[ToolName] | None = Field(
        None, description="The plugins' tools that they may use. Unset: cron and those of memory."
    )
    extensions: list[ConfigPath] = Field([], description="Such as one that provides the model.")
    workspaces: ConfigPath | None = Field(None, description="The folder for their workspaces.")

    def offer(self, tool: str, is_built_in: bool) -> bool:
        """Return whether guests get a tool. Another plugin's never passes for one of memory's."""
        if self.tools is None:
            return tool == "cron" or (is_built_in and tool in _MEMORY_TOOLS)
        return lists_tool(self.tools, tool)


class Retention(Settings):
    """How many days each kind of data is kept. null keeps it for ever."""

    upload_days: Days | None = Field(30, description="Files that people sent.")
    inbox_days: InboxDays | None = Field(30, description="Finished messages and their results.")
    transcript_days: InboxDays | None = Field(None, description="Lines of transcripts.")
    history_days: Days | None = Field(None, description="The agent's memory of an unused chat.")
