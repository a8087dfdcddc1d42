"""Backing off when another client takes the bot's one connection."""

import math

import anyio

from ...core import Misconfigured

_FIRST_MINUTES = 5
_MOST_DOUBLINGS = 6
_FORGOTTEN_SECONDS = 86_400


class Evictions:
    """Doubles the pause after each eviction, so that two clients do not keep taking turns."""

    def __init__(self) -> None:
        self._minutes = 0
        self._latest = -math.inf

    def note(self) -> Misconfigured:
        """Record an eviction, and return the error that reports it."""
        now = anyio.current_time()
        doubled = min(2 * self._minutes, _FIRST_MINUTES << _MOST_DOUBLINGS)
        self._minutes = doubled if now < self._latest + _FORGOTTEN_SECONDS else _FIRST_MINUTES
        self._latest = now
        return self._error()

    def raise_while_paused(self) -> None:
        # The gateway tries every five minutes, and a timer may fire a moment early.
        if anyio.current_time() < self._latest + 60 * self._minutes - 1:
            raise self._error()

    def _error(self) -> Misconfigured:
        return Misconfigured(
            "another program has connected as this bot, and WeCom allows only one; stop that "
            "program, or give it a bot of its own. The gateway stays away for "
            f"{self._minutes} minutes, or until it is restarted"
        )
