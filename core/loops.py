"""Telling a turn that goes round in circles from one that is doing long, honest work."""

import json
from collections import OrderedDict, deque
from typing import Any, Literal

Sends = Literal["text", "file"]

MAX_REPEATS = 20
"""Calls in a row that each gave the same result before, with no progress since."""
MAX_FRUITLESS = 80
"""The same, whatever their results."""
MAX_FAILURES = 200
"""Calls in a row that failed, however they differ."""
MAX_MESSAGES_IN_A_ROW = 30
MAX_EQUAL_MESSAGES = 5
"""Among the latest ``MAX_MESSAGES_IN_A_ROW`` messages, within ``EQUAL_MESSAGES_SECONDS``."""
EQUAL_MESSAGES_SECONDS = 120

# A slow call that is repeated is how an agent waits for a build, so it counts for a tenth.
_WAITING_SECONDS = 5
_WAITING_WEIGHT = 0.1
_CALLS_REMEMBERED = 200


class LoopDetector:
    """Watches one turn's tool calls. Any new call that succeeds is progress, and resets it."""

    def __init__(self) -> None:
        self._running: dict[str, tuple[int, float, bool]] = {}
        self._results: OrderedDict[int, tuple[int, int]] = OrderedDict()
        """For each recent call, its last result and the progress at that time."""
        self._progress = self._failures = 0
        self._repeats = self._fruitless = 0.0
        self._messages: deque[tuple[int, float]] = deque(maxlen=MAX_MESSAGES_IN_A_ROW)
        self._messages_in_a_row = 0
        self._is_sending = False

    @property
    def is_repeating(self) -> bool:
        is_circling = self._repeats >= MAX_REPEATS or self._fruitless >= MAX_FRUITLESS
        return is_circling or self._failures >= MAX_FAILURES

    @property
    def is_flooding(self) -> bool:
        """Whether the latest call is a message too many."""
        if not self._is_sending:
            return False
        latest, now = self._messages[-1]
        equal = sum(
            call == latest and now - at < EQUAL_MESSAGES_SECONDS for call, at in self._messages
        )
        return equal > MAX_EQUAL_MESSAGES or self._messages_in_a_row > MAX_MESSAGES_IN_A_ROW

    def began(self, id: str, name: str, arguments: Any, now: float, sends: Sends | None) -> None:
        """Record the start of a call, and what it ``sends`` to a chat."""
        call = hash((name, json.dumps(arguments, sort_keys=True)))
        self._running[id] = (call, now, sends == "text")
        self._is_sending = sends is not None
        self._messages_in_a_row = self._messages_in_a_row + 1 if sends == "text" else 0
        if sends:
            self._messages.append((call, now))

    def ended(self, id: str, result: int, now: float, *, failed: bool) -> None:
        """Record the end of a call, with a hash of its result."""
        if id not in self._running:
            return
        call, began, is_talk = self._running.pop(id)
        earlier = self._results.pop(call, None)
        self._failures = self._failures + 1 if failed else 0
        if earlier is None and not (failed or is_talk):
            self._progress += 1
            self._repeats = self._fruitless = 0
        elif earlier and earlier[1] == self._progress:  # Checking again after a change is no loop.
            weight = _WAITING_WEIGHT if now - began >= _WAITING_SECONDS else 1
            self._repeats = self._repeats + weight if earlier[0] == result else 0
            self._fruitless += weight
        self._results[call] = (result, self._progress)
        if len(self._results) > _CALLS_REMEMBERED:
            self._results.popitem(last=False)
