"""A job's stored state, and the error that refuses a change to a job."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from ...core import Phrase
from .settings import Job


class JobError(Exception):
    """A refused operation on a job, with an HTTP status and a translatable reason."""

    def __init__(self, status: int, why: Phrase, **fields: object) -> None:
        super().__init__(why("en", **fields))
        self.status = status
        self.why = why
        self.fields = fields


class JobEntry(BaseModel):
    """A job together with its scheduling state. The field names are stored as JSON."""

    job: Job
    in_config: bool = False
    due: float | None = None
    """When the job next runs, or None if it never will."""
    since: float
    """The instant from which an ``every`` schedule counts its intervals."""
    paused: bool = False
    last_message: str = ""
    """The id of the message that the latest run submitted."""
    guest: str = ""
    """The id of the non-owner who created the job. Empty if an owner did."""
    obstacle: str = ""
    """Why the job could not run when it was last due. Empty if it could."""
    used_tools: bool | None = None
    """Whether the agent used tools the last time that it did the job. None until it has."""
    reminded_of: float | None = None
    """The latest due time for which the job's own words were sent in place of a run."""

    @property
    def does_work(self) -> bool:
        """Whether the job is taken for the agent's work, rather than for a reminder."""
        return self.in_config if self.used_tools is None else self.used_tools

    @property
    def active(self) -> bool:
        return self.job.enabled and not self.paused

    def remember_runs_of(self, old: "JobEntry") -> None:
        """Keep what is known of the runs of an earlier definition of this job."""
        self.last_message, self.reminded_of = old.last_message, old.reminded_of
        if old.job.payload == self.job.payload:
            self.used_tools = old.used_tools

    def format_time(self, instant: float | None) -> str:
        """Format an instant in the job's time zone, or return "-" if there is none."""
        zone = ZoneInfo(self.job.schedule.timezone or "UTC")
        return f"{datetime.fromtimestamp(instant, zone):%a %Y-%m-%d %H:%M %Z}" if instant else "-"

    def to_json(self) -> Any:
        return self.model_dump(mode="json", by_alias=True)
