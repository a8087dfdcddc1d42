"""Procrastinate's tables are made once, so its upgrade must not pass unnoticed."""

from pathlib import Path

from procrastinate.schema import SchemaManager

NEWEST_IN_EVERY_STORE = "03.04.00_50_post_add_retry_failed_job_procedure.sql"


def test_procrastinate_has_no_migration_that_existing_stores_lack():
    shipped = [file.name for file in Path(SchemaManager.get_migrations_path()).glob("*.sql")]
    assert max(shipped) == NEWEST_IN_EVERY_STORE, (
        "append a step to gateway/cluster/schema.py that applies the newer ones to existing stores"
    )
