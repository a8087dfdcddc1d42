"""Telling a turn that goes round in circles from one that is doing long, honest work."""

import json
from collections import OrderedDict, deque
from typing import Any

MAX_REPEATS = 20
"""Calls in a row that were each made before, with the same result."""
MAX_FRUITLESS = 80
"""Calls in a row that failed, or that were made before and gave another result."""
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
        self._results: OrderedDict[int, int] = OrderedDict()
        """The last result of each recent call, both as hashes."""
        self._repeats = self._fruitless = 0.0
        self._messages: deque[tuple[int, float]] = deque(maxlen=MAX_MESSAGES_IN_A_ROW)
        self._messages_in_a_row = 0

    @property
    def is_repeating(self) -> bool:
        return self._repeats >= MAX_REPEATS or self._fruitless >= MAX_FRUITLESS

    @property
    def is_flooding(self) -> bool:
        """Whether the latest call is a message too many."""
        if not self._messages_in_a_row:
            return False
        latest, now = self._messages[-1]
        equal = sum(
            call == latest and now - at < EQUAL_MESSAGES_SECONDS for call, at in self._messages
        )
        return equal > MAX_EQUAL_MESSAGES or self._messages_in_a_row > MAX_MESSAGES_IN_A_ROW

    def began(self, id: str, name: str, arguments: Any, now: float, *, is_message: bool) -> None:
        """Record the start of a call. ``is_message`` says that it sends text to a chat."""
        call = hash((name, json.dumps(arguments, sort_keys=True)))
        self._running[id] = (call, now, is_message)
        self._messages_in_a_row = self._messages_in_a_row + 1 if is_message else 0
        if is_message:
            self._messages.append((call, now))

    def ended(self, id: str, result: int, now: float, *, failed: bool) -> None:
        """Record the end of a call, with a hash of its result."""
        if id not in self._running:
            return
        call, began, is_message = self._running.pop(id)
        earlier = self._results.pop(call, None)
        self._results[call] = result
        if len(self._results) > _CALLS_REMEMBERED:
            self._results.popitem(last=False)
        weight = _WAITING_WEIGHT if now - began >= _WAITING_SECONDS else 1
        if earlier is None and is_message:
            return  # Talking about the work is neither progress nor a repeat.
        self._repeats = self._repeats + weight if earlier == result else 0
        self._fruitless = self._fruitless + weight if failed or earlier is not None else 0
