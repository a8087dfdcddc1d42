"""Scheduling from a chat: the /cron command, the agent's tool and task mode's reminder."""

import hashlib
import re
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from ...core import Language, Message, TaskFailed, Turn, escaped, fenced
from . import phrases
from .entries import JobEntry, JobError
from .reminders import REMIND
from .schedule import Kind, parse_schedule
from .scheduler import Scheduler
from .settings import FORMS, CronSettings, Job

_ADD = re.compile(
    r"(?:(at|in|every)\s+(\S+)|(?:cron\s+)?(@\w+|(?:\S+\s+){4}\S+))\s+(.+)",
    re.DOTALL | re.IGNORECASE,
)


# The arguments of the agent's cron tool, and of a parsed /cron command. This is a comment because a
# docstring would become part of the schema that the model is given.
class CronCall(BaseModel):
    action: Literal["add", "list", "remove", "pause", "resume", "run", "runs"]
    id: str = Field("", description="Of an existing job.")
    kind: Kind = "at"
    expr: str = Field(
        "", description='at: "09:00", "20m" or an ISO time. every: "2h". cron: five fields.'
    )
    timezone: str = Field("", description="An IANA zone, if the person named one.")
    text: str = Field("", description="What you are to do when it is due, or the reminder's words.")


class Reminder(BaseModel):
    """The arguments of task mode's reminder task."""

    when: str = Field(description='"09:00", "20m" or an ISO time.')
    text: str = Field(min_length=1)


def describe_error(error: ValueError) -> str:
    """Return a one-line explanation of an error, with at most three validation faults."""
    if isinstance(error, ValidationError):
        faults = (
            (
                ".".join(str(part) for part in each["loc"] if part not in FORMS),
                each["msg"].removeprefix("Value error, "),
            )
            for each in error.errors()[:3]
        )
        return "; ".join(f"{where}: {what}" if where else what for where, what in faults)
    return str(error)


class CronChat:
    """Manages jobs on behalf of a chat, checking who is asking and what they may see."""

    def __init__(self, scheduler: Scheduler, settings: CronSettings) -> None:
        self._scheduler = scheduler
        self._jobs = scheduler.jobs
        self._settings = settings

    async def command(self, turn: Turn, argument: str) -> str:
        """Run ``/cron`` and return its answer. An incomplete command gets the usage text."""
        action, rest = [*argument.split(maxsplit=1), "", ""][:2]
        fields = {"action": action.lower() or "list", "id": rest.strip()}
        if added := fields["action"] == "add" and _ADD.fullmatch(rest):
            kind = (added[1] or "cron").lower().replace("in", "at")
            fields |= {"id": "", "kind": kind, "expr": added[2] or added[3], "text": added[4]}
        try:
            call = CronCall.model_validate(fields)
            answer = await self.call(turn, call) if _is_complete(call) else ""
        except ValidationError:
            answer = ""
        except TaskFailed as failure:
            answer = f"❌ {failure}"
        if answer and action:
            return answer
        return f"{answer}\n\n{phrases.USAGE(turn.language)}".strip()

    async def remind(self, turn: Turn, reminder: Reminder) -> str:
        text = REMIND + reminder.text
        return await self.call(turn, CronCall(action="add", expr=reminder.when, text=text))

    def describe(self, reminder: Reminder, language: Language) -> str:
        """Describe a reminder for the person to confirm.

        Raise TaskFailed if its time is invalid.
        """
        try:
            schedule = parse_schedule("at", reminder.when, self._jobs.zone, self._jobs.now())
        except ValueError as error:
            raise TaskFailed(phrases.INVALID(language, cause=describe_error(error))) from None
        return f"{phrases.WILL_REMIND(language, when=schedule.expr)}\n{fenced(reminder.text)}"

    async def call(self, turn: Turn, call: CronCall) -> str:
        """Carry out an action and return the answer. Raise TaskFailed if it is refused."""
        message, language = turn.message, turn.language
        # A job that could schedule jobs could multiply with nobody there to see it.
        if (
            message.background
            or message.delegated_by
            or not (message.owner or self._settings.allow_anyone)
        ):
            raise TaskFailed(phrases.OWNERS_ONLY(language))
        try:
            if call.action == "add":
                return await self._add(turn, call)
            return await self._manage(turn, call)
        except JobError as error:
            raise TaskFailed(error.why(language, **error.fields)) from None
        except ValueError as error:
            raise TaskFailed(phrases.INVALID(language, cause=describe_error(error))) from None

    async def _add(self, turn: Turn, call: CronCall) -> str:
        jobs, message = self._jobs, turn.message
        # The id follows from the message, so that a turn which runs again sets no second job.
        # An id that the sender chose could also inherit the history of someone's earlier job.
        id = hashlib.sha256(f"{message.id} {call}".encode()).hexdigest()[:6]
        job = {
            "id": id,
            "schedule": parse_schedule(
                call.kind, call.expr, call.timezone or jobs.zone, jobs.now()
            ),
            "payload": {"text": call.text},
            "delivery": {"to": str(message.address)},
            "agentId": message.agent,
            "role": turn.role or None,
            "deleteAfterRun": call.kind == "at",
        }
        known = [each for each in await jobs.entries() if each.job.id == id]
        entry = known[0] if known else await jobs.add(Job.model_validate(job), _guest_id(message))
        return phrases.ADDED(turn.language, id=entry.job.id, when=entry.format_time(entry.due))

    async def _manage(self, turn: Turn, call: CronCall) -> str:
        jobs, message, language = self._jobs, turn.message, turn.language
        # What was scheduled in private is not shown to a group.
        sees_all, guest = message.owner and not message.group, _guest_id(message)
        visible = {
            e.job.id: e
            for e in await jobs.entries()
            if (sees_all or e.job.route.address() == message.address) and guest in ("", e.guest)
        }
        if call.action == "list":
            listing = "\n".join(_job_line(each, language) for each in visible.values())
            return listing or phrases.NO_JOBS(language)
        if call.id not in visible:
            raise JobError(404, phrases.NO_SUCH_JOB, id=escaped(call.id[:64]))
        match call.action:
            case "runs":
                runs = (await jobs.runs(call.id))[:10]
                lines = (f"- {visible[call.id].format_time(r['due'])}: {r['status']}" for r in runs)
                return "\n".join(lines) or phrases.NO_RUNS(language)
            case "remove":
                await jobs.remove(call.id)
            case "run":
                await self._scheduler.run_now(call.id)
            case _:
                await jobs.pause(call.id, call.action == "pause")
        return phrases.DONE(language)


def _is_complete(call: CronCall) -> bool:
    """Return whether a call has the argument that its action needs."""
    if call.action == "add":
        return bool(call.text)
    return call.action == "list" or bool(call.id)


def _guest_id(message: Message) -> str:
    """Return the id under which a non-owner's jobs are counted, or "" for an owner."""
    return "" if message.owner else f"{message.address.channel}:{message.sender}"


def _job_line(entry: JobEntry, language: Language) -> str:
    if not entry.active:
        when = phrases.PAUSED(language)
    elif entry.due:
        when = entry.format_time(entry.due)
    else:
        when = phrases.OVER(language)
    job = entry.job
    return f"- `{job.id}` `{job.schedule}` → {when}: {escaped(job.payload.text[:80])}"
