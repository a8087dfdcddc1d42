"""A damaged row or page costs only what it held, and ``doctor`` names it."""

import signal
import sqlite3
import threading
from contextlib import closing
from unittest.mock import patch

import pytest
from support import asked

from pi_gateway.gateway.operations import doctor
from pi_gateway.gateway.testing import Say


def change(gateway, sql, *parameters):
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db, db:
        return db.execute(sql, parameters).fetchall()


def damage(gateway, table, where, old, new):
    """Replace bytes in a row's body, so that it may not even be UTF-8."""
    ((body,),) = change(gateway, f"SELECT CAST(body AS BLOB) FROM {table} WHERE {where}")
    assert old in body
    update = f"UPDATE {table} SET body = CAST(? AS TEXT) WHERE {where}"
    change(gateway, update, body.replace(old, new, 1))


def doctor_without_pi(gateway):
    """Run ``doctor`` without its trial of pi, which is slow and has a store of its own."""
    with patch.object(doctor, "run_probes", return_value=[]):
        return gateway.cli_in_process("doctor", "--offline")


@pytest.mark.fast
@pytest.mark.parametrize(
    ("old", "new"),
    [(b"{", b"z"), (b'":', b'"\xba'), (b'"ann"', b'"bob"')],
    ids=["not JSON", "not UTF-8", "another conversation's key"],
)
def test_damaged_conversation_fails_once_and_then_carries_on(gateway, model, old, new):
    gateway.start().chat("forgotten", "ann")
    gateway.chat("/new", "ann")
    for key in ("ann", "bob"):
        gateway.chat(f"I am {key}", key)
    gateway.stop()
    damage(gateway, "conversations", "key = 'ann'", old, new)
    report = doctor_without_pi(gateway)
    assert report.returncode == 1 and "the conversation 'ann' is damaged" in report.stdout
    assert "restore a backup" in report.stdout
    assert gateway.cli("backup", str(gateway.folder / "backup.tar.gz")).returncode == 0

    assert gateway.start().chat("/status", "ann")["outcome"] == "answered"
    assert "settings were damaged" in gateway.chat("lost", "ann")["error"]
    for key in ("ann", "bob"):
        gateway.chat("again", key)
        assert model.requests[-1].said == [f"I am {key}", "again"]
    assert "'ann' was damaged" in doctor_without_pi(gateway).stdout


@pytest.mark.fast
def test_unknown_language_in_a_stored_conversation_is_only_forgotten(gateway, model):
    gateway.start().chat("one")
    gateway.stop()
    damage(gateway, "conversations", "true", b'"en"', b'"zh-CN"')
    assert gateway.start().chat("two")["outcome"] == "answered"
    assert model.requests[-1].said == ["one", "two"]


def test_damaged_message_reply_and_value_do_not_keep_the_others_from_running(gateway, model):
    model.expect(Say(until=threading.Event()))
    gateway.start().chat("/mode developer")
    ids = [gateway.submit(text, id=text) for text in ("one", "two")]
    asked(model)
    gateway.stop(signal.SIGKILL)
    damage(gateway, "messages", "id = 'one'", b"{", b"z")
    change(gateway, "INSERT INTO outbox (key, body) VALUES ('0123abcd', '{\"to\": ')")
    change(gateway, "UPDATE storage SET value = 'z' WHERE space = 'plugin:formatting'")
    report = gateway.cli("doctor", "--offline").stdout
    assert all(each in report for each in ("message 'one'", "reply 0123abcd", "plugin:formatting"))
    gateway.start()
    assert [gateway.result(id)["outcome"] for id in ids] == ["failed", "answered"]
    assert [each["id"] for each in gateway.status()["outbox"]["failed"]] == ["0123abcd"]
    assert gateway.http.post("/api/outbox/drop", json={}).json()["count"] == 1


def test_damaged_page_fails_a_turn_instead_of_keeping_it_waiting(gateway):
    gateway.start().chat("one")
    gateway.stop()
    ((page,),) = change(gateway, "SELECT rootpage FROM sqlite_master WHERE name = 'conversations'")
    ((size,),) = change(gateway, "PRAGMA page_size")
    with (gateway.home / "store/gateway.db").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * 16)
    report = gateway.cli("doctor", "--offline")
    assert report.returncode == 1 and "`pi-gateway restore`" in report.stdout
    gateway.start()
    for text in ("two", "three"):
        assert "pi-gateway doctor" in gateway.chat(text)["error"]
    assert gateway.stop() == 0


@pytest.mark.fast
def test_doctor_names_a_damaged_session(gateway):
    gateway.start()
    for key in ("ann", "bob", "cy"):
        gateway.chat("hello", key)
    gateway.stop()
    change(gateway, "UPDATE sessions SET file = file || 'x' WHERE conversation = 'ann'")
    change(gateway, "UPDATE sessions SET is_current = 0 WHERE conversation = 'bob'")
    ((id,),) = change(gateway, "SELECT id FROM sessions WHERE conversation = 'ann'")
    report = doctor_without_pi(gateway).stdout
    assert f"the session '{id}' is damaged" in report and report.count("is damaged") == 2
    assert "the current session of 'bob' is damaged" in report
