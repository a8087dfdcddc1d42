"""Reading and writing the workspace on a chat's behalf. These functions do blocking I/O."""

import os
import stat
from pathlib import Path

from ...core import Language, ToolCall
from ..base.home import write_atomically
from ..pi.guard import FileGuard
from . import phrases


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
        write_atomically(workspace / relative, data)
    except OSError as error:
        raise FileProblem(error.strerror) from None
