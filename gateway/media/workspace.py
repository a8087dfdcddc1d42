"""Reading and writing the workspace on a chat's behalf. These functions do blocking I/O."""

import os
import re
import stat
import threading
from pathlib import Path

from ...core import Language, ToolCall
from ..base.home import write_atomically
from ..pi.guard import FileGuard
from . import phrases

# What another plugin saves elsewhere, such as notes, may well be meant for the user's repository.
_OUR_FOLDERS = {("uploads",), ("reports",)}
_OUR_RULES = [b"# pi-gateway lists the files that it has saved here.", b"/.gitignore"]
_SPECIAL = re.compile(rb"[\\*?\[ ]")
_ESCAPED = re.compile(rb"\\(.)")
_IGNORING = threading.Lock()


class FileProblem(Exception):
    """Why a file cannot be taken in or sent, in the person's language."""


def read_to_send(guard: FileGuard, written: str, limit: int, language: Language) -> bytes:
    """Return the content of a file that the model asked to send.

    The model chose the path, so it may lead anywhere. Raises FileProblem unless it is a regular
    file in the workspace that is not private, not empty and at most ``limit`` bytes long.
    """
    if not limit:
        raise FileProblem(phrases.NO_FILES(language))
    try:
        root = guard.workspace.resolve()
        path = (root / Path(written).expanduser()).resolve()
        private = guard.forbids(ToolCall("read", {"path": str(path)}), str(root))
        if private or "://" in written or not path.is_relative_to(root):
            raise FileProblem(phrases.OUTSIDE(language))
        # Opening a pipe would wait for a writer.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            facts = os.fstat(file.fileno())
            if not stat.S_ISREG(facts.st_mode):
                raise FileProblem(phrases.NOT_A_FILE(language))
            if facts.st_size > limit:
                raise FileProblem(phrases.TOO_LARGE(language, mb=round(limit / 2**20, 1)))
            data = file.read(facts.st_size)
    except (OSError, ValueError, RuntimeError):
        raise FileProblem(phrases.NOT_A_FILE(language)) from None
    if not data:
        raise FileProblem(phrases.EMPTY(language))
    return data


def save_received(workspace: Path, relative: Path, data: bytes, language: Language) -> None:
    """Write a file in the workspace. Raises FileProblem on failure or if the path leads outside."""
    try:
        if not (workspace / relative).parent.resolve().is_relative_to(workspace.resolve()):
            raise FileProblem(phrases.OUTSIDE(language))
        if relative.parts[:1] in _OUR_FOLDERS and ".." not in relative.parts:
            _hide_from_git(workspace, relative)
        write_atomically(workspace / relative, data)
    except OSError as error:
        raise FileProblem(error.strerror) from None


def _hide_from_git(workspace: Path, relative: Path) -> None:
    """Have git ignore one of our files, and nothing of the user's, in a .gitignore of our own.

    That lies in the first folder on the way that has none of the user's.
    """
    for folder in reversed(relative.parents[:-1]):
        rules = workspace / folder / ".gitignore"
        rules.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if rules.is_symlink() or not rules.resolve().is_relative_to(workspace.resolve()):
            continue
        with _IGNORING:
            lines = rules.read_bytes().splitlines() if rules.exists() else _OUR_RULES.copy()
            if lines[: len(_OUR_RULES)] == _OUR_RULES:
                earlier = (_ESCAPED.sub(rb"\1", each[1:]) for each in lines[len(_OUR_RULES) :])
                names = [each for each in earlier if (rules.parent / os.fsdecode(each)).exists()]
                names.append(os.fsencode(relative.relative_to(folder)))
                patterns = [b"/" + _SPECIAL.sub(rb"\\\g<0>", each) for each in dict.fromkeys(names)]
                write_atomically(rules, b"\n".join([*_OUR_RULES, *patterns, b""]))
                return
