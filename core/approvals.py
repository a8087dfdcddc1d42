"""Which tool calls a standing approval covers, and which approval to offer for a call."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from .command_patterns import CommandPattern, read_pattern
from .plugin import ToolCall
from .shell import commands_in

_MOST_OFFERED = 8
_LONGEST_OFFERED = 200
_PROJECT_FILES = "./*"
_CHANGING = ("edit", "write")
# Approving such a tool with any arguments would be approving anything.
_RUNS_OR_DESTROYS = re.compile(
    r"shell|bash|exec|eval|command|cmd|script|code|sql|delete|remove|destroy|drop"
    r"|python|terminal|(?<![a-z])(?:ssh|z?sh|node|ruby|perl|repl|run)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Rule:
    """Calls of one tool that need no question."""

    tool: str
    pattern: str = ""
    """A command pattern, a file's full path, or ``./*``. Empty: any call."""

    def __str__(self) -> str:
        return self.pattern if self.tool == "bash" else f"{self.tool} {self.pattern or '*'}"


def shell_command(call: ToolCall) -> str | None:
    """Return a call's command line, if that is all there is to the call."""
    command = call.arguments.get("command")
    is_all = call.arguments.keys() <= {"command", "timeout"}
    return command if is_all and command and isinstance(command, str) else None


def missing_rules(
    call: ToolCall, rules: Collection[Rule], file: PurePath | None, project: PurePath
) -> list[Rule] | None:
    """Return the rules to add for a call to need no question, which is none if it is covered.

    Return None if it has to be asked about each time. ``file`` is the real path that a file tool's
    call names, and ``project`` the real path of the working folder.
    """
    if call.name == "bash":
        missing = _for_command(shell_command(call) or "", rules, project)
    elif file:
        missing = _for_file(call.name, rules, file, project)
    elif any(map(_RUNS_OR_DESTROYS.search, (call.name, *call.arguments))):
        missing = None
    else:
        missing = [] if Rule(call.name) in rules else [Rule(call.name)]
    # A person has to be able to read what they agree to.
    if missing and (len(missing) > _MOST_OFFERED or not all(map(_is_readable, missing))):
        return None
    return missing


def _for_command(line: str, rules: Collection[Rule], project: PurePath) -> list[Rule] | None:
    if (commands := commands_in(line)) is None:
        return None
    known = [pattern for rule in rules if (pattern := _pattern_of(rule))]
    missing = []
    for command in commands:
        if not any(pattern.matches(command, project) for pattern in known):
            offered = CommandPattern.offered_for(command, project)
            if not offered or _pattern_of(rule := Rule("bash", str(offered))) != offered:
                return None
            known.append(offered)
            missing.append(rule)
    return missing


def _pattern_of(rule: Rule) -> CommandPattern | None:
    with suppress(ValueError):
        return read_pattern(rule.pattern) if rule.tool == "bash" else None
    return None


def _for_file(tool: str, rules: Collection[Rule], file: PurePath, project: PurePath) -> list[Rule]:
    # What is hidden, such as .git, .pi and .env, holds secrets or makes programs run things.
    is_ordinary = file.is_relative_to(project) and not any(
        part.startswith(".") for part in file.relative_to(project).parts
    )
    pattern = _PROJECT_FILES if is_ordinary else str(file)
    if Rule(tool, pattern) in rules:
        return []
    offered = (Rule(each, pattern) for each in (_CHANGING if tool in _CHANGING else (tool,)))
    return [rule for rule in offered if rule not in rules]


def _is_readable(rule: Rule) -> bool:
    return len(str(rule)) <= _LONGEST_OFFERED and str(rule).isprintable()
