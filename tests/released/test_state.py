"""What 0.1.0 stored opens with today's code and carries on. make_state.py tells what is in it.

The tests of one stored form share a daemon. Each changes only conversations that no other one
looks at, so they can run alone or in any order.
"""

import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from forking import ForkedGateway
from platforms.telegram import Telegram

from pi_gateway.gateway.testing import ScriptedModel, eventually
from pi_gateway.gateway.testing.conformance import connect, settle

RELEASED = Path(__file__).parent / "0.1.0"
OWNER, PAIRED, WAITING = "1001", "2002", "3003"


def renew_pairing_code(execute):
    """A code lasts an hour by the real clock. This edits 0.1.0's format, before it is opened."""
    ((value,),) = execute("SELECT value FROM storage WHERE space = 'pairing:pending'")
    renewed = re.sub(r'(?<="asked_at": )[\d.]+', str(time.time()), value)
    execute(f"UPDATE storage SET value = '{renewed}' WHERE space = 'pairing:pending'")


def renew_pairing_code_in_folder(home):
    """Copies the files while they are open, since closing would merge the write-ahead log."""
    store, kept = home / "store", home / "unmerged"
    with closing(sqlite3.connect(store / "gateway.db", isolation_level=None)) as db:
        renew_pairing_code(lambda sql: db.execute(sql).fetchall())
        shutil.copytree(store, kept, ignore=shutil.ignore_patterns("*-shm"))
    shutil.rmtree(store)
    kept.rename(store)


def run(gateway, *arguments):
    done = gateway.cli(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_sqlite_folder(gateway, postgres):
    shutil.copytree(RELEASED / "sqlite", gateway.home, dirs_exist_ok=True)
    renew_pairing_code_in_folder(gateway.home)


def from_backup(gateway, postgres):
    run(gateway, "restore", shutil.copy(RELEASED / "backup.tar.gz", gateway.folder))
    assert (gateway.workspace / "receipt.txt").read_text() == "paid\n"
    renew_pairing_code_in_folder(gateway.home)


def from_postgres_dump(gateway, postgres):
    postgres.execute((RELEASED / "postgres.sql").read_text())
    renew_pairing_code(postgres.execute)
    # The killed daemon's last sign of life must lie in the past, whatever this machine's date.
    postgres.execute("UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 hour'")
    gateway.configure({"store": {"url": postgres.url}})


def from_copy_store(gateway, postgres):
    from_sqlite_folder(gateway, postgres)
    gateway.configure({"store": {"url": postgres.url}})
    run(gateway, "copy-store")
    shutil.rmtree(gateway.home)  # Whatever the daemon knows, it has from the database.


FORMS = {
    "sqlite": from_sqlite_folder,
    "backup": from_backup,
    "postgres": from_postgres_dump,
    "copy-store": from_copy_store,
}


class Upgraded:
    """Today's daemon on a copy of the released state, with the work that was open finished."""

    def __init__(self, gateway, telegram, postgres):
        self.gateway, self.telegram, self.postgres = gateway, telegram, postgres
        gateway.set_time("2026-01-01T10:00:00Z")  # An hour after the job's last run.
        # Finished messages would be cleared out once the stored state is 30 days old.
        connect(gateway, telegram, {"cron": {}, "retention": {"inboxDays": None}})
        for id in ("running", "queued", "tool"):
            gateway.result(id)
        settle(gateway)
        self.first_listing = gateway.http.get("/api/sessions").json()
        self.first_requests = [request.said for request in gateway.model.requests]

    def seen_with(self, text, key):
        """Say something, and return all that the model then saw the person say."""
        assert self.gateway.chat(text, key)["reply"] == f"echo: {text}"
        return self.gateway.model.requests[-1].said

    def histories(self):
        """All of pi's histories, in files and in any binary column of PostgreSQL."""
        pieces = [path.read_bytes() for path in self.gateway.home.rglob("*.jsonl")]
        columns = (
            "SELECT table_name, column_name FROM information_schema.columns"
            " WHERE table_schema = 'public' AND data_type = 'bytea'"
        )
        for table, column in self.postgres.execute(columns) if self.postgres else ():
            rows = self.postgres.execute(f'SELECT "{column}" FROM "{table}"')
            pieces += [data for (data,) in rows if data]
        return b"".join(pieces).decode(errors="replace")


@pytest.fixture(
    scope="module",
    params=[pytest.param(form, marks=pytest.mark.xdist_group(form)) for form in FORMS],
)
def upgraded(request, tmp_path_factory, pi_command):
    postgres = None
    if request.param in ("postgres", "copy-store"):
        postgres = request.getfixturevalue("postgres_server")
        postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with (
        ScriptedModel() as model,
        Telegram() as telegram,
        closing(ForkedGateway(tmp_path_factory.mktemp(request.param), model)) as gateway,
    ):
        FORMS[request.param](gateway, postgres)
        try:
            opened = Upgraded(gateway, telegram, postgres)
        finally:
            print(gateway.log)
        yield opened


@pytest.fixture
def gateway(upgraded):
    yield upgraded.gateway
    print(upgraded.gateway.log)


def test_running_and_queued_messages_are_answered_once_with_their_history(upgraded, gateway):
    assert gateway.result("running")["messages"] == ["echo: running"]
    assert gateway.result("queued")["messages"] == ["echo: queued"]
    assert upgraded.first_requests == [
        ["before the crash", "running"],
        ["before the crash", "running", "queued"],
    ]


def test_turn_that_had_started_a_tool_waits_for_retry(gateway):
    assert gateway.result("tool")["outcome"] == "interrupted"
    assert "> pay the bill" in gateway.chat("/retry", "tool")["reply"]


def test_retry_runs_the_failed_turn_again_without_its_first_attempt(gateway):
    assert gateway.result("failed")["outcome"] == "failed"
    assert gateway.chat("/retry", "failed")["reply"] == "echo: try this"
    assert gateway.model.requests[-1].said == ["before the failure", "try this"]
    assert "nothing to retry" in gateway.chat("/retry", "failed")["reply"]


def test_model_sees_the_current_session_only_and_new_starts_clean(upgraded, gateway):
    key = "renewed/好"
    assert upgraded.seen_with("next", key) == ["third 好", "last", "next"]
    assert gateway.model.requests[-1].texts("assistant") == ["echo: third 好", "echo: last"]
    assert gateway.http.get(f"/api/sessions/{key}").json()["thinkingLevel"] == "off"
    gateway.chat("/new", key)
    assert upgraded.seen_with("afresh", key) == ["afresh"]
    assert upgraded.seen_with("and on", key) == ["afresh", "and on"]
    said = [entry["text"] for entry in gateway.transcript(key) if entry["role"] == "user"]
    assert said[:5] == ["first", "/new", "second", "/new", "third 好"]


def test_session_that_had_no_turn_yet_starts_clean(upgraded, gateway):
    assert upgraded.seen_with("hello", "just-renewed") == ["hello"]


def test_deleted_conversation_stays_deleted_and_its_key_can_be_used_again(upgraded, gateway):
    assert gateway.http.get("/api/sessions/deleted").status_code == 404
    assert gateway.transcript("deleted") == []
    assert "erased one" not in upgraded.histories()
    assert upgraded.seen_with("anew", "deleted") == ["anew"]


def test_delete_removes_the_history_of_every_earlier_session_too(upgraded, gateway):
    secrets = ["secret one", "secret two", "secret three"]
    assert [each for each in secrets if each in upgraded.histories()] == secrets
    assert gateway.http.delete("/api/sessions/private").json()["ok"]
    left = upgraded.histories()
    assert [each for each in secrets if each in left] == []
    assert "before the crash" in left
    assert gateway.transcript("private") == []
    assert upgraded.seen_with("again", "private") == ["again"]


def test_conversations_are_listed_with_their_counts(upgraded, gateway):
    assert sorted((it["sessionKey"], it["messageCount"]) for it in upgraded.first_listing) == [
        ("agent:main:telegram:dm:1001", 1),
        ("agent:main:telegram:dm:2002", 1),
        ("agent:main:webchat:dm:trip", 1),
        ("cron:plants", 1),
        ("failed", 4),
        ("just-renewed", 2),
        ("private", 5),
        ("renewed/好", 7),
        ("tool", 1),
        ("unfinished", 5),
    ]


def test_undelivered_reply_arrives_once(upgraded, gateway):
    assert sum(text.endswith("are you there?") for text in upgraded.telegram.texts(OWNER)) == 1


def test_paired_person_is_admitted_and_remembered(upgraded, gateway):
    upgraded.telegram.say("still in", sender=PAIRED)
    upgraded.telegram.wait_for("echo: still in", PAIRED)
    assert gateway.model.requests[-1].said == ["I am in", "still in"]


def test_waiting_person_can_be_approved_with_the_code_they_were_given(upgraded, gateway):
    listed = run(gateway, "pairing", "list")
    (code,) = re.findall(rf"waiting +telegram:{WAITING} .*code (\w+)", listed)
    run(gateway, "pairing", "approve", code, "--no-owner")
    upgraded.telegram.say("at last", sender=WAITING)
    assert upgraded.telegram.wait_for("at last", WAITING).text == "echo: at last"


def test_job_is_listed_and_fires_at_its_next_time(upgraded, gateway):
    def runs():
        return gateway.http.get("/api/cron/jobs/plants/runs").json()["runs"]

    (job,) = gateway.http.get("/api/cron/jobs").json()["jobs"]
    assert (job["id"], job["nextRun"], len(runs())) == ("plants", "Fri 2026-01-02 09:00 UTC", 1)
    gateway.set_time("2026-01-02T09:00:00Z")
    eventually(lambda: "echo: [CRON:plants] water the plants" in upgraded.telegram.texts(OWNER))
    assert len(runs()) == 2
    assert gateway.model.requests[-1].said == ["[CRON:plants] water the plants"] * 2


def test_web_chat_is_readable_with_its_file_and_carries_on(gateway):
    chat = "/api/webchat/chats/trip"

    def texts():
        return [each["text"] for each in gateway.http.get(f"{chat}/entries").json()["entries"]]

    assert texts() == ["What shall I pack?", "Take the **boots**."]
    assert gateway.http.get(f"{chat}/files/f1").content == b"boots\n"
    gateway.http.post(f"{chat}/entries", json={"key": "k2", "text": "And?"}).raise_for_status()
    eventually(lambda: texts()[2:] == ["And?", "echo: And?"])
    assert gateway.model.requests[-1].texts("assistant") == ["Take the **boots**."]


def test_finished_report_is_readable_with_its_source(gateway):
    (report,) = gateway.http.get("/api/reports").json()["reports"]
    assert (report["title"], report["busy"], report["error"]) == ("Our backups", False, None)
    path = f"/api/reports/{report['id']}"
    assert [each["status"] for each in gateway.http.get(path).json()["outline"]] == ["done"] * 3
    text = gateway.http.get(f"{path}/file.md").text
    assert "On Backups" in text
    assert "https://example.com/handbook" in text
