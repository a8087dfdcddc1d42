"""What a running turn is doing at this moment, kept for /status."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any, Literal

Wait = Literal["approval", "question", "provider"]

_TELLING_ARGUMENTS = ("command", "pattern", "path", "query", "url")


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One thing that a turn does or waits for."""

    kind: Literal["start", "model", "tool", "summary"] | Wait
    tool: str = ""
    arguments: Any = None
    """The tool's, as the model gave them. They may hold secrets."""
    began: float = field(default_factory=monotonic)


class Steps:
    """Follows one turn's steps, whether or not the turn shows its progress to anyone."""

    def __init__(self) -> None:
        self.began = monotonic()
        self.model = ""
        """The model that was last called, which after a failover is not the conversation's own."""
        self.context_window = 0
        self._latest = Step("start")
        self._tools: dict[str, Step] = {}
        self._waits: list[Step] = []

    @property
    def current(self) -> Step:
        """What holds the turn up. Of several tools, that is the one that began first."""
        if self._waits:
            wait = self._waits[0]
            # pi announces a tool and has it approved before it announces the next.
            if wait.kind == "approval" and self._tools:
                held = next(reversed(self._tools.values()))
                return replace(wait, tool=held.tool, arguments=held.arguments)
            return wait
        return next(iter(self._tools.values()), self._latest)

    def note_model_call(self, model: str, context_window: int) -> None:
        self.model, self.context_window, self._latest = model, context_window, Step("model")
        self._tools.clear()  # A run whose pi has died never reports their ends.

    def note_summary(self) -> None:
        self._latest = Step("summary")

    def note_tool_start(self, call_id: str, name: str, arguments: Any) -> None:
        self._tools[call_id] = Step("tool", name, arguments)

    def seconds_of(self, call_id: str) -> float:
        """Return how long a tool has been running, without the wait for an approval."""
        return monotonic() - step.began if (step := self._tools.get(call_id)) else 0.0

    def note_tool_end(self, call_id: str) -> None:
        self._tools.pop(call_id, None)
        self._latest = Step("model")

    @contextmanager
    def waiting_for(self, what: Wait) -> Iterator[None]:
        """Make a wait the current step for the length of the block."""
        self._waits.append(wait := Step(what))
        try:
            yield
        finally:
            self._waits.remove(wait)
            if what == "approval":  # The tools were announced earlier, but only run from now on.
                self._tools = {id: replace(t, began=monotonic()) for id, t in self._tools.items()}


def telling_argument(arguments: object) -> str:
    """Return what a tool was called on, such as its command or its path, if anything."""
    values = map(arguments.get, _TELLING_ARGUMENTS) if isinstance(arguments, dict) else ()
    return next((each for each in values if isinstance(each, str) and each.strip()), "")
