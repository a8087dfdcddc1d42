"""What is read from a command line, what an approval covers, and what counts as an answer."""

import subprocess
from pathlib import PurePath
from shutil import which

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.core import ToolCall
from pi_gateway.core.approvals import Rule, missing_rules
from pi_gateway.core.command_patterns import read_pattern
from pi_gateway.core.questions import chosen_option, is_no_with_reason, is_refusal
from pi_gateway.core.shell import commands_in

PROJECT = PurePath("/code/app")


def missing(command, *patterns):
    rules = [Rule("bash", each) for each in patterns]
    found = missing_rules(ToolCall("bash", {"command": command}), rules, None, PROJECT)
    return found and [str(each) for each in found]


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "git status -sb 'a b' src/*.py",
        "'git' st\"atus\" 2>&1 | head -5 && ls ~ 2>/dev/null",
        "# look first\ngit status \\\n  --short\nls;",
        "git status '$(touch x)' \"a;b\" HEAD~1 stash@{0}",
    ],
)
def test_line_whose_every_part_is_allowed_needs_no_question(command):
    assert missing(command, "git status *", "head *", "ls *") == []


@pytest.mark.parametrize(
    "command",
    [
        "ls $(touch x)",
        'ls "`touch x`"',
        "ls <(touch x)",
        "ls $HOME",
        "ls ${x:=y}",
        "ls $'\\x41'",
        "ls {a,b}",
        "l? x",
        "X=1 ls",
        "export PATH=.; ls",
        "ls > x",
        "ls >& x",
        "ls 2>/dev/null/../x",
        "ls >/dev/null x",
        "ls < x",
        "ls <<E\nx\nE",
        "ls &",
        "(ls)",
        "time ls",
        "ls() { touch x; }",
        "for x in a; do ls; done",
        "l\\\ns",
        "ls\rtouch x",
        "ls \u202e",
        "ls \ud800",
        "ls 'x",
        "ls &&",
        "",
        pytest.param("ls " + "x" * 10_000, id="too long"),
    ],
)
def test_what_cannot_be_read_is_asked_about_and_never_offered(command):
    assert missing(command, "ls *", "touch *") is None


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("git status -s && git status | wc -l", ["git status *", "wc *"]),
        ("ls; rm -rf build", ["rm -rf build"]),
        ("ls\ngit push --force", ["git push --force"]),
        ("lsof -i", ["lsof -i"]),
        ("./ls x", ["./ls x"]),
        ("sudo ls x", ["sudo ls x"]),
        ("env ls", ["env ls"]),
        ("ls | xargs cat", ["xargs cat"]),
        ("sh -c 'ls *'", ["sh -c 'ls *'"]),
        ("python3 x.py", ["python3 x.py"]),
        ("git -c core.pager=x log", ["git -c core.pager=x log"]),
        ("git diff --output=x", ["git diff --output=x"]),
        ("find . -exec rm {} \\;", ["find . -exec rm '{}' ';'"]),
        ("git commit --amen", ["git commit --amen"]),
        ("pytest -qo a=b", ["pytest -qo a=b"]),
        ("pytest --junitxml=/etc/x", ["pytest --junitxml=/etc/x"]),
        ("pytest --cov-report=xml:../x", ["pytest --cov-report=xml:../x"]),
        ("pytest -c/code/app2/x", ["pytest -c/code/app2/x"]),
        ("tsc --outFile ~/x", None),
        ("touch .*/x", None),
        ("mypy --python-executable /bin/x", ["mypy --python-executable /bin/x"]),
        ("pytest -qx /code/app/tests -- a.py::b", ["pytest *"]),
        ("go test -cover ./... && git diff a..b HEAD~1", ["go test *", "git diff *"]),
        ("grep -r x /etc ..", ["grep *"]),
        ("rm '*'", ["rm '*'"]),
        ("rm *", None),
        ("rg x *", None),
    ],
)
def test_only_known_programs_are_offered_with_any_arguments(command, offered):
    assert missing(command, "ls *", "find *") == offered
    if offered:
        assert missing(command, "ls *", *offered) == []
        assert missing(command, "ls *", "find *") != []


def test_exact_pattern_takes_no_more_words_and_its_star_is_only_a_star():
    assert missing("rm -rf build src", "rm -rf build") == ["rm -rf build src"]
    assert missing("rm *", "rm '*'") is None


@pytest.mark.parametrize("text", ["*", "", "git * x", "git st*", "ls; pwd", "ls $X"])
def test_pattern_that_would_not_do_what_it_seems_to_is_refused(text):
    with pytest.raises(ValueError, match="one plain command"):
        read_pattern(text)


@pytest.mark.parametrize(
    ("path", "covered"),
    [("src/a.py", True), (".git/hooks/x", False), ("a/.env", False), ("/code/app2/a", False)],
)
def test_approval_of_a_projects_files_leaves_out_hidden_and_outside_ones(path, covered):
    found = missing_rules(ToolCall("edit", {}), [Rule("edit", "./*")], PROJECT / path, PROJECT)
    assert found == ([] if covered else [Rule(t, str(PROJECT / path)) for t in ("edit", "write")])


@pytest.mark.parametrize(
    ("tool", "argument", "offered"),
    [
        ("mcp__d__search", "q", True),
        ("mcp__d__reply", "text", True),
        ("mcp__d__delete", "id", False),
        ("do", "command", False),
        ("python", "source", False),
        ("mcp__d__ssh", "line", False),
    ],
)
def test_other_tool_is_offered_whole_unless_it_runs_or_destroys(tool, argument, offered):
    found = missing_rules(ToolCall(tool, {argument: "x"}), [], None, PROJECT)
    assert found == ([Rule(tool)] if offered else None)


def test_numbers_and_words_of_yes_and_no_keep_their_meaning_among_more_options():
    options = ("Yes", "No", "For this session", "Always")
    typed = {"1": 0, "是": 0, "allow": 0, "2": 1, "否": 1, "deny": 1, "session": 2, "总是": 3}
    assert {text: options.index(chosen_option(text, options)) for text in typed} == typed
    assert chosen_option("always", options[:2]) is chosen_option("yes, but no", options) is None
    assert all(map(is_refusal, ["No, use pnpm", "不，用 pnpm", "don't push", "不要删"]))
    assert not any(map(is_refusal, ["now run it", "notes.md", "不错", "别人呢"]))
    assert all(map(is_no_with_reason, ["No, use pnpm", "no: later", "deny, x", "拒绝，太危险"]))
    assert not any(map(is_no_with_reason, ["No need, thanks", "no idea", "don't, x", "不要，x"]))


_WORDS = [
    "p",
    "q",
    "-x",
    "1",
    "2",
    "é",
    "=",
    "==",
    "a=b",
    "''",
    "'a b'",
    '"a\\"b"',
    '"a\\b$"',
    "\\;",
]
_MARKS = [*" \t\n\\'\"#$`;|&<>(){}[],!~%", "\\\n", " \\\n", "&&", "2>&1", ">/dev/null", "$(q)"]
_SEPARATORS = [" "] * 6 + [""] * 3 + ["\n", "; ", " && ", " 2>&1 ", " # x\n", " \\\n"]
_piece = st.tuples(st.sampled_from(_SEPARATORS), st.sampled_from(_WORDS * 4 + _MARKS)).map("".join)
lines = st.lists(_piece, max_size=7).map(lambda pieces: "p" + "".join(pieces))

# With no program to be found, bash reports every command that it would have run, in one write.
_RECORDING = """PATH=/nowhere; exec 9>&1
command_not_found_handle() {
  printf -v words '%s\\1' "$@"; printf '%s\\0' "${words//$'\\n'/$'\\2'}" >&9
}
"""


def check_against_bash(line, folder):
    commands = commands_in(line)
    if not commands or "||" in line or any(word.expands for each in commands for word in each):
        return False
    names = [each[0].text for each in commands]
    if any(name.startswith("%") or "/" in name for name in names):  # bash looks these up nowhere.
        return False
    ran = subprocess.run([which("bash"), "-c", _RECORDING + line], capture_output=True, cwd=folder)
    records = ran.stdout.decode().replace("\2", "\n").split("\0")[:-1]
    assert sorted(each.split("\1")[:-1] for each in records) == sorted(
        [word.text for word in each] for each in commands
    ), ran.stderr
    assert not list(folder.iterdir())
    return True


def test_bash_runs_exactly_the_commands_that_were_read(tmp_path):
    if subprocess.run(["bash", "-c", "((BASH_VERSINFO < 4))"]).returncode == 0:
        pytest.skip("this bash has no command_not_found_handle")
    compared = []

    @settings(max_examples=300)
    @given(lines)
    def compare(line):
        compared.append(check_against_bash(line, tmp_path))

    compare()
    assert sum(compared) > 50
