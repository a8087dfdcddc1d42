"""The fake pi's session file, in pi's format: a tree of entries, of which one branch is read."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...core import Image, wire
from ..pi.errors import HistoryUnreadable


class FakeHistory:
    """Holds the branch that ends in the file's last entry, and appends to both."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._branch: list[wire.Json] = []

    def load(self) -> None:
        header, *lines = self._path.read_bytes().splitlines()
        if not header.startswith(b'{"type": "session"'):
            raise HistoryUnreadable(f"Session file is not a valid pi session: {self._path}")
        entries = {}
        for line in lines:
            with suppress(ValueError, LookupError, TypeError):  # pi skips a damaged entry too.
                entry = json.loads(line)
                entries[entry["id"]] = entry
        id, self._branch = next(reversed(entries), None), []
        while entry := entries.pop(id, None):
            self._branch.append(entry)
            id = entry.get("parentId")
        self._branch.reverse()

    def add_message(self, message: wire.Json) -> None:
        self._add("message", message=message)

    def add_summary(self, summary: str, *, kept: int) -> None:
        """Replace all but the last ``kept`` messages with a summary."""
        self._add("compaction", summary=summary, firstKeptEntryId=self._messages()[-kept][0])

    def context(self) -> list[wire.Json]:
        """Return the messages as a chat completions request has them."""
        return [_as_sent(message) for _, message in self._messages()]

    def _messages(self) -> list[tuple[str, wire.Json]]:
        messages: dict[str, wire.Json] = {}
        for entry in self._branch:
            match entry:
                case {"type": "message", "message": message}:
                    messages[entry["id"]] = message
                case {"type": "compaction", "summary": text, "firstKeptEntryId": first}:
                    ids = [*messages, first]
                    kept = {id: messages[id] for id in ids[ids.index(first) : -1]}
                    summary = {"role": "user", "content": content_of(f"Summary: {text}")}
                    messages = {entry["id"]: summary, **kept}
                case {"type": "context_edit", "targetId": id, "replacement": None}:
                    messages.pop(id, None)
                case {"type": "context_edit", "targetId": id, "replacement": new} if id in messages:
                    messages[id] = messages[id] | new
        return list(messages.items())

    def _add(self, kind: str, **fields: object) -> None:
        parent = self._branch[-1]["id"] if self._branch else None
        entry = {"type": kind, "id": secrets.token_hex(4), "parentId": parent, **fields}
        with self._path.open("a") as file:
            file.write(json.dumps(entry, separators=(",", ":")) + "\n")
        self._branch.append(entry)


def content_of(text: str, images: Sequence[Image] = ()) -> list[wire.Json]:
    """Return a message's blocks as pi stores them."""
    pictures = [{"type": "image", "data": i.data, "mimeType": i.mime_type} for i in images]
    return [{"type": "text", "text": text}, *pictures]


def _as_sent(message: wire.Json) -> wire.Json:
    if message["role"] == "bashExecution":
        return {
            "role": "user",
            "content": content_of("Ran `{command}`\n{output}".format(**message)),
        }
    blocks = message["content"]
    if message["role"] == "user":
        return {"role": "user", "content": [_user_block(each) for each in blocks]}
    text = "".join(each.get("text", "") for each in blocks)
    if message["role"] == "toolResult":
        return {"role": "tool", "tool_call_id": message["toolCallId"], "content": text}
    calls = [each for each in blocks if each["type"] == "toolCall"]
    return {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})


def _user_block(block: wire.Json) -> wire.Json:
    if block["type"] != "image":
        return dict(block)
    url = f"data:{block['mimeType']};base64,{block['data']}"
    return {"type": "image_url", "image_url": {"url": url}}
