"""Calling the ``TurnWatcher`` and ``NoteSource`` services that plugins have registered."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from ...core import Note, NoteSource, ToolCall, TurnWatcher
from ...core.messages import well_formed
from ..base.errors import TurnAbandoned, exits_as_errors
from .state import TurnState

log = logging.getLogger(__name__)

_SECONDS = 30


async def notes_for(turn: TurnState) -> list[Note]:
    """Return the notes that the model is sent in a turn."""
    notes: list[Note] = []
    for source in turn.config.services(NoteSource):  # type: ignore[type-abstract]
        with _isolated(source):
            notes += await source.notes_for(turn.view)
    return notes


async def before_tool(turn: TurnState, call: ToolCall) -> None:
    """Let each watcher prepare for a tool call that has been allowed."""
    for watcher in _watchers_of(turn):
        with _isolated(watcher):
            await watcher.before_tool(turn.view, call)


async def before_outcome(turn: TurnState) -> str:
    """Tell the watchers that a turn's tools are done. Return the lines to end the turn with."""
    if not turn.progress.started_tool:
        return ""
    lines = []
    for watcher in _watchers_of(turn):
        with _isolated(watcher):
            if line := await watcher.before_outcome(turn.view):
                lines.append(turn.config.mask(well_formed(line)))
    return "\n".join(lines)


def _watchers_of(turn: TurnState) -> list[TurnWatcher]:
    return turn.config.services(TurnWatcher)  # type: ignore[type-abstract]


@contextmanager
def _isolated(service: object) -> Iterator[None]:
    try:
        with exits_as_errors(), anyio.fail_after(_SECONDS):
            yield
    except TurnAbandoned:
        raise
    except Exception:
        log.exception("the service %s failed", type(service).__name__)
