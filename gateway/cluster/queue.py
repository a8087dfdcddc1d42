"""Procrastinate: a job for each message, with a lock for each conversation."""

import hashlib
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import anyio
from procrastinate import App, PsycopgConnector, SyncPsycopgConnector
from procrastinate.connector import BaseConnector
from procrastinate.exceptions import AppNotOpen, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from procrastinate.worker import Worker

from ..base.tasks import Signal
from ..store import StoreUnavailable, retry_while_unavailable
from .connection import DEAD_AFTER_SECONDS, SESSION, Connection, first_line

_TASK = "serve"
_LOOK_SECONDS = 1
_FULL_LOOK_SECONDS = 0.02
_UNLIMITED = 10**6
_deferrer = JobManager(SyncPsycopgConnector())


def lock_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def defer(db: Connection, key: str) -> None:
    """In the caller's transaction. The key goes as hex, since a job's JSON cannot hold any text."""
    job = Job(
        queue="turns",
        lock=lock_of(key),
        queueing_lock=None,
        task_name=_TASK,
        task_kwargs={"key": key.encode().hex()},
    )
    try:
        _deferrer.defer_job(job, connection=db.raw)
    except ConnectorException as error:
        raise StoreUnavailable("a job could not be queued") from error


class _PatientManager(JobManager):
    """Takes a job only when there is room for it, and outlasts the database's absences."""

    def __init__(self, connector: BaseConnector, has_room: Callable[[int], bool]) -> None:
        super().__init__(connector)
        self.stopping = False
        self.news = Signal()
        self.has_news = False
        self._has_room = has_room
        self._in_hand: set[int | None] = set()
        self._in_doubt = False

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        while not self.stopping:
            self.has_news, has_room = False, self._has_room(len(self._in_hand))
            try:
                if self._in_doubt:
                    await self._give_back_strays(worker_id)
                if has_room and (job := await super().fetch_job(queues, worker_id)):
                    self._in_hand.add(job.id)
                    return job
            except ConnectorException:
                self._in_doubt = True
            if not self.has_news:
                with anyio.move_on_after(_LOOK_SECONDS if has_room else _FULL_LOOK_SECONDS):
                    await self.news.wait()
        return None

    async def _give_back_strays(self, worker_id: int) -> None:
        """Jobs that are booked to us because an answer was lost."""
        self._in_doubt, in_hand = False, set(self._in_hand)
        for job in await self.list_jobs_async(status=Status.DOING.value, worker_id=worker_id):
            if job.id not in in_hand:
                await self.retry_job(job)

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        try:
            await super().finish_job(job, status, delete_job)
        except ConnectorException:
            self._in_doubt = True
        self._in_hand.discard(job.id)
        self.wake()

    async def update_heartbeat(self, worker_id: int) -> None:
        with suppress(ConnectorException):
            await super().update_heartbeat(worker_id)

    def wake(self) -> None:
        self.has_news = True
        self.news.notify()


class Queue:
    def __init__(
        self, url: str, serve: Callable[[str], Awaitable[None]], has_room: Callable[[int], bool]
    ) -> None:
        async def run_job(key: str) -> None:
            await serve(bytes.fromhex(key).decode())

        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # It warns of every try.
        connector = PsycopgConnector(
            conninfo=url, kwargs=SESSION, min_size=1, max_size=3, timeout=3, reconnect_timeout=3
        )
        self._app = App(connector=connector)
        self._app.task(name=_TASK)(run_job)
        self._app.job_manager = self._manager = _PatientManager(connector, has_room)
        self._worker = Worker(
            self._app,
            concurrency=_UNLIMITED,
            listen_notify=False,
            delete_jobs="always",
            install_signal_handlers=False,
            update_heartbeat_interval=DEAD_AFTER_SECONDS / 4,
            # A frozen daemon goes on under its old number, so that is kept for a good while.
            stalled_worker_timeout=30 * 86_400,
            abort_job_polling_interval=_UNLIMITED,
        )
        self._ended = anyio.Event()

    async def run(self) -> None:
        await retry_while_unavailable(self._work)
        self._ended.set()

    async def _work(self) -> None:
        try:
            await self._app.open_async()
            await self._worker.run()  # type: ignore[no-untyped-call]
        except ConnectorException as error:
            await self._app.close_async()  # A pool that failed to open cannot be opened again.
            raise StoreUnavailable(first_line(error.__cause__ or error)) from None

    def wake(self) -> None:
        self._manager.wake()

    async def retry_stalled(self) -> None:
        """Queue the jobs of daemons whose heartbeat has stopped."""
        with suppress(ConnectorException, AppNotOpen):
            for job in await self._manager.get_stalled_jobs(
                seconds_since_heartbeat=DEAD_AFTER_SECONDS
            ):
                await self._manager.retry_job(job)

    async def close(self) -> None:
        self._manager.stopping = True
        self._worker.stop()  # type: ignore[no-untyped-call]
        self.wake()
        with anyio.move_on_after(DEAD_AFTER_SECONDS / 2):
            await self._ended.wait()
            await self._app.close_async()
