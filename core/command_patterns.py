"""Patterns for commands that need no approval, and which pattern to offer for a command."""

import re
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePath
from typing import Self

from .shell import Command, Word, commands_in

_ANY = Word("*", expands=True)

_READERS = (
    "basename cat cmp cut df diff dirname du echo grep head ls nl pwd realpath rg sleep stat tail "
    "tr wc which"
)
# Only these are offered with any arguments. No list of interpreters, wrappers and destructive
# programs could be complete, so every other command is offered exactly as it stands.
_OPEN_ENDED = {
    "": f"{_READERS} mkdir mypy pytest touch tsc",
    "cargo": "build check clippy fmt test",
    "docker": "images logs ps",
    "git": "add blame commit diff log ls-files rev-parse show status",
    "go": "build test vet",
    "npm": "ls test",
    "pnpm": "ls test",
    "ruff": "check format",
    "yarn": "test",
}
# How the options begin that make a program run another, or write or delete where they say.
_PACKAGE_OPTIONS = ("--scr", "--node-o", "--userc", "--globalc", "--prefi", "--config")
_RISKY_OPTIONS = {
    "cargo": ("--config", "-Z"),
    "find": ("-exec", "-ok", "-delete", "-fprint", "-fls"),
    "git": ("--out", "--exec", "--upload-pack", "--receive-pack", "--open-files", "--amend"),
    "go": tuple(
        dashes + name
        for dashes in ("-", "--")
        for name in ("exec", "toolexec", "vettool", "ldflags", "o")
    ),
    "npm": _PACKAGE_OPTIONS,
    "pnpm": _PACKAGE_OPTIONS,
    "pytest": ("--basetemp", "--override-ini", "-o", "@"),
    "rg": ("--pre", "--hostname-bin"),
    "ruff": ("--output-file", "-o"),
    "yarn": _PACKAGE_OPTIONS,
}
_ONE_DASH_FOR_WORDS = ("find", "go")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z0-9]+")
# What may stand before a path within a word, as in --report=xml:PATH. A URL's colon does not.
_BEFORE_PATH = re.compile(r"[=,@]|:(?!//)")


@dataclass(frozen=True, slots=True)
class CommandPattern:
    """A command's first words, and whether any more may follow, as in ``git status *``."""

    words: tuple[str, ...]
    is_open_ended: bool = False

    @classmethod
    def offered_for(cls, command: Command, project: PurePath) -> Self | None:
        """Return the narrowest useful pattern that matches a command, if one does."""
        words = tuple(word.text for word in command)
        choices = [cls(words)]
        if words[0] in _OPEN_ENDED[""].split():
            choices.insert(0, cls(words[:1], is_open_ended=True))
        elif words[0] and words[1:] and words[1] in _OPEN_ENDED.get(words[0], "").split():
            choices.insert(0, cls(words[:2], is_open_ended=True))
        return next((each for each in choices if each.matches(command, project)), None)

    def matches(self, command: Command, project: PurePath) -> bool:
        head, rest = command[: len(self.words)], command[len(self.words) :]
        if head != tuple(map(Word, self.words)):
            return False
        if not self.is_open_ended:
            return not rest
        program = self.words[0].rpartition("/")[2]
        if program not in _READERS.split() and any(_may_leave(project, each) for each in rest):
            return False
        return not any(_may_be_risky(program, each) for each in rest)

    def __str__(self) -> str:
        return shlex.join(self.words) + (" *" if self.is_open_ended else "")


@lru_cache(maxsize=1024)
def read_pattern(text: str) -> CommandPattern:
    """Return the pattern that a text stands for. Raises ValueError."""
    first, *others = commands_in(text) or [()]
    is_open_ended = first[-1:] == (_ANY,)
    words = first[:-1] if is_open_ended else first
    if others or not words or any(word.expands for word in words):
        raise ValueError(
            'expected one plain command, whose last word may be *, such as "git status *"'
        )
    return CommandPattern(tuple(word.text for word in words), is_open_ended)


def _may_be_risky(program: str, word: Word) -> bool:
    """Return whether a word may be a listed option, in full, abbreviated or in a cluster."""
    options = _RISKY_OPTIONS.get(program, ())
    if word.expands and options and word.text[0] in "*?[-@":
        return True  # `*` also stands for a file that is named like an option.
    if word.text.startswith(options):
        return True
    name = word.text.partition("=")[0]
    if name.startswith("--") and name != "--":
        return any(each.startswith(name) for each in options)
    cluster = None if program in _ONE_DASH_FOR_WORDS else _SHORT_OPTIONS.match(name)
    return cluster is not None and any(f"-{letter}" in options for letter in cluster[0])


def _may_leave(project: PurePath, word: Word) -> bool:
    """Return whether a word may name a path outside the project, alone or as an option's value."""
    options = _SHORT_OPTIONS.match(word.text)
    for text in _BEFORE_PATH.split(word.text[options.end() if options else 0 :]):
        path = PurePath(text)
        # Before version 5.2, bash also expands `.*` to `..`.
        dotted = [each for each in path.parts if each[0] == "." and (word.expands or each == "..")]
        goes_up = any(fnmatchcase("..", each) for each in dotted)
        is_elsewhere = path.is_absolute() and not path.is_relative_to(project)
        if goes_up or text.startswith("~") or (is_elsewhere and text != "/dev/null"):
            return True
    return False
