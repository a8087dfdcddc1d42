"""The model's part: each message names the kind of turn that it wants."""

import json
import re
import shlex
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from pi_gateway.gateway.testing import Call, Fail, ModelRequest, Say

MARK = re.compile(r"c\d+m\d+(?= )")  # Without the space, a tool call's random id could match.
FILLER = "~" * 10_000
"""The reasoning of a ``bulky`` answer, whose line cannot fit in what is left of a disk's block."""

_MESSAGE = re.compile(r"(c\d+m\d+) ([\w-]+)$")
_PAUSE = 0.25
_TOKEN = ["[", "NO", "_REP", "LY]"]
_REFUSAL = Fail(400, "Your request was flagged as potentially violating our usage policy.")
_HANG = Say(until=threading.Event())


class Script:
    def __init__(self, marks: Path, long_seconds: float) -> None:
        self.histories: list[dict[str, Any]] = []
        """For each request: its time, the marks in it, and the error that it was given, if any."""
        self.errors: deque[Fail | Say] = deque()
        """The answers to the next requests."""
        self.is_down = False
        self.long_seconds = long_seconds
        self.streams_until = 0.0
        """When the latest long answer ends."""
        self._marks = marks

    def requests_for(self, *marks: str) -> list[dict[str, Any]]:
        return [each for each in self.histories if each["asked"][-1] in marks]

    def __call__(self, request: ModelRequest) -> str | Call | Say | Fail:
        asked = request.texts("user")
        if not (message := _MESSAGE.search(asked[-1])):  # A check of the provider or the history.
            return _REFUSAL if _refused(request) else Fail(503) if self.is_down else "OK"
        mark, kind = message.groups()
        seen = {
            "at": time.time(),
            "asked": MARK.findall("\n".join(asked)),
            "replied": MARK.findall("\n".join(request.texts("assistant"))),
            "anywhere": sorted(set(MARK.findall(json.dumps(request.body["messages"])))),
            "results": len(request.results),
            "refused": _refused(request),
        }
        seen["error"], failure = self._failure(mark, kind, is_refused=bool(seen["refused"]))
        self.histories.append(seen)
        return failure or self._answer(mark, kind, has_result=bool(request.results))

    def _failure(
        self, mark: str, kind: str, *, is_refused: bool
    ) -> tuple[str | int | None, Fail | Say | None]:
        """The error's name in the record, and the answer that gives it."""
        if is_refused:
            return "refused", _REFUSAL
        if self.is_down:
            return 503, Fail(503)
        if kind == "hang" or (kind == "hang-once" and not self.requests_for(mark)):
            return "hang", _HANG
        with suppress(IndexError):
            error = self.errors.popleft()
            return error.status if isinstance(error, Fail) else "cut", error
        return None, None

    def _answer(self, mark: str, kind: str, *, has_result: bool) -> str | Call | Say:
        leave_mark = f"echo {mark} >> {shlex.quote(str(self._marks))}"
        match kind:
            # As a real model would, it calls the tool again if its history shows no result.
            case "tool" if not has_result:
                return Call("bash", {"command": f"{leave_mark}; sleep 0.1"})
            case "refused-result" if not has_result:
                return Call("bash", {"command": f"{leave_mark}; echo {mark} forbidden"})
            case "send" if not has_result:
                return Call("send_message", {"text": f"{mark} note."})
            case "loop":
                return Call("read", {"path": "missing"})
            case "flood":
                return Call("send_message", {"text": f"{mark} again."})
            case "slow":
                return Say([f"{mark} ", "is ", "slowly ", "done."], pause=_PAUSE)
            case "long" | "bulky":
                self.streams_until = time.monotonic() + self.long_seconds
                pieces = [f"{mark} ", *["and "] * round(self.long_seconds / _PAUSE), "done."]
                return Say(pieces, pause=_PAUSE, thinking=FILLER if kind == "bulky" else "")
            case "trailing":
                return Say([f"{mark} done.\n", *_TOKEN], pause=0.05)
            case "silent":
                return Say(_TOKEN, pause=0.05)
        return f"{mark} done."


def _refused(request: ModelRequest) -> list[str]:
    """The marks of the messages and tool results for which the provider refuses a request."""
    *earlier, last = request.texts("user")
    return [
        *re.findall(r"(c\d+m\d+) refused(?:-later)?$", "\n".join(earlier), re.MULTILINE),
        *re.findall(r"(c\d+m\d+) refused$", last),
        *re.findall(r"(c\d+m\d+) forbidden", "\n".join(request.texts("tool"))),
    ]
