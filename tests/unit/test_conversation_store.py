"""What the store keeps about conversations, on both engines."""

import threading
import time
from dataclasses import replace

import anyio
import psycopg
import pytest

from pi_gateway.core import Address, Message, Reply, Result
from pi_gateway.core.config.schema import StoreSettings
from pi_gateway.gateway.app import open_store
from pi_gateway.gateway.base.errors import GatewayError
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cluster import schema
from pi_gateway.gateway.cluster.claims import Claims
from pi_gateway.gateway.cluster.liveness import NODE_LOCKS
from pi_gateway.gateway.store import Commit, migrations
from pi_gateway.gateway.store.records import dump
from pi_gateway.gateway.store.sqlite import SqliteStore

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["sqlite", "postgres"])
def opened(request, tmp_path):
    url = request.getfixturevalue("postgres").url if request.param == "postgres" else None
    (home := Home(tmp_path)).create()
    return lambda: open_store(StoreSettings(url=url), home)


def message(key, id):
    return Message(address=Address("api", key), text=f"text of {id}", id=id, session_key=key)


async def answer(store, key, id):
    await store.accept(asked := message(key, id))
    if not isinstance(store, SqliteStore):
        await Claims(store).claim(key, anyio.CancelScope())
    result, reply = Result(id, key, "answered", ("hi",), 0), Reply("closing", "hi", asked.address)
    await store.commit(Commit(message=asked, replies=[reply], result=result))


async def listed(store):
    return [(each.key, each.messages) for each in await store.overviews(10)]


async def test_keys_are_found_by_a_part_in_which_nothing_is_a_wildcard(opened):
    async with opened() as store:
        for key in ("a_%b", "axyb", "A_%B"):
            await answer(store, key, key)
        assert await store.keys_containing("a_%") == ["a_%b"]


async def test_messages_of_a_deleted_conversation_expire_like_any_other(opened):
    async with opened() as store:
        before = time.time()
        for key in ("deleted", "kept"):
            await answer(store, key, key)
        await store.erase("deleted", through="deleted")
        assert await store.prune(before - 1, 0) == 0
        assert await store.prune(time.time() + 1, 0) == 2
        assert await store.message("deleted") is None


async def test_upgrade_dates_the_messages_whose_conversation_was_deleted_before(
    opened, monkeypatch
):
    old = replace(message("gone", "old"), received_at=1000.5)
    with monkeypatch.context() as format_1:
        for module in (migrations, schema):
            format_1.setattr(module, "STEPS", module.STEPS[:1])
        async with opened() as store:
            insert = "INSERT INTO messages (id, session_key, body, result) VALUES (?, ?, ?, '{}')"
            await store._db.run(lambda: store._db.execute(insert, ("old", "gone", dump(old))))
    async with opened() as store:
        assert [await store.prune(cutoff, 0) for cutoff in (999, 1001)] == [0, 1]


async def test_list_of_conversations_follows_their_transcripts(opened):
    async with opened() as store:
        for key, id in [("a", "1"), ("b", "2"), ("a", "3"), ("a", "4")]:
            await answer(store, key, id)
        await store.commit(Commit(replies=[Reply("sent", "news", Address("api", "c"))]))
        assert await listed(store) == [("c", 0), ("a", 3), ("b", 1)]
        await store.erase("a", through="3")
        await store.erase("b", through="2")
        assert await listed(store) == [("c", 0), ("a", 1)]
        await store.prune(time.time() + 1, time.time() + 1)
        assert await listed(store) == []


async def test_listing_and_storing_never_wait_for_each_other(opened):
    async with opened() as store:
        for busy, other in [
            (store._reader, lambda: store.accept(message("a", "1"))),
            (store._db, lambda: store.overviews(1)),
            (store._db, lambda: store.transcript("a", 1)),
        ]:
            done = threading.Event()
            blocked = busy.submit(lambda done=done: done.wait(20))
            assert await other()
            done.set()
            assert await blocked, "it was still busy"


async def test_shared_store_is_not_upgraded_under_a_daemon_of_the_older_version(
    postgres, tmp_path, monkeypatch
):
    settings = StoreSettings(url=postgres.url)
    with monkeypatch.context() as format_1:
        format_1.setattr(schema, "STEPS", schema.STEPS[:1])
        async with open_store(settings, Home(tmp_path)):
            pass
    with psycopg.connect(postgres.url, autocommit=True) as older_daemon:
        older_daemon.execute("SELECT pg_advisory_lock(%s, 1)", (NODE_LOCKS,))
        with pytest.raises(GatewayError, match="stop all the daemons"):
            async with open_store(settings, Home(tmp_path)):
                pass
    assert postgres.execute("SELECT version FROM gateway_format") == [(1,)]


async def test_listing_works_at_once_after_the_database_dropped_its_connections(postgres, tmp_path):
    (home := Home(tmp_path)).create()
    async with open_store(StoreSettings(url=postgres.url), home) as store:
        await answer(store, "ann", "1")
        assert len(await store.overviews(10)) == 1
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE pid <> pg_backend_pid() AND datname = current_database()"
        )
        assert len(await store.overviews(10)) == 1
