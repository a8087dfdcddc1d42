"""Reading the agent's HEARTBEAT.md. The calls block, so make them in a thread."""

import json
import re
from pathlib import Path

from ...core import Workspace

MAX_BYTES = 40_000

_NAMES = ("heartbeat.md", "core/heartbeat.md")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_EMPTY_LINE = re.compile(r"\s*(?:#.*|```\w*|[-*_+=\s]*(?:\d+[.)])?\s*(?:\[[ xX]?\])?\s*)")


def read_checklist(workspace: Workspace) -> str:
    """Return the checklist, or "" if there is none or it has only headings and empty bullets.

    Comments are removed.
    """
    root = workspace.root.resolve()
    candidates = [*root.glob("*.[mM][dD]"), *root.glob("core/*.[mM][dD]")]
    named = (each for each in candidates if each.relative_to(root).as_posix().lower() in _NAMES)
    for path in sorted(filter(Path.is_file, named)):
        # The agent writes here, and a link could bring it a file that it may not read.
        if path.resolve().is_relative_to(root) and not workspace.is_private(path):
            with path.open("rb") as file:
                text = _COMMENT.sub("", _decoded(file.read(MAX_BYTES))).strip()
            if not all(_EMPTY_LINE.fullmatch(line[:200]) for line in text.splitlines()):
                return text
    return ""


def _decoded(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        # Only a character cut by the size limit fails at the very end.
        return data.decode(error.encoding if error.start > len(data) - 4 else "gb18030", "replace")
