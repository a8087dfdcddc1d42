"""Writing a turn's tool calls into its transcript, for an owner to read."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace

import anyio

from ...core import ToolCall, ToolRun, wire
from ...core.approvals import shell_command
from ...core.messages import well_formed
from ..pi.tool_specs import SENDING_TOOLS
from ..queue.steps import telling_argument
from ..store import Store, StoreUnavailable
from .call_preview import asked_change
from .refusals import was_refused
from .state import TurnState

log = logging.getLogger(__name__)

_KEPT = 4000
"""How many characters are kept from each end of a long text."""


class ToolLog:
    """Records one run's calls. A call that cannot be recorded runs all the same."""

    def __init__(self, turn: TurnState, store: Store) -> None:
        self._turn = turn
        self._tables = store.transcripts
        self._open: dict[str, tuple[int, ToolRun]] = {}

    async def see(self, event: object) -> None:
        """Record an event if it starts or ends a call. Do this before ``Steps`` sees it."""
        try:
            match event:
                # What these send is in the transcript as a reply, unless it was meant as silence.
                case wire.ToolStart() if event.name not in SENDING_TOOLS:
                    await self._start(event)
                case wire.ToolEnd() if event.call_id in self._open:
                    await self._end(event)
        except StoreUnavailable as error:
            log.warning("a tool call is missing from the transcript: %s", error)

    async def _start(self, event: wire.ToolStart) -> None:
        turn = self._turn
        call = ToolCall(event.name, event.arguments if isinstance(event.arguments, dict) else {})
        text, run = await anyio.to_thread.run_sync(_describe, call, turn.config.mask)
        if number := await self._tables.add_tool_call(turn.message, text, run):
            self._open[event.call_id] = number, run

    async def _end(self, event: wire.ToolEnd) -> None:
        turn, (number, run) = self._turn, self._open.pop(event.call_id)
        seconds = round(turn.steps.seconds_of(event.call_id), 3)
        output = await anyio.to_thread.run_sync(_shortened, event.output, turn.config.mask)
        refused = event.failed and was_refused(output)
        run = replace(run, output=output, failed=event.failed, refused=refused, seconds=seconds)
        await self._tables.end_tool_call(turn.message, number, run)


def _describe(call: ToolCall, mask: Callable[[str], str]) -> tuple[str, ToolRun]:
    """Return a call's command or path, and the rest of what it asks for. This can be slow."""
    text, diff = telling_argument(call.arguments), asked_change(call, mask)
    is_all_told = shell_command(call) or list(call.arguments.values()) in ([], [text])
    rest = "" if is_all_told else diff or json.dumps(call.arguments, ensure_ascii=False, indent=1)
    run = ToolRun(name=mask(call.name), input=_shortened(rest, mask), is_diff=bool(diff))
    return _shortened(text, mask), run


def _shortened(text: str, mask: Callable[[str], str]) -> str:
    # Masking comes first, since a secret that was cut in two would no longer be recognised.
    text = mask(well_formed(text))
    return text if len(text) <= 2 * _KEPT else f"{text[:_KEPT]}\n…\n{text[-_KEPT:]}"
