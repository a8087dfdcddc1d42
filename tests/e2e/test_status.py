"""/status: where a chat works, how full its context is, and what its turn is doing."""

import json
import re
import signal
import subprocess

import pytest
from platforms.telegram import Telegram
from support import asked, bash, write

from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import connect


def status(gateway, holding="", **fields):
    def read():
        reply = gateway.chat("/status", **fields)["reply"]
        return holding in reply and reply

    return eventually(read)


def tokens(gateway):
    return int(re.search(r"([\d,]+) of", status(gateway))[1].replace(",", ""))


def repository(folder, branch):
    subprocess.run(["git", "init", "-q", "-b", branch, folder], check=True)
    return folder


def own_model(gateway, window):
    listed = [{"id": "deep", "contextWindow": window}]
    own = {"baseUrl": gateway.model.url, "api": "openai-completions", "apiKey": "x"}
    write(
        gateway.folder / ".pi/agent/models.json", {"providers": {"own": own | {"models": listed}}}
    )


def test_status_follows_a_turn_and_its_context_across_a_kill(gateway, model, tmp_path):
    shop = repository(tmp_path / "shop", "fix/cart")
    own_model(gateway, 200_000)
    model.script = lambda request: "Noted."
    gateway.start({"agent": {"pool": {"max": 1}, "approvals": {"tools": ["bash"]}}})
    for text in (f"/project {shop}", "/model deep", "/name Cart", "word " * 20_000):
        gateway.chat(text)
    lines = status(gateway, "of 200,000").splitlines()
    assert lines[:2] == [f"- Project: {shop}", "- Branch: fix/cart"]
    assert lines[2:4] == ["- Session: Cart", "- Model: `own/deep`"]
    used = tokens(gateway)
    assert 0.95 < used / (len(json.dumps(model.requests[-1].body)) // 4) < 1.05
    assert lines[4].startswith(f"- Context: {used / 200_000:.0%} used")
    assert lines[5] == "- This chat: idle, 0 waiting"

    model.expect(Say(calls=[bash("sleep 60"), bash("echo second")]))
    id = gateway.submit("go")
    for command in ("sleep 60", "echo second"):
        eventually(lambda c=command: c in gateway.http.get(f"/api/messages/{id}").text)
        assert re.search(rf"Now: waiting for approval of bash .*: {command}\n", status(gateway))
        gateway.chat("yes")
    assert re.search(r"Now: running bash for \d+ s .*: sleep 60\n", status(gateway, "running"))
    gateway.stop(signal.SIGKILL)

    assert gateway.start().result(id)["outcome"] == "interrupted"
    assert "Now:" not in status(gateway, "of 200,000") and tokens(gateway) > used
    gateway.chat("/model default")
    assert "of 10,000,000" in status(gateway)
    gateway.chat("/model deep")
    assert "of 200,000" in status(gateway) and len(model.requests) == 2


def test_status_and_acknowledgement_come_through_any_daemon(node, model, release):
    first = node()
    first.chat("hello")
    model.expect(Say(until=release))
    id = first.submit("work")
    asked(model, 2)
    second = node()
    assert "Now: waiting for the model" in status(second)
    events = second.stream("next")
    assert "queued behind" in next(events)["text"]
    before = tokens(second)
    second.chat("/stop")
    assert list(events)[-1]["messages"] == ["echo: next"]
    assert first.result(id)["outcome"] == "stopped"
    first.stop(signal.SIGKILL)
    assert tokens(second) > before, "no copy of the history is needed"


@pytest.mark.fast
def test_context_follows_compact_new_and_resume(gateway, model):
    assert "Context: 0% used" in status(gateway.start())
    model.script = lambda request: "Noted."
    for word in ("alpha ", "beta ", "gamma "):
        gateway.chat(word * 20_000)
    full = tokens(gateway)
    gateway.chat("/new")
    assert "Session: untitled\n- Model: `local/scripted`\n- Context: 0% used" in status(gateway)
    gateway.chat("/resume alpha")
    assert tokens(gateway) == full
    gateway.chat("/compact")
    assert "Context: just shortened" in status(gateway)
    gateway.chat("go on")
    assert tokens(gateway) < full
    assert "- 上下文：已用 0%" in status(gateway, language="zh")


@pytest.mark.fast
def test_only_an_owner_alone_sees_the_project_and_the_command(gateway, model):
    repository(gateway.workspace, "private-branch")
    with Telegram() as telegram:
        concise = {"plugins": {"config": {"concise-mode": {"enabled": True}}}}
        owners = {"owners": [f"telegram:{telegram.person}"]}
        connect(gateway, telegram, concise | owners)
        gateway.configure({"channels": {"telegram": {"allowFrom": [telegram.person, "8"]}}})
        # The token lies across the place where the command is cut.
        command = f"sleep 60 # **{'x' * 175} a-token-for-tests"
        model.script = lambda request: bash(command)
        places = {
            telegram.person: {},
            "8": {"sender": "8"},
            telegram.group: {"group": True, "mention": True},
        }
        for where in places.values():
            telegram.say("work", **where)
        eventually(lambda: len(gateway.model.requests) == 3)
        shown = {}
        for chat, where in places.items():

            def running(chat=chat, where=where):
                before = len(telegram.texts(chat))
                telegram.say("/status", **where)
                text = eventually(lambda: telegram.texts(chat)[before:])[-1]
                return "running bash" in text and text

            shown[chat] = eventually(running)
    own = shown.pop(telegram.person)
    assert "private-branch" in own and str(gateway.workspace) in own
    assert f"sleep 60 # **{'x' * 175} ********" in own and "a-token" not in own
    for text in shown.values():
        assert not re.search("Project|Branch|Session|sleep", text) and "Context" in text
