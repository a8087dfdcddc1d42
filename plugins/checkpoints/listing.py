"""Which of a project's files a checkpoint covers, and what else is there. All of this blocks."""

import os
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from .git import CheckpointError, Git

MAX_FILES = 50_000

_NAMES_IN_A_FOLDER = 50
_NAMES_IN_ALL_FOLDERS = 2000


def not_ignored(git: Git, known: Set[str]) -> set[str]:
    """Return the paths that the user's git tracks or would add, in nested repositories too.

    ``git`` is set to our store and the project. ``known`` are paths that were files last time.
    """
    found, prefixes = set[str](), [""]
    while prefixes:
        prefix = prefixes.pop()
        names = _listed(replace(git, folder=git.folder / prefix))
        paths = {prefix + name for name in names} if prefix else set(names)
        if len(found) + len(paths) > MAX_FILES:
            raise CheckpointError("too-large")
        nested = {each for each in paths - known if _is_repository(f"{git.folder}/{each}")}
        prefixes += [each.rstrip("/") + "/" for each in nested]
        found |= paths - nested
    return found


def _listed(git: Git) -> list[str]:
    assert git.store
    theirs = Git(git.folder, git.deadline, reads_users_config=True)
    try:
        if _belongs_to_repository(theirs):
            return theirs.items("ls-files", "--cached", "--others", "--exclude-standard")
    except CheckpointError as error:
        if error.cause != "failed":  # A repository that git refuses counts as a plain folder.
            raise
    plain = replace(git, index=git.store / "no-index", reads_users_config=True)
    return plain.items("ls-files", "--others", "--exclude-standard")


def _belongs_to_repository(git: Git) -> bool:
    """A folder that the repository around it ignores, as one for dotfiles may, is no part of it."""
    if os.path.lexists(git.folder / ".git"):
        return True
    if not any(os.path.lexists(each / ".git") for each in git.folder.parents):
        return False
    try:
        git.run("check-ignore", "--quiet", "--", str(git.folder))
    except CheckpointError:  # It also answers "no" by failing.
        return True
    return False


def _is_repository(path: str) -> bool:
    return os.path.lexists(f"{path}/.git") and not Path(path).is_symlink()


def not_in_index(git: Git) -> list[str]:
    """Return all that exists in the project besides the files in our index, for ``Uncovered``."""
    entries, allowance = [], _NAMES_IN_ALL_FOLDERS
    listed = git.items("ls-files", "--others", "--directory")
    for entry in sorted(listed, key=lambda each: each.count("/")):
        if entry.endswith("/") and allowance > 0:
            with suppress(OSError):
                inside = list(islice(_walk(git.folder, entry), _NAMES_IN_A_FOLDER + 1))
                allowance -= len(inside)
                if len(inside) <= _NAMES_IN_A_FOLDER:
                    entries += inside
                    continue
        entries.append(entry)
    return entries


def _walk(root: Path, folder: str) -> Iterator[str]:
    yield f"{folder}."
    with os.scandir(root / folder) as found:
        for each in found:
            if not each.is_dir(follow_symlinks=False):
                yield folder + each.name
            elif each.name != ".git":
                yield from _walk(root, f"{folder}{each.name}/")


class Uncovered:
    """What existed beside a checkpoint's files: ignored, large, private and unreadable ones.

    This is what tells a new file from one that has only stopped being ignored. An entry is a file's
    path, ``folder/.`` for a folder whose content is listed too, or ``folder/`` for one that holds
    too much for that.
    """

    def __init__(self, entries: list[str], large: dict[str, list[int]]) -> None:
        self.entries = frozenset(entries)
        self.large = large
        """The size and the time of each file that is only left out for its size."""

    def may_hold(self, path: str) -> bool:
        """Return whether a file may have been at a path."""
        return path in self.entries or any(f"{each}/" in self.entries for each in folders_of(path))

    def has_folder(self, folder: str) -> bool:
        return f"{folder}/." in self.entries or f"{folder}/" in self.entries


def folders_of(path: str) -> Iterator[str]:
    """Yield the folders that a relative path leads through, the innermost first."""
    while path := path.rpartition("/")[0]:
        yield path
