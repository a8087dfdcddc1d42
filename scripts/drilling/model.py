"""The model's part: each message names the kind of turn that it wants."""

import json
import re
import shlex
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from pi_gateway.gateway.testing import Call, Fail, ModelRequest, Say

_MARK = re.compile(r"c\d+m\d+")
_PAUSE = 0.25
_TOKEN = ["[", "NO", "_REP", "LY]"]


class Script:
    def __init__(self, marks: Path, long_seconds: float) -> None:
        self.histories: list[dict[str, Any]] = []
        """For each request: its time, the marks in it, and the error that it was given, if any."""
        self.errors: deque[Fail | Say] = deque()
        """The answers to the next requests."""
        self._marks = marks
        self._long_pieces = round(long_seconds / _PAUSE)

    def __call__(self, request: ModelRequest) -> str | Call | Say | Fail:
        seen = {
            "at": time.time(),
            "asked": _MARK.findall(" ".join(request.said)),
            "anywhere": sorted(set(_MARK.findall(json.dumps(request.body["messages"])))),
        }
        self.histories.append(seen)
        with suppress(IndexError):
            error = self.errors.popleft()
            seen["error"] = error.status if isinstance(error, Fail) else "cut"
            return error
        mark, kind = request.said[-1].split()[-2:]
        match kind:
            # As a real model would, it calls the tool again if its history shows no result.
            case "tool" if not request.results:
                command = f"echo {mark} >> {shlex.quote(str(self._marks))}; sleep 0.1"
                return Call("bash", {"command": command})
            case "send" if not request.results:
                return Call("send_message", {"text": f"{mark} note."})
            case "slow":
                return Say([f"{mark} ", "is ", "slowly ", "done."], pause=_PAUSE)
            case "long":
                return Say([f"{mark} ", *["and "] * self._long_pieces, "done."], pause=_PAUSE)
            case "trailing":
                return Say([f"{mark} done.\n", *_TOKEN], pause=0.05)
            case "silent":
                return Say(_TOKEN, pause=0.05)
        return f"{mark} done."
