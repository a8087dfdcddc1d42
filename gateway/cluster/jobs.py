"""Procrastinate, the cluster's scheduler. A job says that a conversation has messages to run.

Its worker, locks, notifications, heartbeats and retries are used as they come, except that a busy
daemon fetches no job. A job is locked by its conversation, so one daemon at a time works on that.
"""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import anyio
from procrastinate import App, JobContext, PsycopgConnector, SyncPsycopgConnector
from procrastinate.connector import BaseConnector
from procrastinate.exceptions import AppNotOpen, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from ..base.errors import StoreUnavailable
from ..base.retry import report_outage
from .connection import DEAD_AFTER_SECONDS, Connection, first_line, session_for

log = logging.getLogger(__name__)

_TASK = "serve"
# New jobs are announced. This is for one that had to wait until its conversation's lock was free.
_POLL_SECONDS = 0.25
_ROOM_POLL_SECONDS = 0.02
_CONNECT_SECONDS = 3
_RESTART_SECONDS = 0.5
_FINISH_SECONDS = 2
_MOST_JOBS = 10_000
_deferrer = JobManager(SyncPsycopgConnector())


def defer(db: Connection, key: str) -> None:
    """Queue a job for a conversation, within the caller's transaction. This blocks."""
    job = Job(
        queue="turns",
        lock=hashlib.sha256(key.encode()).hexdigest(),
        queueing_lock=None,
        task_name=_TASK,
        task_kwargs={"key": key.encode().hex()},  # A job's JSON cannot hold every text.
    )
    try:
        _deferrer.defer_job(job, connection=db.raw)
    except ConnectorException as error:
        raise StoreUnavailable("a job could not be queued") from error


def _shorten_unrecorded_end(record: logging.LogRecord) -> bool:
    """Filter asyncio's log: give one line, not a traceback, for a job whose end was not recorded.

    That is expected in an outage, and when a frozen daemon wakes to find its jobs done by others.
    """
    error = record.exc_info[1] if record.exc_info else None
    if not isinstance(error, ConnectorException):
        return True
    log.warning("the end of a job was not recorded: %s", first_line(error.__cause__ or error))
    return False


class _FetchWhenThereIsRoom(JobManager):
    """Leaves jobs to the other daemons while this one's places are all taken.

    The worker's own ``concurrency`` cannot say that, because it is fixed, whereas a turn gives its
    place up while it waits for a person or another agent.
    """

    def __init__(self, connector: BaseConnector, has_room: Callable[[], bool]) -> None:
        super().__init__(connector)
        self._has_room = has_room

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        with anyio.move_on_after(1):  # The worker cannot stop until this returns.
            while not self._has_room():  # noqa: ASYNC110
                await anyio.sleep(_ROOM_POLL_SECONDS)
        return await super().fetch_job(queues, worker_id) if self._has_room() else None


class JobWorker:
    """This daemon's Procrastinate worker, which calls ``serve`` with each job's conversation.

    A job may run twice, or have nothing to do, so ``serve`` has to allow for both.
    """

    def __init__(
        self, url: str, serve: Callable[[str], Awaitable[None]], has_room: Callable[[], bool]
    ) -> None:
        # Both would log every failed try of an outage, which we report ourselves.
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
        logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
        logging.getLogger("asyncio").addFilter(_shorten_unrecorded_end)
        connector = PsycopgConnector(
            conninfo=url,
            kwargs=session_for(url),
            # With more, opening the pool would wait 30 s, long after it has stopped connecting.
            min_size=0,
            max_size=3,
            timeout=_CONNECT_SECONDS,
            reconnect_timeout=_CONNECT_SECONDS,
        )
        self._app = App(connector=connector)
        self._app.job_manager = _FetchWhenThereIsRoom(connector, has_room)
        self._ended_at: dict[int | None, float] = {}
        """The jobs that have run here lately, until it is certain that they are off the books."""
        self._worker_id: int | None = None

        # With retry, a job that the worker's shutdown cuts off is queued again.
        @self._app.task(name=_TASK, pass_context=True, retry=True)
        async def run_job(context: JobContext, key: str) -> None:
            self._worker_id = context.job.worker_id
            self._ended_at.pop(context.job.id, None)
            await serve(bytes.fromhex(key).decode())
            self._ended_at[context.job.id] = anyio.current_time()

        # The worker stops if its heartbeat fails, but only while all its side tasks are running,
        # and the periodic one returns at once if it has no task. Without this, a daemon would work
        # on with no heartbeat after an outage, and its jobs would be taken from it ever after.
        @self._app.periodic(cron="@yearly")
        @self._app.task(name="nothing")
        async def do_nothing(timestamp: int) -> None:
            pass

    async def run(self) -> None:
        """Work until cancelled. The worker stops when the database goes, so it is started again."""
        while True:
            try:
                await self._app.open_async()
                await self._run_worker()
            except ConnectorException as error:
                report_outage(StoreUnavailable(first_line(error.__cause__ or error)))
            finally:
                with anyio.move_on_after(_FINISH_SECONDS, shield=True):
                    await self._app.close_async()
            await anyio.sleep(_RESTART_SECONDS)

    async def _run_worker(self) -> None:
        # It expects to be cancelled once and then left to tidy up, which anyio would not allow.
        worker = asyncio.create_task(
            self._app.run_worker_async(
                concurrency=_MOST_JOBS,
                delete_jobs="always",
                install_signal_handlers=False,
                fetch_job_polling_interval=_POLL_SECONDS,
                update_heartbeat_interval=DEAD_AFTER_SECONDS / 4,
                shutdown_graceful_timeout=0.1,
            )
        )
        try:
            await asyncio.shield(worker)
        finally:
            worker.cancel()
            with anyio.move_on_after(_FINISH_SECONDS, shield=True):
                await asyncio.gather(worker, return_exceptions=True)

    async def retry_stalled(self) -> None:
        """Queue the jobs of workers whose heartbeat has stopped."""
        manager = self._app.job_manager
        with suppress(ConnectorException, AppNotOpen):
            for job in await manager.get_stalled_jobs(seconds_since_heartbeat=DEAD_AFTER_SECONDS):
                await manager.retry_job(job)

    async def retry_unrecorded(self) -> None:
        """Queue the jobs whose end here was never recorded. They would keep their lock for ever."""
        manager, before = self._app.job_manager, anyio.current_time() - _FINISH_SECONDS
        if due := {id for id, at in self._ended_at.items() if at < before}:
            with suppress(ConnectorException, AppNotOpen):
                doing = Status.DOING.value
                for job in await manager.list_jobs_async(status=doing, worker_id=self._worker_id):
                    if job.id in due:
                        await manager.retry_job(job)
                self._ended_at = {id: at for id, at in self._ended_at.items() if id not in due}
