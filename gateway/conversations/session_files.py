"""Describing and copying session files, ours and those of pi in a terminal. This blocks.

A terminal may have its file open, and pi takes no lock on it. So that file is only ever read.
"""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, BinaryIO

from ...core.header import words_of
from ...core.messages import well_formed
from ...core.sessions import TITLE_SOURCE
from ..base.home import write_atomically
from . import history

FORMAT = 3
ATTACHED_SUFFIX = ".attached"
"""Ends the name of a copy that is lent to a terminal, so that no other pi takes it for its own."""

_MOST_FILES_READ = 500
_LINES_BEFORE_FIRST_MESSAGE = 200
_LONGEST_HEADER = 64 * 1024
_QUOTED_CHARACTERS = 500
_NAME_ENTRY = b'{"type":"session_info"'


@dataclass(frozen=True, slots=True)
class TerminalSession:
    """One of the sessions that pi keeps for the user's terminal."""

    path: Path
    words: str
    """As ``title_words`` gives them."""
    modified: float
    size: int
    format: object

    @property
    def id(self) -> str:
        return f"terminal:{self.path.name}"

    @property
    def state(self) -> str:
        """Names the session as it is now, so that a copy can tell whether it has grown since."""
        return f"{self.id}:{self.size}"


def terminal_sessions(folder: Path, project: Path, most: int) -> list[TerminalSession]:
    """Return the latest of a project's sessions in a folder, without any that cannot be read."""
    found: list[TerminalSession] = []
    files = [*folder.glob("*.jsonl"), *folder.glob(f"*{ATTACHED_SUFFIX}")]
    latest = sorted(files, key=history.last_used, reverse=True)
    for path in filter(Path.is_file, latest[:_MOST_FILES_READ]):
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            header, facts = json.loads(file.readline(_LONGEST_HEADER)), path.stat()
            if Path(header["cwd"]).resolve() == project and (words := _title_words(file)):
                version = header.get("version")
                found.append(TerminalSession(path, words, facts.st_mtime, facts.st_size, version))
        if len(found) == most:
            break
    return found


def title_words(path: Path) -> str:
    """Return a session's name or the start of its first message, or "" if it has neither."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        return _title_words(file)
    return ""


def _title_words(file: BinaryIO) -> str:
    first_lines = file.tell()
    names = (line for line in file if line.startswith(_NAME_ENTRY))
    named = _entry(b"".join(deque(names, maxlen=1)))
    file.seek(first_lines)
    if name := named.get("name"):
        return well_formed(str(name)[:TITLE_SOURCE])
    for line in islice(file, _LINES_BEFORE_FIRST_MESSAGE):
        match _entry(line).get("message"):
            case {"role": "user", "content": str(text) | [{"text": str(text)}, *_]}:
                return well_formed(words_of(text)[:TITLE_SOURCE]) or "…"
            case {"role": "user"}:
                return "…"
    return ""


def _entry(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(line), dict) else {}
    return {}


def mentions(path: Path, text: str) -> bool:
    """Return whether any of a session's entries has the start of a text."""
    wanted = json.dumps(text.strip()[:_QUOTED_CHARACTERS], ensure_ascii=False)[1:-1].encode()
    return any(wanted in line for line in _whole_lines(path))


def entries_after(path: Path, start: int) -> bytes:
    """Return the whole lines that a session has after a length."""
    return b"".join(_whole_lines(path, start))


def _whole_lines(path: Path, start: int = 0) -> Iterator[bytes]:
    """Yield a session's entries after a length, without a line that pi is still writing."""
    if history.length(path):
        with path.open("rb") as file:
            file.seek(len(file.readline()) + start)
            yield from takewhile(lambda line: line.endswith(b"\n"), file)


def _lines_up_to(path: Path, length: int) -> Iterator[bytes]:
    for line in _whole_lines(path):
        if (length := length - len(line)) < 0:
            return
        yield line


def copy_as_new(source: Path, target: Path, project: Path, up_to: int | None = None) -> int:
    """Make a new session with another's entries, up to a length or all. Return its length."""
    entries = _whole_lines(source) if up_to is None else _lines_up_to(source, up_to)
    write_atomically(target, chain([history.first_line(project)], entries))
    return history.length(target)
