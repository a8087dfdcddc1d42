"""A job's stored state, and the error that refuses a change to a job."""

import hashlib
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, model_validator

from ...core import Phrase
from .settings import Job


class JobError(Exception):
    """A refused operation on a job, with an HTTP status and a translatable reason."""

    def __init__(self, status: int, why: Phrase, **fields: object) -> None:
        super().__init__(why("en", **fields))
        self.status = status
        self.why = why
        self.fields = fields


def format_time(instant: float, zone: str | None) -> str:
    """Format an instant with its zone's name, since an abbreviation such as CST fits several."""
    local = datetime.fromtimestamp(instant, ZoneInfo(zone := zone or "UTC"))
    return f"{local:%a %Y-%m-%d %H:%M %Z}" + ("" if zone == local.tzname() else f" ({zone})")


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
    is_confined: bool = False
    """Whether that person was a guest, so that the job runs with a guest's rights."""
    obstacle: str = ""
    """Why the job could not run when it was last due. Empty if it could."""
    is_work: bool | None = None
    """Whether its runs have shown it to be work or a reminder. None until one has."""
    was_silent: bool = False
    """Whether a run has ever ended in silence, which a reminder never does."""
    is_kept: bool = False
    """Whether its last run is yet to succeed, so that it is not deleted though it is over."""
    reminded_of: float | None = None
    """The latest due time for which the job's own words were sent in place of a run."""

    @model_validator(mode="after")
    def _presume_old_job_is_work(self) -> Self:
        # Version 0.1.0 did not record what the runs of a job showed.
        has_repeated = self.last_message and self.job.schedule.kind != "at"
        if has_repeated and "is_work" not in self.model_fields_set:
            self.is_work = True
        return self

    @property
    def does_work(self) -> bool:
        """Whether the job is taken for the agent's work, so that its words are never sent."""
        return self.was_silent or (self.in_config if self.is_work is None else self.is_work)

    @property
    def is_disposable(self) -> bool:
        """Whether the job is over, and is to be deleted."""
        is_over = self.due is None and not self.is_kept
        return is_over and self.job.delete_after_run and not self.in_config

    @property
    def active(self) -> bool:
        return self.job.enabled and not self.paused

    @property
    def revision(self) -> str:
        """A text that changes when the job is edited, or removed and added again."""
        definition = f"{self.since} {self.job.model_dump()!r}"
        return hashlib.sha256(definition.encode()).hexdigest()[:16]

    def remember_runs_of(self, old: "JobEntry") -> None:
        """Keep what is known of the runs of an earlier definition of this job."""
        self.last_message, self.reminded_of = old.last_message, old.reminded_of
        self.is_kept = old.is_kept
        if old.job.payload == self.job.payload:
            self.is_work, self.was_silent = old.is_work, old.was_silent
        elif old.does_work:
            self.is_work = True

    def format_time(self, instant: float | None) -> str:
        """Format an instant in the job's time zone, or return "-" if there is none."""
        return format_time(instant, self.job.schedule.timezone) if instant else "-"

    def to_json(self) -> Any:
        return self.model_dump(mode="json", by_alias=True)
