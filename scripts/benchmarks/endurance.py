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
    sizes: dict[str, list[float]] = {"The daemon's": [], "Its workers'": []}
    for number in range(_CONVERSATIONS):
        for _ in range(_TURNS_EACH - 1):
            client.turn("ping", f"lasting{number}")
        sizes["The daemon's"].append(_megabytes(daemon))
        sizes["Its workers'"].append(sum(map(_megabytes, daemon.children(recursive=True))))
        # Workers are replaced after a last turn, where a sample could count the old and the new.
        client.turn("ping", f"lasting{number}")
    gateway.stop()
    fifth = _CONVERSATIONS // 5
    for whose, each in sizes.items():
        name = f"{whose} peak memory in the last fifth of 20,000 turns"
        table.growth(name, max(each[-fifth:]), max(each[:fifth]), " MB", "the first fifth", 1.1)


def _megabytes(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return float(process.memory_info().rss / 1e6)
    return 0
