"""What background work has told a chat, kept until that chat's own agent has heard of it."""

from collections.abc import Sequence
from typing import Any

from ...core import Address
from ..store import Store, Values, retry_while_unavailable

MAX_NOTES = 10
MAX_CHARACTERS = 2000

_SPACE = "told"


async def waiting(store: Store, chat: Address) -> tuple[str, ...]:
    found: Any = await retry_while_unavailable(store.get, _SPACE, str(chat))
    return tuple(found or ())


async def adding(store: Store, chat: Address, text: str) -> Values:
    notes: list[Any] = [*await waiting(store, chat), text[:MAX_CHARACTERS]]
    return [(_SPACE, str(chat), notes[-MAX_NOTES:])]


async def clearing(store: Store, chat: Address, heard: Sequence[str]) -> Values:
    notes: list[Any] = [each for each in await waiting(store, chat) if each not in heard]
    return [(_SPACE, str(chat), notes or None)]
