"""Counting a turn as waiting while every place is taken, and telling the person so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
from anyio.abc import TaskGroup

from ...core import Status
from ..outbox import Outbox
from ..queue.line import TELL_AFTER_SECONDS, tell_place_in_line
from .state import TurnState


@contextmanager
def waiting_in_line(
    tasks: TaskGroup,
    outbox: Outbox,
    turn: TurnState,
    position: Callable[[], int],
) -> Iterator[None]:
    """Wrap a turn's wait for a place. ``position`` gives its place in the line at any moment."""
    telling = anyio.CancelScope()

    async def tell() -> None:
        with telling:
            await anyio.sleep(TELL_AFTER_SECONDS)
            text = await tell_place_in_line(outbox, turn.message, turn.language, position())
            turn.feed.publish(Status("waiting", text))

    turn.feed.position = position
    tasks.start_soon(tell)
    try:
        yield
    finally:
        turn.feed.position = None
        telling.cancel()
