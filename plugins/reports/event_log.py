"""The recent events of a report, which any number of watchers read."""

from typing import Any

import anyio

LogEntry = dict[str, Any]

MAX_ENTRIES = 2000


class EventLog:
    """A bounded, in-memory log of a report's events.

    Positions only increase, and ``last`` is the newest. Each watcher keeps its own position, so a
    slow one delays nobody. Only the latest event of an unfinished section is kept.
    """

    def __init__(self) -> None:
        self.last = 0
        self._entries: dict[int, LogEntry] = {}
        self._growing: dict[str, int] = {}
        self._changed = anyio.Event()

    def event(self, type: str, **fields: Any) -> None:
        if type == "section":
            # It carries the whole text so far, which makes the one before it worthless.
            self._entries.pop(self._growing.pop(fields["section_id"], 0), None)
            if not fields["done"]:
                self._growing[fields["section_id"]] = self.last + 1
        self._add({"type": type, **fields})

    def activity(self, kind: str, *, milestone: bool = False, **facts: Any) -> None:
        """Add an event that a chat shows as a status, and that the HTTP stream leaves out."""
        self.event("activity", kind=kind, facts=facts, milestone=milestone)

    def notice(self, markdown: str) -> None:
        """Add a message for a chat, which shows no progress notes. The HTTP stream omits it."""
        self.event("notice", content=markdown)

    def after(self, position: int) -> list[LogEntry]:
        return [entry for at, entry in self._entries.items() if at > position]

    def notify(self) -> None:
        """Wake everything that is waiting in ``changed``."""
        changed, self._changed = self._changed, anyio.Event()
        changed.set()

    async def changed(self) -> None:
        await self._changed.wait()

    def _add(self, entry: LogEntry) -> None:
        self.last += 1
        self._entries[self.last] = entry
        if len(self._entries) > MAX_ENTRIES:
            del self._entries[next(iter(self._entries))]
        self.notify()
