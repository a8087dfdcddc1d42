"""Scheduling from a chat: the /cron command, the agent's tool and task mode's reminder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

import anyio
from pydantic import BaseModel, Field, ValidationError

from ...core import Language, Message, TaskFailed, Turn, escaped, fenced
from . import phrases
from .entries import JobEntry, JobError, format_time
from .reminders import REMIND
from .schedule import Kind, Schedule
from .scheduler import Scheduler
from .settings import FORMS, CronSettings, Job
from .times import parse_schedule, split_schedule, time_words_in

_REPEATED = 300
_WHEN = '"20m", "18:30", "tomorrow 9am", "明天早上九点" or an ISO time'


# The arguments of the agent's cron tool. This is a comment because a docstring would become part of
# the schema that the model is given.
class CronCall(BaseModel):
    action: Literal["add", "list", "remove", "pause", "resume", "run", "runs"]
    id: str = Field("", description="Of an existing job.")
    kind: Kind = "at"
    expr: str = Field("", description=f'at: {_WHEN}. every: "2h". cron: five fields.')
    timezone: str = Field("", description="An IANA zone, if the person named one.")
    text: str = Field("", description="What you are to do when it is due, or the reminder's words.")


class Reminder(BaseModel):
    """The arguments of task mode's reminder task."""

    when: str = Field(description=f"All the person's words for the time, or else {_WHEN}.")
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
        """Run ``/cron`` and return its answer. Too few or too many words get the usage text."""
        action, rest = [*argument.split(maxsplit=1), "", ""][:2]
        try:
            call = CronCall.model_validate({"action": action.lower() or "list", "id": rest.strip()})
            if call.action == "add":
                answer = await self._add_typed(turn, rest) if rest else ""
            else:
                answer = await self.call(turn, call) if call.id or call.action == "list" else ""
        except ValidationError:
            answer = ""
        except TaskFailed as failure:
            answer = f"❌ {failure}"
        if answer and action and not (rest and action.lower() == "list"):
            return answer
        return f"{answer}\n\n{phrases.USAGE(turn.language)}".strip()

    async def remind(self, turn: Turn, reminder: Reminder) -> str:
        """Set task mode's reminder. Raise TaskFailed if it is refused."""
        when, typed = reminder.when, turn.message.text.casefold()
        # Words that were typed need no confirmation, but the model may have copied only some.
        if when.casefold() in typed:
            around = typed.replace(reminder.text.casefold(), "|", 1)
            whole = await anyio.to_thread.run_sync(time_words_in, around)
            when = whole if when.casefold() in whole else when
        return await self.call(turn, CronCall(action="add", expr=when, text=REMIND + reminder.text))

    def describe(self, reminder: Reminder, language: Language) -> str:
        """Describe a reminder for the person to confirm. Raise TaskFailed if its time is bad."""
        zone, now = self._jobs.zone, self._jobs.now()
        with _explained(language):
            schedule = parse_schedule("at", reminder.when, zone, now, in_chat=True)
            if (due := schedule.after(now, since=now)) is None:
                raise JobError(400, phrases.NEVER_DUE)
        when = format_time(due, schedule.timezone)
        return f"{phrases.WILL_REMIND(language, when=when)}\n{fenced(reminder.text)}"

    async def call(self, turn: Turn, call: CronCall) -> str:
        """Carry out an action and return the answer. Raise TaskFailed if it is refused."""
        self._check_sender(turn)
        with _explained(turn.language):
            if call.action != "add":
                return await self._manage(turn, call)
            zone = call.timezone or self._jobs.zone
            schedule = await anyio.to_thread.run_sync(
                partial(parse_schedule, call.kind, call.expr, zone, self._jobs.now(), in_chat=True)
            )
            return await self._add(turn, str(call), schedule, call.text)

    async def _add_typed(self, turn: Turn, typed: str) -> str:
        """Add the job of ``/cron add TIME TEXT``. Return no answer if the text is missing."""
        self._check_sender(turn)
        with _explained(turn.language):
            schedule, text = await anyio.to_thread.run_sync(
                split_schedule, typed, self._jobs.zone, self._jobs.now()
            )
            return await self._add(turn, typed, schedule, text) if text else ""

    def _check_sender(self, turn: Turn) -> None:
        message = turn.message
        # A job that could schedule jobs could multiply with nobody there to see it.
        if (
            message.background
            or message.delegated_by
            or not (message.owner or self._settings.allow_anyone)
        ):
            raise TaskFailed(phrases.OWNERS_ONLY(turn.language))

    async def _add(self, turn: Turn, request: str, schedule: Schedule, text: str) -> str:
        jobs, message = self._jobs, turn.message
        # The id follows from the message, so that a turn which runs again sets no second job.
        # An id that the sender chose could also inherit the history of someone's earlier job.
        id = hashlib.sha256(f"{message.id} {request}".encode()).hexdigest()[:6]
        job = {
            "id": id,
            "schedule": schedule,
            "payload": {"text": text},
            "delivery": {"to": str(message.address)},
            "agentId": message.agent,
            "role": turn.role or None,
            "deleteAfterRun": schedule.kind == "at",
        }
        entry = next((each for each in await jobs.entries() if each.job.id == id), None)
        entry = entry or await jobs.add(
            Job.model_validate(job), _guest_id(message), is_confined=message.guest
        )
        return _confirmation(entry, turn.language)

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
                return phrases.STARTED(language, id=call.id)
            case _:
                await jobs.pause(call.id, call.action == "pause")
        return phrases.DONE(language)


@contextmanager
def _explained(language: Language) -> Iterator[None]:
    """Turn the refusal of a job into TaskFailed, in the person's language."""
    try:
        yield
    except JobError as error:
        raise TaskFailed(error.why(language, **error.fields)) from None
    except ValueError as error:
        raise TaskFailed(phrases.INVALID(language, cause=describe_error(error))) from None


def _confirmation(entry: JobEntry, language: Language) -> str:
    job, text = entry.job, entry.job.payload.text.removeprefix(REMIND)
    return (phrases.ADDED if job.schedule.kind == "at" else phrases.ADDED_REPEATING)(
        language,
        id=job.id,
        schedule=f"{job.schedule.kind} {job.schedule.expr}",
        when=entry.format_time(entry.due),
        text=escaped(text[:_REPEATED]) + "…" * (len(text) > _REPEATED),
    )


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
