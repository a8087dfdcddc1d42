"""Keeping pi's file tools away from the gateway's own files. This is no sandbox: bash is free."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...core import ToolCall

FILE_TOOLS = frozenset({"read", "write", "edit", "grep", "find", "ls"})

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_PROCESS_FILES = re.compile(r"/+proc/(self|thread-self|\d+)(/|$)")


@dataclass(frozen=True)
class FileGuard:
    """Knows which paths are the gateway's own, apart from the workspace that may lie among them."""

    private: Sequence[Path]
    workspace: Path

    def forbids(self, call: ToolCall, cwd: str) -> bool:
        """Return whether a file tool's call reaches a private path. It blocks, following links."""
        try:
            named = as_pi_reads(str(call.arguments.get("path") or "."), cwd)
            target, workspace = _real(named), _real(self.workspace)
        except (OSError, ValueError, RuntimeError):
            return True
        if _PROCESS_FILES.match(str(named)) or _PROCESS_FILES.match(str(target)):
            return True
        for private in map(_real, self.private):
            # The default workspace lies inside the state folder.
            exempt = private in workspace.parents and target.is_relative_to(workspace)
            inside = target.is_relative_to(private) and not exempt
            if inside or (call.name == "grep" and private.is_relative_to(target)):
                return True
        return False


def as_pi_reads(path: str, cwd: str) -> Path:
    path = _ODD_SPACES.sub(" ", path).removeprefix("@")
    if path.startswith("file://"):
        path = unquote(urlsplit(path).path)
    elif path == "~" or path.startswith("~/"):
        path = str(Path.home()) + path[1:]
    return Path(os.path.normpath(Path(cwd, path)))


def _real(path: Path) -> Path:
    # Folded, because the usual file systems of macOS and WSL's drives ignore letter case.
    return Path(str(path.resolve()).casefold())
