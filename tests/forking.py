"""Real daemons and commands that are forked from a Python which has already done their imports.

Importing is half of what a test with a real daemon costs. Each fork is still a process of its own,
with its own environment, signals and exit code.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from pi_gateway.gateway.cli import main
from pi_gateway.gateway.testing import Gateway
from pi_gateway.gateway.testing._in_process import InProcessGateway

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["preload"])


class ForkedGateway(Gateway):
    def _spawn(self, arguments):
        return _Fork(arguments, self.environment, Path(os.devnull), self._log, self._log)

    def cli(self, *arguments, input=""):
        with tempfile.TemporaryDirectory() as folder:
            stdin, *outputs = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
            stdin.write_bytes(input.encode())
            process = _Fork(arguments, self.environment, stdin, *outputs)
            try:
                code = process.wait(120)
            finally:
                process.kill()
            return subprocess.CompletedProcess(arguments, code, *map(Path.read_text, outputs))


class FastGateway(InProcessGateway, ForkedGateway):
    """An in-process daemon, whose commands are forked if they need a process of their own."""


@cache
def _start_server():
    # Older Pythons do not give the server their sys.path, and it ignores a module that it lacks.
    paths = filter(None, (str(Path(__file__).parent), os.environ.get("PYTHONPATH")))
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(paths)):
        forkserver.ensure_running()


class _Fork:
    """A run of the command line, with as much of ``subprocess.Popen`` as the tests use."""

    def __init__(self, arguments, environment, *streams):
        _start_server()
        self._arguments, self._polling = arguments, threading.Lock()
        self._process = _context.Process(target=_run, args=(arguments, environment, *streams))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with self._polling:
            return self._process.exitcode

    def wait(self, seconds):
        deadline = time.monotonic() + seconds
        while (code := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self._arguments, seconds)
            time.sleep(0.01)
        return code

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, environment, stdin, stdout, stderr):
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.stdin = stdin.open()
    os.dup2(sys.stdin.fileno(), 0)
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    main(arguments, prog_name="pi-gateway")
