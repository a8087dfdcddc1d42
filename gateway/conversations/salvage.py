"""Finding the damage in a history's bytes, and what is left of the conversation.

pi skips a line that it cannot parse, and follows ``parentId`` back from the last entry. So one bad
line makes the model forget all that came before it, and pi says nothing. This module knows the
format of pi's docs/session-format.md, and opens no file.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

from ...core.conversation import Loss

Entry = dict[str, Any]

_PIECE_BYTES = 1024 * 1024
_HEAD_BYTES = 200
_SHORTEST_MESSAGE = 100
_ENTRY_START = re.compile(
    r'\{"type": ?"\w+", ?("id": ?"[\w-]+", ?"parentId"|"customType"|"targetId"|"summary")'
)
_CONTROL = re.compile(rb"[\0-\t\v-\x1f]")
_SAID = re.compile(rb'"role": ?"(user|assistant|toolResult)"')
# pi writes these again when it needs them, so nothing that was said is lost with one.
_REPLACEABLE = re.compile(rb'"role": ?"system"|"(\w+_change|usage|compaction)", ?"id"')
# The keys and the kinds that pi needs to find spelt right.
_WORDS = frozenset(
    re.findall(
        r"\w+",
        """type id parentId timestamp message role content system user assistant toolResult
        text image data mimeType thinking toolCall name arguments toolCallId toolName stopReason
        usage input output cacheRead cacheWrite totalTokens cost total sections toolsAdded
        description parameters compaction summary firstKeptEntryId systemMessage branch_summary
        custom_message context_edit targetId replacement""",
    )
)
_NESTED = ("message", "systemMessage", "content", "toolsAdded", "usage", "cost")


@dataclass(slots=True)
class _Gap:
    """A stretch of unreadable bytes. ``start`` is a length, as the history was."""

    start: int
    head: bytes = b""
    size: int = 0
    had_words: bool = False
    has_zeros: bool = False

    @property
    def is_replaceable(self) -> bool:
        return bool(_REPLACEABLE.search(self.head)) and not self.had_words


class Bookmark(NamedTuple):
    """What a pass knew at the end of a line, with no damage before it. Another can start there."""

    length: int = 0
    last_id: str | None = None
    open_calls: tuple[object, ...] = ()


class Salvage:
    """One pass over a history, which holds one line and the entries' ids in memory.

    The attributes are complete once ``lines`` has been read to its end.
    """

    def __init__(self, expected: int = 0, mark: int = 0, start: Bookmark | None = None) -> None:
        """``expected`` is the length that the history should have, and ``mark`` is any other.

        A pass with a ``start`` takes any reference to an earlier entry than that for damage. What
        it finds has to be confirmed by a pass over the whole history.
        """
        start = start or Bookmark()
        self.is_damaged = False
        self.loss: Loss | None = None
        self.moved_mark = min(mark, start.length)
        """The length at which ``mark`` lies among the mended lines."""
        self._expected = expected
        self._mark = mark
        self._start = self._length = start.length
        self._gap: _Gap | None = None
        self._has_request = False
        self._is_answered = False
        self._ids: dict[str, str | None] = {start.last_id: start.last_id} if start.last_id else {}
        """Each id so far, with itself, or with that of the entry which takes a lost one's place."""
        self._last_id = start.last_id
        self._resumed: dict[str | None, str | None] = {None: None}
        """For the last entry before each break in the chain, the first one after it."""
        self._open_calls = list(start.open_calls)

    @property
    def bookmark(self) -> Bookmark:
        """The place after the line that was yielded last."""
        return Bookmark(self._length, self._last_id, tuple(self._open_calls))

    def lines(self, file: BinaryIO) -> Iterator[bytes]:
        """Yield the entries that survive, as whole lines that form one chain, without a header."""
        position = self._start
        for number, line in enumerate(_lines(file)):
            if not number:
                self.is_damaged = not is_header(line)
                glued = _ENTRY_START.search(line.decode("latin-1"))
                line = line[glued.start() :] if glued and self.is_damaged else b""
                file.seek(self._start, os.SEEK_CUR)
            for part, entry in self._parts(line):
                start, position = position, position + len(part)
                if entry is None:
                    self._skip(part, start)
                elif mended := self._mend(entry, part, start):
                    self._length += len(mended)
                    if position <= self._mark:
                        self.moved_mark = self._length
                    yield mended
        self._judge_end(position)

    def _parts(self, line: bytes) -> Iterator[tuple[bytes, Entry | None]]:
        """Cut a line into the entries in it, and the unreadable bytes between them."""
        if not line:
            return
        if (entry := _parse(line)) is not None:
            yield line, entry
        else:
            self.is_damaged = True
            cleaned, count = _CONTROL.subn(b"?", line, count=2)
            if count == 1 and (entry := _parse(cleaned)) is not None:
                yield cleaned, entry
            else:
                yield from _glued_parts(line)

    def _skip(self, part: bytes, start: int) -> None:
        if not part:
            return
        self.is_damaged = True
        gap = self._gap = self._gap or _Gap(start)
        gap.head += part[: _HEAD_BYTES - len(gap.head)]
        gap.size += len(part)
        gap.had_words |= bool(_SAID.search(part))
        gap.has_zeros |= b"\0\0" in part

    def _mend(self, entry: Entry, line: bytes, start: int) -> bytes | None:
        """Return an entry's line as it should be, or None if it has to be left out."""
        is_changed = _respell(entry) | _restore_usage(entry)
        if not _is_entry(entry) or entry["id"] in self._ids:
            self._skip(line, start)
            return None
        is_changed |= self._link(entry)
        if not self._follow_calls(entry["message"] if entry["type"] == "message" else {}):
            self._ids[entry["id"]] = entry["parentId"]
            self._resumed[self._last_id] = None
            self.is_damaged, self.loss = True, "some"
            return None
        if self._last_id in self._resumed:
            self._resumed[self._last_id] = entry["id"]
        self._ids[entry["id"]] = self._last_id = entry["id"]
        self._note_speaker(entry)
        if not is_changed and line.endswith(b"\n"):
            return line
        self.is_damaged = True
        text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace") + b"\n"

    def _note_speaker(self, entry: Entry) -> None:
        match entry:
            case {"type": "message", "message": {"role": "assistant", "content": content}}:
                self._is_answered = all(each["type"] != "toolCall" for each in _objects(content))
            case {"type": "message", "message": {"role": "user"}}:
                self._has_request, self._is_answered = True, False
            case {"type": "compaction"}:
                self._has_request = True

    def _link(self, entry: Entry) -> bool:
        """Point an entry at survivors in place of lost ones. Return whether that changed it."""
        parent, kept = entry["parentId"], entry.get("firstKeptEntryId")
        gap, self._gap = self._gap, None
        if gap and gap.had_words and gap.start < self._expected:
            self.loss = "some"
        if parent is not None and parent not in self._ids:
            if not _is_typo(parent, self._last_id or ""):
                self._resumed[self._last_id] = None
                if not (gap and gap.is_replaceable and json.dumps(parent).encode() in gap.head):
                    self.loss = "some"
            self._ids[parent] = self._last_id
        if parent is not None:
            entry["parentId"] = self._ids[parent]
        elif self._start:
            self.is_damaged = True  # It may repeat the history's first entry.
        if isinstance(kept, str) and kept not in (entry["id"], self._ids.get(kept)):
            before = self._ids.get(kept, next(reversed(self._resumed)))
            entry["firstKeptEntryId"] = self._resumed.get(before, before) or entry["id"]
        return (parent, kept) != (entry["parentId"], entry.get("firstKeptEntryId"))

    def _follow_calls(self, message: Entry) -> bool:
        """Return False for a tool's result whose call is lost, which providers would refuse."""
        if message.get("role") == "assistant":
            self._open_calls = [each.get("id") for each in _objects(message.get("content"))]
        elif message.get("role") == "toolResult":
            if message.get("toolCallId") not in self._open_calls:
                return False
            self._open_calls.remove(message.get("toolCallId"))
        return True

    def _judge_end(self, length: int) -> None:
        gap = self._gap
        # What lies beyond the expected length was never part of a turn that has ended.
        is_torn = gap and gap.start + 1 < self._expected and gap.size > 1
        if gap and gap.is_replaceable and not gap.has_zeros:
            is_torn = False
        if is_torn:
            self.loss = self.loss or "latest"
        elif length + _SHORTEST_MESSAGE <= self._expected:
            # If it ends as a turn does, the missing bytes may have been anywhere.
            self.loss = self.loss or ("some" if self._is_answered and not gap else "latest")
        # pi goes on appending to a deleted history, so replies alone are not the rest of it.
        if self.loss and not self._has_request:
            self.loss = "everything"


def is_header(line: bytes) -> bool:
    """Return whether pi would take a line for a session's header, and read on without migrating."""
    try:
        match json.loads(line.decode()):
            case {"type": "session", "id": str(), "version": int(version)}:
                return version >= 3 and line.endswith(b"\n")
    except (ValueError, RecursionError):
        pass
    return False


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """Yield each line. A run of zeros, as a power cut leaves, comes in pieces."""
    pieces: list[bytes] = []
    while piece := file.readline(_PIECE_BYTES):
        pieces.append(piece)
        if piece.endswith((b"\n", b"\0")):
            yield b"".join(pieces)
            pieces.clear()
    if pieces:
        yield b"".join(pieces)


def _parse(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line.decode(errors="replace"))  # pi decodes a bad byte in the same way.
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def _glued_parts(line: bytes) -> Iterator[tuple[bytes, Entry | None]]:
    text, done = line.decode("latin-1"), 0  # So that each character stands for one byte.
    for found in _ENTRY_START.finditer(text):
        if (start := found.start()) < done:
            continue
        try:
            _, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        yield line[done:start], None
        yield line[start:end], _parse(line[start:end])
        done = end
    yield line[done:], None


def _is_entry(entry: Entry) -> bool:
    match entry:
        case {"type": str(kind), "id": str(), "parentId": str() | None}:
            return _is_message(entry.get("message")) if kind == "message" else kind.isidentifier()
    return False


def _is_message(message: object) -> bool:
    match message:
        case {"role": "user" | "assistant" | "toolResult", **rest}:
            return "content" in rest and all(map(_is_block, _objects(rest["content"])))
        case {"role": str(role)}:
            return role.isidentifier()
    return False


def _is_block(block: Entry) -> bool:
    kind = block.get("type")
    return isinstance(kind, str) and kind.isidentifier() and (kind != "text" or "text" in block)


def _restore_usage(entry: Entry) -> bool:
    """Give a provider's reply an empty usage if it has none, or pi fails every later turn."""
    match entry:
        case {"message": {"role": "assistant", "provider": _} as reply} if "usage" not in reply:
            counts = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
            reply["usage"] = counts | {"totalTokens": 0, "cost": counts | {"total": 0}}
            return True
    return False


def _objects(value: object) -> list[Entry]:
    listed = value if isinstance(value, list) else [value]
    return [each for each in listed if isinstance(each, dict)]


def _respell(part: Entry) -> bool:
    """Correct the keys and kinds that a bad byte has changed. Return whether there were any."""
    is_changed = False
    for key in part.keys() - _WORDS:
        if (word := _corrected(key)) not in part:
            part[word], is_changed = part.pop(key), True
    for key in part.keys() & ("type", "role"):
        if isinstance(kind := part[key], str) and (word := _corrected(kind)) != kind:
            part[key], is_changed = word, True
    for key in part.keys() & _NESTED:
        for inner in _objects(part[key]):
            is_changed |= _respell(inner)
    return is_changed


@lru_cache(maxsize=256)
def _corrected(word: str) -> str:
    return word if word in _WORDS else next((w for w in _WORDS if _is_typo(word, w)), word)


def _is_typo(found: str, right: str) -> bool:
    return len(found) == len(right) and sum(map(str.__ne__, found, right)) == 1
