"""One daemon, with the supervisor and the bad luck that it would have in service."""

import json
import signal
import time
from contextlib import suppress
from typing import Any

import httpx2
import psutil

from pi_gateway.gateway.base.home import write_atomically
from pi_gateway.gateway.testing import Gateway

_START_SECONDS = 60


class Node:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.name = gateway.folder.name
        self.offspring: set[psutil.Process] = set()
        """Every process that was seen below it."""
        self.crashes: list[str] = []
        self._process: psutil.Process | None = None

    def start(self) -> None:
        """Try again as a service manager would: the store or the config may be broken just now."""
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                process = self.gateway.start().process
            except AssertionError:
                self.gateway.stop(signal.SIGKILL)
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
            else:
                assert process
                self._process = psutil.Process(process.pid)
                return

    def stop(self, how: signal.Signals) -> None:
        process = self.gateway.process
        if process and (code := process.poll()) is not None:
            self.crashes.append(f"{self.name} exited by itself with code {code}")
        self._note_offspring()
        self._process = None
        self.gateway.stop(how)

    def processes(self) -> list[psutil.Process]:
        """The daemon, and then all that is below it."""
        return [process, *self._note_offspring()] if (process := self._process) else []

    def hosts(self) -> list[tuple[int, int]]:
        """The number of running turns and the pid of each of its pi processes."""
        status = self.ask("/api/status", seconds=1)
        listed = status["pool"]["workers"] if status else []
        ours = {each.pid for each in self._note_offspring()}
        return [(each["turns"], each["pid"]) for each in listed if each["pid"] in ours]

    def _note_offspring(self) -> list[psutil.Process]:
        found = []
        if process := self._process:
            with suppress(psutil.NoSuchProcess):
                found = process.children(recursive=True)
        self.offspring.update(found)
        return found

    def write_config(self, text: str | None = None) -> None:
        """Unlike ``Gateway.configure``, wait for nothing: the daemon may be dead or frozen."""
        text = text or json.dumps(self.gateway.config)
        write_atomically(self.gateway.config_path, text.encode())

    def ask(self, path: str, body: object = None, seconds: float = 3) -> Any:
        """The answer to a GET, or to a POST of ``body``. None unless it succeeded."""
        if self._process:  # A dead node's port may be someone else's by now.
            with suppress(httpx2.TransportError):
                method = "GET" if body is None else "POST"
                response = self.gateway.http.request(method, path, json=body, timeout=seconds)
                return response.json() if response.is_success else None
        return None


def freeze(processes: list[psutil.Process], seconds: float) -> None:
    try:
        _signal(processes, signal.SIGSTOP)
        time.sleep(seconds)
    finally:
        _signal(processes, signal.SIGCONT)


def _signal(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
