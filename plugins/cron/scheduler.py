"""Submitting each job's message when it is due."""

import logging
from typing import Any, Literal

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
from .jobs import Jobs, locked
from .reminders import Findings, Reminders, WatchedRun, words_of
from .runs import prune_runs, run_key
from .settings import CronSettings, Job

log = logging.getLogger(__name__)

_RETRY_SECONDS = 15
_POLL_SECONDS = 60  # For a held job, and in case another daemon's message was lost.
_NO_BUDGET = "Today's budget is spent."


class Scheduler:
    """Runs the stored jobs when they are due.

    One daemon at a time runs the loop. A run's message id contains its due time and is stored
    together with the job's new state, so a due time runs at most once. A job never overlaps itself.
    """

    def __init__(
        self, context: PluginContext, settings: CronSettings, zone: str, reminders: Reminders
    ) -> None:
        self.jobs = Jobs(context, settings, zone, on_change=self._wake)
        self._context = context
        self._storage = context.storage
        self._settings = settings
        self._reminders = reminders
        self._sleep_scope: anyio.CancelScope | None = None

    @locked
    async def run_now(self, id: str, revision: str | None = None, after: str | None = None) -> str:
        """Run a job outside its schedule, and return the id of its message. May raise JobError.

        With ``after``, it runs only if that is still the id of its last message.
        """
        entry = await self.jobs.load(id, revision)
        if await self._is_running(entry):
            raise JobError(409, phrases.STILL_RUNNING, id=id)
        if after is not None and after != entry.last_message:
            raise JobError(409, phrases.HAS_RUN, id=id)
        if origin := self.jobs.missing_channel(entry.job):
            raise JobError(409, phrases.NO_SUCH_CHANNEL, name=origin)
        await self._fire(entry, self.jobs.now())
        return entry.last_message

    async def run(self) -> None:
        """Run jobs as they fall due, until cancelled. Only one daemon does so at a time."""
        # This stores this daemon's config jobs, even if another daemon runs the loop.
        await self.jobs.entries()
        with self._context.hearing_peers(self._wake):
            await self._context.alone("timetable", self._run_and_watch)

    async def _run_and_watch(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._reminders.watch, self._learn)
            await self._run_loop()

    @locked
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
            await self.jobs.delete(entry.job.id)
        elif entry.to_json() != stored:
            await self.jobs.save(entry)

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

    @locked
    async def _fire_due(self) -> float:
        """Handle every job that is due, and return the time at which to check again."""
        times = [self.jobs.now() + _POLL_SECONDS]
        for entry in await self.jobs.load_all():
            try:
                if entry.active and entry.due is not None and entry.due <= self.jobs.now():
                    if obstacle := await self._obstacle(entry.job):
                        await self._hold(entry, entry.due, obstacle)
                    else:
                        await self._handle_due(entry, entry.due)
                is_held = entry.obstacle and entry.job.schedule.kind == "at"
                if entry.active and entry.due and not is_held:
                    times.append(entry.due)
            except Refused as refusal:
                log.warning("the job %s has to wait: %s", entry.job.id, refusal)
                times.append(self.jobs.now() + _RETRY_SECONDS)
                continue
            if entry.is_disposable:
                await self.jobs.delete(entry.job.id)
        return min(times)

    async def _obstacle(self, job: Job) -> str | None:
        """Return why a job cannot run now, or None if it can."""
        if origin := self.jobs.missing_channel(job):
            return phrases.NO_SUCH_CHANNEL("en", name=origin)
        return None if await self._context.within_budget(await self._chat(job)) else _NO_BUDGET

    async def _hold(self, entry: JobEntry, due: float, obstacle: str) -> None:
        """Record that a due job cannot run.

        A recurring job skips this run, and a one-off job stays due.
        """
        job, is_new = entry.job, entry.obstacle != obstacle
        entry.obstacle = obstacle
        origin = self.jobs.missing_channel(job)  # The gateway itself reports a spent budget.
        if is_new and origin and (owner := await self._context.owner_chat()):
            language = language_of(job.payload.text)
            cause = phrases.NO_SUCH_CHANNEL(language, name=escaped(origin))
            text = phrases.CANNOT_RUN(language, id=job.id, cause=cause)
            await self._context.send(owner, text, wait=False)
        if not origin and (is_new or job.schedule.kind != "at"):
            await self._remind(entry, due)
        if job.schedule.kind != "at":
            entry.due = job.schedule.after(self.jobs.now(), since=entry.since)
            await self._record(entry, due, "skipped")
        elif is_new:
            await self._record(entry, due, "held")

    async def _handle_due(self, entry: JobEntry, due: float) -> None:
        """Run a due job, or record a miss if it is too late, or a skip if it is still running."""
        now, schedule = self.jobs.now(), entry.job.schedule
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
            sender=entry.guest.partition(":")[2],
            sender_name="scheduler",
            guest=entry.is_confined,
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
            await self.jobs.save(entry)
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
