"""SQL that tells which daemons are alive. Each holds an advisory lock on its own number."""

from .connection import DEAD_AFTER_SECONDS

# The first halves of advisory locks' keys.
CONVERSATION_LOCKS, NAMED_LOCKS, NODE_LOCKS, SCHEMA_LOCK = 52134, 52135, 52136, 52137

LIVING = (
    f"SELECT objid::integer FROM pg_locks WHERE locktype = 'advisory' AND classid = {NODE_LOCKS}"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
# Just after the database has started, nobody has had the time to show that they are alive.
SETTLED = f"pg_postmaster_start_time() < now() - interval '{DEAD_AFTER_SECONDS} s'"


def is_dead(column: str) -> str:
    """Return a condition that holds if a column has the number of a dead daemon, or 0."""
    return f"({column} = 0 OR ({SETTLED} AND {column} NOT IN ({LIVING})))"
