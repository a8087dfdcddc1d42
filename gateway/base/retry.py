"""Retrying while the store is unavailable, as with a full disk or a database restart."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

import anyio

from .errors import StoreDamaged, StoreUnavailable
from .tasks import backoff

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_QUIET_SECONDS = 10

_last_reported = _last_outage = -math.inf


def last_outage() -> float:
    """Return when the store was last found unavailable, as ``time.monotonic()``."""
    return _last_outage


def report_outage(error: StoreUnavailable) -> None:
    """Log that the store is unavailable, at most every ten seconds: every turn meets the outage."""
    global _last_reported, _last_outage
    _last_outage = time.monotonic()
    if time.monotonic() - _last_reported >= _QUIET_SECONDS:
        _last_reported = time.monotonic()
        log.error("the store is unavailable: %s", error)


async def retry_while_unavailable(
    call: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Repeat a call until the store is back. Raises StoreDamaged, which waiting cannot mend.

    This is for work that was already accepted, where there is nobody left to refuse.
    """
    pauses = backoff(0.25, 2)
    while True:
        try:
            return await call(*args, **kwargs)
        except StoreDamaged:
            raise
        except StoreUnavailable as error:
            report_outage(error)
            await anyio.sleep(next(pauses))
