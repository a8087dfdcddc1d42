"""The turns of one conversation: one running, the others in line."""

from collections import deque
from dataclasses import dataclass, field

from ..base.tasks import Signal
from .turn import ActiveTurn


@dataclass
class Lane:
    key: str
    waiting: deque[ActiveTurn] = field(default_factory=deque)
    current: ActiveTurn | None = None
    grew: Signal = field(default_factory=Signal)
    working: bool = False
    arriving: int = 0
    """Messages that have a place in line and are being written to disk."""
    steering: set[ActiveTurn] = field(default_factory=set)
    """Waiting turns that should join the running one."""

    @property
    def backlog(self) -> int:
        """How many messages have another ahead of them."""
        return len(self.waiting) + self.arriving - (self.current is None)

    def take(self, turn: ActiveTurn) -> None:
        """Make a waiting turn the current one."""
        self.waiting.remove(turn)
        self.steering.discard(turn)
        self.current = turn
