"""Who says what, and when, apart from the messages that faults bring with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from random import Random

_KINDS = {"plain": 40, "slow": 10, "tool": 15, "send": 15, "trailing": 10, "silent": 10}
_LONGEST_BURST = 4
_REPEATED = 0.05


@dataclass(frozen=True)
class Planned:
    at: float
    conversation: int
    kind: str
    repeated: bool
    """It arrives twice, as after a lost acknowledgement."""


def plan(random: Random, messages: int, conversations: int, seconds: float) -> list[Planned]:
    """Messages come in bursts, because order is only at stake while several are waiting."""
    # Everyone speaks once before chance takes over.
    bursts = chain(
        ((each, 1) for each in range(conversations)),
        ((random.randrange(conversations), random.randint(1, _LONGEST_BURST)) for _ in repeat(0)),
    )

    def endless() -> Iterator[Planned]:
        count = 0
        for conversation, size in bursts:
            at, count = seconds * count / messages, count + size
            for kind in random.choices(list(_KINDS), list(_KINDS.values()), k=size):
                yield Planned(at, conversation, kind, random.random() < _REPEATED)

    return list(islice(endless(), messages))
