"""pi's session files. No other part of the gateway than ``conversations`` reads or writes one.

A length leaves out the file's first line, which is rewritten when the workspace moves. The
module's functions block, so they are for threads and for the command line.
"""

import errno
import hashlib
import io
import json
import mmap
import os
import secrets
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

import anyio

from ...core import wire
from ..base.home import write_atomically
from ..pi.errors import AgentError
from ..pi.interface import Checkpoint, FileVersion
from .salvage import Bookmark, Salvage, is_header

T = TypeVar("T")

_CHUNK_BYTES = 1024 * 1024
_LONGEST_HEADER = 64 * 1024
_SOUND_PART_BYTES = 128 * 1024
_HISTORIES_REMEMBERED = 1000
_DAMAGED_COPIES = (".damaged", ".damaged.2", ".damaged.3")


class HistoryDamaged(AgentError):
    """pi was about to load a history that has to be mended first."""


class HistoryUnavailable(AgentError):
    """A history cannot be read or written right now, as on a full disk."""

    def __init__(self, error: OSError) -> None:
        super().__init__(f"the conversation's history cannot be used: {error.strerror}")
        self.error = error

    @property
    def is_lasting(self) -> bool:
        """Whether the fault is in this one file, so that another history would work."""
        return self.error.errno in (errno.EACCES, errno.EISDIR, errno.EIO)


@contextmanager
def reporting_unavailable() -> Iterator[None]:
    """Raise HistoryUnavailable in place of an OSError."""
    try:
        yield
    except OSError as error:
        raise HistoryUnavailable(error) from None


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
        with reporting_unavailable():
            return Checkpoint(length(self.path))

    def ends_at(self, expected: int) -> bool:
        """Return whether the history has this length, and its last line is whole."""
        with reporting_unavailable(), suppress(FileNotFoundError), self.path.open("rb") as file:
            return _length(file) == expected and _last_byte(file) == b"\n"
        return not expected

    async def prepare(self, workspace: Path) -> None:
        await _in_thread(_prepare, self.path, workspace)

    async def prepare_mount(self, workspace: Path) -> None:
        await _in_thread(_prepare, self.path, workspace)

    async def rewind(self, checkpoint: Checkpoint) -> None:
        await _in_thread(_cut_back, self.path, checkpoint)


class CheckedHistory(HistoryFile):
    """A history that is searched for damage whenever pi has to load it, and at no other time."""

    async def prepare(self, workspace: Path) -> None:
        await _in_thread(_check_and_prepare, self.path, workspace)


async def _in_thread(change: Callable[[Path, T], None], path: Path, argument: T) -> None:
    with reporting_unavailable():
        await anyio.to_thread.run_sync(change, path, argument)


def _check_and_prepare(path: Path, workspace: Path) -> None:
    if examine(path).is_damaged:
        raise HistoryDamaged("the history is damaged, and is mended at your next message")
    _prepare(path, workspace)


class _SoundPart(NamedTuple):
    """Consecutive entries in which a search has found no damage."""

    size: int
    sha256: bytes
    end: Bookmark


def examine(path: Path, expected: int = 0, mark: int = 0) -> Salvage:
    """Return what mending a history would find. A missing one is not damaged.

    What an earlier search found sound is only compared with its checksums, which is far quicker.
    """
    remembered = _sound_parts(path) if length(path) > _SOUND_PART_BYTES else []
    parts = remembered.copy()  # Another thread may be examining the same history.
    unchanged = matching_length(path, ((each.size, each.sha256) for each in parts))
    parts = [each for each in parts if each.end.length <= unchanged]
    found = _search(path, expected, mark, parts)
    if unchanged and (found.is_damaged or found.loss):
        found = _search(path, expected, mark, parts := [])
    remembered[:] = parts
    return found


@lru_cache(maxsize=_HISTORIES_REMEMBERED)
def _sound_parts(path: Path) -> list[_SoundPart]:
    """Return the list in which a history's sound parts are remembered, from its beginning on."""
    return []


def _search(path: Path, expected: int, mark: int, parts: list[_SoundPart]) -> Salvage:
    """Search what follows a history's sound parts, and add to them up to the first damage."""
    found = Salvage(expected, mark, parts[-1].end if parts else None)
    size, checksum = 0, hashlib.sha256()
    with _opened(path) as file:
        for line in found.lines(file):
            size += len(line)
            checksum.update(line)
            if size >= _SOUND_PART_BYTES and not found.is_damaged:
                parts.append(_SoundPart(size, checksum.digest(), found.bookmark))
                size, checksum = 0, hashlib.sha256()
    if size and not found.is_damaged:
        parts.append(_SoundPart(size, checksum.digest(), found.bookmark))
    return found


def mend(path: Path, workspace: Path, expected: int, mark: int) -> Salvage:
    """Replace a history with what survives of it, in one step, and keep the damaged file."""
    found = Salvage(expected, mark)
    with path.open("rb") as file:
        first_line = file.readline(_LONGEST_HEADER)
        file.seek(0)
        header = json.loads(first_line) if is_header(first_line) else _header()
        _keep_copy(path)
        write_atomically(path, chain([_line(header, workspace)], found.lines(file)))
    return found


def _keep_copy(path: Path) -> None:
    copies = _damaged_copies(path)
    if copies[0].exists() and copies[0].samefile(path):
        return  # An earlier try got this far.
    for newer, older in reversed(list(pairwise(copies))):
        with suppress(FileNotFoundError):
            newer.replace(older)
    try:
        copies[0].hardlink_to(path)  # This needs no room, on a disk that may have just been full.
    except OSError:
        shutil.copy(path, copies[0])


def _damaged_copies(path: Path) -> list[Path]:
    """Return the names under which a history's damaged files are kept, the newest first."""
    return [path.with_name(path.name + suffix) for suffix in _DAMAGED_COPIES]


def _opened(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        return io.BytesIO()


def files_in(folder: Path) -> list[Path]:
    return list(folder.glob("*.jsonl"))


def length(path: Path) -> int:
    try:
        with path.open("rb") as file:
            return _length(file)
    except FileNotFoundError:
        return 0


def _length(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - len(file.readline(_LONGEST_HEADER))


def _last_byte(file: BinaryIO) -> bytes:
    end = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), 1, end - 1) if end else b""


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
            line = file.readline(_LONGEST_HEADER)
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
        path.unlink(missing_ok=True)
        _create(path, path.parent)  # ``prepare`` names the workspace before pi next loads it.
    # Not in append mode, so that a line which pi adds meanwhile is overwritten or cut off.
    with path.open("r+b") as file:
        file.seek(len(file.readline()) + kept)
        file.writelines(chunks)
        file.truncate()


def new_entry(fields: Mapping[str, object], parent: str | None) -> wire.Json:
    """Return an entry as pi would write it, with an id of its own and the time."""
    return {**fields, "id": secrets.token_hex(4), "parentId": parent, "timestamp": _now()}


def append_entries(path: Path, entries: Iterable[Mapping[str, object]]) -> None:
    """Add all of these entries to a history, or raise OSError and add none."""
    text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in entries)
    size = path.stat().st_size
    try:
        _append(path, text)
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)  # Half a line would later pass for a lost message.
        raise


def _append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def remove(path: Path) -> None:
    """Delete a history, and the damaged files that were kept of it."""
    for each in (*_damaged_copies(path), path):
        each.unlink(missing_ok=True)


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
        return  # pi refuses a damaged header.


def _create(path: Path, workspace: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(first_line(workspace))


def first_line(workspace: Path) -> bytes:
    """Return the header of a new session."""
    return _line(_header(), workspace)


def _cut_back(path: Path, to_length: int) -> None:
    if (excess := length(path) - to_length) > 0:
        os.truncate(path, path.stat().st_size - excess)


def _header() -> dict[str, object]:
    return {"type": "session", "version": 3, "id": str(uuid.uuid4()), "timestamp": _now()}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _line(header: dict[str, object], workspace: Path) -> bytes:
    return json.dumps(header | {"cwd": str(workspace)}).encode() + b"\n"
