"""Several daemons on one PostgreSQL."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from platforms.discord import Discord
from platforms.telegram import Telegram
from support import COUNTING_TURNS, asked, bash, install_extension, live_sessions, of_type

from pi_gateway.gateway.conversations.history import HistoryFile
from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import health

TALLY = """
from pi_gateway.core import Plugin, PluginSettings, hookimpl

class Tally:
    def __init__(self, context, settings):
        self.storage = context.storage

    @hookimpl
    async def admit_message(self, message):
        await self.storage.put("last", message.text)

plugin = Plugin(id="tally", settings=PluginSettings, create=Tally)
"""


def test_turn_on_one_daemon_is_watched_steered_approved_and_stopped_from_another(
    node, model, release, tmp_path
):
    first = node({"agent": {"messageMode": "steer", "approvals": {"tools": ["bash"]}}})
    model.expect(
        Say("One", [bash("touch ran")], until=release),
        "Steered.",
        Say("Long", until=threading.Event()),
    )
    first.submit("go", id="m")
    asked(model)
    second, events = node(), []
    assert second.http.get("/api/messages/m").json()["state"] == "running"
    for event in second.stream("go", id="m"):
        events.append(event)
        if event["type"] == "delta":
            steer = second.submit("also this")
            assert "1 waiting" in second.chat("/status")["reply"]
            release.set()
        elif event["type"] == "question":
            eventually(lambda: "question" in second.http.get("/api/messages/m").json())
            assert second.chat("yes")["outcome"] == "silent"
    assert of_type(events, "delta")[0]["text"] == "One" and (tmp_path / "shared/ran").exists()
    assert second.result(steer)["reply"] == "Steered." and model.requests[1].said == [
        "go",
        "also this",
    ]
    first.stop()
    long = second.submit("\0 and more")
    asked(model, 3)
    assert model.requests[-1].said == ["go", "also this", "\0 and more"], "the history moved too"
    node().chat("/stop")
    assert second.result(long)["outcome"] == "stopped"


def test_caller_is_served_in_full_by_a_daemon_that_does_not_run_the_turn(node, model, release):
    keys = {
        "agent": {"pool": {"max": 1}, "approvals": {"tools": ["bash"]}},
        "agents": {"list": [{"id": "main"}, {"id": "other"}]},
    }
    front = node(keys)
    model.expect(Say("", until=threading.Event()))
    blocker = front.submit("/other wait", "busy")
    asked(model)
    back = node(keys)

    def complete(text):
        body = {"messages": [{"role": "user", "content": text}]}
        answer = front.http.post("/v1/chat/completions", json=body).json()
        return answer["choices"][0]["message"]["content"]

    model.expect(Say("First", [bash("true")]), "Done.")
    assert complete("go").startswith("First\n\n🔐") and complete("yes") == "Done."
    front.chat("secret")
    (copy,) = (each for each in back.home.rglob("*.jsonl") if "secret" in each.read_text())
    front.http.delete("/api/sessions/test").raise_for_status()
    eventually(lambda: not copy.exists())
    assert any(each["isStreaming"] for each in back.http.get("/api/sessions").json())
    model.expect(Say("Far.", until=release))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(front.chat, "last")
        eventually(lambda: model.requests[-1].said == ["last"])
        back.chat("/stop", "busy")
        assert back.result(blocker)["outcome"] == "stopped", "though it is another agent's"
        front.process.terminate()
        eventually(lambda: front.http.get("/health").status_code == 503)
        release.set()
        assert waiting.result()["reply"] == "Far."


def test_frozen_daemon_is_replaced_and_can_neither_write_nor_send_when_it_wakes(
    node, postgres, model, release, tmp_path
):
    with Telegram() as telegram:
        keys = {"channels": {"telegram": telegram.config()}, "response": {"enabled": False}}
        first = node(keys)
        telegram.say("remember")
        telegram.wait_for("echo: remember")
        model.expect(Say("Stale", [bash("touch stale")], until=release))
        telegram.say("hello")
        telegram.wait_for("Stale")
        second = node(keys)
        assert health(second, telegram)["state"] == "standby"
        eventually(lambda: health(second, telegram)["lastContact"])
        first.process.send_signal(signal.SIGSTOP)
        try:
            release.set()
            telegram.say("anyone?")
            telegram.wait_for("anyone?")
        finally:
            first.process.send_signal(signal.SIGCONT)
        eventually(
            lambda: not live_sessions(first) and health(first, telegram)["state"] == "standby"
        )
        eventually(lambda: "Stale" not in telegram.texts())
        assert "\n".join(telegram.texts()).replace("echo: ", "") == "remember\nhello\nanyone?"
        assert model.requests[-1].said[0] == "remember" and not (tmp_path / "shared/stale").exists()
        first.stop()
        assert "Traceback" not in first.log


def test_edits_and_deletions_reach_a_conversation_that_another_daemon_runs(node, model, release):
    with Discord() as discord:
        keys = {
            "channels": {"discord": discord.config()},
            "agent": {"pool": {"max": 1}},
            "response": {"enabled": False},
        }
        listening = node(keys)
        eventually(lambda: health(listening, discord)["state"] == "connected")
        model.expect(Say("", until=threading.Event()), Say("Booked.", until=release), "Moved.")
        listening.submit("wait", "busy")
        asked(model)
        running = node(keys)
        first = discord.say("book Monday")
        asked(model, 2)
        assert live_sessions(running)
        typo, regretted = discord.say("for tow"), discord.say("and a taxi")
        discord.edit_said(first, "book Friday")
        discord.edit_said(typo, "for two")
        discord.delete_said(regretted)
        discord.say("/status")
        discord.wait_for("waiting")
        release.set()
        discord.wait_for("Moved.")
        said = model.requests[-1].said[-1]
        assert "book Friday" in said and said.endswith("for two")
        assert "tow" not in said and "taxi" not in said


def test_killed_daemons_tool_is_not_repeated_and_a_database_restart_loses_nothing(
    node, postgres, model, release, tmp_path
):
    first = node()
    model.expect(bash("echo x$PGPASSWORD >> runs; sleep 60"))
    ids = [first.submit("work"), first.submit("next")]
    eventually((tmp_path / "shared/runs").exists)
    second = node()
    first.stop(signal.SIGKILL)
    assert [second.result(id)["outcome"] for id in ids] == ["interrupted", "answered"]
    model.expect(Say("Kept.", until=release))
    running = second.submit("through the outage")
    asked(model, 3)
    postgres.stop()
    release.set()
    assert second.http.post("/api/messages", json={"message": "x"}).status_code == 503
    assert "cannot open the store" in second.cli("doctor", "--offline").stdout
    postgres.start()
    assert "PostgreSQL database postgres" in second.cli("doctor", "--offline").stdout
    eventually(lambda: second.http.get(f"/api/messages/{running}").json().get("reply") == "Kept.")
    assert second.chat("after")["reply"] == "echo: after"
    assert (tmp_path / "shared/runs").read_text() == "x\n"


def test_cron_fires_once_and_the_queue_is_capped_for_all(node, model, release):
    keys = {"cron": {}, "queue": {"maxPerSession": 1}}
    first, second = node(keys), node(keys)
    model.expect(Say("Due.", until=release))
    second.chat("/cron add in 1s ping", "inbox")
    asked(model)
    model.expect(Say("", until=release))
    first.submit("a")
    second.submit("b")
    assert (
        first.http.post("/api/messages", json={"message": "c", "sessionKey": "test"}).status_code
        == 429
    )
    release.set()
    eventually(lambda: not any(first.status()["queue"].values()))
    assert [entry["text"] for entry in first.transcript("inbox")].count("Due.") == 1


def test_jobs_and_heartbeat_are_managed_from_a_daemon_that_does_not_fire_them(node, model):
    keys = {"cron": {}, "heartbeat": {"every": "1d", "to": "api:beats"}}
    first, second = node(keys), node(keys)

    def write(number):
        http, job = (first, second)[number % 2].http, {"id": "a", "schedule": "1d", "task": "ping"}
        http.post("/api/wake", json={"text": f"note{number}"}).raise_for_status()
        return http.post("/api/cron/jobs", json=job).status_code

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(write, range(16))) == [201] + [409] * 15
    second.chat("/heartbeat now")
    asked(model)
    assert model.requests[0].said[0].count("note") == 16
    second.chat("/cron pause a")
    assert "paused" in first.chat("/cron list")["reply"]
    second.chat("/cron run a")
    eventually(lambda: "answered" in first.chat("/cron runs a")["reply"])
    job = {"id": "b", "schedule": {"kind": "every", "expr": "1s"}, "payload": {"text": "edited"}}
    second.configure({"cron": {"jobs": [job]}})
    eventually(lambda: "edited" in model.requests[-1].said[-1])


def test_sqlite_store_is_copied_whole_with_its_unfinished_work(gateway, node, postgres, model):
    unset = {"gateway": {"auth": {"token": None}}}
    gateway.start(unset).chat("first \0")
    gateway.chat("/mode developer")
    model.expect(Say("", until=threading.Event()))
    cut = gateway.submit("second")
    asked(model, 2)
    before, usage = gateway.transcript(), gateway.status()["usage"]
    gateway.stop(signal.SIGKILL)
    gateway.configure({"store": {"url": postgres.url}})
    assert "3 messages" in gateway.cli("copy-store").stdout
    assert "already" in gateway.cli("copy-store").stderr
    assert "pg_dump" in gateway.cli("backup", str(gateway.folder)).stderr
    other = node(unset)
    assert other.http.headers["Authorization"] == gateway.http.headers["Authorization"]
    assert other.result(cut)["reply"] == "echo: second" and model.requests[-1].said == [
        "first \0",
        "second",
    ]
    assert other.transcript()[:-1] == before and "developer" in other.chat("/mode")["reply"]
    assert other.status()["usage"]["today"]["tokens"] > usage["today"]["tokens"] > 0
    other.stop()
    (history,) = (gateway.home / "histories").iterdir()
    kept = history.read_bytes()
    assert gateway.start().chat("third")["ok"] and history.read_bytes() == kept


def test_claim_on_the_same_daemon_leaves_the_copy_of_the_history_untouched(node, postgres):
    daemon = node()

    def copies():
        eventually(lambda: not postgres.execute("SELECT 1 FROM claims"))
        return {path: HistoryFile(path).version() for path in daemon.home.rglob("*.jsonl")}

    for text in ("/think", "hello", "/model", "/status", "/compact", "/new", "/think", "again"):
        daemon.chat(text)
        before = copies()
        daemon.chat("/retry")  # It takes a claim, and with nothing to repeat it leaves pi alone.
        assert copies() == before, text
    assert len(before) == 2


def test_conversation_keeps_its_live_session_between_claims_on_one_daemon(node, postgres):
    daemon = node()
    install_extension(daemon, COUNTING_TURNS, module="const state = { turns: 0 };")
    for turn in (1, 2, 3):
        assert daemon.chat("hi")["reply"] == f"echo: turn {turn}"
        eventually(lambda: not postgres.execute("SELECT 1 FROM claims"))


def test_outage_neither_stops_a_start_nor_lets_a_hook_be_skipped(node, postgres, tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/tally.py").write_text(TALLY)
    keys = {"plugins": {"dirs": [str(tmp_path / "plugins")]}}
    node().stop()
    with postgres.read_only():
        daemon = node(keys)
        refused = daemon.http.post("/api/messages", json={"message": "early"})
        assert refused.status_code == 503, "a hook that could not write has not denied it"
    assert daemon.chat("late")["reply"] == "echo: late" and "Traceback" not in daemon.log


def test_busy_daemon_is_not_taken_for_dead_after_an_outage(node, postgres, model, release):
    daemon = node({"agent": {"pool": {"max": 1}}})
    model.expect(Say("Done.", until=release))
    id = daemon.submit("work")
    asked(model)
    # With its pool full it fetches no job, so its heartbeat alone meets the outage.
    with postgres.read_only():
        eventually(lambda: "procrastinate_update_heartbeat" in postgres.log.read_text())
    [(back,)] = postgres.execute("SELECT now()")
    beating = f"SELECT 1 FROM procrastinate_workers WHERE last_heartbeat > '{back}'"
    eventually(lambda: postgres.execute(beating))
    release.set()
    assert daemon.result(id)["reply"] == "Done." and len(model.requests) == 1
    assert daemon.chat("next")["reply"] == "echo: next" and "Traceback" not in daemon.log
