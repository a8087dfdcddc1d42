"""What pi's settings say of a folder: whether it is trusted, and where its sessions are kept.

The rules are those of pi's docs/security.md and docs/sessions.md. These functions block.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...core.config.schema import AgentSettings
from ..base.home import write_atomically
from .sandbox import settings_folder

_NEED_TRUST = (
    *("settings.json", "mcp.json", "SYSTEM.md", "APPEND_SYSTEM.md"),
    *("extensions", "skills", "prompts", "themes"),
)
_LOCK_TRIES = 50
_STALE_SECONDS = 10  # pi takes over such a lock too, since a killed process leaves its own.


def is_trusted(project: Path, agent: AgentSettings) -> bool | None:
    """Return whether pi loads a folder's resources, or None if it would ask in a terminal."""
    skills = (each / ".agents/skills" for each in (project, *project.parents))
    users_own = Path.home().resolve() / ".agents/skills"
    resources = [*(project / ".pi" / name for name in _NEED_TRUST), *skills]
    if not any(each.exists() for each in resources if each != users_own):
        return True
    folder = _folder(agent)
    decisions = _read_or_empty(folder / "trust.json")
    for each in (project, *project.parents):
        if isinstance(decision := decisions.get(str(each)), bool):
            return decision
    default = _read_or_empty(folder / "settings.json").get("defaultProjectTrust")
    return default == "always" if default in ("always", "never") else None


def save_trust(project: Path, trusted: bool, agent: AgentSettings) -> None:
    """Record a decision as pi's /trust does. Raises OSError, or ValueError for a damaged file."""
    path = _folder(agent) / "trust.json"
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with _locked(path):
        decisions = (_read(path) if path.exists() else {}) | {str(project): trusted}
        text = json.dumps(decisions, indent=2, sort_keys=True, ensure_ascii=False)
        write_atomically(path.resolve(), f"{text}\n".encode())  # It may be a link into dotfiles.


def sessions_folder(project: Path, agent: AgentSettings) -> Path:
    """Return where pi in a terminal keeps a folder's sessions, perhaps among other folders'."""
    folder = _folder(agent)
    chosen = (
        os.environ.get("PI_CODING_AGENT_SESSION_DIR")
        or _read_or_empty(project / ".pi/settings.json").get("sessionDir")
        or _read_or_empty(folder / "settings.json").get("sessionDir")
    )
    if isinstance(chosen, str):
        return project / Path(chosen).expanduser()
    name = re.sub(r"[/\\:]", "-", str(project).removeprefix("/"))
    return folder / "sessions" / f"--{name}--"


def _folder(agent: AgentSettings) -> Path:
    return agent.runtime.agent_dir or settings_folder(os.environ)


def _read(path: Path) -> dict[str, Any]:
    found = json.loads(path.read_bytes())
    if not isinstance(found, dict):
        raise ValueError(f"{path.name} does not hold a JSON object")
    return found


def _read_or_empty(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):  # pi reports a damaged file when it starts.
        return _read(path)
    return {}


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold pi's own lock on one of its files, which is a folder beside it."""
    lock = path.with_name(f"{path.name}.lock")
    for _ in range(_LOCK_TRIES):
        with suppress(FileExistsError):
            lock.mkdir()
            break
        with suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > _STALE_SECONDS:
                lock.rmdir()
        time.sleep(0.02)
    else:
        raise TimeoutError(f"{lock} is held by a running pi")
    try:
        yield
    finally:
        lock.rmdir()
