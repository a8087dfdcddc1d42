"""What more machines buy, and what losing one costs."""

import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from postgres import Postgres

from pi_gateway.gateway.testing import Gateway, eventually

from .subjects import SLOW, Ours
from .table import Table, seconds

_POOL = 4
_CLIENTS = 24
_TURNS_EACH = 4


def measure_cluster(table: Table, gateway: Callable[[str], Gateway]) -> None:
    keys = {"agent": {"pool": {"max": _POOL}}}
    single = gateway("single").start(keys)
    alone = _turns_a_second([single])
    single.stop()
    with Postgres(single.folder) as postgres:
        shared = {**keys, "store": {"url": postgres.url}}
        nodes = [gateway(f"node{number}").start(shared) for number in range(3)]
        name = "Turns of a 2 s model on three nodes"
        table.gain(name, _turns_a_second(nodes), alone, " a second", "one on SQLite", 2.5)
        for node in nodes:
            node.stop()
        for word, how in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
            taken = _takeover(nodes[0], nodes[1], how)
            table.amount(f"A {word} node's turn starts again after", taken, 15, " s")


def _turns_a_second(nodes: Sequence[Gateway]) -> float:
    def talk(node: Gateway, number: int) -> None:
        client = Ours(node)
        for _ in range(_TURNS_EACH):
            client.turn(f"{SLOW} 2", f"client{number}")

    for node in nodes:
        eventually(lambda node=node: _host_is(node, "idle"), 60)
    with ThreadPoolExecutor(_CLIENTS) as threads:
        taken = seconds(lambda: list(threads.map(talk, cycle(nodes), range(_CLIENTS))))
    return _CLIENTS * _TURNS_EACH / taken


def _host_is(node: Gateway, state: str) -> bool:
    return [worker["state"] for worker in node.status()["pool"]["workers"]] == [state]


def _takeover(doomed: Gateway, heir: Gateway, how: signal.Signals) -> float:
    """From the signal until the other node has given the turn to its pi."""
    id = doomed.start().submit(f"{SLOW} 600", how.name)
    eventually(lambda: doomed.status()["queue"]["running"])
    heir.start()
    eventually(lambda: _host_is(heir, "idle") and _host_is(doomed, "busy"), 60)
    assert doomed.process
    doomed.process.send_signal(how)
    started = time.perf_counter()
    eventually(lambda: _host_is(heir, "busy"), 60)
    taken = time.perf_counter() - started
    heir.chat("/stop", how.name)
    assert heir.result(id)["outcome"] == "stopped"
    doomed.stop(signal.SIGKILL)
    heir.stop()
    return taken
