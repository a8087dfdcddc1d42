"""The nodes' disks, and two ways to make them full."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from .node import Node

_BALLAST = "ballast"
# A write beyond the limit also raises a signal that ends pi. A full disk does no such thing.
_IGNORE_SIGNAL = "--import=data:text/javascript,process.on('SIGXFSZ',()=>{})"


class SmallDisks:
    """Each node's state folder is a tmpfs, which a large file fills."""

    name = "a tmpfs"

    def __init__(self, nodes: list[Node]) -> None:
        self._homes = [node.gateway.home for node in nodes]

    def fill(self, size: int) -> None:
        """Take all the room that is left. Call it again for what has been freed since."""
        for home in self._homes:
            with (home / _BALLAST).open("ab") as file, suppress(OSError):
                os.posix_fallocate(file.fileno(), file.tell(), shutil.disk_usage(home).free)

    def free(self) -> None:
        for home in self._homes:
            (home / _BALLAST).unlink(missing_ok=True)


class SizeLimit:
    """The daemons and their pi processes may write no file beyond a size. This needs no root."""

    name = "a limit on the size of files"

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        for node in nodes:
            node.gateway.environment["NODE_OPTIONS"] = _IGNORE_SIGNAL
            # Python would leave half a compiled module in our environment.
            node.gateway.environment["PYTHONDONTWRITEBYTECODE"] = "1"

    def fill(self, size: int) -> None:
        """Set the limit. Call it again for the processes that have started since."""
        self._limit(size)

    def free(self) -> None:
        for _ in range(2):  # A child that was started during the first pass has inherited it.
            self._limit(None)

    def _limit(self, size: int | None) -> None:
        for process in (each for node in self._nodes for each in node.processes()):
            with suppress(psutil.NoSuchProcess):
                _, most = process.rlimit(psutil.RLIMIT_FSIZE)
                process.rlimit(psutil.RLIMIT_FSIZE, (size or most, most))


Disks = SmallDisks | SizeLimit
CAN_FILL = hasattr(psutil.Process, "rlimit")
"""macOS has neither a tmpfs nor a way to set another process's limits."""


@contextmanager
def disks_of(nodes: list[Node], megabytes: int, *, may_mount: bool) -> Iterator[Disks]:
    with ExitStack() as stack:
        homes = (node.gateway.home for node in nodes)
        if may_mount and all(stack.enter_context(_tmpfs(each, megabytes)) for each in homes):
            yield SmallDisks(nodes)
        else:
            yield SizeLimit(nodes)


@contextmanager
def _tmpfs(folder: Path, megabytes: int) -> Iterator[bool]:
    """Mount one if we may. What it holds at the end stays in the folder, as evidence."""
    folder.mkdir(mode=0o700)
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "drill", str(folder)]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        yield False
        return
    copy = folder.with_suffix(".copy")
    try:
        yield True
    finally:
        try:
            shutil.copytree(folder, copy, symlinks=True)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
        copy.replace(folder)
