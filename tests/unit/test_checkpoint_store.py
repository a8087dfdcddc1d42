import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import write

from pi_gateway.core import Address, Branch, Exchange, Message, Turn, fenced
from pi_gateway.gateway.outbox.rendering import with_prefix
from pi_gateway.plugins.checkpoints import listing, phrases, records, restoring
from pi_gateway.plugins.checkpoints import store as stores
from pi_gateway.plugins.checkpoints.git import CheckpointError
from pi_gateway.plugins.checkpoints.store import CheckpointStore, prune_store


@dataclass
class Workspace:
    secret: Path

    def is_private(self, path):
        return path.is_relative_to(self.secret)

    def holds_private(self, folder):
        return self.is_private(folder) or self.secret.is_relative_to(folder)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (folder := tmp_path / "project").mkdir()
    return folder


def store_of(root, seconds=60):
    folder = Path.home() / "checkpoints" / "store"
    return CheckpointStore(folder, root, Workspace(root / "conf/token"), time.monotonic() + seconds)


def sh(folder, script):
    author = 'git() { command git -c user.name=A -c user.email=a@example.org "$@"; }; '
    subprocess.run(["sh", "-ec", author + script], cwd=folder, check=True, capture_output=True)


def contents(root):
    def content(path):
        if path.is_symlink():
            return os.readlink(path)  # noqa: PTH115
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {str(path.relative_to(root)): content(path) for path in root.rglob("*")}


def turn(root, script):
    """Run a script between two checkpoints. Return their difference, and a function to undo it."""
    store = store_of(root)
    before = store.take()
    sh(root, script)
    found = store.difference(before, store.take(keeps_ignored=True))

    def undo():
        now = store.checkpoint_of(store.current(found.changes))
        old = store.checkpoint_of({path: each.old for path, each in found.changes.items()})
        folders = {f for path in found.changes for f in listing.folders_of(path)}
        kept = set(filter(store.uncovered(before).has_folder, folders))
        return restoring.restore(store, now, old, kept)

    return found, undo


def test_every_kind_of_change_is_undone_exactly(root):
    odd = ["说明 文档.md", "-rf", 'a"b\tc\nd', ":(top)*", os.fsdecode(b"\xff.bin"), "git~1"]
    for name in [*odd, "file", "folder/inner", "key", "script", "to-link", "linked/file"]:
        write(root / name, "old\r\n")
    sh(root, "chmod 600 key; chmod 755 script; ln -s ./file/ link; mkdir empty ../outside")
    before = contents(root)
    found, undo = turn(
        root,
        """rm -r ./*; mkdir -p file empty new/deep; echo x > file/inner; echo x > folder
        printf 'old\\r\\n' > script; echo x > link; ln -s ../outside/x to-link
        ln -s ../outside linked; echo x > empty/x; printf '\\0' > new/deep/x; mkfifo ../pipe""",
    )
    assert found.changes.keys() >= {*odd, "script"} and not found.uncovered
    assert undo() == {} and contents(root) == before
    assert not list((root.parent / "outside").iterdir())


def test_users_repository_is_neither_touched_nor_obeyed(root, monkeypatch):
    trap = write(root.parent / "trap", f"#!/bin/sh\ntouch {root.parent}/ran; tr a-z A-Z")
    trap.chmod(0o755)
    sh(root, "git init -q; printf 'a $Id$\\r\\n' > a.txt; git add .; git commit -qm one")
    write(root / ".gitattributes", "* text=auto eol=lf ident filter=trap diff=trap")
    config = f"""[core]\nautocrlf=true\nfsmonitor={trap}\nhooksPath={root}/.git/hooks
        [filter "trap"]\nclean={trap}\nsmudge={trap}\n[diff "trap"]\ntextconv={trap}\n"""
    write(root.parent / ".gitconfig", config)
    write(root / ".git/config", (root / ".git/config").read_text() + config)
    shutil.copy(trap, root / ".git/hooks/post-index-change")
    for name in ("GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_DIR", "GIT_EXTERNAL_DIFF"):
        monkeypatch.setenv(name, str(trap))
    before = contents(root)
    found, undo = turn(root, "echo b > a.txt")
    assert "-a $Id$\r\n+b\n" in store_of(root).patch(found.changes, 1000)[0]
    assert undo() == {} and contents(root) == before
    assert not (root.parent / "ran").exists()


def test_ignore_rules_hold_in_a_subfolder_of_a_worktree_and_nested_repositories_count(root):
    write(root.parent / ".config/git/ignore", "*.global")
    sh(
        root,
        """git init -q; mkdir sub; echo '*.log' > .gitignore; echo '*.own' > .git/info/exclude
        touch sub/kept.log; git init -q sub/module; touch sub/module/a; git -C sub/module add .
        git -C sub/module commit -qm one; git add -f .; git commit -qm one
        git worktree add -q ../tree; cd ../tree/sub; git init -q module; git init -q nested""",
    )
    names = "a a.log a.own a.global kept.log module/a nested/a ../above"
    found, _ = turn(root.parent / "tree/sub", f"for name in {names}; do echo x > $name; done")
    assert set(found.changes) == {"a", "kept.log", "module/a", "nested/a"}


def test_folder_that_the_repository_around_it_ignores_is_covered(root):
    sh(root.parent, "git init -q; echo '*' > .gitignore")
    assert set(turn(root, "touch a")[0].changes) == {"a"}


def test_changed_ignore_rules_never_cost_a_file(root):
    for name in [".env", "logs/old.log", "code.py", *(f"modules/{n}" for n in range(60))]:
        write(root / name, "old")
    write(root / ".gitignore", ".env\n*.log\nmodules\n")
    before = contents(root)
    found, undo = turn(root, "echo code.py > .gitignore; echo new > code.py; touch logs/new")
    assert set(found.changes) == {".gitignore", "code.py", "logs/new"}
    assert {".env", "logs/old.log", "modules/7"} <= set(found.uncovered)
    assert undo() == {} and contents(root) == before


def test_large_and_removed_ignored_files_are_named_and_private_ones_never_copied(root, monkeypatch):
    monkeypatch.setattr(stores, "MAX_FILE_BYTES", 10)
    sh(root, "mkdir conf; echo a > conf/token; echo a > grows; seq 20 > shrinks; seq 20 > same")
    sh(root, "echo .env > .gitignore; touch .env")
    found, _ = turn(root, "echo b > conf/token; seq 20 > grows; echo > shrinks; rm .env")
    assert (found.changes, found.uncovered) == ({}, [".env", "grows", "shrinks"])
    assert store_of(root).current(["conf/token", "grows", "gone"]) == {"gone": None}


def test_what_is_in_a_files_way_is_kept(root):
    sh(root, "echo '*.log' > .gitignore; echo old > a; echo old > b")
    _, undo = turn(root, "rm a; mkdir a; touch a/x a/precious.log; echo new > b")
    assert undo() == {"a": "Directory not empty"}
    assert (root / "a/precious.log").exists() and (root / "b").read_text() == "old\n"


def test_restore_that_was_cut_short_goes_on_and_spares_what_has_changed_meanwhile(root):
    sh(root, "for name in a b c; do echo old > $name; done")
    store = store_of(root)
    old = store.take()
    sh(root, "for name in a b c; do echo new > $name; done")
    new = store.take()
    sh(root, "echo old > a; echo o > .pi-gateway-undo; echo mine > c")
    assert restoring.restore(store, new, old, ()) == {"c": ""}
    assert {each.name: each.read_text() for each in root.iterdir()} == {
        "a": "old\n",
        "b": "old\n",
        "c": "mine\n",
    }


def test_limits_refuse_and_a_damaged_store_or_removed_project_does_not(root, monkeypatch):
    sh(root, "touch a b c")
    first = (store := store_of(root)).take()
    write(store.folder / "index", "damaged")
    write(store.folder / "index.lock", "")
    assert store.take() == first
    with pytest.raises(CheckpointError, match="too-slow"):
        store_of(root, seconds=0).take()
    _, undo = turn(root, f"rm -r {root}")
    assert undo() == {} and (root / "c").exists()
    monkeypatch.setattr(listing, "MAX_FILES", 2)
    with pytest.raises(CheckpointError, match="too-large"):
        store.take()


def test_pruning_deletes_only_the_copies_that_nothing_needs(root):
    store, taken, later = store_of(root), [], time.time() + 7200
    for text in ("first", "second", "third!!"):
        write(root / "a", text)
        taken.append(store.take())
    prune_store(store.folder, taken[1:], later, 60)
    assert "+third" in store.patch(store.difference(*taken[1:]).changes, 1000)[0]
    with pytest.raises(CheckpointError):
        store.difference(*taken[:2])
    prune_store(store.folder, [], later, 60)
    assert not store.folder.exists()


def record(session="s", started=0, exchange="", follows=""):
    names = {"root": "/", "message": str(started), "conversation": "c", "session": session}
    return records.TurnRecord(**names, started=started, exchange=exchange, follows=follows)


def test_records_expire_by_age_and_by_count_in_their_session():
    busy = [record("busy", 100 - n) for n in range(52)]
    found = [*busy, record("quiet", 10), old := record("quiet", 1)]
    assert list(records.expired(found, 14 * 86_400 + 5)) == [*busy[50:], old]


def test_turn_that_the_history_has_lost_keeps_its_place():
    branch = Branch("s", "", tuple(Exchange(id, "", frozenset(), "") for id in "ba"))
    found = [record(exchange="lost", follows="a"), record("other", 1, "theirs", "b")]
    order = [each.exchange or each.records for each in records.past_turns(branch, found)]
    assert order == [branch.exchanges[0], found[:1], branch.exchanges[1]]


def test_group_is_not_told_the_names_of_files():
    message = Message(address=Address("chat", "1"), text="", owner=True, group=True)
    changes = {"plans.txt": stores.Change(None, None, 12, 4)}
    assert phrases.changed_line(changes, Turn(message)) == "1 file changed, +12 −4 · /diff"


def test_channels_own_command_prefix_is_not_written_into_a_diff():
    diff, channel = fenced("+GET /new ```"), SimpleNamespace(command_prefix="!")
    assert with_prefix(channel, re.compile("/"), f"{diff}\n/undo") == f"{diff}\n!undo"
