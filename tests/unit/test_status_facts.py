"""What /status reads from a history and from a repository."""

import json
import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.gateway.commands.git_head import Head, head_of
from pi_gateway.gateway.conversations.context_size import context_size, size_at_end


def said(id, parent, role="user", **fields):
    message = {"role": role, **fields}
    return {"type": "message", "id": id, "parentId": parent, "message": message}


def reply(id, parent, tokens, **fields):
    return said(id, parent, "assistant", usage={"totalTokens": tokens}, **fields)


def other(kind, parent, **fields):
    return {"type": kind, "id": "last", "parentId": parent, **fields}


def lines(*entries):
    return b"".join(json.dumps(each).encode() + b"\n" for each in entries)


TWO_TURNS = lines(
    {"type": "session", "id": "header"},
    said("a", None),
    reply("b", "a", 100),
    said("c", "b"),
    reply("d", "c", 200),
)


@pytest.mark.parametrize(
    ("end", "size"),
    [
        (b"", 200),
        (b'{"type":"message","id":"torn', 200),
        (lines(other("custom", "b")), 100),
        (lines(other("custom", None)), "empty"),
        (lines(other("custom", "lost")), "unknown"),
        (lines(reply("e", "d", 5, stopReason="error"), reply("f", "e", 0)), 200),
        (lines(said("e", "d", "assistant", usage={"input": 7, "cacheRead": 300})), 307),
        (lines(other("compaction", "d")), "shortened"),
        (lines(other("context_edit", "d", targetId="a")), "shortened"),
        (lines(other("context_edit", "d", targetId="d")), 100),
    ],
)
def test_context_is_the_last_count_on_the_current_branch(end, size):
    assert size_at_end(TWO_TURNS + end, True) == size


@pytest.mark.anyio
async def test_count_is_found_behind_a_long_branch_that_was_taken_back(tmp_path):
    path = tmp_path / "history"
    path.write_bytes(TWO_TURNS + lines(said("e", "d", text="x" * 10**6), other("custom", "b")))
    assert await context_size(None, path, is_in_use=True) == 100
    assert await context_size(None, tmp_path / "none", is_in_use=True) == "empty"


ANY = st.sampled_from([None, "a", "b", 3, -1, [], {}, "message", "context_edit", "assistant"])
MESSAGE = st.fixed_dictionaries(
    {"role": ANY, "usage": ANY | st.dictionaries(st.sampled_from(["totalTokens", "input"]), ANY)}
)
ENTRY = st.fixed_dictionaries(
    {"type": ANY, "id": ANY, "parentId": ANY, "targetId": ANY, "message": ANY | MESSAGE}
)


@settings(max_examples=60)
@given(st.lists(ENTRY | ANY, max_size=5), st.binary(max_size=20))
def test_any_whole_history_has_a_size(entries, junk):
    assert size_at_end(TWO_TURNS + lines(*entries) + junk, True)


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_head_is_read_as_git_reads_it(tmp_path):
    (inner := tmp_path / "main/src").mkdir(parents=True)
    assert head_of(inner) is None
    git(main := inner.parent, "init", "-b", "修复/cart")
    assert head_of(inner) == Head(branch="修复/cart")
    git(main, "commit", "--allow-empty", "-m", "first")
    git(main, "worktree", "add", "-b", "side", "../linked")
    assert head_of(tmp_path / "linked") == Head(branch="side")
    (tmp_path / "linked/.git").write_text("gitdir: ../main/.git/worktrees/linked\n")
    assert head_of(tmp_path / "linked") == Head(branch="side")
    git(main, "checkout", "--detach")
    assert head_of(main) == Head(commit=git(main, "rev-parse", "HEAD"))


def test_head_that_names_no_branch_is_not_shown(tmp_path):
    (head := tmp_path / ".git/HEAD").parent.mkdir()
    for text in (b"ref: refs/heads/.invalid\n", b"\xff any other file", b""):
        head.write_bytes(text)
        assert head_of(tmp_path) == Head()
    head.unlink()
    os.mkfifo(head)
    assert head_of(tmp_path) == Head()
