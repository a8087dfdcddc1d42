"""Creating, listing and opening reports."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ...core import PluginContext, Refused
from . import phrases
from .handle import ReportHandle
from .owner import ReportOwner
from .saved import load_report, trusted_summary
from .settings import ReportSettings
from .source_store import SourceStore
from .sources.passage import Passage
from .state import Report

MAX_BUSY = 8

_KEPT_IN_MEMORY = 20
_ACTION_SECONDS = 30


class ReportRegistry:
    """The entry point to all reports on this daemon.

    It has at most one live ReportOwner for each report, created on demand. The oldest idle ones are
    dropped when there are too many. Once its task group is cancelled, calls to reports raise
    Refused.
    """

    def __init__(self, context: PluginContext, settings: ReportSettings, tasks: TaskGroup) -> None:
        self.context = context
        self.settings = settings
        self._tasks = tasks
        self._owners: dict[str, ReportOwner] = {}
        self._begin_lock = anyio.Lock()
        self._corrected: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        """For each summary that 0.1.0 stored: that summary, and the one that its report gives."""

    async def summaries(self) -> list[dict[str, Any]]:
        """Return the stored summary of every report, newest first."""
        found: dict[str, Any] = await self.context.storage.scan("summary/")
        listed = [trusted_summary(each) or await self._correct(each) for each in found.values()]
        return sorted(listed, key=lambda each: -each["createdAt"])

    async def _correct(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Work a summary out again. It is not stored, since only a report's owner may write."""
        id = stored["id"]
        if id not in self._corrected or self._corrected[id][0] != stored:
            data = await self.context.storage.get_bytes(f"report/{id}")
            try:
                summary = (await anyio.to_thread.run_sync(load_report, data or b"")).summary()
            except (Refused, ValueError):  # Opening it says why.
                summary = stored
            self._corrected[id] = stored, summary
        return self._corrected[id][1]

    def watch_work(self, id: str) -> None:
        """Continue a report's work here: now, or when the daemon that is doing it dies."""
        self._owner(id).wanted = True

    def on_peer_message(self, payload: dict[str, Any]) -> None:
        """Pass another daemon's request or answer to the report's ReportOwner, if there is one."""
        if owner := self._owners.get(payload["id"]):
            owner.on_peer_message(payload)

    async def begin(self, report: Report, supplied: list[Passage]) -> ReportHandle:
        """Store a new report and start work on it. Raise Refused if too many are busy."""
        async with self._begin_lock:
            if sum(each["busy"] for each in await self.summaries()) >= MAX_BUSY:
                raise Refused("full", phrases.TOO_BUSY(report.language, count=MAX_BUSY))
            if supplied:
                await SourceStore(self.context, self.settings, report).add(supplied)
            await self._call(report.id, "begin", report.model_dump(mode="json"))
        return self._handle(report)

    async def open(self, id: str) -> ReportHandle | None:
        """Return a handle to a report, or None if there is none with this id.

        Raise Refused if a later version saved it.
        """
        known = id in self._owners or await self.context.storage.get(f"summary/{id}")
        if not known or not (found := await self._call(id, "look")):
            return None
        handle = self._handle(Report.model_validate(found["report"]))
        handle.busy = found["busy"]
        return handle

    def start_soon(self, action: Callable[[], Awaitable[None]]) -> None:
        """Run an action in the background, for a caller that is cancelled and cannot wait."""

        async def run() -> None:
            with anyio.move_on_after(_ACTION_SECONDS), suppress(Refused):
                await action()

        if not self._tasks.cancel_scope.cancel_called:
            self._tasks.start_soon(run)

    def _handle(self, report: Report) -> ReportHandle:
        return ReportHandle(partial(self._call, report.id), self.settings.threshold, report)

    async def _call(self, id: str, verb: str, *arguments: Any) -> Any:
        if self._tasks.cancel_scope.cancel_called:
            raise Refused("unavailable", "reports are being reconfigured; try again")
        return await self._owner(id).call(verb, *arguments)

    def _owner(self, id: str) -> ReportOwner:
        if id not in self._owners or self._owners[id].scope.cancel_called:
            for owner in [each for each in self._owners.values() if each.idle][:-_KEPT_IN_MEMORY]:
                owner.scope.cancel()
            self._owners = {k: v for k, v in self._owners.items() if not v.scope.cancel_called}
            self._owners[id] = ReportOwner(self.context, self.settings, id)
            self._tasks.start_soon(self._owners[id].run)
        return self._owners[id]
