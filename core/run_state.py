"""The order of commands and events in one run of pi's agent. No I/O.

pi handles its commands concurrently, so these rules hold:

- Nothing follows a prompt until pi has responded to it. An abort that overtakes a prompt is lost.
- Events from before that response belong to an earlier run, and are dropped.
- One steering message is offered at a time. pi has taken it up when it repeats it as the user's.
- A steering message that comes just too late starts a run of its own, which is followed too.
- An abort leaves pi's queue as it is, so a queued steering message is cleared first.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from . import wire
from .messages import Image


@dataclass(frozen=True, slots=True)
class RunEnded:
    """The agent has nothing more to say to the current message.

    If ``steered``, pi has taken up the steering message, and the events that follow answer that.
    """

    aborted: bool = False
    steered: bool = False


@dataclass(slots=True)
class _Steering:
    text: str
    command: wire.Json
    stage: Literal["unsent", "sent", "queued", "started", "refused"] = "unsent"


class RunState:
    """Follows one prompt until pi has settled. Feed it events, and send the commands it gives."""

    def __init__(self, ids: Iterator[str], text: str, images: Sequence[Image]) -> None:
        self._ids = ids
        self._prompt = self._prompt_command(text, images)
        self._unsent = deque([self._prompt])
        self._steering: _Steering | None = None
        self._abort: Literal["no", "wanted", "sent", "answered"] = "no"
        self._abort_id = ""
        self._settled: wire.Settled | None = None
        self.accepted = False
        self.refusal: str | None = None
        """Why pi did not take the prompt."""

    @property
    def ended(self) -> RunEnded | None:
        """How the run ended, once pi is idle and owes no response."""
        if self.refusal is not None:
            return RunEnded()
        may_start_again = self._steering and self._steering.stage in ("sent", "started")
        if self._settled is None or may_start_again or self._abort == "sent":
            return None
        return RunEnded(aborted=self._settled.aborted)

    @property
    def has_leftover(self) -> bool:
        """Whether pi may still hold a steering message, which would surface in its next run."""
        return self._steering is not None and self._steering.stage != "unsent"

    def abort(self) -> None:
        """Ask for the run to end. Asking again changes nothing."""
        if self._abort == "no":
            self._abort = "wanted"

    def steer(self, text: str, images: Sequence[Image]) -> bool:
        """Offer a message to the running agent. Return False if it cannot take one now."""
        if self._steering or self._settled or self._abort != "no":
            return False
        command = self._prompt_command(text, images) | {"streamingBehavior": "steer"}
        self._steering = _Steering(text, command)
        return True

    def next_command(self) -> wire.Json | None:
        """Return a command that may be sent now, and count it as sent."""
        steering = self._steering
        pi_is_deciding = not self.accepted or (steering and steering.stage == "sent")
        if self._unsent or pi_is_deciding:
            pass
        elif self._abort == "wanted":
            if steering and steering.stage == "queued":
                self._unsent.append({"id": next(self._ids), "type": "clear_queue"})
            self._abort, self._abort_id = "sent", next(self._ids)
            self._unsent.append({"id": self._abort_id, "type": "abort"})
        elif steering and steering.stage == "unsent" and self._abort == "no":
            steering.stage = "sent"
            self._unsent.append(steering.command)
        return self._unsent.popleft() if self._unsent else None

    def receive(self, event: wire.PiEvent) -> wire.PiEvent | RunEnded | None:
        """Take pi's next event. Return what it means to the caller, if anything."""
        match event:
            case wire.Response():
                self._on_response(event)
            case wire.Dialog():
                return event  # An extension may ask before pi responds to the prompt.
            case _ if not self.accepted:
                pass
            case wire.Settled():
                self._settled = event
            case wire.UserMessage(text):
                if self.has_leftover and self._steering and self._steering.text.strip() in text:
                    self._steering = self._settled = None
                    return RunEnded(steered=True)
            case _:
                return event
        return None

    def _on_response(self, response: wire.Response) -> None:
        disposition = response.data.get("disposition")
        if response.id == self._prompt["id"]:
            self.accepted, self.refusal = response.error is None, response.error
            if disposition == "handled":  # An extension took the prompt, and no event follows.
                self._settled = wire.Settled(aborted=False)
        elif self._abort == "sent" and response.id == self._abort_id:
            self._abort = "answered"
        elif self._steering and response.id == self._steering.command["id"]:
            taken = disposition in ("queued", "started")
            self._steering.stage = response.data["disposition"] if taken else "refused"

    def _prompt_command(self, text: str, images: Sequence[Image]) -> wire.Json:
        listed = [{"type": "image", "data": i.data, "mimeType": i.mime_type} for i in images]
        return {"id": next(self._ids), "type": "prompt", "message": text, "images": listed}
