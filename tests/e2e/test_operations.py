"""Metrics, logs, systemd's notifications, the doctor, backups and retention."""

import io
import json
import os
import socket
import sqlite3
import tarfile
import tempfile
import time
from contextlib import ExitStack, closing

import pytest
from platforms.discord import Discord
from platforms.feishu import Feishu
from platforms.slack import Slack
from platforms.telegram import Telegram
from prometheus_client.parser import text_string_to_metric_families
from support import asked, bash, install_plugin

from pi_gateway.gateway.base.errors import GatewayError
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.operations.restore import restore
from pi_gateway.gateway.testing import Fail, Say
from pi_gateway.gateway.testing.conformance import connect

DAY = 86_400
CHATTY = """
@hookimpl
async def review_reply(self, turn, reply):
    import logging
    logging.getLogger("pi_gateway.chatty").info("one\\ntwo a-token-for-tests")
"""


def samples(gateway):
    families = text_string_to_metric_families(gateway.http.get("/metrics").text)
    return {
        (s.name, *(value for _, value in sorted(s.labels.items()))): s.value
        for family in families
        for s in family.samples
    }


def test_metrics_and_doctor_describe_a_running_daemon(gateway):
    with Telegram() as telegram:
        connect(gateway, telegram)
        gateway.chat("one")
        gateway.chat("two")
        found = samples(gateway)
        assert found["pi_gateway_turns_total", "answered"] == 2
        assert found["pi_gateway_turns_total", "failed"] == 0
        assert found["pi_gateway_turn_duration_seconds_bucket", "+Inf", "answered"] == 2
        assert found["pi_gateway_turn_duration_seconds_sum", "answered"] > 0
        assert found["pi_gateway_pool_workers", "idle"] >= 1
        assert found["pi_gateway_queue_messages", "waiting"] == 0
        assert found["pi_gateway_outbox_messages", "undeliverable"] == 0
        assert found["pi_gateway_channel_state", "telegram", "connected"] == 1
        assert found["pi_gateway_channel_last_contact_timestamp_seconds", "telegram"] > 0
        assert found["process_cpu_seconds_total",] > 0
        assert gateway.http.get("/metrics", headers={"Authorization": ""}).status_code == 401
        gateway.configure({"metrics": {"enabled": False}})
        assert gateway.http.get("/metrics").status_code == 404
        report = gateway.cli("doctor")
        assert report.returncode == 0, report.stdout + report.stderr
        assert "telegram  connected" in report.stdout and "scripted answers" in report.stdout


def test_systemd_hears_from_the_daemon_and_not_from_the_agent(gateway, model):
    with (
        tempfile.TemporaryDirectory() as short,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(address := f"{short}/notify")
        systemd.settimeout(30)
        gateway.environment |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "3000000"}
        gateway.start()
        while systemd.recv(100) != b"READY=1":
            pass
        assert systemd.recv(100) == b"WATCHDOG=1"
        model.expect(bash("env > seen"), "done")
        gateway.chat("look")
        seen = (gateway.workspace / "seen").read_text()
        assert "NOTIFY_SOCKET" not in seen and "WATCHDOG" not in seen
        gateway.stop()
        while systemd.recv(100) != b"STOPPING=1":
            pass


def test_log_lines_name_their_turn_and_no_secret(gateway):
    install_plugin(gateway, "chatty", CHATTY)
    gateway.start({"logging": {"file": True}})
    log = gateway.home / "logs" / "gateway.log"
    gateway.chat("hello", id="first")
    assert "[first] one\n[first] two ********" in log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600
    gateway.configure({"logging": {"format": "json"}})
    gateway.chat("hello", id="second")
    gateway.stop()
    entries = [json.loads(line) for line in log.read_text().splitlines() if line[0] == "{"]
    turns = {entry["message"]: entry.get("turn") for entry in entries}
    assert turns["one\ntwo ********"] == "second" and turns["stopped"] is None


def test_detached_daemon_keeps_its_log_bounded(gateway):
    gateway.configure({"logging": {"maxMb": 0.001, "maxFiles": 2}})
    assert gateway.cli("gateway", "--detach", "--verbose").returncode == 0
    try:
        daemon = Home(gateway.home).running()
        gateway.http.base_url = daemon.url
        gateway.http.headers["Authorization"] = f"Bearer {daemon.token}"
        for number in range(20):
            gateway.chat("hello", id=f"{number:0100}")
    finally:
        gateway.cli("stop")
    logs = sorted((gateway.home / "logs").iterdir())
    assert [log.name for log in logs] == ["gateway.log", "gateway.log.1", "gateway.log.2"]
    assert all(log.stat().st_size < 1100 for log in logs)
    assert logs[0].read_text().count("stopped") == 1


@pytest.mark.xdist_group("feishu")
def test_doctor_tries_every_platform_and_leaves_its_messages(gateway):
    with ExitStack() as stack:
        platforms = [stack.enter_context(kind()) for kind in (Telegram, Discord, Slack, Feishu)]
        gateway.configure({"channels": {each.channel: each.config() for each in platforms}})
        waiting = platforms[0].say("hello")
        report = gateway.cli("doctor")
        assert report.returncode == 0, report.stdout + report.stderr
        assert report.stdout.count("accepts its credentials") == 4
        assert not platforms[0].acknowledged(waiting) and not gateway.home.exists()

        for each in platforms:
            each.refuse_token = True
        taken = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        gateway.configure({"gateway": {"port": taken.getsockname()[1]}})
        gateway.configure({"agent": {"model": "anthropic/claude-sonnet-4-5"}})
        gateway.config_path.chmod(0o644)
        (home := Home(gateway.home)).create()
        home.database.write_text("not a database" * 100)
        report = gateway.cli("doctor")
    broken = {line.split()[1] for line in report.stdout.splitlines() if line.startswith("broken")}
    assert broken == {"files", "store", "port", "model", *(each.channel for each in platforms)}
    assert report.returncode == 1 and report.stdout.count("-> ") == len(broken)
    assert platforms[0].token not in report.stdout


def test_doctor_notices_a_key_that_the_provider_refuses(gateway, model):
    assert gateway.cli("doctor", "--offline").returncode == 0 and not model.requests
    model.expect(Fail(401))
    report = gateway.cli("doctor")
    assert report.returncode == 1 and "broken  model" in report.stdout


def test_doctor_goes_on_past_a_broken_config(gateway):
    gateway.config_path.write_text('{"agnet": {}}')
    report = gateway.cli("doctor")
    assert report.returncode == 1 and '"agent"' in report.stdout and "store" in report.stdout


def test_backup_in_the_middle_of_a_turn_restores_to_that_moment(gateway, model, release):
    del gateway.config["gateway"]["auth"]
    gateway.start()
    archive, token = gateway.folder / "my backup.tar.gz", (gateway.home / "token").read_text()
    gateway.chat("before")
    (gateway.workspace / "笔记.txt").write_text("kept")
    (gateway.workspace / "link").symlink_to(gateway.config_path)
    model.expect(Say("late", until=release))
    running = gateway.submit("during")
    asked(model, 2)
    assert gateway.cli("backup", str(archive), "--workspaces").returncode == 0
    release.set()
    gateway.result(running)
    gateway.chat("after")
    (gateway.workspace / "笔记.txt").write_text("changed")
    assert archive.stat().st_mode & 0o777 == 0o600
    assert "exists" in gateway.cli("backup", str(archive)).stderr
    assert "already running" in gateway.cli("restore", str(archive)).stderr
    gateway.stop()

    whole, damaged = archive.read_bytes(), gateway.folder / "damaged"
    for data in (b"", b"text", whole[:-200], whole[:-8] + bytes(8)):
        damaged.write_bytes(data)
        with pytest.raises(GatewayError, match="nothing was changed"):
            restore(Home(gateway.home), damaged)
    assert not list(gateway.home.glob("replaced-*"))

    (gateway.home / "token").unlink()
    assert gateway.cli("restore", str(archive)).returncode == 0
    (kept,) = gateway.home.glob("replaced-*")
    assert (kept / "workspaces/main/笔记.txt").read_text() == "changed"
    assert (gateway.workspace / "笔记.txt").read_text() == "kept"
    assert (gateway.workspace / "link").readlink() == gateway.config_path
    assert (gateway.home / "token").read_text() == token
    (history,) = (gateway.home / "histories").iterdir()
    assert "echo: before" in history.read_text() and "during" not in history.read_text()
    assert gateway.start().result(running)["reply"] == "echo: during"
    said = [entry["text"] for entry in gateway.transcript() if entry["role"] == "user"]
    assert said == ["before", "during"]


@pytest.mark.parametrize("name", ["store/../../../outside", "plugins/own.py", "store/gateway.db"])
def test_restore_refuses_an_archive_that_is_no_backup(tmp_path, name):
    with tarfile.open(tmp_path / "other.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(GatewayError, match="pi-gateway backup"):
        restore(Home(tmp_path / "state"), tmp_path / "other.tar.gz")
    assert {p.name for p in tmp_path.rglob("*") if p.is_file()} == {"other.tar.gz", "daemon.lock"}


@pytest.mark.fast
def test_retention_clears_old_things_and_history_only_when_asked(gateway):
    gateway.start()
    gateway.chat("old", "past", id="old")
    (history,) = (gateway.home / "histories").iterdir()
    gateway.chat("new", id="new")
    gateway.stop()
    long_ago, uploads = time.time() - 40 * DAY, gateway.workspace / "uploads"
    codes = [f"{int(long_ago)}-a-b", f"{int(time.time()) + 999}-a-b"]
    with closing(sqlite3.connect(Home(gateway.home).database)) as db, db:
        db.execute("UPDATE transcript SET time = ? WHERE message_id = 'old'", (long_ago,))
        db.executemany("INSERT INTO storage VALUES ('sign-in', ?, 'true')", zip(codes))
    names = ["2020-01-01-0000000a", "2020-01-01-0000000b", "own"]
    for name in names:
        (uploads / name).mkdir(parents=True)
    (uploads / names[1] / "edited lately").touch()
    (old_log := gateway.home / "logs" / "gateway.log.1").touch()
    for path in (history, old_log, *uploads.iterdir()):
        os.utime(path, (long_ago, long_ago))

    gateway.start()
    gateway.advance_until(lambda: "rows: 1, sign-in codes: 1, uploads: 1, logs: 1\n" in gateway.log)
    assert sorted(path.name for path in uploads.iterdir()) == names[1:]
    assert gateway.http.get("/api/messages/old").status_code == 404
    assert gateway.result("new") and len(gateway.transcript("past")) == 2 and history.exists()
    gateway.stop()

    gateway.start({"retention": {"transcriptDays": 30, "historyDays": 30}})
    gateway.advance_until(lambda: "rows: 2, histories: 1\n" in gateway.log)
    assert (len(gateway.transcript("past")), len(gateway.transcript())) == (0, 2)
    assert gateway.chat("again", "past")["reply"] == "echo: again"
    assert gateway.cli("config", "set", "retention.inboxDays", "1").returncode == 78
