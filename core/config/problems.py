"""What can be wrong with a config file, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    """An error or a warning at one place in a file. It prints as ``file:line:column: message``."""

    file: str
    line: int
    column: int
    message: str

    @classmethod
    def at(cls, file: str, text: str, offset: int, message: str) -> "Problem":
        line_start = text.rfind("\n", 0, offset) + 1
        return cls(file, text.count("\n", 0, offset) + 1, offset - line_start + 1, message)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"


class ConfigError(Exception):
    """A config that cannot be used, with every problem found in it."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def dotted(path: KeyPath) -> str:
    """Return a key path as people write it, such as ``agents.list[0].id``."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a suggestion to append to a message, or "" if no known word is close."""
    by_folded = {_fold(name): name for name in known}
    close = get_close_matches(_fold(word), by_folded, n=1, cutoff=0.65)
    return f'; did you mean "{by_folded[close[0]]}"?' if close else ""


def _fold(word: str) -> str:
    return word[:100].lower().replace("_", "").replace("-", "")
