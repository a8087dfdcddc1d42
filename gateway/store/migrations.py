"""The SQLite schema. A released step is never edited: append another."""

import sqlite3

from ..base.errors import GatewayError

STEPS = (
    """
    CREATE TABLE messages (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_key TEXT NOT NULL,
        body TEXT NOT NULL,
        progress TEXT NOT NULL DEFAULT '{}',
        result TEXT,
        merged_into TEXT
    );
    CREATE INDEX messages_pending ON messages (seq) WHERE result IS NULL AND merged_into IS NULL;

    CREATE TABLE conversations (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE transcript (
        seq INTEGER PRIMARY KEY,
        session_key TEXT NOT NULL,
        position INTEGER NOT NULL,
        role TEXT NOT NULL,
        text TEXT NOT NULL,
        time REAL NOT NULL,
        message_id TEXT,
        kind TEXT,
        address TEXT,
        suppressed TEXT
    );
    CREATE INDEX transcript_order ON transcript (session_key, position, seq);

    CREATE TABLE outbox (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        body TEXT NOT NULL,
        sent INTEGER NOT NULL DEFAULT 0,
        error TEXT
    );

    CREATE TABLE usage (
        session_key TEXT NOT NULL,
        day TEXT NOT NULL,
        agent TEXT NOT NULL,
        model TEXT NOT NULL,
        input INTEGER NOT NULL,
        output INTEGER NOT NULL,
        cached INTEGER NOT NULL,
        cost REAL NOT NULL,
        PRIMARY KEY (session_key, day, agent, model)
    ) WITHOUT ROWID;
    CREATE INDEX usage_by_day ON usage (day);

    CREATE TABLE storage (
        space TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (space, key)
    ) WITHOUT ROWID;

    CREATE TABLE files (
        space TEXT NOT NULL,
        key TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (space, key)
    );
    """,
)


def migrate(db: sqlite3.Connection) -> None:
    """Bring a database up to date, one whole step at a time."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(STEPS):
        raise GatewayError(
            f"the store has format {version} and this pi-gateway reads up to {len(STEPS)}; "
            "upgrade pi-gateway"
        )
    for number, step in enumerate(STEPS[version:], start=version + 1):
        db.executescript(f"BEGIN; {step} PRAGMA user_version = {number}; COMMIT;")
