"""Outlasting a full disk or a database restart."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

import anyio

from .errors import StoreUnavailable
from .tasks import backoff

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_QUIET_SECONDS = 10

_last_reported = -math.inf


def report_outage(error: StoreUnavailable) -> None:
    """Every turn and request meets the same outage, and one line will do for them all."""
    global _last_reported
    if time.monotonic() - _last_reported >= _QUIET_SECONDS:
        _last_reported = time.monotonic()
        log.error("the store is unavailable: %s", error)


async def retry_while_unavailable(
    call: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """For work that was already accepted: there is nobody to refuse, so wait for the store."""
    pauses = backoff(0.25, 2)
    while True:
        try:
            return await call(*args, **kwargs)
        except StoreUnavailable as error:
            report_outage(error)
            await anyio.sleep(next(pauses))
