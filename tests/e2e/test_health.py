"""/health follows the store by itself, with no message to find it out."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from pi_gateway.gateway.store import health
from pi_gateway.gateway.testing import eventually


def answers(gateway, status):
    eventually(lambda: gateway.http.get("/health").status_code == status)


@pytest.mark.fast
def test_health_is_503_while_the_store_cannot_be_written(gateway, monkeypatch):
    monkeypatch.setattr(health, "_VALID_SECONDS", 0)
    answers(gateway.start(), 200)
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON files BEGIN SELECT raise(FAIL, 'x'); END")
        assert gateway.http.get("/health").json() == {"status": "unavailable"}
        db.execute("DROP TRIGGER full")
        answers(gateway, 200)
        assert not db.execute("SELECT * FROM files").fetchall()
        with monkeypatch.context() as patch:
            patch.setattr(health, "_PATIENCE_SECONDS", 0.05)
            db.execute("BEGIN IMMEDIATE")
            answers(gateway, 503)
    answers(gateway, 200)
    shutil.rmtree(gateway.home / "store")
    answers(gateway, 503)


def test_health_follows_a_shared_store_too(node, postgres):
    answers(gateway := node(), 200)
    with postgres.read_only():
        answers(gateway, 503)
    answers(gateway, 200)
