import re
import shutil
import signal
import subprocess

import pytest
from support import CONCISE, bash, install_plugin, of_type, write

from pi_gateway.gateway.testing import Call, Say, eventually
from pi_gateway.gateway.testing.conformance import connect

fast = pytest.mark.fast
STORED_HISTORIES = "SELECT data FROM histories"


def work(gateway, model, command, words="work", session="test"):
    model.expect(bash(command), "Done.")
    assert gateway.chat(words, session)["messages"] == ["Done."]


def reply(gateway, text, session="test"):
    return gateway.chat(text, session)["reply"]


def confirmation(question):
    return re.search(r"/(undo|redo) [0-9a-f]{5}\b", question)[0]


def remembered(gateway, model):
    """Return what the model is sent of earlier messages, and take the probe back."""
    gateway.chat("probe")
    assert "No file was touched" in reply(gateway, "/undo")
    return model.requests[-1].said[:-1]


def start_and_hang(gateway, model, path, words):
    model.expect(bash(f"echo half > {path}; exec sleep 60"))
    id = gateway.submit(words)
    eventually(lambda: path.exists() and path.read_text() == "half\n")
    return id


@fast
def test_turns_are_undone_and_redone_one_at_a_time(gateway, model):
    gateway.start()
    a, b = gateway.workspace / "a", gateway.workspace / "b"
    assert "no turn to take back" in reply(gateway, "/undo")
    work(gateway, model, "echo one > a", "first")
    model.expect(bash("echo two > a; echo new > b"), "", "Done.")  # The gateway has to remind it.
    gateway.chat("second")
    gateway.chat("thanks")
    write(gateway.workspace / "mine", "untouched")
    diff = reply(gateway, "/diff")
    assert "“second”: 2 files changed, +2 −1" in diff and "-one\n+two" in diff
    assert "+two" not in reply(gateway, "/diff b") and "not among" in reply(gateway, "/diff c")
    assert "Nothing was done" in reply(gateway, "/undo 2")
    assert "“thanks”. No file was touched" in reply(gateway, "/undo") and b.exists()
    undone = reply(gateway, "/undo")
    assert "2 files (a, b)" in undone and "/redo" in undone and "commits" in undone
    assert a.read_text() == "one\n" and not b.exists() and "+one" in reply(gateway, "/diff")
    reply(gateway, "/undo")
    assert [each.name for each in gateway.workspace.iterdir()] == ["mine"]
    assert "remembers the turn again" in reply(gateway, "/redo")
    assert a.read_text() == "one\n" and remembered(gateway, model) == ["first"]
    reply(gateway, "/new")
    assert "no turn" in reply(gateway, "/undo") and "nothing" in reply(gateway, "/redo")
    reply(gateway, "/resume first")
    reply(gateway, "/fork")
    assert "1 file (a)" in reply(gateway, "/undo")


@fast
def test_confirmation_fits_only_what_was_shown_and_nothing_replaced_is_lost(gateway, model):
    gateway.start()
    a = gateway.workspace / "a"
    work(gateway, model, "echo one > a")
    work(gateway, model, "echo two > a")
    a.write_text("mine")
    first = confirmation(question := reply(gateway, "/undo"))
    assert "changed since: a" in question
    a.write_text("mine again")
    second = confirmation(question := reply(gateway, first))
    assert "Nothing was done" in question and a.read_text() == "mine again"
    reply(gateway, second)
    assert "Nothing was done" in reply(gateway, second) and a.read_text() == "one\n"
    work(gateway, model, "echo three > a")
    assert "does not know" in reply(gateway, confirmation(reply(gateway, "/redo")))
    assert a.read_text() == "mine again"
    reply(gateway, "/redo")
    assert a.read_text() == "three\n"


@fast
def test_stopped_turn_is_undone_after_a_question_if_another_worked_there(gateway, model):
    gateway.start()
    work(gateway, model, "touch earlier", session="other")
    id = start_and_hang(gateway, model, gateway.workspace / "a", "slow")
    work(gateway, model, "touch theirs", session="other")
    assert "Another conversation is working" in reply(gateway, "/undo", "other")
    gateway.chat("/stop")
    assert gateway.result(id)["outcome"] == "stopped"
    question = reply(gateway, "/undo")
    assert "Another conversation" in question and "a, theirs" in question
    reply(gateway, confirmation(question))
    assert [each.name for each in gateway.workspace.iterdir()] == ["earlier"]
    assert "nothing" in reply(gateway, "/retry").lower()


@fast
def test_steered_run_is_undone_message_by_message(gateway, model):
    gateway.start({"agent": {"messageMode": "steer"}})
    model.expect(bash("touch a; until [ -e ../go ]; do sleep 0.02; done"), bash("touch b"), "Done.")
    gateway.submit("first")
    eventually((gateway.workspace / "a").exists)
    id = gateway.submit("second")
    write(gateway.workspace.parent / "go", "")
    gateway.result(id)
    assert "“second”. Undid the changes to 1 file (b)" in reply(gateway, "/undo")
    assert "“first”. Undid the changes to 1 file (a)" in reply(gateway, "/undo")


@fast
def test_line_is_a_status_and_turns_that_only_read_take_no_checkpoint(gateway, model):
    gateway.start()
    model.expect(Call("read", {"path": "a"}), "Done.")
    gateway.chat("read")
    assert not (gateway.home / "checkpoints").exists()
    model.expect(bash("seq 3 > a"), "[NO_REPLY]")
    *_, line, done = gateway.stream("write")
    assert line == {
        "type": "status",
        "kind": "summary",
        "text": "1 file changed (a), +3 −0 · /diff",
    }
    assert (done["outcome"], done["messages"]) == ("silent", [])
    gateway.configure(CONCISE)
    model.expect(bash("seq 4 > a"), "Done.")
    assert not of_type(gateway.stream("write"), "status") and "+4" in reply(gateway, "/diff")


@fast
def test_chat_gets_a_quiet_line_a_masked_file_and_a_button(telegram, gateway, model):
    gateway.configure({"owners": [f"telegram:{telegram.person}"]})
    connect(gateway, telegram)
    subprocess.run(["git", "init", "-q", gateway.workspace], check=True)
    model.expect(bash("seq 2000 > 数据.txt; echo a-token-for-tests >> 数据.txt"), "好了")
    telegram.say("请写一个文件")
    telegram.wait_for("改动了 1 个文件（数据.txt），+2,001 −0 · /diff")
    sent = [fields for method, fields, _ in telegram.calls if method == "sendMessage"]
    assert [bool(each.get("disable_notification")) for each in sent[-2:]] == [False, True]
    telegram.say("/diff")
    _, patch = eventually(lambda: telegram.shown()[-1].file)
    assert patch.endswith(b"+2000\n+********\n")
    write(gateway.workspace / "数据.txt", "mine")
    telegram.say("/undo")
    question = telegram.wait_for("之后又被改过")
    telegram.press(question, *question.buttons.values())
    telegram.wait_for("已撤销“请写一个文件”这一轮")
    assert not subprocess.check_output(["git", "-C", gateway.workspace, "status", "--porcelain"])


@fast
def test_turns_work_and_commands_say_why_without_git_or_checkpoints(gateway, model, monkeypatch):
    install_plugin(
        gateway,
        "broken",
        """
        @hookimpl
        def register_services(self):
            class Broken(TurnWatcher):
                async def before_tool(self, turn, call): raise SystemExit
                async def before_outcome(self, turn): return 5
            return [Broken()]
        """,
    )
    gateway.start()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(gateway.folder))
        model.expect(Call("write", {"path": "a", "content": "text"}), "Done.")
        assert reply(gateway, "write") == "Done."
        assert all("git is not installed" in reply(gateway, each) for each in ("/diff", "/undo"))
    question = reply(gateway, "/undo")
    assert "has no checkpoint" in question and "every file would stay" in question
    assert "No file was touched" in reply(gateway, confirmation(question))
    assert remembered(gateway, model) == [] and (gateway.workspace / "a").exists()
    monkeypatch.setattr("pi_gateway.plugins.checkpoints.listing.MAX_FILES", 0)
    work(gateway, model, "touch b")
    assert "No checkpoint was taken" in reply(gateway, "/diff")


def test_undo_outlasts_kills_in_a_turn_and_in_itself_and_a_compaction(gateway, model):
    a = write(gateway.folder / "project" / "a.txt", "one\n")
    # This git hangs where an undo has been stored and has yet to touch a file.
    hang, hung = gateway.folder / "hang", gateway.folder / "hung"
    script = f"""#!/bin/sh
        case "$*" in *checkout-index*) mv {hang} {hung} && exec sleep 5;; esac
        exec {shutil.which("git")} "$@"
    """
    write(gateway.folder / "bin" / "git", script).chmod(0o755)
    gateway.environment["PATH"] = f"{gateway.folder}/bin:{gateway.environment['PATH']}"
    write(gateway.folder / ".pi/agent/settings.json", {"compaction": {"keepRecentTokens": 1}})
    gateway.start()
    reply(gateway, f"/project {a.parent}")
    gateway.chat("hello")
    edit = {"path": "a.txt", "edits": [{"oldText": "one", "newText": "two"}]}
    model.expect(Call("edit", edit), Say("Done."))
    gateway.chat("edit")
    assert "-one\n+two" in reply(gateway, "/diff")
    reply(gateway, "/compact")
    assert any('"compaction"' in each.read_text() for each in gateway.home.glob("histories/*"))
    id = start_and_hang(gateway, model, a, "slow")
    gateway.stop(signal.SIGKILL)
    assert gateway.start().result(id)["outcome"] == "interrupted"
    question = reply(gateway, "/undo")
    assert "after a crash" in question
    hang.touch()
    id = gateway.submit(confirmation(question))
    eventually(hung.exists)
    gateway.stop(signal.SIGKILL)
    assert "Undid the changes to 1 file" in gateway.start().result(id)["reply"]
    assert a.read_text() == "two\n"
    reply(gateway, "/undo")
    assert a.read_text() == "one\n"
    reply(gateway, "/redo")
    reply(gateway, "/redo")
    assert a.read_text() == "half\n"
    reply(gateway, confirmation(reply(gateway, "/undo")))
    reply(gateway, "/undo")
    assert remembered(gateway, model) == ["hello"] and "mended" not in gateway.log


def test_cluster_undoes_a_killed_turn_only_where_its_copies_are(node, postgres, model, tmp_path):
    first, a = node(), tmp_path / "shared" / "a"
    work(first, model, "echo one > a", "first")
    id = start_and_hang(first, model, a, "slow")
    first.stop(signal.SIGKILL)
    postgres.execute("UPDATE procrastinate_workers SET last_heartbeat = 'epoch'")  # Saves a wait.
    second = node()
    assert second.result(id)["outcome"] == "interrupted"
    assert "not on this machine" in reply(second, "/undo") and a.read_text() == "half\n"
    second.stop()
    reply(first.start(), confirmation(reply(first, "/undo")))
    assert a.read_text() == "one\n"
    assert "“first”" in reply(first, "/undo") and not a.exists()
    assert any(b"pi-gateway.branch" in row[0] for row in postgres.execute(STORED_HISTORIES))


@fast
def test_only_owners_are_told_names_or_may_use_the_commands(telegram, gateway, model):
    gateway.configure({"owners": ["telegram:1"]})
    connect(gateway, telegram)
    model.expect(bash("touch a"), "Done.")
    telegram.say("make a file")
    assert telegram.wait_for("changed").text == "1 file changed"
    for command in ("/diff", "/undo", "/redo"):
        telegram.say(command)
    eventually(lambda: sum("owner" in each for each in telegram.texts()) == 3)


@fast
def test_undo_asks_before_it_deletes_what_may_be_an_ignored_file_renamed(gateway, model):
    gateway.start()
    write(gateway.workspace / ".gitignore", ".env\n")
    write(gateway.workspace / ".env", "the only copy")
    work(gateway, model, "mv .env app.conf")
    assert "no copy to put back: .env" in reply(gateway, "/undo")
    assert (gateway.workspace / "app.conf").read_text() == "the only copy"


@fast
def test_undo_after_bash_asks_about_that_and_spares_the_turn_before(gateway, model):
    gateway.start()
    work(gateway, model, "echo one > a")
    gateway.chat("/bash echo two > b")
    question = reply(gateway, "/undo")
    assert "/bash echo two" in question
    gateway.chat(confirmation(question))
    assert (gateway.workspace / "a").exists()
    assert "Undid the changes to 1 file (a)" in reply(gateway, "/undo")
