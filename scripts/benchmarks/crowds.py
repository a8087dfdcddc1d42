"""Many conversations at once, and what one very long reply costs the others."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

import psutil

from pi_gateway.gateway.testing import Gateway

from .subjects import ECHO, HUGE, Nanobot, Ours
from .table import Table, seconds

_SAMPLE_SECONDS = 0.25


def measure_crowds(table: Table, gateway: Callable[[str], Gateway], peer: Nanobot | None) -> None:
    for count, keys, slowdown, megabytes in (
        (200, {}, 2, 450),
        (1000, {"agent": {"pool": {"max": 1000}}}, 5, 1200),
    ):
        daemon = gateway(f"crowd{count}").start(keys)
        assert daemon.process
        ours = Ours(daemon)
        ours.turn("ping", "first")
        one, _ = _crowd(ours, daemon.process.pid, 1)
        taken, peak = _crowd(ours, daemon.process.pid, count)
        daemon.stop()
        # nanobot's requests time out long before it has answered a thousand.
        theirs = _crowd(peer, peer.pid, count) if peer and count == 200 else (None, None)
        name = f"{count:,} conversations at once with a 5 s model"
        table.ratio(f"{name}: the last answer", taken, one, "one turn", slowdown, theirs[0])
        table.amount(f"{name}: peak memory of all processes", peak, megabytes, " MB", theirs[1])


def _crowd(subject: Ours | Nanobot, pid: int, count: int) -> tuple[float, float]:
    """Return the seconds until all are rightly answered, and the process tree's peak PSS in MB."""

    def ask(number: int) -> None:
        key = uuid.uuid4().hex
        subject.another().turn(f"{ECHO} {key}", key, expected=key)

    peak = 0.0
    with ThreadPoolExecutor(count + 1) as threads:
        run = threads.submit(seconds, lambda: list(threads.map(ask, range(count))))
        while not run.done():
            peak = max(peak, tree_megabytes(psutil.Process(pid)))
            time.sleep(_SAMPLE_SECONDS)
        return run.result(), peak


def tree_megabytes(root: psutil.Process) -> float:
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)  # Only Linux has PSS.
    return total / 1e6


def measure_huge_reply(table: Table, gateway: Gateway) -> None:
    """Take the longest that a neighbour's turn is held up, beyond what its turns usually take."""
    ours = Ours(gateway)

    def longest_delay() -> float:
        key = uuid.uuid4().hex
        usual = median(seconds(ours.turn, "ping", key) for _ in range(10))
        body = {"message": HUGE, "sessionKey": uuid.uuid4().hex}
        answers: list[bytes] = []
        post = ours.another().http.post
        reader = threading.Thread(target=lambda: answers.append(post("/api/chat/stream", body)))
        reader.start()
        times = []
        while reader.is_alive():
            times.append(seconds(ours.turn, "ping", key))
        assert b'"outcome": "answered"' in answers[0]
        return max(times) - usual

    delay = median(longest_delay() for _ in range(5))
    table.amount("A 3 MB reply: the longest delay to another turn", delay * 1000, 100, " ms")
