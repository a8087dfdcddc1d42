"""A daemon that no service manager runs restarts by replacing its own program.

Only so does it keep its terminal, its parent and its variables, which may hold secrets that the
caller of `pi-gateway restart` lacks. The caller sends a signal, and reads the answer in the record
of the run.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import anyio
from anyio.abc import TaskStatus

from ..base.home import Home
from .last_run import CHECK_SECONDS, RESTART_SIGNAL, RestartRefused, Run

log = logging.getLogger(__name__)


async def check_start(
    command: Sequence[str], environment: Mapping[str, str], cwd: Path | None = None
) -> None:
    """Raise RestartRefused unless a `start` command would work.

    A new process tries it, since the code of the gateway or of a plugin may have changed.
    """
    try:
        with anyio.fail_after(CHECK_SECONDS):
            done = await anyio.run_process(
                [*command, "--check"],
                stdin=subprocess.DEVNULL,
                env=environment,
                cwd=cwd,
                check=False,
            )
    except TimeoutError:
        raise RestartRefused("the check of the config did not end", 1) from None
    except OSError as error:
        raise RestartRefused(f"cannot run {command[0]}: {error.strerror}", 1) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise RestartRefused(said or "the check of the config failed", max(done.returncode, 1))


class SelfRestart:
    """Answers requests to restart. ``environment`` is the one that the process began with."""

    def __init__(self, home: Home, run: Run, environment: Mapping[str, str]) -> None:
        self._home = home
        self._run = run
        self._environment = environment

    async def obey(
        self, stop_for_restart: Callable[[], bool], *, task_status: TaskStatus[None]
    ) -> None:
        """Record the run, and then check each request until one is granted.

        ``stop_for_restart`` returns False if the daemon is already stopping for good.
        """
        with anyio.open_signal_receiver(RESTART_SIGNAL) as requests:
            await self._record(self._run)
            task_status.started()
            async for _ in requests:
                try:
                    await check_start(self._run.command, self._environment)
                    if not stop_for_restart():
                        raise RestartRefused("the gateway is stopping", 1)
                except RestartRefused as error:
                    log.warning("a restart was refused: %s", error)
                    run = replace(self._run, refusal=str(error), refusal_code=error.exit_code)
                    await self._record(replace(run, refusals=run.refusals + 1))
                else:
                    log.info("restarting")
                    await self._record(replace(self._run, restarting=True))
                    return

    def start_again(self) -> NoReturn:
        """Replace this process with a new daemon. Call it once everything is closed."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os.execve(self._run.command[0], self._run.command, self._environment)

    async def _record(self, run: Run) -> None:
        self._run = run
        try:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(run.save, self._home)
        except OSError as error:
            log.warning("cannot write %s: %s", self._home.last_run, error.strerror)
