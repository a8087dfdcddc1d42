import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import asked, bash, install_extension, of_type, worker_pids

from pi_gateway.gateway.testing import Fail, Say, eventually


@pytest.mark.parametrize("isolation", ["shared", "process"])
def test_more_conversations_than_places_never_mix(gateway, model, isolation):
    model.script = lambda request: Say(" ".join(request.said), pause=0.05)
    gateway.start({"agent": {"pool": {"max": 2, "isolation": isolation}}})

    def converse(name):
        return [gateway.chat(f"{name}-{turn}", name)["reply"] for turn in range(2)][-1]

    names = [f"c{number}" for number in range(12 if isolation == "shared" else 3)]
    with ThreadPoolExecutor(len(names)) as threads:
        assert list(threads.map(converse, names)) == [f"{n}-0 {n}-1" for n in names]
    eventually(lambda: len(worker_pids(gateway)) == (1 if isolation == "shared" else 2))


def test_processes_for_each_are_bounded_and_end_when_idle(gateway, model, release):
    model.script = lambda request: Say("ok", until=release)
    pool = {"isolation": "process", "max": 3, "maxProcesses": 2, "idleTimeoutMs": 300}
    gateway.start({"agent": {"pool": pool}})
    ids = [gateway.submit("go", f"c{number}") for number in range(3)]
    asked(model, 2)
    pool = gateway.status()["pool"]
    assert (len(pool["workers"]), pool["max"], pool["waiting"]) == (2, 2, 1)
    assert (
        'a pi process for each: agent.pool.isolation is "process"' in gateway.cli("status").stdout
    )
    release.set()
    assert {gateway.result(id)["outcome"] for id in ids} == {"answered"}
    eventually(lambda: [each["sessions"] for each in gateway.status()["pool"]["workers"]] == [0])


def test_stopping_a_running_command_keeps_the_worker(gateway, model):
    model.expect(bash("touch started; sleep 60"))
    running, waiting = gateway.start().submit("long"), gateway.submit("next")
    eventually((gateway.workspace / "started").exists)
    gateway.chat("/stop")
    assert [gateway.result(id)["outcome"] for id in (running, waiting)] == ["stopped", "answered"]
    assert gateway.log.count("prompt layers") == 1


@pytest.mark.fast
def test_wrong_key_fails_openly_without_showing_the_key(gateway, model):
    model.expect("earlier answer", Fail(401, "bad key sk-very-secret"))
    gateway.start({"agent": {"localModel": {"apiKey": "sk-very-secret"}}}).chat("one")
    response = gateway.http.post("/api/chat", json={"message": "two", "sessionKey": "test"})
    assert (response.status_code, response.json()["outcome"]) == (502, "failed")
    assert "401" in response.json()["error"]
    assert "earlier answer" not in response.text
    assert "sk-very-secret" not in response.text + gateway.log
    assert gateway.chat("/retry")["reply"] == "echo: two"
    assert model.requests[-1].said == ["one", "two"]


@pytest.mark.fast
def test_rate_limit_is_waited_out_and_reported_if_it_lasts(gateway, model):
    model.expect(Fail(429), Fail(429), "Through.")
    assert gateway.start().chat("go")["messages"] == ["Through."]
    model.script = lambda request: Fail(429, "slow down")
    events = list(gateway.stream("go"))
    assert "slow down" in of_type(events, "error")[0]["error"]
    assert events[-1]["outcome"] == "failed"


@pytest.mark.fast
def test_cut_stream_resets_the_preview_and_answers_once(gateway, model):
    model.expect(Say(["Half an"], cut=True), "A whole answer.")
    events = [e for e in gateway.start().stream("go") if e["type"] != "status"]
    assert [event["type"] for event in events[:2]] == ["delta", "reset"]
    assert events[-1]["messages"] == ["A whole answer."]


@pytest.mark.fast
def test_empty_reply_is_a_failure_and_not_silence(gateway, model):
    model.expect("")
    answer = gateway.start().chat("你在吗")
    assert (answer["outcome"], answer["error"]) == ("failed", "模型返回了空回复")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["crashed", "frozen"])
def test_lost_process_is_replaced_and_the_person_told(gateway, model, how):
    model.expect(bash("touch started; sleep 3"))
    id = gateway.start({"agent": {"timeoutMs": 1500, "pool": {"isolation": "process"}}}).submit(
        "go"
    )
    eventually((gateway.workspace / "started").exists)
    os.kill(worker_pids(gateway)[0], how)
    answer = gateway.result(id)
    assert answer["outcome"] == "interrupted"
    assert "/retry" in answer["reply"]
    assert gateway.chat("hello")["reply"] == "echo: hello"


def test_turn_times_out_on_inactivity_but_not_on_long_work(gateway, model, release):
    model.expect(bash("sleep 4"), Say(list("slow"), pause=0.6), Say(until=release))
    gateway.start({"agent": {"timeoutMs": 1500}})
    assert gateway.chat("work")["reply"] == "slow"
    assert "nothing happened" in gateway.chat("hang")["error"]
    assert gateway.chat("hello")["outcome"] == "answered"


def test_tool_that_stays_quiet_past_its_own_limit_ends_the_turn(gateway, model):
    model.expect(bash("sleep 60"))
    gateway.start({"agent": {"timeoutMs": 1500, "toolTimeoutMs": 2000}})
    assert gateway.chat("go")["outcome"] == "interrupted"


def test_users_own_extension_cannot_hang_a_turn(gateway):
    install_extension(
        gateway,
        """
        pi.on("session_start", async (_, ctx) => { await ctx.ui.confirm("a", "b"); });
        pi.on("input", (event) => event.text.includes("mine") ? {action: "handled"} : undefined);
        """,
    )
    assert gateway.start().chat("hi")["reply"] == "echo: hi"
    assert gateway.chat("mine")["outcome"] == "silent"


def test_vetoed_switch_fails_instead_of_using_another_history(gateway, model):
    install_extension(gateway, 'pi.on("session_before_switch", () => ({ cancel: true }));')
    gateway.start({"agent": {"pool": {"isolation": "process"}}})
    assert gateway.chat("hi")["outcome"] == "failed"
    assert not model.requests


def test_model_that_pi_does_not_know_fails_and_never_becomes_the_demo(gateway):
    answer = gateway.start({"agent": {"model": "nowhere/nothing"}}).chat("hi")
    assert answer["outcome"] == "failed"
    assert "nowhere" in answer["error"]
    assert not gateway.status()["demo"]


def test_conversation_follows_the_workspace_when_it_moves(gateway, model):
    gateway.start().chat("one")
    gateway.configure({"agent": {"workspace": str(gateway.folder / "moved")}})
    model.expect(bash("basename $PWD"), "ok")
    gateway.chat("two")
    assert (model.requests[-1].said, model.requests[-1].results) == (["one", "two"], ["moved\n"])


@pytest.mark.parametrize("frozen", ["daemon", "daemon of a process for each", "host"])
def test_time_that_the_daemon_or_the_host_stood_still_is_not_the_models_silence(
    gateway, model, frozen
):
    model.expect(Say(list("slowly"), pause=0.2))
    isolation = "process" if "each" in frozen else "shared"
    id = gateway.start({"agent": {"timeoutMs": 1000, "pool": {"isolation": isolation}}}).submit(
        "go"
    )
    asked(model)
    pid = worker_pids(gateway)[0] if frozen == "host" else gateway.process.pid
    os.kill(pid, signal.SIGSTOP)
    time.sleep(2)
    os.kill(pid, signal.SIGCONT)
    assert gateway.result(id)["reply"] == "slowly" and len(model.requests) == 1


def test_time_that_the_daemon_stood_still_does_not_count_against_loading_a_session(gateway):
    slow, loading = gateway.folder / "slow", gateway.folder / "loading"
    install_extension(
        gateway,
        f"""pi.on("session_start", async () => {{
            while (existsSync("{slow}")) {{
                writeFileSync("{loading}", "");
                await new Promise((go) => setTimeout(go, 50));
            }}
        }});""",
        module='import { existsSync, writeFileSync } from "node:fs";',
    )
    gateway.start({"agent": {"timeoutMs": 5000}}).chat("first", "another")
    slow.touch()
    id = gateway.submit("go")
    eventually(loading.exists)
    gateway.process.send_signal(signal.SIGSTOP)
    time.sleep(15.5)  # A load is given at least 15 s.
    gateway.process.send_signal(signal.SIGCONT)
    slow.unlink()
    assert gateway.result(id)["reply"] == "echo: go"
