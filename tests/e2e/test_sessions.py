"""/sessions, /resume, /name and /fork."""

import json
import re
import signal
import sqlite3
import subprocess

import pytest
from support import write


def reply(gateway, text):
    return gateway.chat(text)["reply"]


def titles(gateway):
    return re.findall(r"^\d+\. \**(.*?)\**(?: ·|$)", reply(gateway, "/sessions"), re.MULTILINE)


@pytest.mark.fast
def test_sessions_are_listed_named_resumed_and_forked(gateway, model):
    gateway.start()
    assert "nothing to fork" in reply(gateway, "/fork")
    for text in (
        "fix the login",
        "/new 写测试",
        "/new",
        "/new",
        "fix the 3 tests",
        "/name 2026 plan",
    ):
        gateway.chat(text)
    assert titles(gateway) == ["2026 plan", "写测试", "fix the login"]
    assert "Back in the session: fix the login" in reply(gateway, "/resume ３")
    gateway.chat("go on")
    assert model.requests[-1].said == ["fix the login", "go on"]
    assert "写测试" in reply(
        gateway, "/resume 2"
    )  # As it was listed, though the order has changed.
    assert "No session goes by 6" in reply(gateway, "/resume 6")
    assert "Back in the session: 2026 plan" in reply(gateway, "/resume 2026 PLAN")
    assert "Fork of 2026 plan" in reply(gateway, "/fork")
    gateway.chat("in the fork")
    assert model.requests[-1].said == ["fix the 3 tests", "in the fork"]
    assert "Several sessions" in reply(gateway, "/resume plan")
    gateway.chat("/resume 2026 plan")
    gateway.chat("in the original")
    assert model.requests[-1].said == ["fix the 3 tests", "in the original"]


@pytest.mark.fast
def test_title_keeps_no_part_of_a_secret_that_it_cuts_through(gateway):
    gateway.start()
    gateway.chat("x" * 48 + " a-token-for-tests")
    assert "a-token" not in reply(gateway, "/sessions")


@pytest.mark.fast
def test_sessions_that_are_older_than_titles_get_them_from_their_histories(gateway):
    gateway.start()
    for text in ("*first* one", "/new", "second"):
        gateway.chat(text)
    with sqlite3.connect(gateway.home / "store/gateway.db") as db:
        db.execute("UPDATE sessions SET title = ''")
    gateway.chat("third")
    assert titles(gateway) == ["second", r"\*first\* one"]
    gateway.chat("fourth")
    assert gateway.model.requests[-1].said == ["second", "third", "fourth"]


def in_terminal(gateway, pi_command, folder, *arguments):
    """Run one turn with pi by itself, as its user would."""
    provider = {"baseUrl": gateway.model.url, "api": "openai-completions", "apiKey": "none"}
    models = {"providers": {"own": provider | {"models": [{"id": "scripted"}]}}}
    write(gateway.folder / ".pi/agent/models.json", json.dumps(models))
    command = [*pi_command, "--model", "own/scripted", "--print", *arguments]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "check": True}
    subprocess.run(command, cwd=folder, env=gateway.environment, **options)


def test_terminals_session_is_carried_on_as_a_copy_on_any_daemon(node, model, pi_command, tmp_path):
    (project := tmp_path / "shop").mkdir()
    first = node()
    in_terminal(first, pi_command, project, "begun at the desk")
    (original,) = first.folder.glob(".pi/agent/sessions/*/*.jsonl")
    with original.open("a") as file:
        file.write('{"type":"message","id":"being written')
    before = original.read_bytes()
    first.chat(f"/project {project}")
    assert "terminal" in reply(first, "/sessions")
    assert "This is a copy" in reply(first, "/resume desk")
    assert reply(first, "from the phone") == "echo: from the phone"
    assert original.read_bytes() == before
    assert titles(first) == ["begun at the desk"]
    first.chat("/fork another way")
    first.chat("/new")
    first.stop(signal.SIGKILL)

    second = node()
    assert titles(second) == ["(new)", "another way", "begun at the desk"]
    second.chat("/resume another")
    assert reply(second, "still there?") == "echo: still there?"
    assert model.requests[-1].said == ["begun at the desk", "from the phone", "still there?"]


@pytest.mark.fast
def test_session_whose_history_has_expired_is_not_offered(gateway, tmp_path):
    (project := tmp_path / "shop").mkdir()
    gateway.start()
    for text in ("an old plan", "/new", "a newer plan", f"/project {project}"):
        gateway.chat(text)
    for history in gateway.home.glob("histories/*"):
        history.unlink()
    assert "The session is new" in reply(gateway, "/project -")
    assert titles(gateway) == ["(new)"]
