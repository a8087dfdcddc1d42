"""Changes to a conversation, which wait in its queue as messages do.

They are stored as JSON, so ``kind`` and the other field names are part of the store's format.
"""

from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True, slots=True)
class Change:
    """What a caller of ``Conversations`` asked for.

    ``value`` is the model, the thinking level, the instructions for compacting or a shell command.
    """

    kind: Literal[
        "stop", "stop-all", "reset", "model", "thinking", "compact", "attach", "detach", "bash"
    ]
    value: str = ""

    @classmethod
    def stop(cls, argument: str) -> Self:
        """Return the change that /stop stands for, given the text after it."""
        return cls("stop-all" if argument.lower() == "all" else "stop")

    @property
    def immediate(self) -> bool:
        """Whether it is made at once, instead of after the turns that are waiting."""
        return self.kind in ("stop", "stop-all")

    @property
    def label(self) -> str:
        """Its line in the transcript: the chat command that has the same effect."""
        return f"{_COMMANDS[self.kind]} {self.value}".strip()


_COMMANDS = {
    "stop": "/stop",
    "stop-all": "/stop all",
    "reset": "/new",
    "model": "/model",
    "thinking": "/think",
    "compact": "/compact",
    "attach": "pi-gateway attach",
    "detach": "(pi was closed in the terminal)",
    "bash": "/bash",
}
