"""pi's session files. These functions do blocking I/O.

Lengths leave out the first line, which is rewritten when the workspace moves.
"""

import json
import os
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..base.home import write_atomically


def prepare(path: Path, workspace: Path) -> None:
    """Make the file exist, privately, and name the workspace: pi works where the file says."""
    with suppress(OSError):  # pi says what is wrong with it.
        workspace.mkdir(parents=True, exist_ok=True, mode=0o700)  # The agent may have removed it.
    try:
        with path.open("rb") as file:
            first_line = file.readline()
            header = json.loads(first_line) if first_line else _header()
            if header.get("cwd") == str(workspace):
                return
            write_atomically(path, _line(header, workspace) + file.read())
    except FileNotFoundError:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(_line(_header(), workspace))
    except (ValueError, AttributeError):
        return  # pi refuses a damaged file, and the person is told then.


def length(path: Path) -> int:
    try:
        with path.open("rb") as file:
            return os.fstat(file.fileno()).st_size - len(file.readline())
    except FileNotFoundError:
        return 0


def cut_back(path: Path, to_length: int) -> None:
    """Forget whatever was added after the history had that length."""
    if (excess := length(path) - to_length) > 0:
        os.truncate(path, path.stat().st_size - excess)


def _header() -> dict[str, object]:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": "session", "version": 3, "id": str(uuid.uuid4()), "timestamp": now}


def _line(header: dict[str, object], workspace: Path) -> bytes:
    return json.dumps(header | {"cwd": str(workspace)}).encode() + b"\n"


def rewrite(path: Path, entries: bytes) -> None:
    """Replace the history. ``prepare`` names the workspace before pi next loads it."""
    path.unlink(missing_ok=True)
    if entries:
        write_atomically(path, _line(_header(), path.parent) + entries)
