"""What a session spends outside its runs' events. ``js/spending.mjs`` is the other end."""

import json
import logging
from contextlib import suppress

from anyio.abc import TaskGroup

from ...core import Usage, wire
from .errors import AgentLost
from .interface import Account, History
from .worker import Worker

log = logging.getLogger(__name__)

_USAGE = "gateway:usage "
_WARM = "gateway:warm"


class Spending:
    """Charges cache warming and extensions' model calls, and holds warming to the budget.

    It serves from the opening of a session until the next one, so also while the worker is idle.
    """

    def __init__(
        self, tasks: TaskGroup, worker: Worker, history: History, account: Account
    ) -> None:
        self._tasks = tasks
        self._worker = worker
        self._history = history
        self._account = account

    def intercept(self, event: wire.PiEvent) -> bool:
        """Deal with an event if it is about spending, and return whether it was."""
        match event:
            case wire.Notice(text) if text.startswith(_USAGE):
                self._on_report(text.removeprefix(_USAGE))
            case wire.Dialog(id, title=title) if title == _WARM:
                self._tasks.start_soon(self._decide_on_warming, id)
            # These belong to a run that one of the user's extensions has started.
            case wire.AssistantMessage() if self._worker.is_idle:
                self._tasks.start_soon(self._charge, event.model, event.usage)
            case wire.CompactionEnd() if self._worker.is_idle:
                self._tasks.start_soon(self._charge, self._worker.model, event.usage)
            case _:
                return False
        return True

    def _on_report(self, text: str) -> None:
        try:
            report = json.loads(text)
            # Adding raises for figures that are not numbers, which an extension is free to give.
            usage = Usage() + wire.usage_of(report)
            self._tasks.start_soon(self._charge, str(report["model"]), usage)
            if "sizes" in report:
                self._note_growth(*report["sizes"])
        except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
            log.warning("pi reported usage that cannot be read: %r", error)

    def _note_growth(self, before: int | None, after: int | None) -> None:
        """Keep pi's own entry from passing for another's change, which would reload the session."""
        known, now = self._worker.history_version, self._history.version()
        if known and now and (known.inode, known.size, now.size) == (now.inode, before, after):
            self._worker.history_version = now

    async def _charge(self, model: str, usage: Usage) -> None:
        try:
            await self._account.charge(model, usage)
        except Exception:
            log.exception("usage of %s was not recorded", model)

    async def _decide_on_warming(self, dialog_id: str) -> None:
        try:
            may_warm = await self._account.within_budget()
        except Exception:
            log.exception("the budget cannot be read, so the cache is not kept warm")
            may_warm = False
        with suppress(AgentLost):
            await self._worker.answer(dialog_id, confirmed=may_warm)
