"""pi's session files. No other module of the gateway reads or writes one.

A length leaves out the file's first line, which is rewritten when the workspace moves. The
module's functions block, so they are for threads and for the command line.
"""

import json
import mmap
import os
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import anyio

from ..base.home import write_atomically
from ..pi.interface import Checkpoint, FileVersion


@dataclass(frozen=True, slots=True)
class HistoryFile:
    """One session's file, as ``pi.interface.History`` describes it.

    ``version`` and ``checkpoint`` run on the event loop. pi has just used the file, so the answer
    comes from memory, and going through a thread would add a tenth to a whole turn.
    """

    path: Path

    def version(self) -> FileVersion | None:
        try:
            facts = self.path.stat()
        except OSError:
            return None
        return FileVersion(facts.st_ino, facts.st_size, facts.st_mtime_ns)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(length(self.path))

    async def prepare(self, workspace: Path) -> None:
        await anyio.to_thread.run_sync(_prepare, self.path, workspace)

    async def rewind(self, checkpoint: Checkpoint) -> None:
        await anyio.to_thread.run_sync(_cut_back, self.path, checkpoint)


def files_in(folder: Path) -> list[Path]:
    return list(folder.glob("*.jsonl"))


def length(path: Path) -> int:
    try:
        with path.open("rb") as file:
            return os.fstat(file.fileno()).st_size - len(file.readline())
    except FileNotFoundError:
        return 0


def last_used(path: Path) -> float:
    """Return when a history was last written to. A missing one counts as in use."""
    try:
        return path.lstat().st_mtime
    except OSError:
        return float("inf")


def read(path: Path, start: int, end: int) -> bytes:
    """Return the entries between two lengths."""
    with path.open("rb") as file:
        file.readline()
        file.seek(start, os.SEEK_CUR)
        return file.read(end - start)


def replace(path: Path, entries: bytes) -> None:
    """Replace a history's entries. ``prepare`` names the workspace before pi next loads it."""
    remove(path)
    if entries:
        write_atomically(path, _line(_header(), path.parent) + entries)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


def copy(source: Path, target: Path, up_to: int | None) -> None:
    """Copy a history that pi may be writing to: its whole lines, up to a length if one is given."""
    shutil.copyfile(source, target)
    if up_to is not None:
        _cut_back(target, up_to)
    if target.stat().st_size:
        with target.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            end = data.rfind(b"\n") + 1
        os.truncate(target, end)
    shutil.copystat(source, target)


def _prepare(path: Path, workspace: Path) -> None:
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


def _cut_back(path: Path, to_length: int) -> None:
    if (excess := length(path) - to_length) > 0:
        os.truncate(path, path.stat().st_size - excess)


def _header() -> dict[str, object]:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": "session", "version": 3, "id": str(uuid.uuid4()), "timestamp": now}


def _line(header: dict[str, object], workspace: Path) -> bytes:
    return json.dumps(header | {"cwd": str(workspace)}).encode() + b"\n"
