"""Working on a text that may be megabytes long, without holding up other turns."""

from collections.abc import Callable
from typing import TypeVar

import anyio

T = TypeVar("T")

LONGEST_ON_LOOP = 50_000


async def in_thread_if_long(work: Callable[[str], T], text: str) -> T:
    """Return ``work(text)``. A short text costs neither a thread nor a checkpoint."""
    if len(text) <= LONGEST_ON_LOOP:
        return work(text)
    return await anyio.to_thread.run_sync(work, text)


async def give_way() -> None:
    """Pause a long piece of work on the event loop, so that other tasks and threads can run."""
    # A checkpoint frees the interpreter's lock too briefly for a thread to take it. The store's
    # thread, and every turn that waits for it, would then starve for as long as the work lasts.
    await anyio.sleep(0.001)
