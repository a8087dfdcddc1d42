"""GET /metrics, in Prometheus's text format. All but the turns is read when it is asked for."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, get_args

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..inbound.listeners import Listeners, State
from ..queue.inbox import Inbox
from ..turns.runtime import Runtime
from ..usage.metrics import BOUNDS, TurnMetrics

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_WORKER_STATES = ("starting", "idle", "busy", "closing")


class MetricsRoutes:
    def __init__(self, runtime: Runtime, inbox: Inbox, listeners: Listeners) -> None:
        self._runtime = runtime
        self._inbox = inbox
        self._listeners = listeners
        self.routes = [Route("/metrics", self.metrics)]

    async def metrics(self, request: Request) -> Response:
        runtime = self._runtime
        if not runtime.setup.settings.metrics.enabled:
            raise HTTPException(404, "metrics.enabled is off in the config")
        lines = [
            *_turns(runtime.tally),
            *_by("state", "pi_gateway_queue_messages", "Unfinished.", await self._inbox.describe()),
            *_pool(runtime.pool.describe()),
            *_outbox(await runtime.outbox.describe()),
            *_channels(self._listeners.describe(runtime.setup.redact)),
            *await anyio.to_thread.run_sync(list, _process(runtime.tally.since)),
        ]
        return Response("\n".join(lines) + "\n", media_type=_CONTENT_TYPE)


def _turns(tally: TurnMetrics) -> Iterator[str]:
    totals = {outcome: sum(counts) for outcome, counts in tally.counts.items()}
    yield from _by("outcome", "pi_gateway_turns_total", "Turns that ended.", totals)
    name = "pi_gateway_turn_duration_seconds"
    yield from _heading(name, "From a message's arrival to its outcome.", "histogram")
    for outcome, counts in tally.counts.items():
        for bound, count in zip([*map(str, BOUNDS), "+Inf"], accumulate(counts), strict=True):
            yield _sample(f"{name}_bucket", count, outcome=outcome, le=bound)
        yield _sample(f"{name}_sum", tally.seconds[outcome], outcome=outcome)
        yield _sample(f"{name}_count", totals[outcome], outcome=outcome)


def _pool(pool: Mapping[str, Any]) -> Iterator[str]:
    states = Counter(dict.fromkeys(_WORKER_STATES, 0))
    states.update(worker["state"] for worker in pool["workers"])
    yield from _by("state", "pi_gateway_pool_workers", "pi processes.", states)
    yield from _one("pi_gateway_pool_max_workers", "agent.pool.max.", pool["max"])
    yield from _one("pi_gateway_pool_waiting_turns", "Turns without a worker.", pool["waiting"])


def _outbox(outbox: Mapping[str, Any]) -> Iterator[str]:
    states = {"waiting": outbox["waiting"], "undeliverable": outbox["failedCount"]}
    return _by("state", "pi_gateway_outbox_messages", "Not delivered.", states)


def _channels(channels: list[dict[str, Any]]) -> Iterator[str]:
    yield from _heading(name := "pi_gateway_channel_state", "1 for the present state.")
    for each in channels:
        for state in get_args(State):
            yield _sample(name, int(each["state"] == state), channel=each["name"], state=state)
    name = "pi_gateway_channel_last_contact_timestamp_seconds"
    contacts = {each["name"]: each["lastContact"] or 0 for each in channels}
    yield from _by("channel", name, "When the platform last answered; 0 for never.", contacts)


def _process(started: float) -> Iterator[str]:
    yield from _one("process_start_time_seconds", "When the daemon started.", started)
    yield from _one("process_cpu_seconds_total", "Without pi's.", time.process_time())
    with suppress(OSError):
        yield from _one("process_open_fds", "Open files.", len(list(Path("/dev/fd").iterdir())))
    with suppress(OSError):  # Only Linux has it.
        size = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        yield from _one("process_resident_memory_bytes", "Without pi's.", size)


def _one(name: str, meaning: str, value: float) -> Iterator[str]:
    yield from _heading(name, meaning)
    yield _sample(name, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Iterator[str]:
    yield from _heading(name, meaning)
    for key, value in values.items():
        yield _sample(name, value, **{label: key})


def _heading(name: str, meaning: str, kind: str = "") -> Iterator[str]:
    yield f"# HELP {name} {meaning}"
    yield f"# TYPE {name} {kind or ('counter' if name.endswith('_total') else 'gauge')}"


def _sample(name: str, value: float, /, **labels: str) -> str:
    pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
    return f"{name}{{{pairs}}} {value}" if pairs else f"{name} {value}"
