"""Timing, and the table that the figures go into."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def seconds(action: Callable[..., object], *args: object) -> float:
    started = time.perf_counter()
    action(*args)
    return time.perf_counter() - started


def interleaved(actions: Mapping[str, Callable[[int], object]], rounds: int) -> dict[str, float]:
    """Median seconds of each action. Taking turns makes them all share the machine's moods."""
    taken: dict[str, list[float]] = {name: [] for name in actions}
    for number in range(rounds):
        for name, action in actions.items():
            taken[name].append(seconds(action, number))
    return {name: median(times) for name, times in taken.items()}


def ms(value: float) -> str:
    return f"{value * 1000:,.1f} ms" if value < 0.1 else f"{value * 1000:,.0f} ms"


class Table:
    def __init__(self) -> None:
        self.missed = False
        print("| Measure | pi-gateway | Compared with | Result | Target | nanobot |")
        print("|---|---|---|---|---|---|", flush=True)

    def ratio(
        self,
        name: str,
        ours: float,
        base: float,
        what: str,
        limit: float,
        peer: float | None = None,
    ) -> None:
        cells = (name, ms(ours), f"{ms(base)}, {what}", f"{ours / base:.2f}x, ")
        self._row(cells, ours / base <= limit, f"{limit:g}x", ms(peer) if peer else "")

    def growth(
        self, name: str, ours: float, base: float, unit: str, what: str, limit: float
    ) -> None:
        self._row(_beside(name, ours, base, unit, what), ours / base <= limit, f"{limit:g}x")

    def gain(self, name: str, ours: float, base: float, unit: str, what: str, least: float) -> None:
        cells = _beside(name, ours, base, unit, what)
        self._row(cells, ours / base >= least, f"at least {least:g}x")

    def amount(
        self, name: str, ours: float, limit: float, unit: str, peer: float | None = None
    ) -> None:
        theirs = f"{peer:.3g}{unit}" if peer else ""
        self._row((name, f"{ours:.3g}{unit}", "", ""), ours <= limit, f"{limit:g}{unit}", theirs)

    def at_least(self, name: str, ours: float, least: float, unit: str) -> None:
        self._row((name, f"{ours:.3g}{unit}", "", ""), ours >= least, f"at least {least:g}{unit}")

    def _row(self, cells: tuple[str, ...], met: bool, target: str, peer: str = "") -> None:
        self.missed |= not met
        verdict = "met" if met else "MISSED"
        print(f"| {' | '.join(cells)}{verdict} | {target} | {peer} |", flush=True)


def _beside(name: str, ours: float, base: float, unit: str, what: str) -> tuple[str, ...]:
    return name, f"{ours:.3g}{unit}", f"{base:.3g}{unit}, {what}", f"{ours / base:.2f}x, "
