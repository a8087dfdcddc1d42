import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from pi_gateway.core.pi_commands import PiCommand, find, meant, menu_name, split_slashed
from pi_gateway.gateway.pi.command_files import may_have_commands
from pi_gateway.gateway.pi.launch import LaunchSpec
from pi_gateway.plugins.bash import straightened, without_code_marks

NAMES = ["status", "new", "model", "name", "bash", "usage", "task", "fix-tests", "skill:deploy"]
NAMES += ["mode", "fork", "stop", "project"]


def hint(text):
    slashed = split_slashed(text)
    return meant(*slashed, NAMES) if slashed else []


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("/stauts", "status"),
        ("/stauts please", "status"),
        ("/projcet shop", "project"),
        ("/Statsu", "status"),
        ("/stat", "status"),
        ("/modle gpt", "model"),
        ("/bsah ls -l", "bash"),
        ("/fix", "fix-tests"),
        ("/deploy now", "skill:deploy"),
        ("/skill:depoly", "skill:deploy"),
    ],
)
def test_slip_is_recognised(text, wanted):
    assert hint(text) == [wanted]


@pytest.mark.parametrize(
    "text",
    [
        "/etc/hosts is wrong",
        "/tmp is full",
        "/home",
        "/news is down",
        "/models returns 404",
        "/tasks doesn't load",
        "/models 接口挂了",
        "/stat the file",
        "/code a parser in Go",
        "/work on the login bug",
        "/top 10 films of 2020",
        "/node -v fails",
        "/ new",
        "/shrug",
    ],
)
def test_paths_and_sentences_are_left_to_the_agent(text):
    assert hint(text) == []


@pytest.mark.parametrize(
    ("path", "content", "options", "may"),
    [
        ("pi/settings.json", {"theme": "dark", "packages": []}, (), False),
        ("pi/settings.json", {}, ("--prompt-template", "/elsewhere"), True),
        ("pi/settings.json", {"packages": ["npm:tools"]}, (), True),
        ("pi/settings.json", "{ damaged", (), True),
        ("pi/extensions/own/package.json", {}, (), True),
        ("code/shop/.pi/settings.json", {"prompts": ["../more"]}, (), True),
        ("code/shop/.pi/prompts/bash.md", "Explain.", (), True),
        ("code/.agents/skills/deploy/SKILL.md", "Ship.", (), True),
    ],
)
def test_files_tell_whether_pi_may_have_commands(
    tmp_path, monkeypatch, path, content, options, may
):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / path, content)
    environment = (("PI_CODING_AGENT_DIR", str(tmp_path / "pi")),)
    launch = LaunchSpec(
        ("pi", "--mode", "rpc", *options), environment, tmp_path / "code/shop", {}, ()
    )
    assert may_have_commands(launch) == may


def test_exact_name_wins_over_another_commands_name_in_a_menu():
    dashed, plain = PiCommand("fix-tests", "prompt"), PiCommand("fix_tests", "prompt")
    assert find([dashed, plain], "fix_tests") is plain
    assert find([dashed], "Fix_Tests") is dashed


@given(st.text(max_size=40) | st.text("aZ9-_:. ", max_size=40))
def test_every_name_in_a_menu_is_valid_everywhere_and_leads_back(name):
    command = PiCommand(name, "prompt")
    if command.can_be_typed:
        assert split_slashed(f"/{name}\u3000a\nb") == (name, "a\nb")
    if shown := menu_name(name):
        assert re.fullmatch(r"[a-z][a-z0-9_]{0,31}", shown)
        assert find([command], shown) is command
    hint(f"/{name}")


@pytest.mark.parametrize(
    ("typed", "run"),
    [
        (
            "git commit —amend -m “it’s done — really”",
            'git commit --amend -m "it\'s done — really"',
        ),
        ("git\xa0checkout — ‘a b’", "git checkout -- 'a b'"),
        ("""echo "“kept” —x" '‘kept’' it’s""", """echo "“kept” —x" '‘kept’' it’s"""),
        ("cat <<END\n“kept”\nEND", "cat <<END\n“kept”\nEND"),
        ("`ls -l`", "ls -l"),
        ("```sh\nls\npwd\n```", "ls\npwd"),
        ("`which a` `b`", "`which a` `b`"),
    ],
)
def test_phones_punctuation_and_code_marks_are_undone(typed, run):
    assert straightened(without_code_marks(typed)) == run


@given(st.text(st.characters(codec="ascii")))
def test_command_in_plain_characters_is_never_changed(command):
    assert straightened(command) == command
