"""Discarded messages, as the store holds them."""

import time

import pytest

from pi_gateway.core import Address
from pi_gateway.gateway.outbox import undeliverable
from pi_gateway.gateway.store import OUTBOX_FILES, Commit, OutboxItem
from pi_gateway.gateway.store.sqlite import open_sqlite


@pytest.mark.anyio
async def test_discarded_file_is_kept_for_seven_days_and_then_deleted(tmp_path):
    old, recent = (OutboxItem(Address("paper", "a"), name, is_file=True) for name in "ab")
    async with open_sqlite(tmp_path / "store.db") as store:
        await store.commit(Commit(items=[old, recent], files={old.key: b"a", recent.key: b"b"}))
        for item, days in ((old, 7.01), (recent, 6.99)):
            await store.settle(item, "too large")
            assert await undeliverable.discard(store, [item.key[:8]]) == 1
            await store.put(undeliverable.DISCARDED, item.key, time.time() - days * 86_400)

        assert await undeliverable.restore(store, [old.key[:8]]) == 0
        assert await undeliverable.prune_discarded(store) == 1
        assert await undeliverable.restore(store, [recent.key[:8]]) == 1
        assert await store.undeliverable() == [(recent, "too large")]
        assert [await store.get_bytes(OUTBOX_FILES, e.key) for e in (old, recent)] == [None, b"b"]
        assert await store.scan(undeliverable.DISCARDED) == {}
