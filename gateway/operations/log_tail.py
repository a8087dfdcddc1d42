"""Reading the end of the log, and what is added to it, while the daemon rotates its files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

_CHUNK = 2**16


class LogTail:
    """A place in the log. It holds its file open, and so keeps that place through a rotation."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def last(self, count: int) -> Iterator[bytes]:
        """Yield the last lines, from older files too if need be, and move to the end."""
        with ExitStack() as stack:
            files = []
            for file in self._newest_first(stack):
                files.append(file)
                if not (count := count - _seek_back(file, count)):
                    break
            yield from self._read(files)

    def added(self) -> Iterator[bytes]:
        """Yield the whole lines that were written since the last call."""
        with ExitStack() as stack:
            files = []
            for file in self._newest_first(stack):
                if self._file and os.path.sameopenfile(file.fileno(), self._file.fileno()):
                    break
                files.append(file)
            if self._file:
                if os.fstat(self._file.fileno()).st_size < self._file.tell():
                    self._file.seek(0)  # Someone has emptied it.
                files.append(self._file)
            yield from self._read(files)

    def _read(self, newest_first: list[BinaryIO]) -> Iterator[bytes]:
        if not newest_first:
            return
        newest, *older = newest_first
        for file in reversed(older):
            yield from file
        position = newest.tell()
        for line in newest:
            if line.endswith(b"\n"):  # Otherwise the rest of it is still to come.
                position += len(line)
                yield line
            else:
                break
        if newest is not self._file:
            self.close()
            self._file = os.fdopen(os.dup(newest.fileno()), "rb")
        assert self._file
        self._file.seek(position)

    def _newest_first(self, stack: ExitStack) -> Iterator[BinaryIO]:
        # A rotation gives files higher numbers, so it may show one twice, or leave a gap of one.
        seen, number, missing = set(), 0, 0
        while missing < 2:
            path = Path(f"{self._path}.{number}") if number else self._path
            number, missing = number + 1, missing + 1
            with suppress(FileNotFoundError):
                file, missing = stack.enter_context(path.open("rb")), 0
                if (inode := os.fstat(file.fileno()).st_ino) not in seen:
                    seen.add(inode)
                    yield file


def _seek_back(file: BinaryIO, count: int) -> int:
    """Move to the start of a file's last whole lines, and return how many there are."""
    position, ends = file.seek(0, os.SEEK_END), 0
    while position:
        size = min(position, _CHUNK)
        position = file.seek(position - size)
        chunk, at = file.read(size), size
        while (at := chunk.rfind(b"\n", 0, at)) >= 0:
            if ends == count:
                file.seek(position + at + 1)
                return count
            ends += 1
    file.seek(0)
    return ends
