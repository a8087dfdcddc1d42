"""Whether memory stays flat."""

from contextlib import suppress

import psutil

from pi_gateway.gateway.testing import Gateway

from .subjects import Ours
from .table import Table

_CONVERSATIONS = 1000
_TURNS_EACH = 20


def measure_growth(table: Table, gateway: Gateway) -> None:
    client = Ours(gateway.start())
    assert gateway.process
    daemon = psutil.Process(gateway.process.pid)
    sizes: dict[str, list[float]] = {"The daemon's": [], "Its hosts'": []}
    for number in range(_CONVERSATIONS):
        for _ in range(_TURNS_EACH):
            client.turn("ping", f"lasting{number}")
        sizes["The daemon's"].append(_megabytes(daemon))
        sizes["Its hosts'"].append(sum(map(_megabytes, daemon.children(recursive=True))))
    gateway.stop()
    fifth = _CONVERSATIONS // 5
    for whose, each in sizes.items():
        name = f"{whose} peak memory in the last fifth of 20,000 turns"
        earlier = max(each[fifth : 2 * fifth])  # In the first, the live sessions are still growing.
        table.growth(name, max(each[-fifth:]), earlier, " MB", "the second fifth", 1.1)


def _megabytes(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return float(process.memory_info().rss / 1e6)
    return 0
