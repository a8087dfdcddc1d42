"""Finding the messages at the front of a line that make one turn."""

import time

import anyio

from ...core.conversation import Progress
from ...core.merging import PAUSE_SECONDS, belongs_with
from ..config.snapshot import ConfigSnapshot
from ..turns.commands import find_claim, find_command
from ..turns.lane import Lane
from ..turns.turn import ActiveTurn


async def gather(lane: Lane, setup: ConfigSnapshot) -> list[ActiveTurn]:
    """Waits only if the platform hinted that more is coming, never for a lone message."""
    first = lane.waiting[0].message
    # A plugin that has taken over the chat expects one input at a time.
    if not (first.partial or len(lane.waiting) > 1) or await find_claim(setup, first):
        return [lane.waiting[0]]
    while True:
        turns = _front(lane, setup, collect=setup.settings.queue.mode == "collect")
        last = turns[-1].message
        left = min(last.received_at + PAUSE_SECONDS - time.time(), PAUSE_SECONDS)
        if not last.partial or left <= 0 or len(turns) < len(lane.waiting):
            return turns
        with anyio.move_on_after(left):
            await lane.grew.wait()


def _front(lane: Lane, setup: ConfigSnapshot, *, collect: bool) -> list[ActiveTurn]:
    waiting = iter(lane.waiting)
    turns = [next(waiting)]
    for turn in waiting:
        together = belongs_with(turns[-1].message, turn.message, collect=collect)
        if not (together and _is_fresh_talk(turn, setup) and _is_fresh_talk(turns[-1], setup)):
            break
        turns.append(turn)
    return turns


def _is_fresh_talk(turn: ActiveTurn, setup: ConfigSnapshot) -> bool:
    untouched = turn.progress == Progress() and not turn.view.replies and not turn.stopping
    return untouched and not find_command(setup, turn.message.text)
