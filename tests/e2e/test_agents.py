import json
import os
import shutil
import threading

import pytest
from platforms.telegram import Telegram
from support import bash, on_both_tiers, send

from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect


@pytest.fixture
def priced(gateway, model):
    """Three models of pi's own on the scripted server, at a dollar for a thousand tokens."""
    cost = {"input": 1000, "output": 1000, "cacheRead": 0, "cacheWrite": 0}
    models = [{"id": id, "contextWindow": 10**7, "cost": cost} for id in "abc"]
    provider = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x", "models": models}
    (gateway.folder / ".pi/agent/models.json").write_text(
        json.dumps({"providers": {"p": provider}})
    )
    gateway.configure({"agent": {"localModel": None, "model": "p/a"}})


def delegate(agent, task="help", **more):
    return Call("delegate", {"agent": agent, "task": task, **more})


@pytest.mark.fast
def test_each_agent_has_its_own_folder_model_tools_and_history(gateway, model, priced):
    guest = {"id": "guest", "model": "p/b", "tools": {"allow": ["read"]}}
    bindings = [{"agentId": "guest", "match": {"peer": {"id": 2002}}}]
    roles = {"workspaceDirs": {"ops": str(gateway.folder / "ops")}}
    with Telegram() as telegram:
        keys = {"agents": {"list": [{"id": "main"}, guest], "bindings": bindings}, "roles": roles}
        connect(gateway, telegram, keys | {"channels": {"telegram": {"allowFrom": [2002]}}})
        model.expect(
            bash("echo secret > note; pwd"), "Done.", Call("read", {"path": "../main/note"}), "No."
        )
        gateway.chat("write")
        telegram.say("/main read it", sender="2002")
        telegram.wait_for("No.", "2002")
    mine, theirs = model.requests[1], model.requests[-1]
    assert (mine.body["model"], theirs.body["model"]) == ("a", "b")
    assert "bash" not in theirs.tools and "off limits" in theirs.results[0]
    assert gateway.chat("/guest hello")["sessionKey"] == "agent:guest:test"
    assert model.requests[-1].said == ["hello"]
    for key, name in {"test": "p/a", "agent:guest:test": "p/b"}.items():
        assert gateway.http.get(f"/api/sessions/{key}").json()["model"] == name
    assert gateway.status()["model"] == "p/a"
    gateway.chat("/role set ops")
    model.expect(bash("pwd"))
    gateway.chat("where")
    assert model.requests[-1].results[0].strip() == str(gateway.folder / "ops")
    assert {row["name"] for row in gateway.status()["usage"]["agents"]} == {"main", "guest"}
    assert "- guest: " in gateway.chat("/usage")["reply"]


def start_delegating(gateway):
    agents = {"list": [{"id": "main"}, {"id": "b"}, {"id": "c", "delegation": {"allowAgents": []}}]}
    limits = {
        "allowAgents": ["*"],
        "maxDepth": 2,
        "maxConcurrent": 1,
        "onTimeout": "return-partial",
    }
    gateway.start({"agents": agents, "delegation": limits, "agent": {"pool": {"max": 1}}})


@on_both_tiers
def test_delegation_works_on_a_full_pool_within_its_limits(gateway, model):
    start_delegating(gateway)
    model.expect(delegate("b"), delegate("main"), delegate("b"), "deep", "middle", "top")
    assert gateway.chat("go")["messages"] == ["top"]
    assert "as often as it may" in model.requests[3].results[0]
    assert [request.results for request in list(model.requests)[4:]] == [["deep"], ["middle"]]


@pytest.mark.fast
def test_delegations_take_turns_and_an_overdue_one_returns_what_it_has(gateway, model):
    start_delegating(gateway)
    model.expect(
        Say(calls=[delegate("c", seconds=4), delegate("c")]),
        Say("Half", until=threading.Event()),
        "Whole",
        "Both.",
    )
    assert gateway.chat("two at once")["reply"] == "Both."
    assert model.requests[-1].results == ["c did not finish within 4 s. So far:\nHalf", "Whole"]
    assert (
        "delegate" not in model.requests[-2].tools
        and "## Other Agents" in model.requests[-1].system
    )


@on_both_tiers
def test_failover_says_so_repeats_no_tool_and_rests_the_failed_model(gateway, model, priced):
    gateway.start({"agent": {"modelFailover": {"fallbacks": ["no/such", "p/b", "p/c"]}}})
    model.script = lambda request: (
        Fail(503, "down") if request.body["model"] == "a" else f"from {request.body['model']}"
    )
    notice, answer = gateway.chat("one")["messages"]
    assert "`p/a` failed" in notice and "`p/b`" in notice and answer == "from b"
    assert model.requests[-1].said == ["one"]
    before = len(model.requests)
    model.expect(bash("echo x >> runs"), Fail(401, "revoked"))
    assert gateway.chat("two")["messages"][-1] == "from c"
    assert [request.body["model"] for request in list(model.requests)[before:]] == ["b", "b", "c"]
    assert (gateway.workspace / "runs").read_text() == "x\n"


@pytest.mark.fast
def test_budget_stops_a_runaway_turn_tells_the_owner_once_and_renews(gateway, model, priced):
    gateway.set_time("2027-03-01T12:00")
    with Telegram() as telegram:
        connect(gateway, telegram, {"owners": ["telegram:1001"], "budget": {"dailyUsd": 10}})
        telegram.say("hello")
        telegram.wait_for("echo: hello")
        script, model.script = model.script, lambda request: bash("true")
        assert "budget is spent" in gateway.chat("loop for ever")["error"]
        calls = len(model.requests)
        assert gateway.chat("more")["outcome"] == "failed"
        gateway.chat("/task smart", "other")
        assert (
            "budget" in gateway.chat("classify this", "other")["reply"]
            and len(model.requests) == calls
        )
        usage = gateway.status()["usage"]
        assert usage["budget"]["spent"] and 10 <= usage["today"]["cost"] < 20
        telegram.wait_for("💸")
        gateway.set_time("2027-03-02T12:00")
        model.script = script
        assert gateway.chat("again")["outcome"] == "answered" and len(telegram.texts()) == 2


@pytest.mark.skipif(
    not shutil.which("bwrap") and "CI" not in os.environ, reason="bubblewrap is not installed"
)
def test_sandbox_shows_pi_only_its_workspace_and_its_own_history(gateway, model):
    # The hard case: the workspace holds the config and the state folder.
    gateway.start({"agent": {"sandbox": {"mode": "all"}, "workspace": str(gateway.folder)}})
    gateway.chat("the neighbour's secret", "other")
    home = gateway.home
    look = f"cat {gateway.config_path} {home}/*.json; ls {home} {home}/histories"
    model.expect(
        bash(
            f"{look}; grep -rc neighbou[r]\\'s {home}/histories; echo x > made;"
            " touch /etc/made; ls /proc | grep -c '^[0-9]'"
        ),
        send("Looked."),
        "[NO_REPLY]",
    )
    assert gateway.chat("look around")["reply"] == "Looked."
    seen = model.requests[-1].results[0]
    assert "a-token-for-tests" not in seen and "store" not in seen and "Read-only" in seen
    assert seen.count(".jsonl") == 2 and ".jsonl:0" in seen and int(seen.split()[-1]) < 10
    assert (gateway.folder / "made").exists()
    gateway.stop()
    gateway.start().chat("and now")
    assert model.requests[-1].said == ["look around", "and now"]


@pytest.mark.skipif(
    not shutil.which("bwrap") and "CI" not in os.environ, reason="bubblewrap is not installed"
)
def test_sandbox_keeps_a_saved_config_and_the_users_pi_sessions_out_of_reach(gateway, model):
    sessions = gateway.folder / ".pi/agent/sessions"
    sessions.mkdir()
    (sessions / "mine.jsonl").write_text("private words")
    gateway.start({"agent": {"sandbox": {"mode": "all"}, "workspace": str(gateway.folder)}})
    gateway.chat("warm up")
    gateway.configure({"queue": {"maxPerSession": 9}})
    model.expect(bash(f"cat {gateway.config_path} {sessions}/*; mv config c; mv .pi p; echo end"))
    gateway.chat("look")
    seen = model.requests[-1].results[0]
    assert "end" in seen and "a-token-for-tests" not in seen and "private words" not in seen
    assert gateway.config_path.exists() and sessions.exists()
    gateway.configure({"agent": {"workspace": str(gateway.config_path.parent)}})
    assert "put it in one of its own" in gateway.log


def test_own_wrapper_runs_pi_and_one_that_is_missing_or_broken_refuses_to_start(gateway):
    wrapper = gateway.folder / "wrap"
    wrapper.write_text(
        '#!/bin/sh\necho "$@" >> ~/wrapped\n'
        'while [ "$1" != IMAGE ]; do shift; done\nshift\nexec "$@"\n'
    )
    wrapper.chmod(0o700)
    for command in (["no-such-wrapper"], ["false"]):
        gateway.configure({"agent": {"sandbox": {"mode": "all", "command": command}}})
        done = gateway.cli("start")
        assert done.returncode == 78 and "agent.sandbox" in done.stderr
    gateway.start(
        {
            "agent": {
                "sandbox": {"command": [str(wrapper), "{mounts}", "-w", "{workspace}", "IMAGE"]}
            }
        }
    )
    assert gateway.chat("hi")["reply"] == "echo: hi"
    last = eventually(lambda: (gateway.folder / "wrapped").read_text().splitlines()[-1])
    assert f"-w {gateway.workspace} IMAGE" in last and f"--volume={gateway.home}/histories/" in last
