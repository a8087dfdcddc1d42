"""Starting one pi process, and making sure that it ends."""

import logging
import os
import signal
import socket
import subprocess
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import Process, UNIXSocketStream

from ..base.errors import sole_cause
from ..base.home import write_atomically
from .launch import LaunchSpec

log = logging.getLogger(__name__)

_TERM_SECONDS = 2
# A healthy pi exits when its stdin closes, but one that is stuck never notices. This watcher's
# stdin closes however the gateway dies. TERM comes first, so that pi can end its running command.
_WATCHER = (
    'read dismissed || { kill -TERM "$0"; kill -CONT "$0"; sleep 1; kill -KILL "-$0"; } 2>/dev/null'
)


class PiProcess:
    """A running pi: the socket that is its stdio, and the last of what it wrote to stderr."""

    def __init__(self, process: Process, stream: UNIXSocketStream) -> None:
        self.stream = stream
        self.pid = process.pid
        self._process = process
        self._stderr: deque[bytes] = deque(maxlen=4)
        self._stderr_closed = anyio.Event()

    @property
    def has_exited_itself(self) -> bool:
        """Whether pi has ended other than by a signal, which a wrapper reports as over 128."""
        return self._process.returncode is not None and 0 <= self._process.returncode <= 128

    async def wait(self) -> None:
        await self._process.wait()

    async def exit_reason(self) -> str:
        """Wait up to a second for pi to exit, and return how it did, with the end of its stderr."""
        with anyio.move_on_after(1):
            await self._process.wait()
            await self._stderr_closed.wait()
        code = self._process.returncode
        how = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
        said = b"".join(self._stderr).decode(errors="replace").strip()[-600:]
        # A kill comes unannounced, so an earlier warning would only pass for its cause.
        return f"pi {how}: {said}" if said and code != -signal.SIGKILL else f"pi {how}"

    def forget_stderr(self) -> None:
        self._stderr.clear()

    async def drain_stderr(self) -> None:
        assert self._process.stderr
        async for chunk in self._process.stderr:
            self._stderr.append(chunk)
            log.debug("pi %d: %s", self.pid, chunk.decode(errors="replace").rstrip())
        self._stderr_closed.set()


@asynccontextmanager
async def run_pi(launch: LaunchSpec) -> AsyncIterator[PiProcess]:
    """Run pi during the block. It is gone afterwards, even if the gateway is killed first."""
    await write_files(launch)
    # With pipes, a shell command could reopen pi's stdio under /proc and forge its events.
    ours, theirs = socket.socketpair()
    async with AsyncExitStack() as stack:
        with theirs, anyio.CancelScope(shield=True):
            stream = await stack.enter_async_context(await UNIXSocketStream.from_socket(ours))
            process = await anyio.open_process(
                launch.whole_command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                cwd=launch.workspace,
                env=dict(launch.environment),
                start_new_session=True,
            )
            watcher = await anyio.open_process(
                ["/bin/sh", "-c", _WATCHER, str(process.pid)],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            stack.push_async_callback(_end, process, watcher)
        pi = PiProcess(process, stream)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(pi.drain_stderr)
                yield pi
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise sole_cause(group) from None


def folder_id(path: Path) -> int:
    """Return a number that changes when a folder is removed or replaced."""
    try:
        return path.stat().st_ino
    except OSError:
        return 0


async def write_files(launch: LaunchSpec) -> None:
    """Make sure that the workspace and the files that a launch names exist."""
    if not all(path.exists() for path in (launch.workspace, *launch.files)):
        await anyio.to_thread.run_sync(_write_files, launch)


def _write_files(launch: LaunchSpec) -> None:
    launch.workspace.mkdir(parents=True, exist_ok=True, mode=0o700)
    for path, text in launch.files.items():
        if not path.exists():
            write_atomically(path, text.encode())


async def _end(process: Process, watcher: Process) -> None:
    with anyio.CancelScope(shield=True):
        with suppress(ProcessLookupError):
            process.terminate()
            process.send_signal(signal.SIGCONT)
        with anyio.move_on_after(_TERM_SECONDS):
            await process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(anyio.BrokenResourceError, OSError):
            assert watcher.stdin
            await watcher.stdin.send(b"\n")
        await watcher.aclose()
        await process.aclose()
