"""/project: a chat works in any folder, each with sessions of its own."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from platforms.telegram import Telegram
from support import asked, bash, write

from pi_gateway.gateway.media.workspace import save_received
from pi_gateway.gateway.testing import Call, Say, eventually
from pi_gateway.gateway.testing.conformance import connect


@pytest.fixture
def code(tmp_path):
    """A folder with two projects in it."""
    for name in ("shop", "博客 site"):
        (tmp_path / "code" / name).mkdir(parents=True)
    return tmp_path / "code"


def reply(gateway, text, session="test"):
    return gateway.chat(text, session)["reply"]


@pytest.mark.fast
def test_each_project_keeps_its_own_session_and_the_dash_goes_back(gateway, model, code):
    gateway.start({"projects": {"roots": [str(code)]}})
    assert "no other project" in reply(gateway, "/project -")
    assert "- shop\n- 博客 site" in reply(gateway, "/project")
    gateway.chat("at home")
    assert "**shop**" in reply(gateway, "/project SH")
    gateway.chat("in the shop")
    assert model.requests[-1].said == ["in the shop"]
    assert "**博客 site**" in reply(gateway, "/project “../博客 site”")
    assert "继续之前的会话：in the shop" in reply(gateway, "/project -")
    gateway.chat("back to English now")
    gateway.chat("/new")
    assert "at home" not in reply(gateway, "/sessions")
    assert "goes on: at home" in reply(gateway, "/project default")
    gateway.chat("again")
    assert model.requests[-1].said == ["at home", "again"]
    assert "The session is new" in reply(gateway, f"/project {code / 'shop'}")
    assert "**default**" in reply(gateway, "/project", "another chat")


@pytest.mark.fast
def test_folder_that_cannot_be_a_project_is_refused_with_the_cause(gateway, code, tmp_path):
    (tmp_path / "more" / "shop").mkdir(parents=True)
    gateway.start({"projects": {"roots": [str(code), str(tmp_path / "more"), "/no/such/root"]}})
    for wanted, cause in {
        "shop": "Several projects",
        "shpo": "no project named shpo",
        "/no/such/folder": "not a folder",
        "~nobody-at-all/x": "not a folder",
        "/" + "x" * 5000: "not a folder",
        str(gateway.config_path): "not a folder",
        str(gateway.home / "histories"): "the gateway's own files",
    }.items():
        assert cause in reply(gateway, f"/project {wanted}"), wanted
    assert "**default**" in reply(gateway, "/project")


@pytest.mark.fast
def test_message_for_a_vanished_project_runs_nowhere_and_the_next_one_works(gateway, model, code):
    gateway.start()
    gateway.chat(f"/project {code / 'shop'}")
    model.expect(bash("touch made"), "done")
    gateway.chat("before")
    shutil.rmtree(code / "shop")
    assert "nothing was done" in reply(gateway, "delete the build folder")
    assert "nothing was done" in reply(gateway, "/retry")
    assert "folder is missing" in reply(gateway, "/undo")
    assert not (code / "shop").exists()
    assert reply(gateway, "hello") == "echo: hello"
    assert "not a folder" in reply(gateway, "/project -")
    (code / "shop").mkdir()
    assert "goes on: before" in reply(gateway, "/project -")


@pytest.mark.fast
def test_trust_is_answered_only_before_the_agent_speaks_again(gateway, code):
    write(code / "shop/.pi/prompts/review.md", "Review it.")
    decisions = gateway.folder / ".pi/agent/trust.json"
    gateway.start({"agent": {"runtime": {"agentDir": str(decisions.parent)}}})
    write(decisions, json.dumps({"/elsewhere": True}))
    assert "Do you trust it?" in reply(gateway, f"/project {code / 'shop'}")
    gateway.chat("shall we begin?")
    assert reply(gateway, "yes") == "echo: yes"
    assert "Do you trust it?" in reply(gateway, "/project .")
    gateway.chat("/sessions")
    (lock := decisions.with_name("trust.json.lock")).mkdir()
    os.utime(lock, (0, 0))  # As a pi that was killed leaves it.
    assert "does not trust" in reply(gateway, "No.")
    assert reply(gateway, "yes") == "echo: yes"
    assert json.loads(decisions.read_text()) == {"/elsewhere": True, str(code / "shop"): False}
    assert "Do you trust it?" not in reply(gateway, "/project .")
    decisions.write_text("{ damaged")
    assert gateway.chat("/project trust")["outcome"] == "failed"
    assert decisions.read_text() == "{ damaged"


def test_real_pi_follows_the_project_and_its_trust_across_a_kill(gateway, model, code):
    shop = code / "shop"
    write(shop / ".pi/APPEND_SYSTEM.md", "Only the shop says this.")
    gateway.start()
    gateway.chat(f"/project {shop}")
    model.expect(bash("pwd"), Call("read", {"path": str(gateway.config_path)}), "done")
    gateway.chat("where are you?")
    assert model.requests[-1].results[0].strip() == str(shop)
    assert "off limits" in model.requests[-1].results[1]
    assert "Only the shop" not in model.requests[-1].system
    assert "Do you trust it?" in reply(gateway, "/project .")
    gateway.stop(signal.SIGKILL)
    gateway.start({"agent": {"sandbox": {"mode": "all" if shutil.which("bwrap") else "off"}}})
    assert "now trusts" in reply(gateway, "yes")
    model.expect(bash("touch made; ls .."), "done")
    gateway.chat("and now?")
    assert (shop / "made").exists()
    assert ("site" in model.requests[-1].results[0]) != bool(shutil.which("bwrap"))
    assert model.requests[-1].said == ["where are you?", "and now?"]
    assert "Only the shop" in model.requests[-1].system


def test_files_that_the_gateway_saves_never_show_in_git_status(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "core.quotePath=false"]
    subprocess.run([*git, "init", "-q"], check=True)
    write(tmp_path / "uploads/.gitignore", "*.tmp\n")
    for name in ("uploads/2026-01-02-0a1b2c3d/a [1]*.pdf", "reports/报告 .md", "reports/#two.md"):
        save_received(tmp_path, Path(name), b"ours", "en")
    save_received(tmp_path, Path("notes/a plugin's.md"), b"for the user", "en")
    write(tmp_path / "reports/mine.md", "the user's")
    status = subprocess.check_output([*git, "status", "--short", "-uall"], text=True)
    assert status.splitlines() == [
        '?? "notes/a plugin\'s.md"',
        "?? reports/mine.md",
        "?? uploads/.gitignore",
    ]
    assert (tmp_path / "uploads/.gitignore").read_text() == "*.tmp\n"


@pytest.mark.fast
def test_buttons_of_another_agent_reach_it_and_waiting_messages_keep_to_their_project(
    gateway, model, code, release
):
    agents = {"list": [{"id": "main"}, {"id": "coder"}]}
    with Telegram() as telegram:
        keys = {
            "agents": agents,
            "projects": {"roots": [str(code)]},
            "queue": {"mode": "individual"},
        }
        connect(gateway, telegram, keys | {"owners": [f"telegram:{telegram.person}"]})
        telegram.say("/coder /project")
        offer = telegram.wait_for("Go to another")
        telegram.press(offer, offer.buttons["/project shop"])
        assert telegram.wait_for("works in shop").text.startswith("coder:")
        model.expect(Say("first", until=release))
        telegram.say("/coder one")
        asked(model)
        telegram.say("/coder two", file=("a.txt", b"a"))
        last = telegram.say("/coder three")
        eventually(lambda: telegram.acknowledged(last))
        shutil.rmtree(code / "shop")
        release.set()
        eventually(lambda: sum("nothing was done" in each for each in telegram.texts()) == 2)
    assert len(model.requests) == 1
    assert not (code / "shop").exists()
