"""Which paths pi's file tools may reach, for an owner's agent and for a guest's."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.core import ToolCall
from pi_gateway.gateway.pi.guard import FILE_TOOLS, FileGuard, key_files
from pi_gateway.gateway.pi.guests import folder_name


@pytest.fixture
def guard(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "~/named")
    state = tmp_path / "state"
    return FileGuard([state, *key_files(tmp_path / "configured")], state / "main", state / "guests")


@pytest.fixture
def guest(guard):
    (folder := guard.guest_workspaces / "ann").mkdir(parents=True)
    return replace(guard, workspace=folder)


def forbids(guard, path, tool="read"):
    return guard.forbids(ToolCall(tool, {"path": str(path)}), str(guard.workspace))


@pytest.mark.parametrize("folder", [".pi/agent", "named", "configured"])
def test_logins_are_out_of_reach_and_the_rest_of_pis_folder_is_not(guard, tmp_path, folder):
    for name in ("auth.json", "mcp-auth.json", "models.json", "mcp.json", "oauth.json.migrated"):
        assert forbids(guard, f"@~/{folder}/{name}") and forbids(
            guard, f"~/{folder}/{name}", "edit"
        )
    assert forbids(guard, f"file://{tmp_path}/{folder}/skills\\..\\auth.json ")
    assert forbids(guard, f"~/{folder}", "grep")
    assert not forbids(guard, f"~/{folder}/skills", "grep")
    assert not forbids(guard, f"~/{folder}/skills/deploy/SKILL.md")


def test_link_to_the_logins_is_followed_under_the_spellings_that_read_tries(guard, tmp_path):
    guard.workspace.mkdir(parents=True)
    (logins := tmp_path / "named/auth.json").parent.mkdir()
    logins.touch()
    (guard.workspace / "it\u2019s").symlink_to(logins)
    assert forbids(guard, "it\u2019s") and forbids(guard, "it's")


@pytest.mark.parametrize("tool", sorted(FILE_TOOLS))
def test_guest_reaches_only_their_own_folder(guest, tmp_path, tool):
    (guest.workspace / "link").symlink_to(tmp_path)
    own = str(guest.workspace)
    outside = ["..", "../bob/a", "../annie", "~", "@~/a", "@/", "link/a", f"file://{own}/a", "a\0"]
    with_code = [".pi/extensions/a.ts", "sub/.git/config", ".agents/skills/a", ".PI/mcp.json"]
    for path in (*outside, *with_code, f"{own}/../../main", own.replace("state", "STATE")):
        assert forbids(guest, path, tool), path
    for path in ("", ".", "notes/a.md", "@a.md", "a/../b", f"{own}/a", "~a", ".pin"):
        assert not forbids(guest, path, tool), path


PIECES = ["..", ".", "/", "~", "@", "ann", "guests", "a", "\\", "file://", "\u3000", "%2e"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_whatever_a_guest_may_name_lies_in_their_folder(path):
    guard = FileGuard([], Path("/state/guests/ann"), Path("/state/guests"))
    if not forbids(guard, path):
        named = os.path.normpath(guard.workspace / path.removeprefix("@"))
        assert Path("/", named.lstrip("/")).is_relative_to(guard.workspace)


def test_every_person_has_a_plain_folder_name_of_their_own():
    people = ["slack:U1", "slack:u1", "slack-U1:", "chat:../../x", "chat:" + "长" * 300, "chat:"]
    names = {folder_name(each).casefold() for each in people}
    assert len(names) == len(people)
    assert all(len(each) < 64 and not {"/", "."} & set(each) for each in names)
