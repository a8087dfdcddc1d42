"""The PostgreSQL schema. A released step is never edited: append another."""

from procrastinate.schema import SchemaManager

from ..base.errors import GatewayError
from .connection import Connection

# The first halves of advisory locks' keys.
CONVERSATION_LOCKS, NAMED_LOCKS, NODE_LOCKS, SCHEMA_LOCK = 52134, 52135, 52136, 52137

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
)


def format_of(db: Connection) -> int | None:
    """None for a database that no daemon has used. Raises GatewayError if we cannot use it."""
    (encoding,) = db.execute("SHOW server_encoding").fetchone()
    if db.raw.info.server_version < OLDEST_SERVER * 10_000 or encoding != "UTF8":
        raise GatewayError(
            f"the store needs PostgreSQL {OLDEST_SERVER} or later, and a UTF8 database"
        )
    if db.execute("SELECT to_regclass('gateway_format')").fetchone() == (None,):
        return None
    version: int = db.execute("SELECT version FROM gateway_format").fetchone()[0]
    if version > len(STEPS):
        raise GatewayError(
            f"the store has format {version} and this pi-gateway reads up to {len(STEPS)}; "
            "upgrade pi-gateway"
        )
    return version


def migrate(db: Connection) -> None:
    """Inside a transaction. Daemons that start together take turns."""
    db.execute("SELECT pg_advisory_xact_lock(?, 0)", (SCHEMA_LOCK,))
    if (version := format_of(db)) is None:
        db.execute("CREATE TABLE gateway_format AS SELECT 0 AS version")
        db.raw.execute(SchemaManager.get_schema())
    for step in STEPS[version:]:
        db.execute(step)
        db.execute("UPDATE gateway_format SET version = version + 1")
