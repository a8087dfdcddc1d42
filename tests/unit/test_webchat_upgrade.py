"""Moving the web chat's stored messages into the transcripts, on both engines."""

import json
import sqlite3
from contextlib import closing

import pytest

from pi_gateway.core import Address
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.store import OutboxItem, migrations
from pi_gateway.gateway.store.records import dump
from pi_gateway.gateway.store.sqlite import open_sqlite

pytestmark = pytest.mark.anyio

TRIP, NEWS = "agent:main:webchat:dm:trip", "agent:main:webchat:dm:news"
LONG = "\n".join(f"line {n}" for n in range(5000))
WAITING = OutboxItem(Address("webchat", "trip"), "On its way")
PHOTO = {"id": "f1", "name": "map.png", "size": 3, "picture": True, "voice": False}
# The time, role, text, message, kind and the reason why it was not delivered.
TRANSCRIPT = [
    (5, "user", "Deleted from the page", "k0", None, None),
    (6, "assistant", "Boots.", "k0", "closing", None),
    (20, "user", "Pack?", "k2", None, None),
    (22, "system", "🔐 Run it?", "k2", "question", None),
    (24, "assistant", "Boots.\nMEDIA:map.png", "k2", "closing", None),
    (40, "user", "thanks", "k3", None, None),
    (41, "assistant", "[NO_REPLY]", "k3", "closing", "silent"),
    (50, "user", "All of it", "k4", None, None),
    (53, "assistant", LONG, "k4", "closing", None),
    (56, "user", "/stop", "k5", None, None),
    (57, "system", "On its way", "k5", "notice", None),
]
STORED = [
    (10, "person", "k1", "Since pruned", {}),
    (11, "agent", "r1", "Its answer", {"markdown": True}),
    (20, "person", "k2", "Pack?", {}),
    (22, "agent", "r2", "🔐 Run it?\n\n→ Yes", {}),
    (23, "agent", "r3", "Boots.", {}),
    (25, "agent", "r4", "", {"files": [PHOTO]}),
    (30, "agent", "r5", "From a job", {}),
    (40, "person", "k3", "thanks", {"silent": True}),
    (50, "person", "k4", "All of it", {}),
    (51, "agent", "r6", LONG[:30_000], {}),
    (54, "agent", "r7", LONG[30_000:], {}),
    (55, "agent", "r9", "line 7", {}),
]


def fill(db):
    def put(key, value):
        text = value if isinstance(value, str) else json.dumps(value)
        db.execute("INSERT INTO storage VALUES ('plugin:webchat', ?, ?)", (key, text))

    def entry(chat, time, role, key, text, more):
        id = f"{time * 10**6:017}.7"
        fields = {"id": id, "chat": chat, "role": role, "key": key, "text": text}
        put(f"entry:{chat}:{id}", fields | more)
        put(f"key:{chat}:{key}", json.dumps(id))

    for time, role, text, key, kind, suppressed in TRANSCRIPT:
        to = kind and "webchat:trip"
        db.execute(
            "INSERT INTO transcript (session_key, position, role, text, time, message_id, kind,"
            " address, suppressed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (TRIP, int(key[1]), role, text, time, f"webchat:trip:{key}", kind, to, suppressed),
        )
    db.execute("INSERT INTO summaries VALUES (?, 5, 57)", (TRIP,))
    db.execute("INSERT INTO outbox (key, body) VALUES (?, ?)", (WAITING.key, dump(WAITING)))
    put("chat:trip", {"id": "trip", "title": "Since pruned"})
    for each in STORED:
        entry("trip", *each)
    put("chat:news", {"id": "news", "title": "news"})
    entry("news", 60, "agent", "r8", "Morning", {})
    put("entry:news:damaged", "{")
    put("chat:empty", {"id": "empty"})
    put("file:trip:f1", PHOTO)


@pytest.fixture(params=["sqlite", "postgres"])
async def store(request, tmp_path, monkeypatch):
    """A store that had format 4, and has been opened by this version."""
    if request.param == "sqlite":
        with monkeypatch.context() as earlier, closing(sqlite3.connect(tmp_path / "db")) as db:
            earlier.setattr(migrations, "STEPS", migrations.STEPS[:4])
            migrations.migrate(db)
            with db:
                fill(db)
        opening = open_sqlite(tmp_path / "db")
    else:
        from pi_gateway.gateway.cluster import schema
        from pi_gateway.gateway.cluster.connection import connected
        from pi_gateway.gateway.cluster.store import open_postgres

        url = request.getfixturevalue("postgres").url
        with monkeypatch.context() as earlier:
            earlier.setattr(schema, "STEPS", schema.STEPS[:4])
            with connected(url, 1, schema.migrate) as db:
                await db.run(lambda: fill(db))
        opening = open_postgres(url, Home(tmp_path))
    async with opening as opened:
        yield opened


async def test_every_stored_message_is_in_the_transcript_once_and_in_its_place(store):
    entries = await store.transcripts.entries([TRIP], 100, 0, None)
    assert [(each.role, each.text) for each in entries] == [
        ("user", "Deleted from the page"),
        ("assistant", "Boots."),
        ("user", "Since pruned"),
        ("assistant", "Its answer"),
        ("user", "Pack?"),
        ("system", "🔐 Run it?\n\n→ Yes"),
        ("assistant", "Boots."),
        ("file", ""),
        ("assistant", "From a job"),
        ("user", "thanks"),
        ("user", "All of it"),
        ("assistant", LONG),
        ("assistant", "line 7"),
        ("user", ""),
        ("system", "On its way"),
    ]
    assert entries[7].shown["files"] == [PHOTO] and entries[9].shown["silent"]
    assert entries[1].shown is None and entries[-1].key == WAITING.channel_key
    assert (await store.transcript(TRIP, 100))[6].text == "Boots.\nMEDIA:map.png"

    listed = await store.transcripts.listings(10, None, "webchat", None)
    assert [(each.key, each.title, each.unread) for each in listed] == [
        (NEWS, "news", 0),
        (TRIP, "Since pruned", 0),
    ]
    assert await store.transcripts.keys_of(Address("webchat", "news")) == [NEWS]
    assert list(await store.scan("plugin:webchat")) == ["file:trip:f1"]
    assert await store.remove("plugin:webchat", "entry:news:damaged")
