"""Many conversations in one pi process: what each keeps to itself, and what a fault costs."""

import json
import os
import shlex
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support import (
    COUNTING_TURNS,
    asked,
    bash,
    descendants,
    gone,
    install_extension,
    live_sessions,
    mcp_server,
    worker_pids,
    write,
)

from pi_gateway.gateway.testing import Call, Say, eventually


def wrap_pi(gateway, pi_command, first):
    """Have the gateway start pi through a script that runs some shell code first."""
    usual = f'exec {shlex.join(pi_command)} "$@"'
    path = write(
        gateway.folder / "pi", f'#!/bin/sh\n[ "$1" = --version ] && {usual}\n{first}\n{usual}'
    )
    path.chmod(0o755)
    gateway.configure({"agent": {"piCliPath": str(path)}})


def mcp_servers(gateway):
    def is_server(process):
        try:
            return "mcp_counter" in " ".join(process.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_server, descendants(gateway)))


def reasons(gateway):
    return " ".join(gateway.status()["pool"]["reasons"])


def test_sixty_turns_run_at_once_in_one_pi_and_stopping_one_touches_no_other(
    gateway, model, release
):
    listed = {
        "baseUrl": model.url,
        "api": "openai-completions",
        "apiKey": "x",
        "models": [{"id": "m"}],
    }
    write(gateway.folder / ".pi/agent/models.json", {"providers": {"far": listed}})
    model.script = lambda request: Say(" ".join(request.said), until=release)
    gateway.start({"agent": {"localModel": None, "model": "far/m"}})
    ids = [gateway.submit(f"m{number}", f"c{number}") for number in range(60)]
    asked(model, 60)
    status = gateway.status()
    assert status["queue"] == {"running": 60, "waiting": 0} and status["pool"]["max"] == 256
    assert [each["sessions"] for each in status["pool"]["workers"]] == [60]
    gateway.chat("/stop", "c0")
    assert gateway.result(ids[0])["outcome"] == "stopped"
    release.set()
    assert [gateway.result(id)["reply"] for id in ids[1:]] == [f"m{n}" for n in range(1, 60)]
    assert gateway.log.count("prompt layers") == 1


def test_conversation_keeps_its_mcp_server_until_it_is_closed_or_idle_or_the_oldest(gateway, model):
    servers = {"near": mcp_server(exposure="direct")}
    write(gateway.folder / ".pi/agent/mcp.json", {"mcpServers": servers})
    model.script = lambda request: (
        request.results[0] if request.results else Call("mcp__near__count")
    )
    gateway.start()
    counts = [gateway.chat("count", name)["reply"] for name in "abab"]
    assert counts == ["call 1", "call 1", "call 2", "call 2"] and len(mcp_servers(gateway)) == 2
    gateway.chat("/new", "a")
    assert len(mcp_servers(gateway)) == 1
    (oldest,) = mcp_servers(gateway)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: gateway.chat("count", f"c{number}"), range(16)))
    eventually(lambda: gone([oldest]) and live_sessions(gateway) == 16)
    gateway.configure({"agent": {"pool": {"idleTimeoutMs": 200}}})
    eventually(lambda: not mcp_servers(gateway) and not live_sessions(gateway))
    assert gateway.chat("count", "b")["reply"] == "call 1"
    assert model.requests[-1].said == ["count"] * 3


def test_reply_is_the_streamed_text_unless_an_extension_has_rewritten_it(gateway, model):
    install_extension(
        gateway,
        """pi.on("message_end", ({ message }) => {
          if (message.role !== "assistant" || message.content[0].text !== "a draft") return;
          return { message: { ...message, content: [{ type: "text", text: "mended" }] } };
        });""",
    )
    model.expect(Say(["a ", "draft"]), Say("first", [bash("true")]), Say(["b\ud83d", "\ude00"]))
    assert gateway.start().chat("one")["messages"] == ["mended"]
    assert gateway.chat("two")["messages"] == ["first", "b😀"]


def test_broken_mcp_server_or_extension_is_named_in_the_log_and_by_doctor(gateway):
    servers = {"rusty": {"command": "no-such-program", "exposure": "direct"}}
    write(gateway.folder / ".pi/agent/mcp.json", {"mcpServers": servers})
    install_extension(gateway, 'pi.on("session_start", () => { throw new Error("no luck"); });')
    assert gateway.start().chat("hi")["reply"] == "echo: hi"
    eventually(lambda: "rusty" in gateway.log)
    report = gateway.cli("doctor", "--offline").stdout
    assert "rusty" in report and "shared in one pi process" in report
    assert all("own.ts failed in session_start: no luck" in each for each in (report, gateway.log))
    write(gateway.folder / ".pi/agent/extensions/typo.ts", "export default function (")
    assert "typo.ts" in gateway.chat("hi", "other")["error"]
    assert gateway.chat("again")["reply"] == "echo: again"


@pytest.mark.parametrize(
    ("name", "module", "shared_file"),
    [
        ("own.ts", "const state = { turns: 0 };", None),
        ("own.mjs", "const state = { turns: 0 };", "own.mjs"),
        ("own.ts", 'import state from "./state.cjs";', "state.cjs"),
    ],
)
def test_state_in_an_extensions_module_never_mixes(gateway, model, name, module, shared_file):
    write(gateway.folder / "state.cjs", "module.exports = { turns: 0 };")
    install_extension(gateway, COUNTING_TURNS, module=module, name=name)
    gateway.start()
    with ThreadPoolExecutor() as threads:
        for turn in (1, 2):
            answers = threads.map(lambda name: gateway.chat("hi", name)["reply"], "ab")
            assert set(answers) == {f"echo: turn {turn}"}
    assert gateway.status()["pool"]["isolation"] == ("process" if shared_file else "shared")
    assert (shared_file or "") in reasons(gateway)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("setTimeout(() => { throw new Error('late'); })", "own.ts threw outside a handler"),
        ("Promise.reject('no stack')", "own.ts threw outside a handler"),
        ("process.exit(3)", "own.ts called process.exit"),
    ],
)
def test_faulty_extension_spares_the_others_and_gets_a_process_for_each(
    gateway, model, fault, reason
):
    install_extension(gateway, f'pi.on("input", (e) => {{ if (/boom/.test(e.text)) {fault}; }});')
    model.expect(bash("touch started; until [ -e go ]; do sleep 0.05; done"))
    bystander = gateway.start().submit("work", "bystander")
    eventually((gateway.workspace / "started").exists)
    host = psutil.Process(worker_pids(gateway)[0])
    gateway.chat("boom")
    assert reason in reasons(gateway)
    (gateway.workspace / "go").touch()
    assert gateway.result(bystander)["outcome"] == "answered"
    eventually(lambda: gone([host]))
    assert gateway.chat("more", "bystander")["reply"] == "echo: more"
    assert model.requests[-1].said == ["work", "more"]


def test_file_that_an_extension_imports_late_is_not_shared_either(gateway):
    write(gateway.folder / "late.mjs", "export const state = { turns: 0 };")
    lazily = COUNTING_TURNS.replace("() =>", "async () =>").replace(
        "state", '(await import("./late.mjs")).state'
    )
    install_extension(gateway, lazily)
    gateway.start()
    assert [gateway.chat("hi", name)["reply"] for name in "ab"] == ["echo: turn 1"] * 2
    assert "late.mjs" in reasons(gateway)


UNTIDY = """
    pi.on("session_start", (event) => { started = event.reason; });
    pi.on("session_shutdown", (_, ctx) => new Promise(() => {
      setTimeout(() => fs.writeFileSync("late", "") ?? ctx.ui.notify("stale"), 2500);
    }));
    pi.on("input", (event, ctx) => {
      const circle = {};
      circle.circle = circle;
      if (/circle/.test(event.text)) ctx.ui.notify(circle);
      return { action: "transform", text: started };
    });
"""


def test_untidy_extension_bad_history_or_removed_workspace_does_not_end_sharing(gateway, model):
    write(
        gateway.folder / ".pi/agent/mcp.json", {"mcpServers": {"a": mcp_server(exposure="direct")}}
    )
    install_extension(gateway, UNTIDY, module='import fs from "node:fs"; let started;')
    assert gateway.start().chat("hi")["reply"] == "echo: startup"
    (history,) = gateway.home.rglob("*.jsonl")
    assert gateway.chat("circle")["reply"] == "echo: circle"
    gateway.chat("hi", "other")
    gateway.chat("/new", "other")
    assert len(mcp_servers(gateway)) == 1
    eventually((gateway.workspace / "late").exists)
    gateway.configure({"agent": {"extensions": []}})
    gateway.chat("hi", "other")
    with history.open("a") as file:
        file.write('{"type": "message", "id": "empty", "parentId": null}\n')
    assert gateway.chat("hi")["outcome"] == "answered"
    host = psutil.Process(worker_pids(gateway)[-1])
    shutil.rmtree(gateway.workspace)
    model.expect(bash("echo here"), "ok")
    gateway.chat("go", "other")
    assert model.requests[-1].results == ["here\n"]
    eventually(lambda: gone([host]))
    assert "a pi process of its own" not in gateway.log


def test_wait_for_other_sessions_to_load_is_not_held_against_a_turn(gateway):
    install_extension(gateway, "return new Promise((resolve) => setTimeout(resolve, 1000));")
    gateway.start({"agent": {"timeoutMs": 2000, "pool": {"max": 20}}})
    ids = [gateway.submit("hi", f"c{number}") for number in range(17)]
    assert {gateway.result(id)["outcome"] for id in ids} == {"answered"}


def test_extension_that_blocks_is_ended_and_the_others_run_again(gateway, model, release):
    block = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"
    install_extension(gateway, f'pi.on("input", (e) => {{ if (/boom/.test(e.text)) {block}; }});')
    model.expect(Say("Half", until=release))
    bystander = gateway.start({"agent": {"timeoutMs": 3000}}).submit("work", "bystander")
    asked(model)
    culprit = gateway.submit("boom")
    assert gateway.result(bystander)["messages"] == ["echo: work"]
    assert "own.ts blocked pi" in gateway.cli("status").stdout
    assert gateway.result(culprit)["outcome"] == "failed"


def test_killed_hosts_turns_run_again_unless_a_tool_had_started(gateway, model, release):
    gateway.start().chat("before", "talking")
    model.expect(Say("Half", until=release))
    talking = gateway.submit("talk", "talking")
    asked(model, 2)
    model.expect(bash("echo ran >> started; sleep 3"))
    working = gateway.submit("work", "working")
    eventually((gateway.workspace / "started").exists)
    os.kill(worker_pids(gateway)[0], signal.SIGKILL)
    assert gateway.result(talking)["messages"] == ["echo: talk"]
    assert model.requests[-1].said == ["before", "talk"]
    assert gateway.result(working)["outcome"] == "interrupted"
    assert (gateway.workspace / "started").read_text() == "ran\n"
    assert gateway.status()["pool"]["isolation"] == "shared"


def test_turn_that_has_been_in_two_deaths_runs_alone(gateway, model):
    kill = """{
      fs.appendFileSync("deaths", "x");
      fs.writeSync(2, "an unrelated warning");
      process.kill(process.pid, "SIGKILL");
    }"""
    source = f'pi.on("input", (e) => {{ if (/boom/.test(e.text)) {kill} }});'
    install_extension(gateway, source, module='import fs from "node:fs";')
    answer = gateway.start().chat("boom")
    assert answer["outcome"] == "failed" and answer["error"].endswith("killed by signal 9")
    assert (gateway.workspace / "deaths").read_text() == "xxxx"
    assert gateway.chat("hi")["reply"] == "echo: hi"
    assert gateway.log.count("hosts sessions") == 3


def test_hosts_that_are_killed_as_they_start_fail_no_message(gateway, pi_command):
    doom = gateway.folder / "doom"
    for name in "abc":
        write(doom / name, "")
    wrap_pi(gateway, pi_command, f'for f in {doom}/*; do rm "$f" 2>/dev/null && kill -9 $$; done')
    gateway.start({"agent": {"pool": {"min": 0}}})
    ids = [gateway.submit("hi", f"c{number}") for number in range(20)]
    assert {gateway.result(id)["outcome"] for id in ids} == {"answered"}
    assert not list(doom.iterdir()) and gateway.status()["pool"]["isolation"] == "shared"


def test_hosts_that_edits_replace_as_they_start_fail_no_message(gateway, pi_command):
    starts = gateway.folder / "starts"
    write(starts, "")
    hold = f"echo >> {starts}; [ $(wc -l < {starts}) -gt 7 ] || exec cat > /dev/null"
    wrap_pi(gateway, pi_command, f'case "$*" in *host.mjs*) {hold}; esac')
    id = gateway.start({"agent": {"pool": {"min": 0}}}).submit("hi")
    for number in range(7):
        eventually(lambda number=number: len(starts.read_text()) > number)
        gateway.configure({"agent": {"appendSystemPrompt": f"Edit {number}."}})
    assert gateway.result(id)["outcome"] == "answered"


def test_pi_that_cannot_host_sessions_gets_a_process_for_each_and_says_so(gateway, pi_command):
    wrap_pi(gateway, pi_command, 'case "$*" in *host.mjs*) echo no SDK here >&2; exit 1; esac')
    assert gateway.start().chat("hi")["reply"] == "echo: hi"
    for report in (gateway.cli("status").stdout, gateway.cli("doctor", "--offline").stdout):
        assert "a pi process for each: this pi cannot host sessions" in report
        assert "no SDK here" in report


@pytest.mark.parametrize("why", ["config", "growth"])
def test_replaced_host_finishes_its_turns_first(gateway, model, release, why):
    grow = "if (/grow/.test(e.text)) globalThis.kept = Buffer.alloc(2 ** 29, 1);"
    install_extension(gateway, f'pi.on("input", (e) => {{ {grow} }});')
    model.expect(Say("Whole.", until=release))
    running = gateway.start().submit("long", "long")
    asked(model)
    old = psutil.Process(worker_pids(gateway)[0])
    if why == "config":
        gateway.configure({"agent": {"appendSystemPrompt": "Be brief."}})
    else:
        gateway.chat("grow")
    eventually(lambda: len(worker_pids(gateway)) == 2)
    assert gateway.chat("hi")["reply"] == "echo: hi"
    assert ("Be brief." in model.requests[-1].system) == (why == "config")
    release.set()
    assert gateway.result(running)["messages"] == ["Whole."]
    eventually(lambda: gone([old]) and len(worker_pids(gateway)) == 1)
    assert not reasons(gateway)


def test_what_pi_adds_in_a_terminal_survives_a_closing_entry_and_a_crash(gateway, model, release):
    install_extension(gateway, 'pi.on("session_shutdown", () => pi.appendEntry("bye", {}));')
    gateway.start().chat("one")
    (history,) = gateway.home.rglob("*.jsonl")
    last = json.loads(history.read_text().splitlines()[-1])
    message = {"role": "user", "content": "typed", "timestamp": 1}
    entry = {"type": "message", "id": "typed", "parentId": last["id"], "message": message}
    with history.open("a") as file:
        print(json.dumps(entry | {"timestamp": last["timestamp"]}), file=file)
    gateway.configure({"agent": {"pool": {"idleTimeoutMs": 50}}})
    eventually(lambda: '"bye"' in history.read_text())
    model.expect(Say("Half", until=release))
    id = gateway.submit("two")
    asked(model, 2)
    os.kill(worker_pids(gateway)[0], signal.SIGKILL)
    assert gateway.result(id)["reply"] == "echo: two"
    assert model.requests[-1].said == ["one", "typed", "two"]
