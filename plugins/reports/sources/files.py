"""Finding and opening local files. Everything here blocks."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import phrases
from .passage import Unreadable

MAX_ENTRIES = 20_000
MAX_FILE_MB = 100


@dataclass(frozen=True)
class File:
    """A file that was found, or a path with the ``problem`` that keeps it from being read."""

    name: str
    path: Path
    """The file's path, with symlinks resolved."""
    problem: Unreadable | None = None


class FileFinder:
    """Lists the files under paths, each once, however many names and links lead to it."""

    def __init__(self, may_read: Callable[[Path], bool]) -> None:
        self._may_read = may_read
        self._seen: set[Path] = set()
        self._names: set[str] = set()

    def find(self, named: str) -> list[File]:
        return list(self._walk(Path(named)))

    def _walk(self, root: Path) -> Iterator[File]:
        root_name = root.name or str(root)
        waiting = [root]
        while waiting:
            path = waiting.pop()
            name = root_name if path == root else str(path.relative_to(root))
            if len(self._seen) >= MAX_ENTRIES:
                yield File(root_name, root, Unreadable(phrases.TOO_MANY, most=MAX_ENTRIES))
                return
            try:
                real = Path(os.path.realpath(path))
                if real in self._seen:
                    continue
                self._seen.add(real)
                # Asked first, so that nothing tells what exists where reading is not allowed.
                if not self._may_read(real):
                    raise Unreadable(phrases.FORBIDDEN)
                if not stat.S_ISDIR(real.stat().st_mode):
                    yield File(self._distinct(name, path), real)
                    continue
                inside = [each for each in path.iterdir() if not each.name.startswith((".", "~$"))]
                if not inside and path == root:
                    raise Unreadable(phrases.NO_FILES)
                waiting += sorted(inside, reverse=True)
            except Unreadable as problem:
                yield File(name, path, problem)
            except (OSError, ValueError) as error:
                yield File(name, path, _not_opened(error))

    def _distinct(self, name: str, path: Path) -> str:
        """Return a unique name, so that two files called notes.md are not cited as one."""
        parents = iter(path.parents[name.count("/") :])
        while name in self._names and (parent := next(parents, None)):
            name = f"{parent.name}/{name}"
        self._names.add(name)
        return name


def contents(path: Path) -> bytes:
    """Read a regular file. Raise Unreadable if it is anything else, too large or not readable."""
    most = MAX_FILE_MB * 2**20
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise Unreadable(phrases.NOT_A_FILE)
        if found.st_size > most:
            raise Unreadable(phrases.TOO_LARGE, megabytes=MAX_FILE_MB)
        # The flags hold if a pipe or a link has taken the file's place since it was checked.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            return file.read(found.st_size) or b""
    except OSError as error:
        raise _not_opened(error) from None


def _not_opened(error: OSError | ValueError) -> Unreadable:
    if isinstance(error, FileNotFoundError | ValueError):
        return Unreadable(phrases.MISSING)
    return Unreadable(phrases.NOT_OPENED, cause=error.strerror)
