"""Who says what, and when."""

from collections import deque
from dataclasses import dataclass, field
from itertools import chain, repeat
from random import Random

_KINDS = {"plain": 40, "slow": 10, "tool": 15, "send": 15, "trailing": 10, "silent": 10}
_LONGEST_BURST = 4
_REPEATED = 0.05


@dataclass(frozen=True)
class Planned:
    mark: str
    """Names the conversation and the place in it. Whatever the message causes carries it."""
    kind: str
    at: float
    repeated: bool
    """It arrives twice, as after a lost acknowledgement."""

    @property
    def text(self) -> str:
        return f"{self.mark} {self.kind}"


@dataclass
class Conversation:
    name: str
    chat: str | None
    """The Telegram chat, or None over HTTP."""
    messages: list[Planned] = field(default_factory=list)

    @property
    def key(self) -> str:
        return f"agent:main:telegram:dm:{self.chat}" if self.chat else self.name


def plan(
    random: Random, messages: int, conversations: int, seconds: float, rushes: list[float]
) -> list[Conversation]:
    """Messages come in bursts, because order is only at stake while several are waiting.

    At each of the ``rushes``, everyone asks for a long answer at once.
    """
    everyone = [
        Conversation(f"c{n}", str(5000 + n) if n % 2 else None) for n in range(conversations)
    ]
    # Everyone speaks once before chance takes over.
    bursts = chain(
        ((each, 1) for each in everyone),
        ((random.choice(everyone), random.randint(1, _LONGEST_BURST)) for _ in repeat(None)),
    )

    def add(conversation: Conversation, kind: str, at: float) -> None:
        mark = f"{conversation.name}m{len(conversation.messages)}"
        conversation.messages.append(Planned(mark, kind, at, random.random() < _REPEATED))

    count, usual, coming = 0, messages - len(rushes) * conversations, deque(rushes)
    while count < usual or coming:
        at = seconds * count / usual if count < usual else seconds
        if coming and coming[0] <= at:
            at = coming.popleft()
            for conversation in everyone:
                add(conversation, "long", at)
            continue
        conversation, size = next(bursts)
        for kind in random.choices(list(_KINDS), list(_KINDS.values()), k=min(size, usual - count)):
            add(conversation, kind, at)
            count += 1
    return everyone
