"""Removing a message that pi wrote to a history, though it has had no turn to the gateway."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import anyio

from ..pi.interface import Checkpoint
from . import history

Finder = Callable[[Iterable[bytes], str], int | None]


async def cut_off(path: Path, start: int, find: Finder, text: str) -> None:
    """Cut a history off where a text is found in the entries after the length ``start``.

    Raises HistoryUnavailable.
    """

    def search() -> int | None:
        return find(history.read(path, start, end), text) if end > start else None

    with history.reporting_unavailable():
        end = history.length(path)
        offset = await anyio.to_thread.run_sync(search)
    if offset is not None:
        await history.HistoryFile(path).rewind(Checkpoint(start + offset))


def prompt_offset(chunks: Iterable[bytes], text: str) -> int | None:
    """Return where a text first enters the entries as the person's."""
    for offset, said in _messages(b"".join(chunks)):
        match said:
            case {"role": "user", "content": [{"text": str(words)}, *_]} if text.strip() in words:
                return offset
    return None


def steering_offset(chunks: Iterable[bytes], text: str) -> int | None:
    """Return where a text enters one turn's entries as steering, unless a tool ran after it."""
    found, has_begun = None, False
    for offset, said in _messages(b"".join(chunks)):
        match said:
            case {"role": "assistant"}:
                has_begun = True
            case {"role": "toolResult", "isError": False}:
                found = None
            case {"role": "user", "content": [{"text": str(words)}, *_]} if has_begun:
                found = offset if text.strip() in words else None
    return found


def _messages(entries: bytes) -> Iterator[tuple[int, Any]]:
    offset = 0
    for line in entries.split(b"\n"):
        try:
            yield offset, json.loads(line)["message"]
        except (ValueError, LookupError, TypeError):
            yield offset, None  # Another kind of entry, or half of one.
        offset += len(line) + 1
