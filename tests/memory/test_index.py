"""The full-text index, on both engines."""

import time
from dataclasses import replace

import anyio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pi_gateway.core import Address, Background, Message, Reply, Result, SearchQuery
from pi_gateway.core.config.schema import StoreSettings
from pi_gateway.core.ranking import terms_of_query, terms_of_text
from pi_gateway.core.revisions import Revision
from pi_gateway.gateway.app import open_store
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cluster.claims import Claims
from pi_gateway.gateway.store import Commit
from pi_gateway.gateway.store.search import Reach
from pi_gateway.gateway.store.sqlite import SqliteStore

pytestmark = pytest.mark.anyio

EVERYTHING = Reach(None)


@pytest.fixture(params=["sqlite", "postgres"])
async def store(request, tmp_path):
    url = request.getfixturevalue("postgres").url if request.param == "postgres" else None
    (home := Home(tmp_path)).create()
    async with open_store(StoreSettings(url=url), home) as opened:
        yield opened


def message(text, key="key", sender="ann", **fields):
    return Message(
        address=Address("red", sender), text=text, sender=sender, session_key=key, **fields
    )


async def claim(store, key):
    if not isinstance(store, SqliteStore) and key not in store.holds:
        await Claims(store).claim(key, anyio.CancelScope())


async def finish(store, asked, *replies):
    await claim(store, asked.session_key)
    result = Result(asked.id, asked.session_key, "answered", replies, 0)
    said = [Reply("closing", text, asked.address) for text in replies]
    await store.commit(Commit(message=asked, replies=said, result=result))


async def say(store, text, *replies, **fields):
    await store.accept(asked := message(text, **fields))
    await finish(store, asked, *replies)
    return asked


async def hits(store, words, reach=EVERYTHING, **more):
    while await store.search.index_batch({"webchat"}):
        pass
    return await store.search.find(SearchQuery(words=words, **more), reach)


async def texts(store, words, reach=EVERYTHING, **more):
    return [hit.entry.text for hit in await hits(store, words, reach, **more)]


async def test_words_are_found_in_english_and_chinese_in_any_of_their_forms(store):
    wanted = {
        "We painted the Café": ["painting", "CAFE", "ｃａｆé", "the"],
        "测试数据库在5544端口": ["数据库", "库", "端口是什么", "5544", "测试数据库的端口是多少？"],
        "run deploy_prod.sh\0now": ["deploy_prod.sh", "prod", "now"],
        "Привет 한국어 हिन्दी": ["привет", "한국어", "हिन्दी"],
    }
    for number, text in enumerate(wanted):
        await say(store, text, key=str(number))
    for text, queries in wanted.items():
        assert {query: await texts(store, query) for query in queries} == {
            q: [text] for q in queries
        }


async def test_answer_without_the_questions_words_is_found_and_rare_words_count_most(store):
    for number in range(30):
        await say(store, f"the weather on holiday {number}", key=f"other{number}")
    await say(store, "Which ferry for the holiday?", "The one at 9:40.")
    assert (await texts(store, "holiday ferry"))[:2] == [
        "Which ferry for the holiday?",
        "The one at 9:40.",
    ]


@given(st.text() | st.text("\"'*:&|!()<>-^{}\\%?,. aNDORT数\0\ud800\u0301"))
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
async def test_any_query_is_safe(store, query):
    assert await texts(store, query) == []


@given(st.text())
def test_query_has_a_term_of_its_own_text(text):
    terms, indexed = terms_of_query(text), terms_of_text(text)
    assert all(term.removesuffix("*").isalnum() for term in terms)
    assert bool(terms) == bool(indexed)
    assert not terms or any(each.startswith(terms[0].rstrip("*")) for each in indexed)


async def test_entry_waits_for_its_turns_end_and_follows_an_edit_or_a_deletion(store):
    await store.accept(piece := message("zeppelin one"))
    await store.accept(last := message("zeppelin two"))
    await claim(store, "key")
    await store.merge(last, [piece.id])
    assert await texts(store, "zeppelin") == []
    await finish(store, last)
    assert len(await texts(store, "zeppelin")) == 2
    edit = Revision(message_id=piece.id, sent_at=0, author="", before="", text="submarine")
    await store.revise(replace(piece, text="submarine"), edit)
    await store.revise(replace(last, text=""), replace(edit, message_id=last.id, text=None))
    assert await texts(store, "zeppelin") == [] and await texts(store, "submarine") == ["submarine"]


async def test_surroundings_and_scheduled_work_keep_to_their_audience(store):
    await say(store, "before", sender="bob")
    await say(store, "zeppelin")
    await say(store, "private prompt", "public news", background=Background(label="job"))
    (hit,) = await hits(store, "zeppelin", Reach(["person red:ann"]))
    assert hit.before is hit.after is None
    assert await texts(store, "prompt") == [] and await texts(store, "news", Reach([])) == []
    assert await texts(store, "news", Reach(["chat red:ann"])) == ["public news"]


@pytest.mark.parametrize("how", ["deletion", "retention"])
async def test_removed_words_are_left_in_no_table(store, how):
    await say(store, "kept words", key="kept")
    asked = await say(store, "qzeppelin", "qsubmarin")
    assert await texts(store, "qzeppelin")
    if how == "deletion":
        await store.erase("key", through=asked.id)
        assert await texts(store, "kept") and not await store.accept(asked)
    else:
        while await store.prune(time.time() + 1, time.time() + 1):
            await store.search.purge()
    listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    if isinstance(store, SqliteStore):
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    rows = [await store._list(f"SELECT * FROM {name}") for (name,) in await store._list(listing)]
    assert "zeppelin" not in str(rows) and "submarin" not in str(rows)


OLD = [
    # The conversation, the message's id, where it was answered, and the audiences of the two.
    ("agent:main:red:dm:ann", "red:c:1", "red:c", "person red:ann", None),
    (
        "agent:main:red:account:two:dm:ann:thread:7",
        "red@two:c:1",
        "red@two:c",
        "person red:ann",
        None,
    ),
    ("agent:main:dm:ann", "red:c:1", "red:c", "person red:ann", None),
    ("agent:main:webchat:dm:abc", "webchat:abc:1", "webchat:abc", "person token", None),
    ("agent:main:red:group:g", "red:g:1", "red:g", "chat red:g", None),
    ("agent:main:red:group:g:thread:7", "red:g:1", "red:g:thread:7", "chat red:g:thread:7", None),
    ("agent:main:main:main", "red:c:1", "red:c", "chat red:c", None),
    ("agent:main:red:dm:ann", "1", "api:x", "chat api:agent:main:red:dm:ann", "chat api:x"),
    ("cron:job", "cron:job:1", "red:g", "chat api:cron:job", "chat red:g"),
    ("terminal", "1", "api:terminal", "chat api:terminal", None),
]


async def test_entries_from_before_audiences_get_the_narrowest_that_fits(store):
    def add():
        insert = (
            "INSERT INTO transcript (session_key, position, role, text, time, message_id, kind,"
            " address) VALUES (?, ?, ?, 'old', 1, ?, ?, ?)"
        )
        for position, (key, id, to, _, _) in enumerate(OLD):
            store._db.execute(insert, (key, position, "user", id, None, None))
            store._db.execute(insert, (key, position, "system", id, "sent", "red:elsewhere"))
            store._db.execute(insert, (key, position, "assistant", id, "closing", to))

    await store._db.run(add)
    await texts(store, "old")
    given = await store._list("SELECT audience FROM search_entries ORDER BY seq")
    assert given == [(each,) for *_, asked, reply in OLD for each in (asked, reply or asked)]
