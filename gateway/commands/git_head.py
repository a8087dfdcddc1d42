"""Which branch a folder is on.

This reads git's files and never runs git, since a repository's config can name programs to run.
"""

import re
from dataclasses import dataclass
from pathlib import Path

_LONGEST_FILE = 4096
_BRANCH = re.compile(r"ref:\s*refs/heads/(\S+)")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# A repository that keeps its refs in a reftable has this in HEAD, whatever its branch.
_PLACEHOLDER = ".invalid"


@dataclass(frozen=True, slots=True)
class Head:
    """A branch, or the commit of a detached HEAD. With neither, HEAD could not be read."""

    branch: str = ""
    commit: str = ""


def head_of(folder: Path) -> Head | None:
    """Return the HEAD of the repository that a folder is in, or None if in none. This blocks."""
    try:
        folder = folder.resolve()
        for each in (folder, *folder.parents):
            git = each / ".git"
            if git.is_file():  # A linked worktree or a submodule.
                return _head_in(each / _text_of(git).removeprefix("gitdir: "))
            if (git / "HEAD").exists():
                return _head_in(git)
            if each.is_mount():  # git looks no further either.
                break
    except (OSError, ValueError, RuntimeError):
        return Head()
    return None


def _head_in(git_folder: Path) -> Head:
    text = _text_of(git_folder / "HEAD")
    if (found := _BRANCH.fullmatch(text)) and found[1] != _PLACEHOLDER:
        return Head(branch=found[1])
    return Head(commit=text) if _COMMIT.fullmatch(text) else Head()


def _text_of(path: Path) -> str:
    if not path.is_file():  # Opening a pipe would never return.
        return ""
    with path.open("rb") as file:
        return file.read(_LONGEST_FILE).decode(errors="replace").strip()
