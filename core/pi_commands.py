"""pi's own commands: which one a text names, what menus call it, and what a typo was meant for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

QUALIFIER = "pi:"
"""Before a name, it asks for pi's command even if the gateway has one of that name."""

_NAME = r"[^\s/`\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,128}"
_SLASHED = re.compile(rf"\s*/({_NAME})(?:\s+(.*))?", re.DOTALL)
_NOT_IN_MENUS = re.compile(r"[^a-z0-9]")
_LONGEST_MENU_NAME = 32
_SHORTEST_TYPO = 3
_MOST_SUGGESTIONS = 5
_FOLDERS = re.compile(
    r"app|s?bin|boot|data|dev|etc|home|lib|media|mnt|nix|opt|proc|root|run|snap|srv|sys|tmp|users"
    r"|usr|var"
)
# What follows a path or a route at the start of a sentence, and hardly ever follows a command.
_PREDICATE = re.compile(
    r"(?:is|are|was|were|has|have|had|does|did|can|could|should|would|wo|must)(?:n?['’]t|not)?\b"
    r"|(?:returns|gives|shows|needs|seems|looks|fails|keeps|contains|and|or|still)\b"
    r"|[是不没有又还已满的]|返回|目录|接口|页面|文件夹",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class PiCommand:
    """A prompt template, a skill or an extension's command, as pi lists it."""

    name: str
    """A skill's begins with ``skill:``."""
    kind: Literal["prompt", "skill", "extension"]
    description: str = ""
    path: str = ""
    """The file that provides it, or ``builtin:NAME`` for one of pi's own extensions."""

    @property
    def can_be_typed(self) -> bool:
        return re.fullmatch(_NAME, self.name) is not None

    @property
    def is_built_in(self) -> bool:
        return self.path.startswith("builtin:")


@dataclass(frozen=True, slots=True)
class CommandCall:
    """One use of a command. The model reads ``before`` and ``after`` around what pi makes of it."""

    command: PiCommand
    argument: str = ""
    before: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        """What is typed to pi, which takes only a space for the end of the name."""
        return f"/{self.command.name} {self.argument}".rstrip()


def split_slashed(text: str) -> tuple[str, str] | None:
    """Return the name and argument of a text that could be one of pi's commands, or else None."""
    found = _SLASHED.fullmatch(text)
    return (found[1], (found[2] or "").strip()) if found else None


def menu_name(name: str) -> str:
    """Return a spelling that every platform's menu takes, or "" if a name has none."""
    is_possible = name.isascii() and name[:1].isalpha()
    return _NOT_IN_MENUS.sub("_", name.lower())[:_LONGEST_MENU_NAME] if is_possible else ""


def as_typed(name: str, prefix: str) -> str:
    """Return a command as Markdown. Chat apps would link only the start of an unusual name."""
    is_plain = name.isascii() and name.replace("_", "").isalnum() and name.strip("_") == name
    return f"{prefix}{name}" if is_plain else f"`{prefix}{name}`"


def find(commands: Sequence[PiCommand], typed: str) -> PiCommand | None:
    """Return the command with a name, or else with that name in another case or in a menu."""
    lower = typed.lower()
    matches = (
        *(each for each in commands if each.name == typed),
        *(each for each in commands if each.name.lower() == lower),
        *(each for each in commands if lower and menu_name(each.name) == lower),
    )
    return next(iter(matches), None)


def find_typed(commands: Sequence[PiCommand], typed: str) -> PiCommand | None:
    """Do as ``find``, for a name that may have ``QUALIFIER`` before it."""
    return find(commands, typed) or find(commands, typed.removeprefix(QUALIFIER))


def meant(typed: str, argument: str, names: Iterable[str]) -> list[str]:
    """Return the commands that an unknown one is a slip for. Empty: it is meant for the agent.

    With words after it, it may well begin a sentence, and many a word is one letter away from
    a command, so only two swapped letters count.
    """
    typed, by_lower = typed.lower(), {name.lower(): name for name in names}
    is_sentence = _FOLDERS.fullmatch(typed) or _PREDICATE.match(argument)
    if is_sentence or len(typed) < _SHORTEST_TYPO or typed in by_lower:
        return []
    is_slip = _is_swap if argument else _is_one_slip
    near = [each for each in by_lower if is_slip(typed, each) or each == f"skill:{typed}"]
    if not argument:
        # A tap on /fix-tests in a chat app sends only /fix.
        near += [each for each in by_lower if each.startswith((f"{typed}-", f"{typed}:"))]
        near = near or get_close_matches(typed, by_lower, _MOST_SUGGESTIONS, cutoff=0.8)
    return [by_lower[each] for each in dict.fromkeys(near)][:_MOST_SUGGESTIONS]


def _is_one_slip(typed: str, name: str) -> bool:
    """Return whether two names differ by one character, or by the order of two neighbours."""
    return max(map(len, _differing_parts(typed, name))) == 1 or _is_swap(typed, name)


def _is_swap(typed: str, name: str) -> bool:
    typed, name = _differing_parts(typed, name)
    return len(typed) == 2 and typed == name[::-1]


def _differing_parts(typed: str, name: str) -> tuple[str, str]:
    while typed and typed[0] == name[:1]:
        typed, name = typed[1:], name[1:]
    while typed and typed[-1] == name[-1:]:
        typed, name = typed[:-1], name[:-1]
    return typed, name
