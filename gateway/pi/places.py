"""Deciding which turns may run now, and keeping the rest in line."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import anyio

from ...core.config.schema import PoolSettings
from .interface import SessionSpec
from .launch import LaunchSpec

SHARED_TURNS = 256
HEAVY_TURNS = 4
BACKGROUND_TURNS = 2
MAX_PARKED_PROCESSES = 8
_USUAL_PROCESSES = 8

Lane = Literal["people", "background"]


@dataclass(frozen=True, slots=True)
class Limits:
    """``agent.pool`` with its defaults worked out."""

    turns: int = SHARED_TURNS
    heavy_turns: int = HEAVY_TURNS
    """For turns that take a whole process, or a local model's attention."""
    processes: int = _USUAL_PROCESSES

    @property
    def lone_turns(self) -> int:
        """How many turns may run alone. After two crashes they are many, and must leave room."""
        return max(min(HEAVY_TURNS, self.processes // 2), 1)

    @classmethod
    def of(cls, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> "Limits":
        # Where processes are only a fallback, a max that was meant for sessions would fill memory.
        is_chosen = settings.isolation == "process" or any(each.sandbox for each in launches)
        usual = _USUAL_PROCESSES + (settings.max or 0 if is_chosen else 0)
        return cls(
            settings.max or SHARED_TURNS,
            settings.max or HEAVY_TURNS,
            settings.max_processes or usual,
        )


@dataclass(eq=False)
class Place:
    """A turn's right to run, or its wait for that."""

    spec: SessionSpec
    needs_process: bool = False
    is_counted: bool = False
    is_over: bool = False
    parkings: int = 0
    granted: anyio.Event = field(default_factory=anyio.Event)

    @property
    def lane(self) -> Lane:
        return "background" if self.spec.background else "people"

    @property
    def is_heavy(self) -> bool:
        spec = self.spec
        return not spec.background and (self.needs_process or spec.launch.has_local_model)

    @property
    def process(self) -> Hashable:
        """Equal for the places whose turns run in the same process."""
        return self if self.needs_process else self.spec.launch.setup


class Places:
    """Gives out places in the order that they were asked for, within the ``limits``.

    Background turns have a line and places of their own, so that they take none that a person
    could need. A turn that is held up by a limit of its kind lets those of other kinds pass.
    """

    def __init__(self, needs_process: Callable[[LaunchSpec], bool]) -> None:
        self.limits = Limits()
        self._needs_process = needs_process
        self._lines: dict[Lane, list[Place]] = {"people": [], "background": []}
        self._running = Counter[Lane]()
        self._heavy = self._alone = 0
        self._processes = Counter[Hashable]()
        self._parked_processes: set[Place] = set()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    def configure(self, limits: Limits) -> None:
        self.limits = limits
        self._serve()

    def most(self, launch: LaunchSpec) -> int:
        """Return how many turns of one launch can run at once."""
        if self._needs_process(launch):
            return min(self.limits.heavy_turns, self.limits.processes)
        return self.limits.heavy_turns if launch.has_local_model else self.limits.turns

    async def take(self, spec: SessionSpec) -> Place:
        """Wait for a place, however long that takes."""
        place = Place(spec)
        line = self._lines[place.lane]
        # Whoever is in line is there because of a limit, so nobody is overtaken here.
        if self._try_granting(place):
            return place
        line.append(place)
        try:
            with spec.waiting(lambda: line.index(place) + 1 if place in line else 1):
                await place.granted.wait()
        except BaseException:
            if not place.granted.is_set():
                line.remove(place)
            self.give_back(place)
            raise
        return place

    def give_back(self, place: Place) -> None:
        place.is_over = True
        self._parked_processes.discard(place)
        self._count(place, False)
        self._serve()

    @contextmanager
    def parked(self, place: Place, *, for_agent: bool) -> Iterator[None]:
        """Let another turn have the place while this one waits for a person or another agent.

        Waits for agents have no cap here, or a full pool could wait for itself. Delegation's own
        limits bound them.
        """
        place.parkings += 1
        is_capped = place.needs_process and not for_agent
        if not is_capped or len(self._parked_processes) < MAX_PARKED_PROCESSES:
            if is_capped:
                self._parked_processes.add(place)
            self._count(place, False)
            self._serve()
        try:
            yield
        finally:
            place.parkings -= 1
            if not place.parkings:
                self._parked_processes.discard(place)
                self._count(place, not place.is_over)

    def _serve(self) -> None:
        for lane, line in self._lines.items():
            at = 0
            while at < len(line) and not self._is_full(lane):
                if self._try_granting(line[at]):
                    del line[at]
                else:
                    at += 1

    def _is_full(self, lane: Lane) -> bool:
        return self._running[lane] >= (self.limits.turns if lane == "people" else BACKGROUND_TURNS)

    def _try_granting(self, place: Place) -> bool:
        spec, limits = place.spec, self.limits
        place.needs_process = spec.alone or self._needs_process(spec.launch)
        if (
            self._is_full(place.lane)
            or (place.is_heavy and self._heavy >= limits.heavy_turns)
            or (spec.alone and self._alone >= limits.lone_turns)
            or (len(self._processes) >= limits.processes and place.process not in self._processes)
        ):
            return False
        self._count(place, True)
        place.granted.set()
        return True

    def _count(self, place: Place, is_counted: bool) -> None:
        if step := is_counted - place.is_counted:
            place.is_counted = is_counted
            self._running[place.lane] += step
            self._heavy += step * place.is_heavy
            self._alone += step * place.spec.alone
            self._processes[place.process] += step
            if not self._processes[place.process]:
                del self._processes[place.process]
