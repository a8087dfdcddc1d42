"""How much of the model's context a session takes, read from the end of its history."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import anyio

from ..store import Store

_TAIL_BYTES = (256 * 1024, 8 * 1024 * 1024)
_COUNTS = ("input", "output", "cacheRead", "cacheWrite")

ContextSize = int | Literal["empty", "shortened", "unknown"]
"""The tokens that the provider counted at the model's last reply, or why there is no such count.

``shortened`` means that a summary or an edit of the history has come after it.
"""


async def context_size(store: Store, history: Path, *, is_in_use: bool) -> ContextSize:
    """Return a history's size, without asking pi. Raises StoreUnavailable.

    Where the store holds the histories, the file is only up to date while a turn here uses it.
    """
    for size in _TAIL_BYTES:
        tail = None if is_in_use else await store.history_tail(history.name, size)
        if tail is None:
            try:
                tail = await anyio.to_thread.run_sync(_tail_of, history, size)
            except OSError:
                break
        if found := await anyio.to_thread.run_sync(size_at_end, tail, len(tail) < size):
            return found
    return "unknown"


def _tail_of(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - size))
            return file.read(size)
    except FileNotFoundError:
        return b""


def size_at_end(tail: bytes, is_whole: bool) -> ContextSize | None:
    """Follow pi's current branch back to its last count. Return None if that is before ``tail``."""
    edited: set[str] = set()
    has_messages, is_at_root = False, is_whole
    for entry in _branch_backwards(tail):
        is_at_root = entry.get("parentId") is None
        was_edited = entry["id"] in edited
        edited.discard(entry["id"])
        match entry:
            case {"type": "compaction"}:
                return "shortened"
            case {"type": "context_edit", "targetId": str(target)}:
                edited.add(target)
            case {"type": "message", "message": dict(message)} if not was_edited:
                if counted := _count_in(message):
                    return "shortened" if edited else counted
                has_messages |= message.get("role") != "system"
            case {"type": "custom_message" | "branch_summary"}:
                has_messages = True
    if is_at_root:
        return "unknown" if has_messages else "empty"
    return "unknown" if is_whole else None


def _branch_backwards(tail: bytes) -> Iterator[dict[str, Any]]:
    """Yield the last entry and its ancestors. Like pi, this passes over what is not an entry."""
    is_first, wanted = True, None
    for line in reversed(tail.split(b"\n")):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            continue
        match entry:
            case {"type": kind, "id": str(id)} if kind != "session" and (is_first or id == wanted):
                yield entry
                is_first, wanted = False, entry.get("parentId")


def _count_in(message: dict[str, Any]) -> int:
    """Return what pi's own ``getAssistantUsage`` and ``calculateContextTokens`` would."""
    usage = message.get("usage")
    has_failed = message.get("stopReason") in ("aborted", "error")
    if message.get("role") != "assistant" or has_failed or not isinstance(usage, dict):
        return 0
    counts = {name: count for name, count in usage.items() if isinstance(count, int)}
    return max(0, counts.get("totalTokens") or sum(counts.get(name, 0) for name in _COUNTS))
