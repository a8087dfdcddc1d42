"""The order of commands and events while one of the user's extension commands runs. No I/O.

It differs from a prompt's, which ``run_state.py`` follows:

- pi responds only when the handler has returned, so events before the response count.
- The handler may start any number of runs, and need not wait for them. So a second command follows
  it, which returns once pi is idle.
- An abort ends only the run that is under way, so it is sent again for each later one.
"""

from collections import deque
from collections.abc import Iterator, Sequence

from . import wire
from .messages import Image
from .run_state import RunEnded

_WAIT = "/gateway-wait"  # See js/commands.mjs.


class CommandRun:
    """Follows an extension's command to its end. It is used just as ``RunState`` is."""

    accepted = True

    def __init__(self, ids: Iterator[str], text: str) -> None:
        self._ids = ids
        self._unsent: deque[wire.Json] = deque()
        self._unanswered: set[str] = set()
        self._command_id = self._send("prompt", message=text)
        self._is_aborted = False
        self.refusal: str | None = None

    @property
    def has_leftover(self) -> bool:
        """Whether pi may still hold a message that the handler has queued."""
        return self._is_aborted

    @property
    def ended(self) -> RunEnded | None:
        return None if self._unanswered else RunEnded(aborted=self._is_aborted)

    def abort(self) -> None:
        if not self._is_aborted:
            self._is_aborted = True
            self._send("abort")

    def steer(self, text: str, images: Sequence[Image]) -> bool:
        """Refuse, since no run may be there to take the message."""
        return False

    def next_command(self) -> wire.Json | None:
        return self._unsent.popleft() if self._unsent else None

    def receive(self, event: wire.PiEvent) -> wire.PiEvent | None:
        match event:
            case wire.Response(id, error):
                self._unanswered.discard(id)
                if id == self._command_id:
                    self.refusal = error
                    self._send("prompt", message=_WAIT)
                return None
            case wire.ModelCall() if self._is_aborted:
                self._send("abort")
        return event

    def _send(self, command: str, **fields: str) -> str:
        self._unanswered.add(id := next(self._ids))
        self._unsent.append({"id": id, "type": command, **fields})
        return id
