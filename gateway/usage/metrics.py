"""Counting turns for /metrics, at the price of one search and two additions each."""

import time
from bisect import bisect_left
from typing import get_args

from ...core.messages import Outcome, Result

BOUNDS = (0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0)


class TurnMetrics:
    """How many turns ended with each outcome, and how long they took, since the daemon started."""

    def __init__(self) -> None:
        self.since = time.time()
        # Every outcome starts at zero, or a rate would miss its first turn.
        outcomes: tuple[str, ...] = get_args(Outcome)
        self.counts = {outcome: [0] * (len(BOUNDS) + 1) for outcome in outcomes}
        self.seconds = dict.fromkeys(outcomes, 0.0)

    def add(self, result: Result) -> None:
        seconds = max(result.seconds, 0)  # The clock may have been set back.
        self.counts[result.outcome][bisect_left(BOUNDS, seconds)] += 1
        self.seconds[result.outcome] += seconds
