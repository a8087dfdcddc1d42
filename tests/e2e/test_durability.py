import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support import asked, bash, descendants, gone, send, worker_pids

from pi_gateway.gateway.testing import Say, eventually


def test_running_and_queued_turns_are_answered_once_after_a_kill(gateway, model, release):
    gateway.start().chat("before")
    model.expect(Say("never finished", until=release))
    ids = [gateway.submit(text) for text in ("running", "queued")]
    asked(model, 2)
    gateway.stop(signal.SIGKILL)
    gateway.start()
    assert [gateway.result(id)["messages"] for id in ids] == [["echo: running"], ["echo: queued"]]
    assert model.requests[-1].said == ["before", "running", "queued"]
    assert [entry["role"] for entry in gateway.transcript()] == ["user", "assistant"] * 3


def test_restarts_count_only_against_a_turn_that_had_a_worker(gateway, model, release):
    model.expect(*[Say("never finished", until=release)] * 4)
    gateway.start({"agent": {"pool": {"max": 1}}})
    ids = {text: gateway.submit(text, session=text) for text in ("one", "two")}
    for attempt in range(1, 5):
        asked(model, attempt)
        gateway.stop(signal.SIGKILL)
        gateway.start()
    # Either may have been first to the only worker, each time.
    reruns = [request.said[-1] for request in list(model.requests)[1:4]]
    for text, id in ids.items():
        expected = "interrupted" if reruns == [text] * 3 else "answered"
        assert gateway.result(id)["outcome"] == expected


def test_turn_that_started_a_tool_is_never_repeated_unasked(gateway, model):
    model.expect(send("🚀 Begun"), bash("echo ran >> count; sleep 60"))
    id = gateway.start().submit("pay the bill")
    eventually((gateway.workspace / "count").exists)
    children = descendants(gateway)
    gateway.stop(signal.SIGKILL)
    eventually(lambda: gone(children))
    answer = gateway.start().result(id)
    assert answer["outcome"] == "interrupted"
    assert answer["messages"][0] == "🚀 Begun"
    assert "/retry" in answer["messages"][1]
    assert len(model.requests) == 2
    model.expect("Finished.")
    assert gateway.chat("/retry")["reply"] == "Finished."
    assert model.requests[-1].said.count("pay the bill") == 1
    assert (gateway.workspace / "count").read_text() == "ran\n"
    assert "nothing to retry" in gateway.chat("/retry")["reply"]


def test_even_a_frozen_pi_does_not_outlive_the_gateway(gateway):
    gateway.start().chat("hi")
    children = descendants(gateway)
    os.kill(worker_pids(gateway)[0], signal.SIGSTOP)
    gateway.stop(signal.SIGKILL)
    assert eventually(lambda: gone(children))


def test_sigterm_finishes_the_running_turn_and_keeps_the_queued_one(gateway, model, release):
    model.expect(Say("Finished.", until=release))
    gateway.start()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(gateway.chat, "running")
        asked(model)
        queued = threads.submit(gateway.chat, "queued", id="q")
        eventually(lambda: gateway.status()["queue"]["waiting"])
        children = descendants(gateway)
        stopped = threads.submit(gateway.stop)
        eventually(lambda: gateway.http.get("/health").status_code == 503)
        assert "shutting down" in gateway.chat("late")["error"]
        release.set()
    assert (running.result()["reply"], stopped.result()) == ("Finished.", 0)
    assert (queued.result()["ok"], queued.result()["id"]) == (False, "q")
    assert gone(children)
    assert gateway.start().result("q")["reply"] == "echo: queued"


def test_turn_that_outlasts_the_drain_runs_after_the_restart(gateway, model, release):
    model.expect(Say(until=release))
    id = gateway.start({"gateway": {"drainTimeoutMs": 100}}).submit("slow")
    asked(model)
    assert gateway.stop() == 0
    assert gateway.start().result(id)["reply"] == "echo: slow"


def test_unwritable_store_refuses_new_messages_and_loses_no_accepted_one(gateway, model, release):
    model.expect(Say("Kept.", until=release))
    id = gateway.start().submit("one")
    asked(model)
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        release.set()
        assert gateway.http.post("/api/messages", json={"message": "two"}).status_code == 503
        # The refusal explains one report at most, so the other is the turn trying again.
        eventually(lambda: gateway.log.count("the store is unavailable") >= 2, 60)
    assert gateway.result(id)["reply"] == "Kept."


def test_second_daemon_on_the_same_state_is_refused(gateway):
    second = gateway.start().cli("start")
    assert second.returncode == 1
    assert f"already running on {gateway.home} (pid {gateway.process.pid})" in second.stderr
    assert gateway.chat("hi")["ok"]
