"""The models that have failed lately, which turns and completions alike try last."""

from collections.abc import Iterable

import anyio


class Cooldowns:
    """Remembers until when each failed model rests."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def start(self, model: str, milliseconds: int) -> None:
        self._until[model] = anyio.current_time() + milliseconds / 1000

    def in_order(self, models: Iterable[str]) -> list[str]:
        """Return each model once, those that are resting after the others."""
        now = anyio.current_time()
        return sorted(dict.fromkeys(models), key=lambda each: self._until.get(each, 0) > now)
