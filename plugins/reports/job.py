"""Running one report's work on the daemon that owns it."""

import logging
import secrets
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
from .settings import ReportSettings
from .source_store import SourceStore
from .state import Report, Work
from .team import Team

log = logging.getLogger(__name__)

_LONG_POLL_SECONDS = 15
_UNWATCHED_SECONDS = 5
_WATCHED_FIELDS = {"title", "interactive", "closed", "error"}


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
            summary = self.report.summary()  # Now, since other sections advance during the write.
            await storage.put_bytes(f"report/{id}", self.report.model_dump_json().encode())
            await storage.put(f"summary/{id}", summary)
            if summary["busy"]:
                self._context.tell_peers(id)

    async def delete(self) -> None:
        """Delete the report for good, so that an input that is still waiting cannot restore it."""
        self.deleted = True
        await self.pause()
        async with self._saving:
            storage, id = self._context.storage, self.report.id
            await storage.put(f"summary/{id}", None)
            for kind in ("report", "library"):
                await storage.put_bytes(f"{kind}/{id}", None)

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

    async def add_sources(self, names: list[str]) -> None:
        self.report.unread += names
        await self.save()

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

    def _recap(self) -> None:
        """Announce where things stand, for someone who comes back to the report."""
        report, event_log = self.report, self._event_log
        self._since = event_log.last
        for fields in outline_events(report):
            event_log.event("outline", **fields)
        for section in report.sections:
            if section.text:
                event_log.event(
                    "section",
                    **section_fields(report, section),
                    done=section.status == "done",
                    recap=True,
                )
        event_log.event("status", state=report.stage)

    async def reopen(self) -> None:
        """Announce the report's state, then resume its work, ask what is next, or finalize it."""
        report = self.report
        report.closed = report.paused = False  # Saved, so that a restart carries on too.
        self._recap()
        if not self.busy and not report.work:
            if report.interactive:
                Assistant(self._report_context()).ask_what_next()
                self._announce_question()
            else:
                report.work = Work(kind="finalize")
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
            self._running = None
            self._event_log.notify()
        if report.chat and not report.interactive and (report.closed or report.error):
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
        report, assistant = self.report, Assistant(ctx)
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
                self._event_log.event("final", content=as_markdown(final), metadata=final.metadata)

    async def _conclude(self) -> Document:
        report = self.report
        unfinished = any(each.status == "pending" for each in report.sections)
        snapshot = report.model_copy(deep=True)
        document = await anyio.to_thread.run_sync(assemble, snapshot, self._settings.threshold)
        report.stage = "interrupted" if unfinished else "completed"
        report.closed, report.question = True, None
        facts = {
            "steps": len(report.sections),
            "ms": round(report.seconds * 1000),
            "task": report.title,
        }
        self._event_log.activity("task_status", milestone=True, status="completed", **facts)
        return document

    def _note_interruption(self, ctx: ReportContext) -> None:
        report = self.report
        report.paused = True
        for section in report.sections:
            if section.partial:
                ctx.show(section)
        self._event_log.event("interrupted", content=phrases.PAUSED(report.language))
        if report.stage in ("writing", "finalizing"):
            ctx.set_stage("interrupted")
        Assistant(ctx).ask_what_next()

    def _note_failure(self, ctx: ReportContext, cause: str) -> None:
        report = self.report
        report.paused, report.error = True, cause
        report.stage = "interrupted" if report.sections else "outlining"
        self._event_log.event("status", state=report.stage, error=cause)
        ctx.ask(phrases.TRY_AGAIN(report.language), phrases.CONTINUE, phrases.SAVE)

    def _announce_question(self) -> None:
        if self.report.question and self.report.interactive:
            text, options = self.report.question
            self._event_log.event("question", content=text, options=options)
