"""A job with its state, and why a change to one is refused."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from ...core import Phrase
from .settings import Job


class JobError(Exception):
    def __init__(self, status: int, why: Phrase, **fields: object) -> None:
        super().__init__(why("en", **fields))
        self.status = status
        self.why = why
        self.fields = fields


class JobEntry(BaseModel):
    """A job as it is stored."""

    job: Job
    in_config: bool = False
    due: float | None = None
    since: float
    paused: bool = False
    last_message: str = ""
    guest: str = ""
    """Who set it, unless an owner did."""
    obstacle: str = ""
    """What kept it from running when it was last due."""

    @property
    def active(self) -> bool:
        return self.job.enabled and not self.paused

    def format_time(self, instant: float | None) -> str:
        zone = ZoneInfo(self.job.schedule.timezone or "UTC")
        return f"{datetime.fromtimestamp(instant, zone):%a %Y-%m-%d %H:%M %Z}" if instant else "-"

    def to_json(self) -> Any:
        return self.model_dump(mode="json", by_alias=True)
