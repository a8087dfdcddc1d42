"""Leaving part of a history out of what the model is sent, because its provider refuses it.

Nothing is deleted. This appends pi's own ``context_edit`` and ``compaction`` entries, so rewinding
the history takes an omission back, and pi in a terminal agrees on what the model sees.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...core import wire
from .history import append_entries, new_entry, reporting_unavailable

Part = Literal["unanswered", "pictures", "latest", "recent", "older", "everything"]
"""``latest`` is the last exchange, ``recent`` the last few, and ``older`` all but the last two."""

_EXCHANGES = {"latest": 1, "recent": 8, "older": 2}
_NO_RESULT = "[The tool ran, but your provider refuses its result. Do not fetch the same again.]"
_NO_PICTURE = {"type": "text", "text": "[A picture that your provider refuses was here.]"}
_NO_SUMMARY = "The earlier conversation is not available. Say so if you are asked about it."


@dataclass(frozen=True, slots=True)
class _Entry:
    """As much of an entry as is needed here, since a history may not fit in memory."""

    id: str
    parent: str | None
    role: str
    """The role of a message that the model is sent, or else empty."""
    without_pictures: list[wire.Json] | None
    """The content of a message that has pictures, with a note in place of each."""
    edited: str | None
    """The entry whose content it replaces, or which it ``removes``."""
    removes: bool
    first_kept: str | None


def leave_out(path: Path, part: Part) -> bool:
    """Leave a part of a history out. Return False if it has no such part.

    This blocks, and raises HistoryUnavailable if the history cannot be read or written.
    """
    with reporting_unavailable():
        branch = _branch(path)
        parent, entries = branch[-1].id if branch else None, []
        for fields in _edits(_sent_to_model(branch), part):
            entries.append(entry := new_entry(fields, parent))
            parent = entry["id"]
            if entry["type"] == "compaction":
                entry.setdefault("firstKeptEntryId", entry["id"])  # Its own id keeps nothing.
        if entries:
            append_entries(path, entries)
    return bool(entries)


def _edits(messages: list[_Entry], part: Part) -> Iterator[wire.Json]:
    answered = max(
        (n + 1 for n, each in enumerate(messages) if each.role == "assistant"), default=0
    )
    starts = [n for n, each in enumerate(messages[:answered]) if each.role == "user"]
    summary = {"type": "compaction", "summary": _NO_SUMMARY, "tokensBefore": 0}
    if part == "unanswered":
        for each in messages[answered:]:  # A tool call must keep a result.
            note = [{"type": "text", "text": _NO_RESULT}]
            yield _edit(each, note if each.role == "toolResult" else None)
    elif part == "pictures":
        yield from (_edit(e, e.without_pictures) for e in messages if e.without_pictures)
    elif part == "everything":
        yield from [summary] if messages else []
    elif len(starts) > (count := _EXCHANGES[part]):
        if part == "older":
            yield summary | {"firstKeptEntryId": messages[starts[-count]].id}
        else:
            yield from (_edit(each, None) for each in messages[starts[-count] :])


def _edit(message: _Entry, content: list[wire.Json] | None) -> wire.Json:
    replacement = content and {"content": content}
    return {"type": "context_edit", "targetId": message.id, "replacement": replacement}


def _sent_to_model(branch: list[_Entry]) -> list[_Entry]:
    """Return the messages that neither a summary nor an earlier omission has taken away."""
    first = next((each.first_kept for each in reversed(branch) if each.first_kept), None)
    kept = branch[next((n for n, each in enumerate(branch) if each.id == first), 0) :]
    edits = {each.edited: each for each in kept if each.edited}
    return [
        each if each.id not in edits else _Entry(each.id, None, each.role, None, None, False, None)
        for each in kept
        if each.role and not (each.id in edits and edits[each.id].removes)
    ]


def _branch(path: Path) -> list[_Entry]:
    """Return the entries that lead to the file's last one, which are those that pi reads."""
    entries: dict[str | None, _Entry] = {}
    with path.open("rb") as file:
        file.readline()
        for line in file:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                entry = _entry(json.loads(line))
                entries[entry.id] = entry
    id, branch = next(reversed(entries), None), []
    while found := entries.pop(id, None):
        branch.append(found)
        id = found.parent
    return branch[::-1]


def _entry(record: wire.Json) -> _Entry:
    message = record.get("message") or {}
    role = "user" if record["type"] == "custom_message" else message.get("role")
    is_sent = message.get("stopReason") not in ("error", "aborted")
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    cleaned = [_NO_PICTURE if each["type"] == "image" else each for each in blocks]
    return _Entry(
        record["id"],
        record.get("parentId"),
        role if is_sent and role in ("user", "assistant", "toolResult") else "",
        cleaned if cleaned != blocks else None,
        record["targetId"] if record["type"] == "context_edit" else None,
        record.get("replacement") is None,
        record.get("firstKeptEntryId"),
    )
