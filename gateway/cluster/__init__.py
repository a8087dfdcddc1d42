"""Several daemons as one gateway, on PostgreSQL. On SQLite none of this is imported."""
