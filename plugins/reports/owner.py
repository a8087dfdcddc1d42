"""Deciding which daemon runs a report, and routing calls to it."""

import logging
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from ...core import PluginContext, Refused
from .job import ReportJob
from .saved import load_report
from .settings import ReportSettings
from .state import Report

log = logging.getLogger(__name__)

Request = dict[str, Any]
"""A remote call: the report's ``id``, a unique ``ticket``, a ``verb`` and its ``arguments``.

The verb is ``begin`` or the name of a method of ReportJob.
"""

_RESEND_SECONDS = 1  # A peer message may be lost, and the lease may have moved.
_STANDBY_SECONDS = 5
_MAX_TICKETS = 256


@dataclass
class _Call:
    request: Request
    outcome: Any = None
    """The answer, or an exception."""
    ended: anyio.Event = field(default_factory=anyio.Event)


class ReportOwner:
    """Competes for one report's lease, and serves or forwards the calls to that report.

    Only the daemon that holds the lease has the ReportJob, and it serves the calls of every daemon.
    The others forward their calls as peer messages, and stand by while there is work to take over.
    A call is resent until it is answered, so the holder remembers recent tickets and does not carry
    out a command twice.
    """

    def __init__(self, context: PluginContext, settings: ReportSettings, id: str) -> None:
        self.scope = anyio.CancelScope()
        self.wanted = True
        """Whether the report was said to have work since the store was last checked."""
        self._context = context
        self._settings = settings
        self._id = id
        self._job: ReportJob | None = None
        self._requests: MemoryObjectSendStream[Request] | None = None
        self._calls: dict[str, _Call] = {}
        self._serving: set[str] = set()
        self._completed: deque[str] = deque(maxlen=_MAX_TICKETS)

    @property
    def idle(self) -> bool:
        """Whether this daemon holds the report, but has no call or work in progress on it."""
        in_use = self._calls or self._serving or (self._job and self._job.busy)
        return self._requests is not None and not in_use

    async def run(self) -> None:
        try:
            with self.scope:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._acquire_lease)
                    await self._stand_by()
                    self.scope.cancel()
        finally:
            self._end_calls(Refused("unavailable", "reports are being reconfigured; try again"))

    async def call(self, verb: str, *arguments: Any) -> Any:
        """Call the report's job, wherever it is, with JSON arguments, and return its JSON result.

        Return None if there is no such report. Raise Refused if it is unavailable.
        """
        ticket = secrets.token_hex(8)
        request: Request = {
            "id": self._id,
            "ticket": ticket,
            "verb": verb,
            "arguments": list(arguments),
        }
        call = self._calls[ticket] = _Call(request)
        try:
            while not call.ended.is_set():
                if self._requests:
                    self.on_peer_message(request)
                else:
                    self._context.tell_peers(request)
                with anyio.move_on_after(_RESEND_SECONDS):
                    await call.ended.wait()
        finally:
            del self._calls[ticket]
        if isinstance(call.outcome, Exception):
            raise call.outcome
        return call.outcome

    def on_peer_message(self, payload: Any) -> None:
        """Complete the call that an answer is for, or queue a request if we hold the lease."""
        if "verb" not in payload:
            failure = payload.get("error") and Refused("unavailable", payload["error"])
            self._end_call(payload["ticket"], failure or payload["answer"])
        elif self._requests:
            with suppress(anyio.WouldBlock):  # The caller will resend it.
                self._requests.send_nowait(payload)

    def _end_call(self, ticket: str, outcome: Any) -> bool:
        """Complete a call that was made on this daemon. Return False if there is no such call."""
        if (call := self._calls.get(ticket)) and not call.ended.is_set():
            call.outcome = outcome
            call.ended.set()
        return call is not None

    def _end_calls(self, error: Exception) -> None:
        for ticket in self._calls:
            self._end_call(ticket, error)

    async def _stand_by(self) -> None:
        """Wait until another daemon holds the report and there is no work to take over."""
        while self.wanted or self._calls or self._requests:
            self.wanted = False
            await anyio.sleep(_STANDBY_SECONDS)
            if not self._requests and await self._has_work():
                self.wanted = True

    async def _has_work(self) -> bool:
        try:
            summary: Any = await self._context.storage.get(f"summary/{self._id}")
        except Exception:
            return True  # The store is unreachable, and the lease may move when it is back.
        return bool(summary and summary["busy"])

    async def _acquire_lease(self) -> None:
        while True:
            try:
                await self._context.alone(f"report {self._id}", self._run_with_lease)
            except Exception as error:
                log.error("report %s cannot be opened: %s", self._id, error)
                self._end_calls(error)
                if isinstance(error, Refused | ValueError):
                    return self.scope.cancel()
                await anyio.sleep(_RESEND_SECONDS)

    async def _run_with_lease(self) -> None:
        """Load the report and serve requests.

        Every task that writes starts here, so the lease fences them all.
        """
        data = await self._context.storage.get_bytes(f"report/{self._id}")
        report = await anyio.to_thread.run_sync(load_report, data) if data else None
        self._requests, requests = anyio.create_memory_object_stream[Request](_MAX_TICKETS)
        try:
            async with anyio.create_task_group() as tasks:
                if report:
                    self._job = ReportJob(self._context, self._settings, tasks, report)
                    self._job.resume_unless_paused()
                for call in self._calls.values():
                    self.on_peer_message(call.request)
                async for request in requests:
                    if request["ticket"] not in self._serving:
                        self._serving.add(request["ticket"])
                        tasks.start_soon(self._serve, tasks, request)
        finally:
            self._requests.close()
            requests.close()
            self._job = self._requests = None

    async def _serve(self, tasks: TaskGroup, request: Request) -> None:
        ticket, outcome = request["ticket"], None
        try:
            if ticket not in self._completed:
                outcome = await self._dispatch(tasks, request["verb"], request["arguments"])
                if outcome is None:  # A command, which must not be carried out twice.
                    self._completed.append(ticket)
        except Exception as error:
            outcome = error
        finally:
            self._serving.discard(ticket)
        if not self._end_call(ticket, outcome):
            failed = isinstance(outcome, Exception)
            said: Request = (
                {"error": str(outcome) or repr(outcome)} if failed else {"answer": outcome}
            )
            self._context.tell_peers({"id": self._id, "ticket": ticket, **said})

    async def _dispatch(self, tasks: TaskGroup, verb: str, arguments: list[Any]) -> Any:
        job = None if self._job is None or self._job.deleted else self._job
        if verb != "begin":
            return job and await getattr(job, verb)(*arguments)
        if job is None:
            report = Report.model_validate(arguments[0])
            self._job = job = ReportJob(self._context, self._settings, tasks, report)
            await job.save()
            job.resume_unless_paused()
        return None
