"""The SQLite schema. A released step is never edited: append another."""

import sqlite3

from ..base.errors import GatewayError
from .upgrades import to_format_2
from .webchat_upgrade import to_format_5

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
    """
    ALTER TABLE messages ADD COLUMN change TEXT;
    ALTER TABLE messages ADD COLUMN time REAL;
    UPDATE messages SET time = CASE WHEN json_valid(body)
        THEN coalesce(json_extract(body, '$.received_at'), 0) ELSE 0 END
        WHERE NOT EXISTS (SELECT 1 FROM transcript t
            WHERE t.session_key = messages.session_key AND t.position = messages.seq);

    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        conversation TEXT NOT NULL,
        file TEXT NOT NULL,
        title TEXT NOT NULL DEFAULT '',
        project TEXT NOT NULL DEFAULT '',
        parent TEXT,
        created REAL NOT NULL DEFAULT 0,
        is_current INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX sessions_by_conversation ON sessions (conversation, is_current);

    CREATE TABLE summaries (
        key TEXT PRIMARY KEY,
        messages INTEGER NOT NULL,
        last_active REAL NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX summaries_by_time ON summaries (last_active);
    INSERT INTO summaries SELECT session_key, count(CASE WHEN role = 'user' THEN 1 END), max(time)
        FROM transcript GROUP BY session_key;
    """,
    """
    ALTER TABLE messages ADD COLUMN piece TEXT;
    ALTER TABLE messages ADD COLUMN revision TEXT;
    CREATE INDEX messages_merged ON messages (merged_into) WHERE merged_into IS NOT NULL;
    CREATE INDEX messages_revised ON messages (session_key) WHERE revision IS NOT NULL;

    CREATE TABLE sent (id TEXT PRIMARY KEY, agent TEXT NOT NULL, time REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX sent_by_time ON sent (time);
    """,
    """
    ALTER TABLE transcript ADD COLUMN audience TEXT;
    ALTER TABLE transcript ADD COLUMN author TEXT;
    ALTER TABLE transcript ADD COLUMN session TEXT;
    ALTER TABLE transcript ADD COLUMN index_done INTEGER;
    CREATE INDEX transcript_unindexed ON transcript (seq) WHERE index_done IS NULL;

    CREATE TABLE search_entries (
        seq INTEGER PRIMARY KEY,
        audience TEXT NOT NULL,
        session_key TEXT NOT NULL,
        position INTEGER NOT NULL,
        time REAL NOT NULL,
        session TEXT,
        length INTEGER NOT NULL
    );
    CREATE INDEX search_order ON search_entries (session_key, position, seq, audience);
    CREATE INDEX search_by_session ON search_entries (session, position, seq);
    CREATE INDEX search_by_audience ON search_entries (audience, time);
    CREATE VIRTUAL TABLE search_terms
        USING fts5(terms, tokenize = 'porter ascii', detail = none, columnsize = 0);
    CREATE TRIGGER transcript_deleted AFTER DELETE ON transcript
        BEGIN DELETE FROM search_entries WHERE seq = old.seq; END;
    CREATE TRIGGER search_entry_deleted AFTER DELETE ON search_entries
        BEGIN DELETE FROM search_terms WHERE rowid = old.seq; END;
    """,
    """
    ALTER TABLE transcript ADD COLUMN delivery TEXT;
    ALTER TABLE transcript ADD COLUMN details TEXT;
    ALTER TABLE transcript ADD COLUMN shown TEXT;
    ALTER TABLE transcript ADD COLUMN history_start INTEGER;
    CREATE INDEX transcript_in_time ON transcript (session_key, seq);
    CREATE INDEX transcript_by_delivery ON transcript (delivery) WHERE delivery IS NOT NULL;

    ALTER TABLE summaries ADD COLUMN chat TEXT NOT NULL DEFAULT '';
    ALTER TABLE summaries ADD COLUMN name TEXT NOT NULL DEFAULT '';
    ALTER TABLE summaries ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE summaries ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE summaries ADD COLUMN question INTEGER;
    CREATE INDEX summaries_by_chat ON summaries (chat);
    CREATE INDEX summaries_as_listed ON summaries (pinned, last_active, key);
    """,
)


def migrate(db: sqlite3.Connection) -> None:
    """Bring a database up to date, one whole step at a time. Raises GatewayError if it is newer."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(STEPS):
        raise GatewayError(
            f"the store has format {version} and this pi-gateway reads up to {len(STEPS)}; "
            "upgrade pi-gateway"
        )
    for number, step in enumerate(STEPS[version:], start=version + 1):
        with db:
            db.executescript(f"BEGIN IMMEDIATE; {step}")
            if number == 2:
                to_format_2(db)
            elif number == 5:
                to_format_5(db)
            db.execute(f"PRAGMA user_version = {number}")
