"""The live preview of one assistant message."""

import logging
import time

from ....core import PreviewFilter, Reply
from ....core.events import Delta, Reset
from ....core.messages import well_formed
from ....core.text.media_lines import MediaLineFilter
from ....core.text.scaffolding import ScaffoldingFilter
from ....core.text.secret_mask import SecretFilter
from ...base.errors import exits_as_errors
from ...base.long_text import give_way
from ..state import TurnState
from .output import LiveOutput

log = logging.getLogger(__name__)

_SLICE = 1024
_BUSY_SECONDS = 0.002


class Preview:
    """Passes the model's text through the gateway's filters and the plugins' as it streams.

    When a message is closed, the deltas shown either add up to its reply or are taken back.
    """

    def __init__(self, turn: TurnState, live: LiveOutput) -> None:
        self._turn = turn
        self._live = live
        self._scaffolding = ScaffoldingFilter()
        self._filters: list[PreviewFilter] | None = None
        self._shown: list[str] = []
        self._broken = False
        self._busy = 0.0
        """The seconds that the filters have taken since the last pause."""

    async def extend(self, text: str) -> None:
        """Show what the filters pass of a delta. Other tasks get to run during a long text."""
        turn = self._turn
        if not turn.view.streams or self._broken:
            return
        for start in range(0, len(text), _SLICE):
            if self._busy > _BUSY_SECONDS:
                self._busy = 0.0
                await give_way()
            began, took_back = time.perf_counter(), self._scaffolding.took_back
            words = self._scaffolding.feed(text[start : start + _SLICE])
            if self._scaffolding.took_back != took_back:
                self._settle("")
            if self._filters is None:
                self._filters = await self._new_filters()
                began = time.perf_counter()
            if words:
                self._show(words, self._filters)
            self._busy += time.perf_counter() - began
            if self._broken:
                return

    async def _new_filters(self) -> list[PreviewFilter]:
        turn = self._turn
        added = await turn.hooks.collect("filter_preview", turn=turn.view)
        # Secrets come last, because any filter that removes text may join two halves of one.
        return [MediaLineFilter(), *added, SecretFilter(turn.config.mask)]

    def _show(self, text: str, filters: list[PreviewFilter]) -> None:
        try:
            with exits_as_errors():
                for each in filters:
                    text = each.feed(text)
                text = well_formed(text or "")
        except Exception:
            log.exception("a preview filter failed, so this message is not previewed any further")
            self._broken = True
            return
        if text:
            self._shown.append(text)
            self._live.show(Delta(text))

    @property
    def text(self) -> str:
        """What has been shown of the message so far."""
        return "".join(self._shown)

    def close(self, reply: Reply | None = None) -> None:
        """Make the deltas add up to the reply, or take them back. Then start afresh."""
        self._settle(reply.text if reply and not reply.suppressed else "")
        self._scaffolding = ScaffoldingFilter()

    def _settle(self, final: str) -> None:
        shown = self.text
        if not final.startswith(shown):
            self._live.show(Reset())
        elif final != shown:
            self._live.show(Delta(final[len(shown) :]))
        self._filters, self._shown, self._broken = None, [], False
