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
from importlib.metadata import entry_points
from pathlib import Path

from pi_gateway.gateway.cli import main
from pi_gateway.gateway.testing import Gateway

_CHANNELS = ("discord", "feishu", "slack", "telegram", "webchat")
_PLUGIN_GROUPS = ("pi_gateway", "pi_gateway.protected")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *(f"pi_gateway.gateway.{name}" for name in ("cli", "cli.client", "daemon", "testing")),
        *(f"pi_gateway.gateway.cluster.{name}" for name in ("coordinator", "peers")),
        *(f"pi_gateway.plugins.{name}.channel" for name in _CHANNELS),
        *(each.module for group in _PLUGIN_GROUPS for each in entry_points(group=group)),
    ]
)


class ForkedGateway(Gateway):
    def _spawn(self, arguments):
        return _Fork(arguments, self.environment, self._log, self._log)

    def cli(self, *arguments, input=""):
        if input:
            return super().cli(*arguments, input=input)
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            process = _Fork(arguments, self.environment, *outputs)
            try:
                code = process.wait(120)
            finally:
                process.kill()
            return subprocess.CompletedProcess(arguments, code, *map(Path.read_text, outputs))


class _Fork:
    """A run of the command line, with as much of ``subprocess.Popen`` as the tests use."""

    def __init__(self, arguments, environment, stdout, stderr):
        self._arguments, self._polling = arguments, threading.Lock()
        self._process = _context.Process(target=_run, args=(arguments, environment, stdout, stderr))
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


def _run(arguments, environment, stdout, stderr):
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    main(arguments, prog_name="pi-gateway")
