"""What background work has told a chat, kept until that chat's own agent has heard of it."""

from collections.abc import Sequence
from typing import Any

from ...core import Address
from ..base.retry import retry_while_unavailable
from ..store import Store, Values
from .state import TurnState

MAX_NOTES = 10
MAX_CHARACTERS = 2000

_SPACE = "told"


async def for_turn(store: Store, turn: TurnState) -> tuple[str, ...]:
    """Return the notes that the agent is given with a turn's message."""
    return () if turn.policy.leaves_notes else await _waiting(store, turn.message.address)


async def _waiting(store: Store, chat: Address) -> tuple[str, ...]:
    found: Any = await retry_while_unavailable(store.get, _SPACE, str(chat))
    return tuple(found or ())


async def adding(store: Store, chat: Address, text: str) -> Values:
    """Return the value to store so that a chat has one more note."""
    notes: list[Any] = [*await _waiting(store, chat), text[:MAX_CHARACTERS]]
    return [(_SPACE, str(chat), notes[-MAX_NOTES:])]


async def clearing(store: Store, chat: Address, heard: Sequence[str]) -> Values:
    """Return the value to store so that the notes which the agent has heard are gone."""
    notes: list[Any] = [each for each in await _waiting(store, chat) if each not in heard]
    return [(_SPACE, str(chat), notes or None)]
