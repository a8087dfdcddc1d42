"""The interface through which requests and turns use a report, whichever daemon owns it."""

import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any

import anyio

from ...core import Refused
from . import phrases
from .assembly import assemble
from .document import Document
from .event_log import LogEntry
from .intake import Reading
from .state import Report, Upload

Call = Callable[..., Awaitable[Any]]


class ReportHandle:
    """A proxy for a ReportJob, which may be on another daemon.

    ``report`` and ``busy`` are local copies, as of the last ``refresh``. A remote call raises
    Refused if the report is unavailable.
    """

    def __init__(self, call: Call, threshold: float, report: Report) -> None:
        self.report = report
        self.busy = False
        self._call = call
        self._threshold = threshold
        self._name = secrets.token_hex(8)

    async def refresh(self) -> None:
        if found := await self._call("look"):
            self.report, self.busy = Report.model_validate(found["report"]), found["busy"]

    async def document(self) -> Document:
        return await anyio.to_thread.run_sync(assemble, self.report, self._threshold)

    async def send_input(self, text: str, id: str = "") -> None:
        """Pass on the person's message. A repeat of the last ``id`` is not applied again."""
        await self._call("tell", text, id or secrets.token_hex(8))
        self.report.interactive = True

    async def add_sources(self, names: list[str], uploads: Sequence[Upload] = ()) -> None:
        await self._call("add_sources", names, [each.model_dump() for each in uploads])

    async def read_sources(self) -> Reading:
        """Wait until the added sources have been read, and return what came of it."""
        return Reading(**await self._call("read_sources") or {})

    async def pause(self) -> None:
        await self._call("pause")

    async def reopen(self) -> None:
        await self._call("reopen")

    async def delete(self) -> None:
        await self._call("delete")

    async def wait_until_writing(self) -> bool:
        """Wait until sections are being written (return True) or the work is over (False)."""
        return bool(await self._call("writing"))

    async def take_control(self) -> None:
        """Make this the only handle whose ``interrupt`` has an effect."""
        await self._call("attend", self._name)

    async def interrupt(self) -> None:
        await self._call("interrupt", self._name)

    async def watch(self) -> AsyncGenerator[LogEntry | None, None]:
        """Yield the events of the latest work, past and new, until the work stops.

        None is yielded after a while without events, so that callers can send a keep-alive.
        """
        place = None
        try:
            while batch := await self._call("news", place):
                place = batch["place"]
                self.report = self.report.model_copy(update=batch["facts"])
                if not batch["entries"] and not batch["busy"]:
                    return
                for entry in batch["entries"] or [None]:
                    yield entry
        except Refused:  # The plugin is stopping. Its successor has the report from here on.
            cause = phrases.RELOADED(self.report.language, id=self.report.id)
            yield {"type": "status", "state": "interrupted", "error": cause}
