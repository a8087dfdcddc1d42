"""Keeping a chat within the 30 messages a minute and 1,000 an hour that WeCom allows it."""

import math
from collections import deque

import anyio

TOO_FREQUENT = 846607

_LIMITS = {60: 30, 3600: 1000}
# Each frame of a stream may count as a message, so previews leave room for the answers.
_DRAFT_LIMITS = {60: 22, 3600: 700}
_QUICK_DRAFTS = {60: 8}
_FIRST_PAUSE_SECONDS = 10
_MOST_DOUBLINGS = 6


class RateLimit:
    """The frames that one chat has had in the past hour, and WeCom's refusals since the last."""

    def __init__(self) -> None:
        self._sent = deque[float](maxlen=max(_LIMITS.values()))
        self._refusals = 0
        self._paused_until = -math.inf

    def note_sent(self) -> None:
        self._sent.append(anyio.current_time())
        self._refusals = 0

    def note_refused(self, longest: float = 60) -> float:
        """Return the seconds to pause. They double with each refusal, since WeCom names none."""
        seconds = min(_FIRST_PAUSE_SECONDS << min(self._refusals, _MOST_DOUBLINGS), longest)
        self._refusals += 1
        self._paused_until = anyio.current_time() + seconds
        return seconds

    def seconds_until_room(self) -> float:
        return self._seconds_until_within(_LIMITS)

    def has_room_for_draft(self) -> bool:
        is_paused = self._refusals and anyio.current_time() < self._paused_until
        return not (is_paused or self._seconds_until_within(_DRAFT_LIMITS))

    def seconds_between_drafts(self) -> float:
        return 4 if self._seconds_until_within(_QUICK_DRAFTS) else 1

    def _seconds_until_within(self, limits: dict[int, int]) -> float:
        ends = (
            self._sent[-most] + span for span, most in limits.items() if len(self._sent) >= most
        )
        return max(0, max(ends, default=-math.inf) - anyio.current_time())
