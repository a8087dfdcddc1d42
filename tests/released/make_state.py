"""Writes the stored state in 0.1.0/ by running that release with real pi and the scripted model.

With a checkout of the release in $RELEASE, and its test extra installed in its .venv:

    PYTHONPATH=$RELEASE/tests $RELEASE/.venv/bin/python tests/released/make_state.py /srv/example

The argument is a scratch folder that does not exist yet. pi writes its name into the histories,
so it should say nothing about you or your machine. What a release wrote never changes: run this
again only to add a case, and never with later code.
"""

import gzip
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from platforms.telegram import Telegram
from postgres import Postgres, programs
from scripted_team import Team

from pi_gateway.gateway.agent.install import cache_folder, find_pi
from pi_gateway.gateway.testing import Call, Fail, Gateway, Say, ScriptedModel, eventually
from pi_gateway.gateway.testing.conformance import connect, settle

TARGET = Path(__file__).with_name(version("pi-gateway"))
OWNER, PAIRED, WAITING = "1001", "2002", "3003"


def talk(gateway, key, *texts):
    for text in texts:
        assert gateway.chat(text, key)["outcome"] == "answered"


def hold_conversations(gateway):
    talk(gateway, "renewed/好", "first", "/new", "second", "/new", "third 好", "/think off", "last")
    talk(gateway, "just-renewed", "forgotten", "/new")
    talk(gateway, "private", "secret one", "/new", "secret two", "/new", "secret three")
    talk(gateway, "deleted", "erased one", "/new", "erased two")
    gateway.http.delete("/api/sessions/deleted").raise_for_status()
    talk(gateway, "failed", "old topic", "/new", "before the failure")
    gateway.model.expect(Fail(400))
    assert gateway.chat("try this", "failed", id="failed")["outcome"] == "failed"
    talk(gateway, "unfinished", "old topic", "/new", "before the crash")


def pair(gateway, telegram):
    for person in (PAIRED, WAITING):
        telegram.say("let me in", sender=person)
        telegram.wait_for("pairing approve", person)
    code = re.search(rf"{PAIRED}.*code (\w+)", gateway.cli("pairing", "list").stdout)[1]
    gateway.cli("pairing", "approve", code, "--no-owner").check_returncode()
    telegram.say("I am in", sender=PAIRED)
    telegram.wait_for("echo: I am in", PAIRED)


def schedule_job(gateway, telegram):
    job = {
        "id": "plants",
        "schedule": {"kind": "cron", "expr": "0 9 * * *", "timezone": "UTC"},
        "task": "water the plants",
        "delivery": {"channel": "telegram", "to": OWNER},
    }
    gateway.http.post("/api/cron/jobs", json=job).raise_for_status()
    gateway.set_time("2026-01-01T09:00:00Z")
    telegram.wait_for("water the plants")


def chat_on_the_web(gateway):
    chat, http = "/api/webchat/chats/trip", gateway.http
    http.put(f"{chat}/files/f1?name=packing.txt", content=b"boots\n").raise_for_status()
    gateway.model.expect("Take the **boots**.")
    said = {"key": "k1", "text": "What shall I pack?", "files": ["f1"]}
    http.post(f"{chat}/entries", json=said).raise_for_status()
    eventually(lambda: "Take the" in http.get(f"{chat}/entries").text)


def write_report(gateway):
    source = {
        "title": "Handbook",
        "url": "https://example.com/handbook",
        "content": "Backups run every night and are kept for a month on the second site.",
    }
    order = {"topic": "Our backups", "search_results": [source]}
    id = gateway.http.post("/api/reports", json=order).raise_for_status().json()["id"]
    events = gateway.http.get(f"/api/reports/{id}/events").text
    assert "On Backups" in gateway.http.get(f"/api/reports/{id}/file.md").text, events


def leave_work_open(gateway, telegram):
    model = gateway.model
    telegram.limit_rate(OWNER, 3600)
    telegram.say("are you there?")
    eventually(lambda: gateway.status()["outbox"]["waiting"])
    model.expect(Call("bash", {"command": "echo paid > receipt.txt; sleep 600"}))
    gateway.submit("pay the bill", "tool", id="tool")
    eventually((gateway.workspace / "receipt.txt").exists)
    model.expect(Say("never finished", until=threading.Event()))
    gateway.submit("running", "unfinished", id="running")
    eventually(lambda: model.requests[-1].said[-1] == "running")
    gateway.submit("queued", "unfinished", id="queued")


@contextmanager
def busy_gateway(folder, keys):
    """A daemon that has a past and is in the middle of work. It is killed after the block."""
    with (
        ScriptedModel(Team(["Backups", "Storage", "Network"])) as model,
        Telegram() as telegram,
        closing(Gateway(folder, model)) as gateway,
    ):
        # Below the numbers of the stand-in that the tests start, whose messages must be new.
        telegram.update_ids, telegram._ids = itertools.count(1), itertools.count(1)
        gateway.set_time("2026-01-01T08:00:00Z")
        connect(gateway, telegram, {"cron": {}} | keys)
        hold_conversations(gateway)
        pair(gateway, telegram)
        schedule_job(gateway, telegram)
        chat_on_the_web(gateway)
        write_report(gateway)
        settle(gateway)
        gateway.stop()  # This empties SQLite's write-ahead log, which would be megabytes long.
        connect(gateway, telegram, {"channels": {"telegram": {"streamMode": "off"}}})
        leave_work_open(gateway, telegram)
        yield gateway
        gateway.stop(signal.SIGKILL)


def copy_without_owners(source, target):
    """Copy an archive, leaving out the names and numbers of this machine's accounts."""
    with (
        tarfile.open(source) as old,
        gzip.GzipFile(target, "wb", mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as new,
    ):
        for entry in old:
            entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
            new.addfile(entry, old.extractfile(entry))


def make_sqlite_and_backup(folder):
    archive = folder / "backup.tar.gz"
    with busy_gateway(folder, {}) as gateway:
        gateway.cli("backup", "--workspaces", str(archive)).check_returncode()
    copy_without_owners(archive, TARGET / archive.name)
    shutil.rmtree(TARGET / "sqlite", ignore_errors=True)
    for part in ("store", "histories"):
        rebuilt = shutil.ignore_patterns("*-shm")
        shutil.copytree(gateway.home / part, TARGET / "sqlite" / part, ignore=rebuilt)


def make_dump(folder):
    with Postgres(folder) as postgres:
        with busy_gateway(folder, {"store": {"url": postgres.url}}) as gateway:
            pass
        options = ["--inserts", "--no-owner", "--no-privileges"]
        dump = subprocess.check_output([programs() / "pg_dump", *options, postgres.url], text=True)
    # Only psql knows the backslash commands, and only PostgreSQL 17 and later know the setting.
    unportable = r"^(\\(un)?restrict |SET transaction_timeout |-- Dumped ).*\n"
    headings = r"^--\n-- (Data for )?Name: .*\n--\n\n"
    dump = re.sub(f"{unportable}|{headings}", "", dump, flags=re.MULTILINE)
    dump = dump.replace((gateway.home / "token").read_text().strip(), "a-generated-token")
    (TARGET / "postgres.sql").write_text(re.sub(r";\n\n\n+", ";\n\n", dump))


def main(scratch):
    find_pi()
    scratch.mkdir()
    try:
        # pi's system prompt names the folder that pi is installed in.
        shutil.copytree(cache_folder(), scratch / "cache", symlinks=True)
        os.environ["PI_GATEWAY_CACHE"] = str(scratch / "cache")
        TARGET.mkdir(exist_ok=True)
        make_sqlite_and_backup(scratch / "single")
        make_dump(scratch / "cluster")
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
