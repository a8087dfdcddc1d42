"""The daemon's metrics as prometheus-client's families. It is imported at the first scrape."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, get_args

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from ..inbound.listeners import State
from ..usage.metrics import BOUNDS, TurnMetrics

_WORKER_STATES = ("starting", "idle", "busy", "closing")


@dataclass(frozen=True)
class Scrape(Collector):
    """What the parts of the daemon reported at one scrape."""

    turns: TurnMetrics
    queue: Mapping[str, Any]
    pool: Mapping[str, Any]
    outbox: Mapping[str, Any]
    channels: list[dict[str, Any]]

    def render(self) -> bytes:
        """Return the metrics in Prometheus's text format. This reads files, so it blocks."""
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from _turns(self.turns)
        yield _gauge_by("state", "pi_gateway_queue_messages", "Unfinished messages.", self.queue)
        yield from _pool(self.pool)
        states = {"waiting": self.outbox["waiting"], "undeliverable": self.outbox["failedCount"]}
        yield _gauge_by("state", "pi_gateway_outbox_messages", "Undelivered messages.", states)
        yield from _channels(self.channels)
        yield from _process(self.turns.since)


def _turns(turns: TurnMetrics) -> Iterator[Metric]:
    totals = CounterMetricFamily("pi_gateway_turns_total", "Turns that ended.", labels=["outcome"])
    durations = HistogramMetricFamily(
        "pi_gateway_turn_duration_seconds",
        "The time from a message's arrival to its outcome.",
        labels=["outcome"],
    )
    for outcome, counts in turns.counts.items():
        totals.add_metric([outcome], sum(counts))
        buckets = list(zip([*map(str, BOUNDS), "+Inf"], accumulate(counts), strict=True))
        durations.add_metric([outcome], buckets, turns.seconds[outcome])
    yield totals
    yield durations


def _pool(pool: Mapping[str, Any]) -> Iterator[Metric]:
    states = Counter(dict.fromkeys(_WORKER_STATES, 0))
    states.update(worker["state"] for worker in pool["workers"])
    yield _gauge_by("state", "pi_gateway_pool_workers", "pi processes.", states)
    yield GaugeMetricFamily(
        "pi_gateway_pool_max_workers", "Turns that can run at once.", pool["max"]
    )
    yield GaugeMetricFamily(
        "pi_gateway_pool_waiting_turns", "Turns that wait for a place.", pool["waiting"]
    )


def _channels(channels: list[dict[str, Any]]) -> Iterator[Metric]:
    states = GaugeMetricFamily(
        "pi_gateway_channel_state", "1 for the present state.", labels=["channel", "state"]
    )
    for each in channels:
        for state in get_args(State):
            states.add_metric([each["name"], state], int(each["state"] == state))
    yield states
    yield _gauge_by(
        "channel",
        "pi_gateway_channel_last_contact_timestamp_seconds",
        "When the platform last answered, or 0 if it never has.",
        {each["name"]: each["lastContact"] or 0 for each in channels},
    )


def _process(started: float) -> Iterator[Metric]:
    """Describe the daemon's process. The library's own collector reports nothing on macOS."""
    yield GaugeMetricFamily("process_start_time_seconds", "When the daemon started.", started)
    yield CounterMetricFamily(
        "process_cpu_seconds_total", "CPU time, without pi's.", time.process_time()
    )
    with suppress(OSError):
        count = len(list(Path("/dev/fd").iterdir()))
        yield GaugeMetricFamily("process_open_fds", "Open files.", count)
    with suppress(OSError):  # Only Linux has it.
        size = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        yield GaugeMetricFamily("process_resident_memory_bytes", "Memory, without pi's.", size)


def _gauge_by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
