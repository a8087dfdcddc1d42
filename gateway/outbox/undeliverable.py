"""The items that were given up on, and discarding one so that it can be brought back.

A discarded item stays in the store as it is, with its file. A stored value under its key says when
it was discarded, so discarding and bringing back are each one write that is safe to repeat.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from ..store import OutboxItem, Store

DISCARDED = "discarded"
KEPT_DAYS = 7

_PREVIEW = 200
# A secret that lies across the preview's end is only recognised whole.
_SEARCHED_FOR_SECRETS = 2000


@dataclass(frozen=True, slots=True)
class FailedItem:
    """An item that was given up on, and why."""

    item: OutboxItem
    error: str
    kept_until: float | None
    """When it can no longer be brought back. None unless it is discarded."""

    @property
    def id(self) -> str:
        return self.item.key[:8]

    @property
    def is_expired(self) -> bool:
        return self.kept_until is not None and self.kept_until <= time.time()

    def describe(self, redact: Callable[[str], str]) -> dict[str, Any]:
        item = self.item
        return {
            "id": self.id,
            "to": str(item.to),
            "text": redact(item.text[:_SEARCHED_FOR_SECRETS])[:_PREVIEW],
            "isCut": len(item.text) > _PREVIEW,
            "isFile": item.is_file,
            "error": self.error,
        } | ({"keptUntil": self.kept_until} if self.kept_until else {})


async def failed_items(store: Store) -> list[FailedItem]:
    """Return the items that were given up on, oldest first, with those that can be brought back."""
    if not (failed := await store.undeliverable()):
        return []
    discarded = await store.scan(DISCARDED)
    found = (
        FailedItem(item, error, _kept_until(discarded.get(item.key))) for item, error in failed
    )
    return [each for each in found if not each.is_expired]


async def discard(store: Store, ids: Collection[str]) -> int:
    """Discard the items with exactly these ids. Return how many were not discarded already."""
    chosen = [each for each in await failed_items(store) if each.id in ids]
    return sum([await store.put_if_absent(DISCARDED, e.item.key, time.time()) for e in chosen])


async def restore(store: Store, ids: Collection[str]) -> int:
    """List discarded items as undeliverable again, and return how many. They are not sent."""
    chosen = [each for each in await failed_items(store) if each.id in ids]
    return sum([await store.remove(DISCARDED, each.item.key) for each in chosen])


async def prune_discarded(store: Store) -> int:
    """Delete the discarded items whose time is up, with their files. Return how many."""
    discarded = await store.scan(DISCARDED)
    expired = {key for key, when in discarded.items() if (_kept_until(when) or 0) <= time.time()}
    if not expired:
        return 0
    # A mark that cannot be read goes, and its item is then listed again.
    items = [
        item
        for item, _ in await store.undeliverable()
        if item.key in expired and _kept_until(discarded[item.key])
    ]
    for item in items:
        await store.settle(item, None)
    for key in expired:
        await store.remove(DISCARDED, key)
    return len(items)


def _kept_until(discarded_at: object) -> float | None:
    return discarded_at + KEPT_DAYS * 86_400 if isinstance(discarded_at, int | float) else None
