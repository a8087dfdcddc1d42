"""One suite for both engines."""

import fcntl
import os
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace

import anyio
import pytest

from pi_gateway.core import Address, Message, Reply, Result, Usage
from pi_gateway.core.config.schema import StoreSettings
from pi_gateway.core.conversation import Conversation, Progress, Session
from pi_gateway.core.revisions import Revision
from pi_gateway.gateway.app import open_store
from pi_gateway.gateway.base.errors import GatewayError, TurnAbandoned
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cluster.claims import Claims
from pi_gateway.gateway.store import OUTBOX_FILES, Charge, Commit, OutboxItem, StoreUnavailable
from pi_gateway.gateway.store.sqlite import SqliteStore, open_sqlite

pytestmark = pytest.mark.anyio

KEY = "k\0\ufdd00"
MESSAGE = Message(address=Address("x", "1"), text="好\0", session_key=KEY)
RESULT = Result(MESSAGE.id, KEY, "answered", ("hi",), 0.1)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres").url if request.param == "postgres" else None


@pytest.fixture
def opened(url, tmp_path):
    (home := Home(tmp_path)).create()
    return lambda: open_store(StoreSettings(url=url), home)


async def take(store, *messages):
    for message in messages:
        await store.accept(message)
    if not isinstance(store, SqliteStore):
        await Claims(store).claim(KEY, anyio.CancelScope())


async def test_message_survives_reopening_and_is_accepted_once(opened):
    async with opened() as store:
        assert await store.accept(MESSAGE, [("s", "k", 1)])
    async with opened() as store:
        assert not await store.accept(MESSAGE, [("s", "k", 2)])
        assert [pending.message for pending in await store.pending()] == [MESSAGE]
        assert await store.get("s", "k") == 1


async def test_commit_that_fails_halfway_writes_nothing(opened):
    parcel = OutboxItem(MESSAGE.address, "hi")
    async with opened() as store:
        await take(store, MESSAGE)
        with pytest.raises(StoreUnavailable):
            await store.commit(Commit(message=MESSAGE, items=[parcel, parcel], result=RESULT))
        assert (await store.undelivered(), await store.result(MESSAGE.id)) == ([], None)


async def test_turn_is_kept_from_its_progress_to_its_outcome_and_pruned(opened):
    merged, later = replace(MESSAGE, id="merged", text="a"), replace(MESSAGE, id="later", text="b")
    reply, charge = (
        Reply("sent", "hi", MESSAGE.address),
        Charge(KEY, "2027-01-02", "main", "m", Usage(1, 2, 3, 0.5)),
    )
    async with opened() as store:
        await take(store, merged, MESSAGE, later)
        await store.merge(MESSAGE, ["merged"])
        await store.commit(
            Commit(message=MESSAGE, replies=[reply], progress=Progress(1, True), charges=[charge])
        )
        first, _ = await store.pending()
        assert (first.progress, first.replies) == (Progress(1, True), (reply,))
        await store.commit(
            Commit(
                message=MESSAGE, conversation=Conversation(KEY, 2), charges=[charge], result=RESULT
            )
        )
        assert (
            await store.result("merged") == RESULT
            and (await store.conversation(KEY)).history_length == 2
        )
        assert [entry.text for entry in await store.transcript(KEY, 3)] == ["好\0", "hi", "b"]
        assert [(each.key, each.messages) for each in await store.overviews(5)] == [(KEY, 3)]
        assert (
            await store.spending("agent", "2027-01-02")
            == {"main": await store.usage(KEY)}
            == {"main": Usage(2, 4, 6, 1)}
        )
        assert await store.prune(time.time() + 1, 0) == 2 and await store.message("later") == later
        await store.erase(KEY, "later")
        assert await store.transcript(KEY, 9) == []


async def test_shared_history_outlasts_its_transcript_and_its_local_copy(postgres, tmp_path):
    (home := Home(tmp_path)).create()
    conversation = Conversation(KEY, history_length=6)
    home.history_copies.mkdir()
    path = home.history_copies / Session.of(KEY).file

    async def after_a_new_claim():
        await Claims(store).release(KEY, store.holds[KEY])
        path.unlink()
        await Claims(store).claim(KEY, anyio.CancelScope())
        return path.exists() and path.read_text().partition("\n")[2]

    async with open_store(StoreSettings(url=postgres.url), home) as store:
        await take(store, MESSAGE)
        path.write_text('{"type": "session"}\nentry\n')
        await store.commit(Commit(conversation=conversation))
        await store.prune(time.time() + 1, time.time() + 1)
        assert await after_a_new_claim() == "entry\n"
        await store.prune_histories(time.time() + 1)
        assert not await after_a_new_claim()
        await store.commit(Commit(conversation=conversation))


async def test_daemon_taken_for_dead_starts_no_tool_even_before_it_is_replaced(postgres, tmp_path):
    async with open_store(StoreSettings(url=postgres.url), Home(tmp_path)) as store:
        await take(store, MESSAGE)
        await store.check_hold(MESSAGE)
        postgres.execute("UPDATE claims SET node = 0")
        assert (await Claims(store).work(store.holds, [])).lost == {KEY}
        with pytest.raises(TurnAbandoned):
            await store.check_hold(MESSAGE)


@pytest.mark.parametrize("password", ["a@%2Fsecret", "0/secret"])
async def test_password_that_would_be_misread_is_refused_unquoted(password, tmp_path):
    settings = StoreSettings(url=f"postgresql://127.0.0.1:{password}@127.0.0.1/db")
    with pytest.raises(GatewayError, match=r"^in store.url.* %40 and / as %2F$"):
        async with open_store(settings, Home(tmp_path)):
            pass


async def test_parcel_keeps_its_place_its_file_and_its_error(opened):
    text, file = (
        OutboxItem(MESSAGE.address, "long"),
        OutboxItem(MESSAGE.address, "a.txt", is_file=True),
    )
    async with opened() as store:
        await store.commit(Commit(items=[text, file], files={file.key: b"\0\xff"}))
        await store.save_progress(text := replace(text, sent=2))
        await store.settle(file, "refused")
        assert (await store.undelivered(), await store.undeliverable()) == (
            [text],
            [(file, "refused")],
        )
        assert (
            await store.delivery_permission(text) == "go"
            and await store.get_bytes(OUTBOX_FILES, file.key) == b"\0\xff"
        )
        await store.settle(file, None)
        assert await store.get_bytes(OUTBOX_FILES, file.key) is None


async def test_values_are_replaced_removed_and_scanned_in_order(opened):
    async with opened() as store:
        for key in ("a/2", "a/好", "a/B", "a/b", "b"):
            await store.put("plugin:x", key, [key])
        assert await store.get("plugin:x", "b") == ["b"]
        await store.put("plugin:x", "b", None)
        assert await store.get("plugin:x", "b") is None
        assert list(await store.scan("plugin:x", "a/")) == ["a/2", "a/B", "a/b", "a/好"]
        assert list(await store.scan("plugin:x", "a/", 2, "a/好")) == ["a/B", "a/b"]


async def test_store_from_a_later_version_is_refused(opened, url, tmp_path, request):
    async with opened():
        pass
    if url:
        request.getfixturevalue("postgres").execute("UPDATE gateway_format SET version = 99")
    else:
        with closing(sqlite3.connect(Home(tmp_path).database)) as db:
            db.execute("PRAGMA user_version = 99")
    with pytest.raises(GatewayError, match="format 99"):
        async with opened():
            pass


@pytest.mark.anyio
async def test_turn_may_begin_before_the_sync_but_is_accepted_only_after(tmp_path, monkeypatch):
    begun, synced = threading.Event(), []
    monkeypatch.setattr(os, "fdatasync", lambda file: synced.append(begun.wait(10)), raising=False)
    async with open_sqlite(tmp_path / "store.db") as store:
        message = Message(address=Address("api", "a"), text="hi", session_key="a")
        assert await store.accept_ahead(message, (), begun.set) and synced == [True]
        assert not await store.accept_ahead(message, (), pytest.fail) and len(synced) == 2
        assert store._db.execute("PRAGMA synchronous").fetchone() == (2,), "FULL again"


async def test_sync_reaches_through_the_drives_cache_where_fsync_does_not(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, command: asked.append(command))
    async with open_sqlite(tmp_path / "store.db") as store:
        assert await store.accept_ahead(MESSAGE, (), list) and asked == [51]
        assert store._db.execute("PRAGMA fullfsync").fetchone() == (1,)


async def test_edit_made_while_an_earlier_one_is_applied_is_kept(opened):
    def edit(before, text):
        return Revision(message_id=MESSAGE.id, sent_at=1.5, author="", before=before, text=text)

    async with opened() as store:
        await take(store, MESSAGE)
        await store.revise(two := replace(MESSAGE, text="two\0"), first := edit("好\0", two.text))
        assert await store.revisions(KEY) == [first]
        await store.revise(three := replace(MESSAGE, text="three"), edit(two.text, "three"))
        await store.apply_revisions(two, [first])
        assert await store.pieces(MESSAGE.id) == [three]
        assert [each.message.text for each in await store.pending()] == ["two\0"]
        both = edit(MESSAGE.text, "three")
        assert await store.revisions(KEY) == [both]
        await store.commit(Commit(message=MESSAGE, result=RESULT, revisions=[both]))
        assert await store.revisions(KEY) == []
        assert [each.text for each in await store.transcript(KEY, 9)] == ["three"]


async def test_ids_of_sent_parts_name_their_agent_for_as_long_as_the_inbox_is_kept(opened):
    async with opened() as store:
        await store.commit(Commit(items=[item := OutboxItem(MESSAGE.address, "ab", agent="api")]))
        await store.save_progress(replace(item, sent=1), "x:1:7")
        await store.settle(item, None, "x:1:8")
        assert await store.prune(0, 0) == await store.prune(time.time() - 60, 0) == 0
        assert [await store.sender_of(f"x:1:{n}") for n in (7, 8, 9)] == ["api", "api", None]
        assert await store.prune(time.time() + 60, 0) == 2
        assert await store.sender_of("x:1:7") is None
