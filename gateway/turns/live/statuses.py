"""A turn's statuses: in order, polished if there is time, and never after the answer."""

import logging
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

import anyio
from anyio.abc import TaskGroup

from ....core import Status
from ....core.messages import well_formed
from ...base.errors import exits_as_errors

log = logging.getLogger(__name__)

MAX_PENDING = 50

_LONGEST_POLISH_SECONDS = 60

Polish = Callable[[], Awaitable[str | None]]


@dataclass(eq=False)
class _Pending:
    status: Status
    ready: bool
    shown: bool = False
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class Statuses:
    """Shows statuses in their order. One that is being polished holds up the rest."""

    def __init__(self, tasks: TaskGroup, show: Callable[[Status], None]) -> None:
        self._tasks = tasks
        self._show = show
        self._pending: deque[_Pending] = deque()

    def append(self, status: Status, polish: Polish | None) -> None:
        """Queue a status for a stream. That gets each status once, so the polish is waited for."""
        if len(self._pending) >= MAX_PENDING:
            self.flush()
        self._pending.append(pending := _Pending(status, ready=polish is None))
        if polish:
            self._tasks.start_soon(self._polish, pending, polish, 0.0)
        self._release()

    def overwrite(self, status: Status, polish: Polish | None, visible_at: float) -> None:
        """Show a status in a chat, which has only the latest: plain at once, then polished."""
        self.flush()
        self._show(status)
        if polish:
            self._pending.append(pending := _Pending(status, ready=False, shown=True))
            self._tasks.start_soon(self._polish, pending, polish, visible_at)

    def flush(self) -> None:
        """Show whatever is pending as it is, without waiting for its polish."""
        for pending in self._pending:
            pending.ready = True
            pending.scope.cancel()
        self._release()

    def close(self) -> None:
        """Show nothing more, and stop polishing."""
        # It also breaks a cycle, which would keep the turn's whole feed until the next collection.
        self._show = lambda status: None
        self.flush()

    def _release(self) -> None:
        while self._pending and self._pending[0].ready:
            if not (pending := self._pending.popleft()).shown:
                self._show(pending.status)

    async def _polish(self, pending: _Pending, polish: Polish, not_before: float) -> None:
        with pending.scope:
            await anyio.sleep_until(not_before)
            try:
                with exits_as_errors(), anyio.move_on_after(_LONGEST_POLISH_SECONDS):
                    if (text := await polish()) and not pending.ready:
                        pending.status, pending.shown = (
                            replace(pending.status, text=well_formed(text)),
                            False,
                        )
            except Exception:
                log.exception("polishing a status failed")
        pending.ready = True
        self._release()
