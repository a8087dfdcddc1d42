"""Patterns for commands that need no approval, and which pattern to offer for a command."""

import shlex
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from .shell import Command, Word, commands_in

_ANY = Word("*", expands=True)

# Only these are offered with any arguments. No list of interpreters, wrappers and destructive
# programs could be complete, so every other command is offered exactly as it stands.
_OPEN_ENDED = {
    "": "basename cat cmp cut df diff dirname du echo grep head ls mkdir mypy nl pwd pytest "
    "realpath rg sleep stat tail touch tr tsc wc which",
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


@dataclass(frozen=True, slots=True)
class CommandPattern:
    """A command's first words, and whether any more may follow, as in ``git status *``."""

    words: tuple[str, ...]
    is_open_ended: bool = False

    @classmethod
    def offered_for(cls, command: Command) -> Self | None:
        """Return the narrowest useful pattern that matches a command, if one does."""
        words = tuple(word.text for word in command)
        choices = [cls(words)]
        if words[0] in _OPEN_ENDED[""].split():
            choices.insert(0, cls(words[:1], is_open_ended=True))
        elif words[0] and words[1:] and words[1] in _OPEN_ENDED.get(words[0], "").split():
            choices.insert(0, cls(words[:2], is_open_ended=True))
        return next((each for each in choices if each.matches(command)), None)

    def matches(self, command: Command) -> bool:
        head, rest = command[: len(self.words)], command[len(self.words) :]
        if head != tuple(map(Word, self.words)):
            return False
        risky = _RISKY_OPTIONS.get(self.words[0].rpartition("/")[2], ())
        return not rest or (self.is_open_ended and not any(_may_be(risky, each) for each in rest))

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


def _may_be(options: tuple[str, ...], word: Word) -> bool:
    if word.expands and options:  # `*` also stands for a file that is named like an option.
        return word.text[0] in "*?[-@"
    return word.text.startswith(options)
