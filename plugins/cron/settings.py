"""The settings under ``cron``, and the definition of a job, which the API and chats share."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from ...core import (
    Address,
    AnyCase,
    ChannelName,
    Milliseconds,
    PlatformId,
    PluginSettings,
    Settings,
    Zone,
)
from .schedule import Schedule

MAX_JOBS = 500
MAX_GUEST_JOBS = 250  # All guests together, so that they leave room for the owners.

JobId = Annotated[str, Field(pattern=r"^[^\s/`]+$", max_length=64)]
Mode = Annotated[Literal["announce", "silent"], AnyCase]


class Payload(Settings):
    """What the agent is told when a job runs."""

    text: str = Field(pattern=r"\S", max_length=20_000)


class Delivery(Settings):
    """Whether a job's answer is sent, and to which chat."""

    mode: Mode = "announce"
    channel: ChannelName | None = None
    to: PlatformId | None = Field(None, description="A chat on that channel, or channel:chat.")

    @model_validator(mode="after")
    def _check_chat(self) -> Self:
        if self.channel not in (None, "last") and not self.to:
            raise ValueError("say which chat on that channel, with to")
        self.address()
        return self

    def address(self) -> Address | None:
        """Return the chat that is named, or None to use the owner's."""
        if not self.to:
            return None
        whole = self.channel in (None, "last") or self.to.startswith(f"{self.channel}:")
        return Address.parse(self.to if whole else f"{self.channel}:{self.to}")


FORMS = ("<word>", "<object>")
"""The branches of a delivery, as pydantic names them in the path of an error."""


def _form(delivery: Any) -> str:
    """Return which form a delivery is written in, so that only that one reports errors."""
    return FORMS[0] if isinstance(delivery, str) else FORMS[1]


class Job(Settings):
    """The definition of a scheduled job, from the config file, the HTTP API or a chat."""

    id: JobId
    schedule: Schedule
    payload: Payload
    delivery: Annotated[
        Annotated[Mode, Tag(FORMS[0])] | Annotated[Delivery, Tag(FORMS[1])], Discriminator(_form)
    ] = "announce"
    session_key: str | None = Field(None, min_length=1, max_length=256)
    agent_id: Annotated[str, AnyCase] | None = None
    role: str | None = None
    enabled: bool = True
    paused: bool = False
    delete_after_run: bool = False
    timeout_ms: Milliseconds | None = None

    @property
    def conversation(self) -> str:
        """The key of the conversation in which the job runs."""
        return self.session_key or f"cron:{self.id}"

    @property
    def route(self) -> Delivery:
        """The delivery as an object, even if it was written as a single word."""
        return Delivery(mode=self.delivery) if isinstance(self.delivery, str) else self.delivery


class CronSettings(PluginSettings):
    """The settings under ``cron``."""

    jobs: list[Job] = Field([], max_length=MAX_JOBS)
    timezone: Zone | None = Field(
        None, description="For jobs that name none. Unset: the machine's."
    )
    grace_ms: Milliseconds = Field(3_600_000, description="How late a missed run may still happen.")
    timeout_ms: Milliseconds = Field(600_000, description="For a job that sets none.")
    allow_anyone: bool = Field(
        False, description="Lets others than owners schedule for their chat."
    )
    guest_max_jobs: int = Field(10, ge=1, description="For each of those people.")
    guest_min_interval_ms: Milliseconds = Field(900_000, description="Between runs of their jobs.")

    @model_validator(mode="after")
    def _check_unique_ids(self) -> Self:
        if len({job.id for job in self.jobs}) < len(self.jobs):
            raise ValueError("two jobs have the same id")
        return self
