"""The PostgreSQL schema. A released step is never edited: append another."""

from procrastinate.schema import SchemaManager

from ..base.errors import GatewayError
from ..store.sql import UNFINISHED
from ..store.upgrades import to_format_2
from ..store.webchat_upgrade import to_format_5
from .connection import Connection
from .jobs import defer
from .liveness import LIVING, SCHEMA_LOCK

OLDEST_SERVER = 14

STEPS = (
    """
    CREATE TABLE messages (
        seq BIGSERIAL PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        session_key TEXT NOT NULL,
        body TEXT NOT NULL,
        progress TEXT NOT NULL DEFAULT '{}',
        result TEXT,
        merged_into TEXT,
        runner INTEGER, -- The node that runs it at once. NULL: it waits in its conversation's line.
        stopping TEXT
    );
    CREATE INDEX ON messages (session_key, seq) WHERE result IS NULL AND merged_into IS NULL;

    CREATE TABLE conversations (key TEXT PRIMARY KEY, body TEXT NOT NULL);

    CREATE TABLE claims (key TEXT PRIMARY KEY, node INTEGER NOT NULL, attempt BIGSERIAL);

    CREATE TABLE histories (
        seq BIGSERIAL PRIMARY KEY,
        name TEXT COLLATE "C" NOT NULL,
        start BIGINT NOT NULL,
        data BYTEA NOT NULL,
        saved TIMESTAMPTZ NOT NULL DEFAULT now(),
        UNIQUE (name, start)
    );

    CREATE TABLE commits (id BYTEA PRIMARY KEY, made TIMESTAMPTZ NOT NULL DEFAULT now());

    CREATE TABLE transcript (
        seq BIGSERIAL PRIMARY KEY,
        session_key TEXT NOT NULL,
        position BIGINT NOT NULL,
        role TEXT NOT NULL,
        text TEXT NOT NULL,
        time DOUBLE PRECISION NOT NULL,
        message_id TEXT,
        kind TEXT,
        address TEXT,
        suppressed TEXT
    );
    CREATE INDEX ON transcript (session_key, position, seq);

    CREATE TABLE outbox (
        seq BIGSERIAL PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,
        body TEXT NOT NULL,
        sent BIGINT NOT NULL DEFAULT 0,
        error TEXT,
        chat TEXT,
        node INTEGER NOT NULL DEFAULT current_setting('gateway.node')::integer
    );
    CREATE INDEX ON outbox (chat, seq);

    CREATE TABLE usage (
        session_key TEXT NOT NULL,
        day TEXT COLLATE "C" NOT NULL,
        agent TEXT NOT NULL,
        model TEXT NOT NULL,
        input BIGINT NOT NULL,
        output BIGINT NOT NULL,
        cached BIGINT NOT NULL,
        cost DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (session_key, day, agent, model)
    );
    CREATE INDEX ON usage (day);

    CREATE TABLE storage (
        space TEXT NOT NULL,
        key TEXT COLLATE "C" NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (space, key)
    );

    CREATE TABLE files (
        space TEXT NOT NULL,
        key TEXT NOT NULL,
        data BYTEA NOT NULL,
        PRIMARY KEY (space, key)
    );
    """,
    """
    ALTER TABLE messages ADD COLUMN change TEXT;
    ALTER TABLE messages ADD COLUMN time DOUBLE PRECISION;
    UPDATE messages
        SET time = coalesce(substring(body FROM '"received_at":([0-9]+)[.0-9]*}$')::bigint, 0)
        WHERE NOT EXISTS (SELECT 1 FROM transcript t
            WHERE t.session_key = messages.session_key AND t.position = messages.seq);

    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        conversation TEXT NOT NULL,
        file TEXT NOT NULL,
        title TEXT NOT NULL DEFAULT '',
        project TEXT NOT NULL DEFAULT '',
        parent TEXT,
        created DOUBLE PRECISION NOT NULL DEFAULT 0,
        is_current INTEGER NOT NULL
    );
    CREATE INDEX ON sessions (conversation, is_current);

    CREATE TABLE summaries (
        key TEXT PRIMARY KEY,
        messages BIGINT NOT NULL,
        last_active DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX ON summaries (last_active);
    INSERT INTO summaries SELECT session_key, count(CASE WHEN role = 'user' THEN 1 END), max(time)
        FROM transcript GROUP BY session_key;
    """,
    """
    ALTER TABLE messages ADD COLUMN piece TEXT;
    ALTER TABLE messages ADD COLUMN revision TEXT;
    CREATE INDEX messages_merged ON messages (merged_into) WHERE merged_into IS NOT NULL;
    CREATE INDEX messages_revised ON messages (session_key) WHERE revision IS NOT NULL;

    CREATE TABLE sent (id TEXT PRIMARY KEY, agent TEXT NOT NULL, time DOUBLE PRECISION NOT NULL);
    CREATE INDEX sent_by_time ON sent (time);
    """,
    """
    ALTER TABLE transcript ADD COLUMN audience TEXT;
    ALTER TABLE transcript ADD COLUMN author TEXT;
    ALTER TABLE transcript ADD COLUMN session TEXT;
    ALTER TABLE transcript ADD COLUMN index_done INTEGER;
    CREATE INDEX transcript_unindexed ON transcript (seq) WHERE index_done IS NULL;

    CREATE TABLE search_entries (
        seq BIGINT PRIMARY KEY REFERENCES transcript ON DELETE CASCADE,
        audience TEXT NOT NULL,
        session_key TEXT NOT NULL,
        position BIGINT NOT NULL,
        time DOUBLE PRECISION NOT NULL,
        session TEXT,
        length INTEGER NOT NULL,
        terms TSVECTOR NOT NULL
    );
    CREATE INDEX search_order ON search_entries (session_key, position, seq, audience);
    CREATE INDEX search_by_session ON search_entries (session, position, seq);
    CREATE INDEX search_by_audience ON search_entries (audience, time);
    CREATE INDEX search_terms ON search_entries USING gin (terms)
        WITH (gin_pending_list_limit = 512);
    """,
    """
    ALTER TABLE transcript ADD COLUMN delivery TEXT;
    ALTER TABLE transcript ADD COLUMN details TEXT;
    ALTER TABLE transcript ADD COLUMN shown TEXT;
    ALTER TABLE transcript ADD COLUMN history_start BIGINT;
    CREATE INDEX transcript_in_time ON transcript (session_key, seq);
    CREATE INDEX transcript_by_delivery ON transcript (delivery) WHERE delivery IS NOT NULL;

    ALTER TABLE summaries ADD COLUMN chat TEXT NOT NULL DEFAULT '';
    ALTER TABLE summaries ADD COLUMN name TEXT NOT NULL DEFAULT '';
    ALTER TABLE summaries ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE summaries ADD COLUMN unread BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE summaries ADD COLUMN question BIGINT;
    CREATE INDEX summaries_by_chat ON summaries (chat);
    CREATE INDEX summaries_as_listed ON summaries (pinned, last_active, key);
    """,
)


def format_of(db: Connection) -> int | None:
    """Return the store's format, or None for a new database. Raises GatewayError if unusable."""
    (encoding,) = db.execute("SHOW server_encoding").fetchone()
    if db.raw.info.server_version < OLDEST_SERVER * 10_000 or encoding != "UTF8":
        raise GatewayError(
            f"the store needs PostgreSQL {OLDEST_SERVER} or later, and a UTF8 database"
        )
    if db.execute("SELECT to_regclass('gateway_format')").fetchone() == (None,):
        _check_no_store_elsewhere(db)
        return None
    version: int = db.execute("SELECT version FROM gateway_format").fetchone()[0]
    if version > len(STEPS):
        raise GatewayError(
            f"the store has format {version} and this pi-gateway reads up to {len(STEPS)}; "
            "upgrade pi-gateway"
        )
    return version


def _check_no_store_elsewhere(db: Connection) -> None:
    """Refuse to start an empty store beside the real one, whose locks it would also share."""
    query = "SELECT schemaname FROM pg_tables WHERE tablename = 'gateway_format'"
    if found := db.execute(query).fetchone():
        raise GatewayError(
            f"the store's tables are in the schema {found[0]}, which is not on the search_path; "
            "add it to the search_path in store.url's options or PGOPTIONS, or remove that setting"
        )


def migrate(db: Connection) -> None:
    """Bring a database up to date, within the caller's transaction. Raises GatewayError."""
    db.execute("SELECT pg_advisory_xact_lock(?, 0)", (SCHEMA_LOCK,))  # Daemons may start together.
    if (version := format_of(db)) is None:
        db.execute("CREATE TABLE gateway_format AS SELECT 0 AS version")
        # Only a new store gets this. A later Procrastinate needs its migrations added as a step.
        db.raw.execute(SchemaManager.get_schema())
        version = 0
    elif version < len(STEPS) and db.execute(LIVING).rowcount:
        raise GatewayError(
            "the store has to be upgraded, but a daemon of an older version is still using it; "
            "stop all the daemons, then start them with this version"
        )
    for number, step in enumerate(STEPS[version:], start=version + 1):
        db.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        db.execute(step)
        if number == 2:
            to_format_2(db)
            queue_unfinished(db)
        elif number == 5:
            to_format_5(db)
        db.execute("UPDATE gateway_format SET version = ?", (number,))


def queue_unfinished(db: Connection) -> None:
    """Queue a job for every conversation that has unfinished messages."""
    query = f"SELECT DISTINCT session_key FROM messages WHERE {UNFINISHED}"
    for (key,) in db.execute(query).fetchall():
        defer(db, key)
