"""Storing jobs, and submitting each one's message when it is due."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import anyio

from ...core import (
    API,
    Address,
    Background,
    Message,
    PluginContext,
    Refused,
    escaped,
    language_of,
)
from . import phrases
from .entries import JobEntry, JobError
from .reminders import Findings, Reminders, WatchedRun, words_of
from .runs import prune_runs, read_runs, run_key
from .settings import MAX_GUEST_JOBS, MAX_JOBS, CronSettings, Job

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_RETRY_SECONDS = 15
_POLL_SECONDS = 60  # For a held job, and in case another daemon's message was lost.
_NO_BUDGET = "Today's budget is spent."


def _locked(
    method: Callable[Concatenate["Scheduler", P], Awaitable[T]],
) -> Callable[Concatenate["Scheduler", P], Coroutine[Any, Any, T]]:
    """Run a method under the jobs lock, since any daemon may read, change and rewrite a job."""

    @wraps(method)
    async def locked(self: "Scheduler", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._context.locked("jobs", lambda: method(self, *args, **kwargs))

    return locked


class Scheduler:
    """Manages the stored jobs and runs them when they are due.

    Jobs live only in storage and change only under the jobs lock, so any daemon may edit them. One
    daemon at a time runs the loop. A run's message id contains its due time and is stored together
    with the job's new state, so a due time runs at most once. A job never overlaps itself.

    Methods that refuse an operation raise JobError.
    """

    def __init__(
        self, context: PluginContext, settings: CronSettings, zone: str, reminders: Reminders
    ) -> None:
        self.zone = zone
        self._context = context
        self._storage = context.storage
        self._settings = settings
        self._reminders = reminders
        self._sleep_scope: anyio.CancelScope | None = None
        self._config_synced = False

    def now(self) -> float:
        return self._context.clock.now()

    @_locked
    async def entries(self) -> list[JobEntry]:
        return await self._entries()

    @_locked
    async def entry(self, id: str) -> JobEntry:
        return await self._entry(id)

    @_locked
    async def add(self, job: Job, guest: str = "") -> JobEntry:
        """Store a new job. If ``guest`` names a non-owner, the limits for guests apply."""
        others = await self._entries()
        if any(each.job.id == job.id for each in others):
            raise JobError(409, phrases.TAKEN, id=job.id)
        if len(others) >= MAX_JOBS:
            raise JobError(429, phrases.TOO_MANY, count=len(others))
        entry = self._validated_entry(job)
        if guest:
            entry.guest = guest
            self._check_guest(entry, others)
        return await self._save(entry)

    @_locked
    async def update(self, job: Job) -> JobEntry:
        """Replace a job's definition, keeping its due time if the schedule is unchanged."""
        old, new = await self._editable_entry(job.id), self._validated_entry(job)
        new.paused, new.guest = old.paused, old.guest
        if old.job.schedule == new.job.schedule:
            new.due, new.since, new.obstacle = old.due, old.since, old.obstacle
        new.remember_runs_of(old)
        return await self._save(new)

    @_locked
    async def remove(self, id: str) -> None:
        await self._editable_entry(id)
        await self._delete(id)

    @_locked
    async def pause(self, id: str, paused: bool) -> JobEntry:
        """Pause a job, or resume it if ``paused`` is false."""
        entry = await self._entry(id)
        # What fell due meanwhile was not missed, unless that was the job's only time.
        if entry.paused and not paused and entry.job.schedule.kind != "at":
            entry.due = entry.job.schedule.after(self.now(), since=entry.since)
        entry.paused = paused
        return await self._save(entry)

    @_locked
    async def run_now(self, id: str) -> str:
        """Run a job outside its schedule, and return the id of its message."""
        entry = await self._entry(id)
        if await self._is_running(entry):
            raise JobError(409, phrases.STILL_RUNNING, id=id)
        if origin := self._missing_channel(entry.job):
            raise JobError(409, phrases.NO_SUCH_CHANNEL, name=origin)
        await self._fire(entry, self.now())
        return entry.last_message

    async def runs(self, id: str) -> list[dict[str, Any]]:
        return await read_runs(self._context, id)

    async def run(self) -> None:
        """Run jobs as they fall due, until cancelled. Only one daemon does so at a time."""
        await self.entries()  # Stores this daemon's config jobs, even if another runs the loop.
        with self._context.hearing_peers(self._wake):
            await self._context.alone("timetable", self._run_and_watch)

    async def _run_and_watch(self) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._reminders.watch, self._learn)
                await self._run_loop()
        except ExceptionGroup as group:  # So that an outage of the store is logged as one.
            raise group.exceptions[0] from None

    @_locked
    async def _learn(self, findings: Findings) -> None:
        if not (stored := await self._storage.get(f"job/{findings.job_id}")):
            return
        entry = JobEntry.model_validate(stored)
        entry.was_silent |= findings.was_silent
        if findings.is_work is not None:
            entry.is_work = findings.is_work
        if findings.is_done and findings.message_id == entry.last_message:
            entry.is_kept = False
        if entry.is_disposable:
            await self._delete(entry.job.id)
        elif entry.to_json() != stored:
            await self._save(entry)

    def _wake(self, payload: object = None) -> None:
        self._reminders.wake()
        if self._sleep_scope:
            self._sleep_scope.cancel()

    async def _run_loop(self) -> None:
        while True:
            with anyio.CancelScope() as self._sleep_scope:
                with anyio.CancelScope(shield=True):
                    wake_at = await self._fire_due()
                await self._context.clock.sleep_until(wake_at)

    @_locked
    async def _fire_due(self) -> float:
        """Handle every job that is due, and return the time at which to check again."""
        times = [self.now() + _POLL_SECONDS]
        for entry in await self._entries():
            try:
                if entry.active and entry.due is not None and entry.due <= self.now():
                    if obstacle := await self._obstacle(entry.job):
                        await self._hold(entry, entry.due, obstacle)
                    else:
                        await self._handle_due(entry, entry.due)
                is_held = entry.obstacle and entry.job.schedule.kind == "at"
                if entry.active and entry.due and not is_held:
                    times.append(entry.due)
            except Refused as refusal:
                log.warning("the job %s has to wait: %s", entry.job.id, refusal)
                times.append(self.now() + _RETRY_SECONDS)
                continue
            if entry.is_disposable:
                await self._delete(entry.job.id)
        return min(times)

    async def _obstacle(self, job: Job) -> str | None:
        """Return why a job cannot run now, or None if it can."""
        if origin := self._missing_channel(job):
            return phrases.NO_SUCH_CHANNEL("en", name=origin)
        return None if await self._context.within_budget(await self._chat(job)) else _NO_BUDGET

    async def _hold(self, entry: JobEntry, due: float, obstacle: str) -> None:
        """Record that a due job cannot run.

        A recurring job skips this run, and a one-off job stays due.
        """
        job, is_new = entry.job, entry.obstacle != obstacle
        entry.obstacle = obstacle
        origin = self._missing_channel(job)  # The gateway itself reports a spent budget.
        if is_new and origin and (owner := await self._context.owner_chat()):
            language = language_of(job.payload.text)
            cause = phrases.NO_SUCH_CHANNEL(language, name=escaped(origin))
            text = phrases.CANNOT_RUN(language, id=job.id, cause=cause)
            await self._context.send(owner, text, wait=False)
        if not origin and (is_new or job.schedule.kind != "at"):
            await self._remind(entry, due)
        if job.schedule.kind != "at":
            entry.due = job.schedule.after(self.now(), since=entry.since)
            await self._record(entry, due, "skipped")
        elif is_new:
            await self._record(entry, due, "held")

    async def _handle_due(self, entry: JobEntry, due: float) -> None:
        """Run a due job, or record a miss if it is too late, or a skip if it is still running."""
        now, schedule = self.now(), entry.job.schedule
        was_held = bool(entry.obstacle) and schedule.kind == "at"
        entry.obstacle = ""
        oldest = due if was_held else now - self._settings.grace_ms / 1000
        recent = due if due >= oldest else schedule.after(oldest, since=entry.since)
        entry.due = schedule.after(now, since=entry.since)
        if recent is None or recent > now:
            await self._report_miss(entry, due)
        elif await self._is_running(entry):
            if await self._reminders.is_stuck(entry.last_message):
                await self._remind(entry, due)
            await self._record(entry, due, "skipped")
        else:
            if entry.job.delete_after_run:
                entry.due = None
            # The message id contains the due time, so it runs once however often we get here.
            await self._fire(entry, due)

    async def _remind(self, entry: JobEntry, due: float) -> None:
        """Send a job's own words for a run that cannot begin, if it may be a reminder."""
        if entry.reminded_of != due and await self._may_be_reminder(entry):
            await self._reminders.send(await self._address(entry.job), words_of(entry.job))
            entry.reminded_of = due

    async def _may_be_reminder(self, entry: JobEntry) -> bool:
        """Return whether a job's own words may be sent to its chat."""
        if entry.does_work or not words_of(entry.job):
            return False
        return not await self._reminders.has_worked(entry.last_message)

    async def _fire(self, entry: JobEntry, due: float) -> None:
        """Submit a job's message, storing the job's state and the run's record with it."""
        job, words = entry.job, words_of(entry.job)
        does_work, is_last = not await self._may_be_reminder(entry), entry.due is None
        is_watched = bool(words) or is_last
        seconds = (job.timeout_ms or self._settings.timeout_ms) / 1000
        message = Message(
            id=f"cron:{job.id}:{due:.3f}",
            address=await self._address(job),
            text=f"[CRON:{job.id}] {job.payload.text}",
            sender_name="scheduler",
            session_key=job.conversation,
            agent=job.agent_id or self._context.agents[0],
            role=job.role or "",
            background=Background(
                label=job.id,
                for_owner=not entry.guest,
                delivers=job.route.mode == "announce",
                reports_failure=not is_watched,  # Reminders does, with more to say.
                seconds=seconds,
                remembered_turns=None if job.session_key else 10,
            ),
        )
        entry.last_message, entry.is_kept = message.id, is_last
        run: dict[str, Any] = {"due": due, "status": "started", "messageId": message.id}
        storing = {f"job/{job.id}": entry.to_json(), run_key(job.id, due): run}
        if is_watched:
            watched = WatchedRun(
                job_id=job.id,
                chat=str(message.address),
                words=words,
                does_work=does_work,
                reminded=entry.reminded_of == due,
                language=language_of(job.payload.text),
                is_last=is_last,
            )
            storing |= self._reminders.record(message.id, watched)
        if not await self._context.submit(message, storing):
            await self._save(entry)
        self._reminders.wake()
        self._context.tell_peers(None)
        await prune_runs(self._context, job.id)

    async def _report_miss(self, entry: JobEntry, due: float) -> None:
        job, when = entry.job, entry.format_time(due)
        log.warning("the job %s missed its run at %s", job.id, when)
        may_quote = await self._may_be_reminder(entry)
        entry.is_kept = entry.due is None and not may_quote
        if chat := await self._chat(job):
            text = (phrases.MISSED if may_quote else phrases.MISSED_WORK)(
                language_of(job.payload.text),
                id=job.id,
                when=when,
                text=escaped(job.payload.text[:200]),
            )
            await self._context.send(chat, text, wait=False)
        await self._record(entry, due, "missed")

    async def _record(
        self, entry: JobEntry, due: float, status: Literal["missed", "skipped", "held"]
    ) -> None:
        run: dict[str, Any] = {"due": due, "status": status, "error": entry.obstacle or None}
        await self._storage.put(run_key(entry.job.id, due), run)
        await self._storage.put(f"job/{entry.job.id}", entry.to_json())
        await prune_runs(self._context, entry.job.id)

    async def _chat(self, job: Job) -> Address | None:
        """Return the job's chat, or else the owner's.

        It is never the chat that wrote last, since that could be anyone's.
        """
        return job.route.address() or await self._context.owner_chat()

    async def _address(self, job: Job) -> Address:
        """Return where a job's answer goes: its chat, or else only its own transcript."""
        return await self._chat(job) or Address(API, job.conversation)

    async def _is_running(self, entry: JobEntry) -> bool:
        return bool(entry.last_message) and await self._context.is_open(entry.last_message)

    def _validated_entry(self, job: Job) -> JobEntry:
        if job.agent_id and job.agent_id not in self._context.agents:
            raise JobError(400, phrases.NO_SUCH_AGENT, id=job.agent_id)
        if origin := self._missing_channel(job):
            raise JobError(400, phrases.NO_SUCH_CHANNEL, name=origin)
        if (entry := self._new_entry(job)).due is None:
            raise JobError(400, phrases.NEVER_DUE)
        return entry

    def _missing_channel(self, job: Job) -> str | None:
        """Return the name of the job's channel if that is not on, or else None."""
        chat = job.route.address()
        return chat.origin if chat and not self._context.reaches(chat) else None

    def _check_guest(self, entry: JobEntry, others: list[JobEntry]) -> None:
        guests = [each.guest for each in others if each.guest]
        if (count := guests.count(entry.guest)) >= self._settings.guest_max_jobs:
            raise JobError(429, phrases.TOO_MANY, count=count)
        if len(guests) >= MAX_GUEST_JOBS:
            raise JobError(429, phrases.TOO_MANY, count=len(guests))
        seconds = self._settings.guest_min_interval_ms / 1000
        if entry.job.schedule.shortest_gap(self.now()) < seconds:
            raise JobError(429, phrases.TOO_OFTEN, minutes=seconds / 60)

    def _new_entry(self, job: Job) -> JobEntry:
        schedule = job.schedule.model_copy(update={"timezone": job.schedule.timezone or self.zone})
        job, now = job.model_copy(update={"schedule": schedule}), self.now()
        return JobEntry(job=job, since=now, due=schedule.after(now, since=now), paused=job.paused)

    async def _entries(self) -> list[JobEntry]:
        stored = {
            each.job.id: each
            for each in map(JobEntry.model_validate, (await self._storage.scan("job/")).values())
        }
        if not self._config_synced:
            await self._sync_config_jobs(stored)
            self._config_synced = True
        return list(stored.values())

    async def _sync_config_jobs(self, stored: dict[str, JobEntry]) -> None:
        """Make the stored jobs match the config file, keeping the state of unchanged schedules."""
        wanted = {job.id: self._new_entry(job) for job in self._settings.jobs}
        for id in [id for id, each in stored.items() if each.in_config and id not in wanted]:
            await self._delete(stored.pop(id).job.id)
        for id, entry in wanted.items():
            entry.in_config = True
            if old := stored.get(id):
                entry.remember_runs_of(old)
                if old.job.paused == entry.job.paused:
                    entry.paused = old.paused
                if old.job.schedule == entry.job.schedule and (old.active or not entry.active):
                    entry.due, entry.since, entry.obstacle = old.due, old.since, old.obstacle
            elif entry.due is None:
                log.warning("the job %s will never run: its time has passed", id)
            if origin := self._missing_channel(entry.job):
                log.error("the job %s cannot run: no channel named %s is on", id, origin)
            if entry != old:
                await self._save(entry)
            stored[id] = entry

    async def _entry(self, id: str) -> JobEntry:
        for entry in await self._entries():
            if entry.job.id == id:
                return entry
        raise JobError(404, phrases.NO_SUCH_JOB, id=id)

    async def _editable_entry(self, id: str) -> JobEntry:
        """Return a stored job. Raise JobError if it is unknown or defined in the config file."""
        if (entry := await self._entry(id)).in_config:
            raise JobError(409, phrases.IN_CONFIG, id=id)
        return entry

    async def _save(self, entry: JobEntry) -> JobEntry:
        await self._storage.put(f"job/{entry.job.id}", entry.to_json())
        self._wake()
        self._context.tell_peers(None)
        return entry

    async def _delete(self, id: str) -> None:
        await self._storage.put(f"job/{id}", None)
        await prune_runs(self._context, id, keep=0)
