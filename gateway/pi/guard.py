"""Keeping pi's file tools away from private files. This is no sandbox: bash is free."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...core import ToolCall

FILE_TOOLS = frozenset({"read", "write", "edit", "grep", "find", "ls"})

# The last two may hold keys beside their settings. pi keeps an old oauth.json under a new name.
_KEY_FILES = (
    *("auth.json", "mcp-auth.json", "oauth.json", "oauth.json.migrated"),
    *("models.json", "mcp.json"),
)
# pi and git run what they find in these.
_FOLDERS_WITH_CODE = frozenset({".pi", ".agents", ".git"})
_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_PROCESS_FILES = re.compile(r"/+proc/(self|thread-self|\d+)(/|$)")
_TIME_OF_DAY = re.compile(r" (?=[AP]M\.)", re.IGNORECASE)
_BLANKS = "".join(map(chr, range(0x21)))


@dataclass(frozen=True)
class FileGuard:
    """Knows which paths are private, apart from the workspace that may lie among them."""

    private: Sequence[Path]
    workspace: Path
    guest_workspaces: Path
    """The folder that holds every guest's workspace."""

    @property
    def confines(self) -> bool:
        """Whether the workspace is a guest's, so that everything outside it is forbidden."""
        return self.workspace.parent == self.guest_workspaces

    @property
    def refusal(self) -> str:
        """What the model is told of a call that is forbidden."""
        if self.confines:
            return "Only your working folder can be used, and not .pi, .agents or .git in it."
        return "That path takes in the gateway's own files or pi's logins, which are off limits."

    def forbids(self, call: ToolCall, cwd: str) -> bool:
        """Return whether a file tool's call reaches a private path. It blocks, following links."""
        written = str(call.arguments.get("path") or ".")
        try:
            named = as_pi_reads(written, cwd)
            named = _or_near_miss(named) if call.name == "read" else named
            if self.confines and not self._is_open_to_guest(written, named):
                return True
            target, workspace = _real(named), _real(self.workspace)
        except (OSError, ValueError, RuntimeError):
            return True
        if _PROCESS_FILES.match(str(named)) or _PROCESS_FILES.match(str(target)):
            return True
        # pi takes a relative PI_CODING_AGENT_DIR from the folder that it runs in.
        for private in (_real(self.workspace / each) for each in self.private):
            # The default workspace lies inside the state folder.
            exempt = private in workspace.parents and target.is_relative_to(workspace)
            inside = target.is_relative_to(private) and not exempt
            if inside or (call.name == "grep" and private.is_relative_to(target)):
                return True
        return False

    def _is_open_to_guest(self, written: str, named: Path) -> bool:
        # Letter case counts here, since on Linux another spelling is another folder.
        target, workspace = named.resolve(), self.workspace.resolve()
        # Node and Python disagree on where some URLs lead.
        if written.removeprefix("@").startswith("file:") or not target.is_relative_to(workspace):
            return False
        return _FOLDERS_WITH_CODE.isdisjoint(map(str.casefold, target.relative_to(workspace).parts))


def key_files(configured: Path | None) -> list[Path]:
    """Return the files in which pi keeps keys and tokens, in each settings folder that it has."""
    folders = (str(configured or ""), os.environ.get("PI_CODING_AGENT_DIR", ""), "~/.pi/agent")
    return [
        Path(os.path.expanduser(folder), name)  # noqa: PTH111 (Path.expanduser may raise.)
        for folder in dict.fromkeys(filter(None, folders))
        for name in _KEY_FILES
    ]


def as_pi_reads(path: str, cwd: str) -> Path:
    path = _ODD_SPACES.sub(" ", path).removeprefix("@")
    if path.startswith("file://"):
        path = unquote(urlsplit(path.rstrip(_BLANKS).replace("\\", "/")).path)
    elif path == "~" or path.startswith("~/"):
        path = str(Path.home()) + path[1:]
    return Path(os.path.normpath(Path(cwd, path)))


def _or_near_miss(path: Path) -> Path:
    """Return the file that ``read`` opens. For a missing one, it tries the spellings of macOS."""
    text = str(path)
    spellings = [text, _TIME_OF_DAY.sub("\u202f", text), unicodedata.normalize("NFD", text)]
    spellings += [each.replace("'", "\u2019") for each in (text, spellings[-1])]
    return Path(next(filter(os.path.exists, spellings), text))


def _real(path: Path) -> Path:
    # Folded, because the usual file systems of macOS and WSL's drives ignore letter case.
    return Path(str(path.resolve()).casefold())
