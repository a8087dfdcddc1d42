"""pi's session files. No other module of the gateway reads or writes one.

A length leaves out the file's first line, which is rewritten when the workspace moves. The
module's functions block, so they are for threads and for the command line.
"""

import hashlib
import json
import mmap
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path

import anyio

from ..base.home import write_atomically
from ..pi.interface import Checkpoint, FileVersion

_CHUNK_BYTES = 1024 * 1024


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


def has_header(path: Path) -> bool:
    """Return whether the file exists and begins as a session's does."""
    try:
        with path.open("rb") as file:
            line = file.readline()
        return line.endswith(b"\n") and json.loads(line).get("type") == "session"
    except (FileNotFoundError, ValueError, AttributeError):
        return False


def read(path: Path, start: int, end: int) -> Iterator[bytes]:
    """Yield the entries between two lengths, in chunks that may end within a line."""
    with path.open("rb") as file:
        file.readline()
        file.seek(start, os.SEEK_CUR)
        while chunk := file.read(min(end - start, _CHUNK_BYTES)):
            start += len(chunk)
            yield chunk


def matching_length(path: Path, parts: Iterable[tuple[int, bytes]]) -> int:
    """Return how far the entries agree with consecutive parts, each a size and a SHA-256."""
    matched = 0
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.readline()
        for size, digest in parts:
            if hashlib.sha256(file.read(size)).digest() != digest:
                break
            matched += size
    return matched


def replace_after(path: Path, kept: int, chunks: Iterable[bytes]) -> None:
    """Replace the entries after a length, in place. With none kept, the file is made anew."""
    if not kept:
        remove(path)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        _create(path, path.parent)  # ``prepare`` names the workspace before pi next loads it.
    # Not in append mode, so that a line which pi adds meanwhile is overwritten or cut off.
    with path.open("r+b") as file:
        file.seek(len(file.readline()) + kept)
        file.writelines(chunks)
        file.truncate()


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
            entries = iter(partial(file.read, _CHUNK_BYTES), b"")
            write_atomically(path, chain([_line(header, workspace)], entries))
    except FileNotFoundError:
        _create(path, workspace)
    except (ValueError, AttributeError):
        return  # pi refuses a damaged file, and the person is told then.


def _create(path: Path, workspace: Path) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(_line(_header(), workspace))


def _cut_back(path: Path, to_length: int) -> None:
    if (excess := length(path) - to_length) > 0:
        os.truncate(path, path.stat().st_size - excess)


def _header() -> dict[str, object]:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": "session", "version": 3, "id": str(uuid.uuid4()), "timestamp": now}


def _line(header: dict[str, object], workspace: Path) -> bytes:
    return json.dumps(header | {"cwd": str(workspace)}).encode() + b"\n"
