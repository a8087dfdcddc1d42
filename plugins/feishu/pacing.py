"""How often a preview or a status is edited, given that each edit counts toward a quota."""

import anyio

from .recent import Recent

_FASTEST_SECONDS = 0.25  # A message takes five a second.
_FIRST_SECONDS = 3
_SLOWEST_SECONDS = 15


class Pacing:
    """The pause between edits in each chat.

    Unless it is fixed, it is as long as the chat's draft is old, so it doubles with each edit.
    """

    def __init__(self, fixed_ms: int | None) -> None:
        self._fixed_ms = fixed_ms
        self._drafting_since = Recent[float]()

    def note(self, chat: str, *, is_draft: bool) -> None:
        """Record a change to a chat. Anything but a draft makes the next draft start afresh."""
        if not is_draft:
            self._drafting_since.pop(chat, None)
        elif chat not in self._drafting_since:
            self._drafting_since[chat] = anyio.current_time()

    def seconds(self, chat: str) -> float:
        if self._fixed_ms:
            return max(self._fixed_ms / 1000, _FASTEST_SECONDS)
        if chat not in self._drafting_since:
            return _FIRST_SECONDS
        age = anyio.current_time() - self._drafting_since[chat]
        return min(max(age, _FIRST_SECONDS), _SLOWEST_SECONDS)
