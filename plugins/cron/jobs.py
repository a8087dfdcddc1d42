"""The stored jobs, and the rules for adding and changing them."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from ...core import PluginContext
from . import phrases
from .entries import JobEntry, JobError
from .runs import RUNS_KEPT, prune_runs, read_runs
from .settings import MAX_GUEST_JOBS, MAX_JOBS, CronSettings, Job

log = logging.getLogger(__name__)


class _HasContext(Protocol):
    _context: PluginContext


P = ParamSpec("P")
S = TypeVar("S", bound=_HasContext)
T = TypeVar("T")


def locked(
    method: Callable[Concatenate[S, P], Awaitable[T]],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """Run a method under the jobs lock, since any daemon may read, change and rewrite a job."""

    @wraps(method)
    async def run_locked(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._context.locked("jobs", lambda: method(self, *args, **kwargs))

    return run_locked


class Jobs:
    """Stores, validates and changes jobs.

    Jobs live only in storage and change only under the jobs lock, so any daemon may edit them.
    ``load_all``, ``load``, ``save`` and ``delete`` are for a caller that already holds that lock.

    Methods that refuse an operation raise JobError. One that is given a ``revision`` refuses
    unless the job still has it.
    """

    def __init__(
        self,
        context: PluginContext,
        settings: CronSettings,
        zone: str,
        on_change: Callable[[], None],
    ) -> None:
        self.zone = zone
        self._context = context
        self._storage = context.storage
        self._settings = settings
        self._on_change = on_change
        self._config_synced = False

    def now(self) -> float:
        return self._context.clock.now()

    @locked
    async def entries(self) -> list[JobEntry]:
        return await self.load_all()

    @locked
    async def entry(self, id: str, revision: str | None = None) -> JobEntry:
        return await self.load(id, revision)

    @locked
    async def add(self, job: Job, guest: str = "", *, is_confined: bool = False) -> JobEntry:
        """Store a new job. If ``guest`` names a non-owner, the limits for non-owners apply."""
        others = await self.load_all()
        if any(each.job.id == job.id for each in others):
            raise JobError(409, phrases.TAKEN, id=job.id)
        if len(others) >= MAX_JOBS:
            raise JobError(429, phrases.TOO_MANY, count=len(others))
        entry = self._validated_entry(job)
        if guest:
            entry.guest, entry.is_confined = guest, is_confined
            self._check_guest(entry, others)
        return await self.save(entry)

    @locked
    async def update(self, job: Job, revision: str | None = None) -> JobEntry:
        """Replace a job's definition, keeping its due time if the schedule is unchanged."""
        old, new = await self._editable_entry(job.id, revision), self._validated_entry(job)
        new.paused, new.guest, new.is_confined = old.paused, old.guest, old.is_confined
        if old.job.schedule == new.job.schedule:
            new.due, new.since, new.obstacle = old.due, old.since, old.obstacle
        new.remember_runs_of(old)
        return await self.save(new)

    @locked
    async def remove(self, id: str, revision: str | None = None) -> None:
        await self._editable_entry(id, revision)
        await self.delete(id)

    @locked
    async def pause(self, id: str, paused: bool, revision: str | None = None) -> JobEntry:
        """Pause a job, or resume it if ``paused`` is false."""
        entry = await self.load(id, revision)
        # What fell due meanwhile was not missed, unless that was the job's only time.
        if entry.paused and not paused and entry.job.schedule.kind != "at":
            entry.due = entry.job.schedule.after(self.now(), since=entry.since)
        entry.paused = paused
        return await self.save(entry)

    async def runs(self, id: str, last: int = RUNS_KEPT) -> list[dict[str, Any]]:
        return await read_runs(self._context, id, last)

    def missing_channel(self, job: Job) -> str | None:
        """Return the name of the job's channel if that is not on, or else None."""
        chat = job.route.address()
        return chat.origin if chat and not self._context.reaches(chat) else None

    async def load_all(self) -> list[JobEntry]:
        """Return every job. The first call also stores those of the config file."""
        stored = {
            each.job.id: each
            for each in map(JobEntry.model_validate, (await self._storage.scan("job/")).values())
        }
        if not self._config_synced:
            await self._sync_config_jobs(stored)
            self._config_synced = True
        return list(stored.values())

    async def load(self, id: str, revision: str | None = None) -> JobEntry:
        """Return a stored job. Raise JobError if it is unknown."""
        for entry in await self.load_all():
            if entry.job.id == id:
                if revision is not None and revision != entry.revision:
                    raise JobError(409, phrases.CHANGED, id=id)
                return entry
        raise JobError(404, phrases.NO_SUCH_JOB, id=id)

    async def save(self, entry: JobEntry) -> JobEntry:
        await self._storage.put(f"job/{entry.job.id}", entry.to_json())
        self._on_change()
        self._context.tell_peers(None)
        return entry

    async def delete(self, id: str) -> None:
        await self._storage.put(f"job/{id}", None)
        await prune_runs(self._context, id, keep=0)

    async def _editable_entry(self, id: str, revision: str | None) -> JobEntry:
        """Return a stored job. Raise JobError if it is unknown or defined in the config file."""
        if (entry := await self.load(id, revision)).in_config:
            raise JobError(409, phrases.IN_CONFIG, id=id)
        return entry

    def _validated_entry(self, job: Job) -> JobEntry:
        if job.agent_id and job.agent_id not in self._context.agents:
            raise JobError(400, phrases.NO_SUCH_AGENT, id=job.agent_id)
        if origin := self.missing_channel(job):
            raise JobError(400, phrases.NO_SUCH_CHANNEL, name=origin)
        if (entry := self._new_entry(job)).due is None:
            raise JobError(400, phrases.NEVER_DUE)
        return entry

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

    async def _sync_config_jobs(self, stored: dict[str, JobEntry]) -> None:
        """Make the stored jobs match the config file, keeping the state of unchanged schedules."""
        wanted = {job.id: self._new_entry(job) for job in self._settings.jobs}
        for id in [id for id, each in stored.items() if each.in_config and id not in wanted]:
            await self.delete(stored.pop(id).job.id)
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
            if origin := self.missing_channel(entry.job):
                log.error("the job %s cannot run: no channel named %s is on", id, origin)
            if entry != old:
                await self.save(entry)
            stored[id] = entry
