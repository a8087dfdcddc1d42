"""Running one report's work on the daemon that owns it."""

import logging
import secrets
from dataclasses import asdict
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import Address, PluginContext
from . import phrases
from .assembly import assemble
from .assistant import Assistant, outline_events
from .context import ReportContext, ReportFailed, section_fields
from .document import Document
from .event_log import EventLog
from .export import as_markdown
from .intake import SourceIntake, delete_uploads
from .next_question import ask_what_next
from .saved import stored_summary
from .settings import ReportSettings
from .source_store import SourceStore
from .state import Report, Upload, Work
from .team import Team

log = logging.getLogger(__name__)

_LONG_POLL_SECONDS = 15
_UNWATCHED_SECONDS = 5
_WATCHED_FIELDS = {"title", "interactive", "closed", "error", "stage", "last_input"}


class ReportJob:
    """One report in memory, with the task that works on it.

    It exists only on the daemon that holds the report's lease. At most one task works on the
    report, inputs are applied one at a time, and the report is saved after every step. Once
    deleted, it is never saved again.

    Other daemons call the public coroutines by name, so those names must not change, and their
    arguments and results must be JSON.
    """

    def __init__(
        self, context: PluginContext, settings: ReportSettings, tasks: TaskGroup, report: Report
    ) -> None:
        self.report = report
        self.deleted = False
        self._context = context
        self._settings = settings
        self._tasks = tasks
        self._event_log = EventLog()
        self._instance_id = secrets.token_hex(4)
        self._since = self._read_to = 0
        self._controller = ""
        self._running: anyio.CancelScope | None = None
        self._running_context: ReportContext | None = None
        self._intake = SourceIntake(context.storage, report)
        self._reading: anyio.CancelScope | None = None
        self._inputs = anyio.Lock()
        self._saving = anyio.Lock()

    @property
    def busy(self) -> bool:
        return self._running is not None or self._inputs.locked()

    def resume_unless_paused(self) -> None:
        if not self.report.paused:
            self._resume()

    async def look(self) -> dict[str, Any]:
        """Return the report, and whether it is busy."""
        return {"report": self.report.model_dump(mode="json"), "busy": self.busy}

    async def save(self) -> None:
        async with self._saving:
            if self.deleted:
                return
            storage, id = self._context.storage, self.report.id
            summary = stored_summary(self.report)  # Now, as sections advance during the write.
            await storage.put_bytes(f"report/{id}", self.report.model_dump_json().encode())
            await storage.put(f"summary/{id}", summary)
            if summary["busy"]:
                self._context.tell_peers(id)

    async def delete(self) -> None:
        """Delete the report for good, so that an input that is still waiting cannot restore it."""
        self.deleted = True
        await self.pause()
        if self._reading:
            self._reading.cancel()
        async with self._intake.lock, self._saving:
            storage, id = self._context.storage, self.report.id
            await storage.put(f"summary/{id}", None)
            for kind in ("report", "library"):
                await storage.put_bytes(f"{kind}/{id}", None)
            await delete_uploads(storage, self.report.uploads)

    def _resume(self) -> None:
        """Carry on with the work that is left, if there is any."""
        if self.report.work and not (self._running or self.deleted):
            self.report.paused, self.report.error = False, ""
            if not self._inputs.locked():
                self._since = self._event_log.last
            self._running = scope = anyio.CancelScope()
            self._tasks.start_soon(self._run, scope)

    async def attend(self, name: str) -> None:
        """Make the handle with this name the only one that may interrupt the work."""
        self._controller = name

    async def interrupt(self, name: str) -> None:
        """Cancel the work, unless another handle has taken control.

        That happens when a turn is replaced, as on a daemon that was frozen.
        """
        if self._running and self._controller in ("", name):
            self._running.cancel()

    async def writing(self) -> bool:
        """Wait until sections are being written or the work is over. Return whether it is busy."""
        while self._running and self.report.stage != "writing":
            await self._event_log.changed()
        return self.busy

    async def pause(self) -> None:
        """Cancel the work, and wait until it has stopped."""
        if self._running:
            self._running.cancel()
        while self._running:
            await self._event_log.changed()

    async def tell(self, text: str, id: str) -> None:
        """Take a message from the person. It interrupts writing, but waits for shorter work."""
        if id == self.report.last_input:  # It has come again after a crash.
            return self._resume()
        if not self.busy:
            self._since = self._event_log.last
        try:
            async with self._inputs:
                await self.writing()
                await self.pause()
                report = self.report
                report.work, report.last_input = Work(kind="input", text=text), id
                report.interactive, report.closed, report.paused = True, False, False
                await self.save()
                return self._resume()
        finally:
            self._event_log.notify()

    async def add_sources(self, names: list[str], uploads: list[Any] | None = None) -> None:
        """Record more sources. The next step of work reads them, unless ``read_sources`` has."""
        self.report.unread += names
        self.report.uploads += map(Upload.model_validate, uploads or [])
        await self.save()

    async def read_sources(self) -> dict[str, Any]:
        """Read the added sources without stopping the work, and return the latest Reading.

        A report that was waiting for sources goes on if they can be read.
        """
        report = self.report
        async with self._intake.lock:
            was_waiting = report.awaits_sources
            with anyio.CancelScope() as self._reading:
                if not self.deleted:
                    # The running work's own index has to learn of them.
                    await self._intake.read(self._running_context or self._report_context())
        if was_waiting and not self.busy:
            # If these could not be read either, that step says so and stops.
            report.work, report.closed, report.paused = Work(kind="outline"), False, False
            self._resume()
            await self.save()
        return asdict(self._intake.latest)

    async def news(self, place: list[Any] | None) -> dict[str, Any]:
        """Return the events after ``place``, waiting a while if the report is busy and has none.

        ``place`` comes from an earlier result. Without one, or with one from another instance, the
        events start at the beginning of the latest work.
        """
        event_log = self._event_log
        position = place[1] if place and place[0] == self._instance_id else self._since
        with anyio.move_on_after(_LONG_POLL_SECONDS):
            while position == event_log.last and self.busy:
                await event_log.changed()
        self._read_to = event_log.last
        return {
            "place": [self._instance_id, event_log.last],
            "entries": event_log.after(position),
            "busy": self.busy,
            "facts": self.report.model_dump(include=_WATCHED_FIELDS),
        }

    async def _recap(self) -> None:
        """Announce where things stand, for someone who comes back to the report."""
        report, event_log = self.report, self._event_log
        self._since = event_log.last
        for entry in outline_events(report):
            event_log.event("outline", **entry)
        snapshot = report.model_copy(deep=True)
        checked = await anyio.to_thread.run_sync(
            lambda: {
                (each.key, each.text): section_fields(snapshot, each)
                for each in snapshot.sections
                if each.text
            }
        )
        for section in report.sections:
            # Work that has changed a section's text meanwhile announces it itself.
            if fields := checked.get((section.key, section.text), {}):
                event_log.event("section", **fields, done=section.status == "done", recap=True)
        event_log.event("status", state=report.stage)

    async def reopen(self) -> None:
        """Announce the report's state, then do the work that is left, or ask what is next.

        An unattended report has no question to answer, so this is how it is told to go on without
        its unreadable sources.
        """
        report = self.report
        await self._recap()
        report.closed = report.paused = False  # Saved, so that a restart carries on too.
        if not self.busy and not report.interactive:
            report.awaits_sources = False
        if not self.busy and not report.work:
            if report.interactive and not report.problem:
                ask_what_next(self._report_context())
                self._announce_question()
            else:
                report.work = Work(kind="write" if report.sections_left else "finalize")
        await self.save()
        since = self._since
        self._resume()
        self._since = since

    def _report_context(self) -> ReportContext:
        context, settings, report = self._context, self._settings, self.report
        team = Team(context.completions, settings, report)
        sources = SourceStore(context, settings, report)
        return ReportContext(report, settings, team, sources, self._event_log, self.save)

    async def _run(self, scope: anyio.CancelScope) -> None:
        ctx, report = self._report_context(), self.report
        self._running_context = ctx
        try:
            try:
                with scope:
                    await self._work(ctx)
                if scope.cancelled_caught:
                    self._note_interruption(ctx)
            except ReportFailed as failure:
                self._note_failure(ctx, str(failure))
            except Exception:
                log.exception("report %s failed", report.id)
                self._note_failure(ctx, phrases.INTERNAL_ERROR(report.language))
            if report.paused:
                await self.save()
            if not self._inputs.locked():
                self._announce_question()
        except Exception:
            log.exception("report %s could not be saved", report.id)
        finally:
            self._running = self._running_context = None
            self._event_log.notify()
        if report.chat and not report.interactive and (report.closed or report.problem):
            await self._tell_chat_if_unwatched()

    async def _tell_chat_if_unwatched(self) -> None:
        """Tell the chat that the work has ended if no turn saw it, as after a crash."""
        report, end = self.report, self._event_log.last
        await anyio.sleep(_UNWATCHED_SECONDS)
        if self._read_to < end:
            text = phrases.WAITS_FOR_YOU(report.language, id=report.id)
            try:
                await self._context.send(Address.parse(report.chat), text, wait=False)
            except Exception:
                log.exception("the chat was not told of report %s", report.id)

    async def _work(self, ctx: ReportContext) -> None:
        report, assistant = self.report, Assistant(ctx, self._intake)
        while work := report.work:
            started = anyio.current_time()
            try:
                following = await assistant.do(work)
            finally:
                report.seconds += anyio.current_time() - started
            with anyio.CancelScope(shield=True):
                final = await self._conclude() if work.kind == "finalize" else None
                report.work = following
                await self.save()
            if final:
                self._announce_document(final)

    async def _conclude(self) -> Document:
        report = self.report
        snapshot = report.model_copy(deep=True)
        document = await anyio.to_thread.run_sync(assemble, snapshot, self._settings.threshold)
        is_whole = not (report.sections_left or report.error)
        report.stage = "completed" if is_whole else "interrupted"
        report.closed, report.question = is_whole or report.interactive, None
        return document

    def _announce_document(self, document: Document) -> None:
        report, event_log = self.report, self._event_log
        is_whole = report.stage == "completed"
        if is_whole:
            facts = {"steps": len(report.sections), "ms": round(report.seconds * 1000)}
            event_log.activity(
                "task_status", milestone=True, status="completed", task=report.title, **facts
            )
        else:
            cause = {"error": report.problem} if report.problem else {}
            event_log.event("status", state=report.stage, **cause)
        metadata = document.metadata | {"unfinished": not is_whole}
        event_log.event("final", content=as_markdown(document), metadata=metadata)

    def _note_interruption(self, ctx: ReportContext) -> None:
        report = self.report
        report.paused = True
        for section in report.sections:
            if section.partial:
                ctx.show_partial(section)
        self._event_log.event("interrupted", content=phrases.PAUSED(report.language))
        if report.stage in ("writing", "finalizing"):
            ctx.set_stage("interrupted")
        ask_what_next(ctx)

    def _note_failure(self, ctx: ReportContext, cause: str) -> None:
        report = self.report
        report.paused, report.error = True, cause
        report.stage = "interrupted" if report.sections else "outlining"
        self._event_log.event("status", state=report.stage, error=cause)
        ask_what_next(ctx)

    def _announce_question(self) -> None:
        if self.report.question and self.report.interactive:
            text, options = self.report.question
            self._event_log.event("question", content=text, options=options)
