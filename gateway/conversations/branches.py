"""Reading the branch that a history ends in, and starting another from an earlier entry.

A history is a tree, and pi follows ``parentId`` back from the file's last entry. A place is an
entry's id, or "" for the very beginning. These functions block, and raise OSError.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core import Exchange
from ...core.header import words_of
from ...core.messages import well_formed
from .history import append_entries, new_entry

_CHUNK_BYTES = 64 * 1024


def read_branch(path: Path, last: int, nudges: tuple[str, ...]) -> tuple[str, list[Exchange]]:
    """Return a history's end and its latest exchanges, reading no further back than they go.

    ``nudges`` are what the gateway itself says to the agent within a turn. They begin no exchange.
    """
    end, wanted = "", None
    exchanges, tools = list[Exchange](), set[str]()
    for entry in _entries_backwards(path):
        if wanted not in (None, entry["id"]):
            continue
        end, wanted = end or entry["id"], str(entry.get("parentId") or "")
        match entry.get("message"):
            case {"role": "assistant", "content": list(blocks)}:
                tools.update(_fields(blocks, "toolCall", "name"))
            case {"role": "bashExecution", "command": str(command)} if not tools:
                text = well_formed(f"/bash {command}")
                exchanges.append(Exchange(entry["id"], text, frozenset({"bash"}), wanted))
            case {"role": "user", "content": content} if (text := _words(content)) not in nudges:
                exchanges.append(Exchange(entry["id"], text, frozenset(tools), wanted))
                tools.clear()
        if not wanted or len(exchanges) >= last:
            break
    return end, exchanges


def branch_from(path: Path, place: str) -> bool:
    """Append an entry that makes a place the history's end. Return False if there is no such place.

    The entry is of the kind that pi keeps for extensions, and never sends to the model.
    """
    if place and not any(entry["id"] == place for entry in _entries_backwards(path)):
        return False
    entry = new_entry({"type": "custom", "customType": "pi-gateway.branch"}, place or None)
    append_entries(path, [entry])
    return True


def _words(content: object) -> str:
    text = "\n".join(_fields(content, "text", "text")) if isinstance(content, list) else content
    return words_of(well_formed(str(text)))


def _fields(blocks: list[Any], kind: str, name: str) -> list[str]:
    found = (each for each in blocks if isinstance(each, dict) and each.get("type") == kind)
    return [str(each.get(name, "")) for each in found]


def _entries_backwards(path: Path) -> Iterator[dict[str, Any]]:
    for line in _lines_backwards(path):
        with suppress(ValueError, RecursionError):  # pi skips such a line too.
            match json.loads(line.decode(errors="replace")):
                case {"id": str(), "parentId": _} as entry:
                    yield entry


def _lines_backwards(path: Path) -> Iterator[bytes]:
    """Yield every line but the first, which is the header, starting with the last."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        position, rest = file.seek(0, os.SEEK_END), b""
        while position:
            size = min(position, max(_CHUNK_BYTES, len(rest)))
            position = file.seek(position - size)
            rest, *lines = (file.read(size) + rest).split(b"\n")
            yield from reversed(lines)
