"""What was said in a group without addressing the agent, kept as context for when someone does."""

import time
from typing import Any

from ...core import Address, Incoming
from ...core.messages import well_formed
from ..store import Store

MAX_LINES = 20
MAX_CHARACTERS = 500
MAX_AGE_SECONDS = 12 * 3600

_SPACE = "overheard"


async def note(store: Store, incoming: Incoming) -> None:
    """Store a group message that did not address the agent, keeping only the latest few."""
    sender = incoming.sender
    files = [f"[file: {each.name}]" for each in incoming.attachments]
    line = " ".join(" ".join([f"{sender.name or sender.id}:", incoming.text, *files]).split())
    kept = [each for each in await _load(store, sender.address) if each[0] != incoming.id]
    kept.append([incoming.id, time.time(), well_formed(line[:MAX_CHARACTERS])])
    await store.put(_SPACE, str(sender.address), kept[-MAX_LINES:])


async def recall(store: Store, group: Address) -> tuple[str, ...]:
    """Return a group's stored lines that are recent enough to be context, oldest first."""
    recent = time.time() - MAX_AGE_SECONDS
    return tuple(line for _, when, line in await _load(store, group) if when > recent)


async def forget(store: Store, group: Address) -> None:
    await store.put(_SPACE, str(group), None)


async def _load(store: Store, group: Address) -> list[Any]:
    found = await store.get(_SPACE, str(group))
    return found if isinstance(found, list) else []
