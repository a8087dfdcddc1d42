"""Running git so that nothing of the user's is written or run. All of this blocks."""

import os
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Cause = Literal["no-git", "too-large", "too-slow", "failed"]

_SETTINGS = (
    "core.fsmonitor=",  # The only setting by which listing files runs a program.
    "core.quotePath=false",
    "core.protectNTFS=false",
)
# A partial clone would otherwise fetch what it lacks.
_ENVIRONMENT = {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}
_NO_SYSTEM_FILES = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


class CheckpointError(Exception):
    """A checkpoint could not be taken or read. For ``failed``, the text says why."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(detail or cause)
        self.cause: Cause = cause


@dataclass(frozen=True)
class Git:
    """A way to run git in a folder. None of the daemon's GIT_ variables reaches it."""

    folder: Path
    deadline: float
    """As ``time.monotonic()``."""
    store: Path | None = None
    """Our repository, with ``folder`` as its work tree. None: the one that git finds."""
    index: Path | None = None
    reads_users_config: bool = False
    """Needed for their ignore rules, and safe only for commands that read no file's content."""

    def run(self, *arguments: str, given: Iterable[str] = ()) -> bytes:
        """Return a command's output. ``given`` is its input, each item followed by a NUL."""
        settings = [part for each in _SETTINGS for part in ("-c", each)]
        try:
            done = subprocess.run(
                ["git", "-C", self.folder, *settings, *arguments],
                input=os.fsencode("".join(f"{each}\0" for each in given)),
                env=self._environment(),
                capture_output=True,
                timeout=self.seconds_left(),
            )
        except FileNotFoundError:
            raise CheckpointError("no-git") from None
        except subprocess.TimeoutExpired:
            raise CheckpointError("too-slow") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CheckpointError("failed", f"git {arguments[0]}: {said}")
        return done.stdout

    def items(self, command: str, *arguments: str) -> list[str]:
        """Return what a command prints with ``-z``."""
        return os.fsdecode(self.run(command, "-z", *arguments)).split("\0")[:-1]

    def seconds_left(self) -> float:
        """Return the time until the deadline. Raises CheckpointError if that has passed."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise CheckpointError("too-slow")
        return left

    def _environment(self) -> dict[str, str]:
        inherited = ("PATH", "HOME", "XDG_CONFIG_HOME") if self.reads_users_config else ("PATH",)
        environment = {name: os.environ[name] for name in inherited if name in os.environ}
        environment |= _ENVIRONMENT if self.reads_users_config else _ENVIRONMENT | _NO_SYSTEM_FILES
        if self.store:
            environment |= {"GIT_DIR": str(self.store), "GIT_WORK_TREE": str(self.folder)}
        if self.index:
            environment["GIT_INDEX_FILE"] = str(self.index)
        return environment
