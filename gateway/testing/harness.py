"""The real daemon in a process of its own, with a throwaway home."""

import json
import os
import signal
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2

from ..base.home import Home, write_atomically
from ..demo.scripted_model import ScriptedModel
from ..pi.install import cache_folder

T = TypeVar("T")

_COMMAND = (sys.executable, "-P", "-m", "pi_gateway.gateway")
_INHERITED = ("PATH", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH")


def eventually(check: Callable[[], T | None], seconds: float = 30) -> T:
    """Poll until ``check`` gives something true, and return that."""
    began = time.monotonic()
    while not (found := check()):
        if (waited := time.monotonic() - began) > seconds:
            raise AssertionError(f"still not true after {seconds:g} s")
        # A check may be a request to the daemon, so a long wait asks less often.
        time.sleep(min(0.01 + waited / 8, 0.15))
    return found


@cache
def _tls() -> ssl.SSLContext:
    """Return one context for all clients, since reading the certificates is slow."""
    return httpx2.create_ssl_context(trust_env=False)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if nested else value
    return merged


class Gateway:
    """It sees none of the user's logins, keys or settings, and its only model is the script."""

    def __init__(self, folder: Path, model: ScriptedModel) -> None:
        self.model = model
        self.folder = folder
        self.home = folder / "state"
        self.workspace = self.home / "workspaces" / "main"
        self.config_path = folder / "config" / "pi-gateway.jsonc"
        self.config: dict[str, Any] = {
            "gateway": {"port": 0, "auth": {"token": "a-token-for-tests"}},
            # Polish would take its turn among the scripted steps.
            "response": {"enablePolish": False},
            "agent": {
                "localModel": {"baseUrl": model.url, "model": "scripted", "contextWindow": 10**7}
            },
        }
        self.environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "HOME": str(folder),
            "PI_GATEWAY_HOME": str(self.home),
            "PI_GATEWAY_CONFIG": str(self.config_path),
            "PI_GATEWAY_CACHE": str(cache_folder()),
            "PI_OFFLINE": "1",
        }
        self.http = httpx2.Client(trust_env=False, timeout=60, verify=_tls())
        self.process: subprocess.Popen[bytes] | None = None
        self._log = folder / "daemon.log"
        quick_retries = json.dumps({"retry": {"baseDelayMs": 20}}).encode()
        write_atomically(folder / ".pi" / "agent" / "settings.json", quick_retries)
        self.configure({})

    @property
    def log(self) -> str:
        return self._log.read_text() if self._log.exists() else ""

    def configure(self, changes: Mapping[str, Any]) -> None:
        """Merge changes into the config file, and wait for a running daemon to react."""
        before, self.config = self.config, _merged(self.config, changes)
        with self._reloading() if before != self.config else nullcontext():
            write_atomically(self.config_path, json.dumps(self.config, indent=2).encode())

    @contextmanager
    def _reloading(self) -> Iterator[None]:
        """Wait until a running daemon has applied or refused the edit that the block makes."""

        def edits_seen() -> int:
            daemon = Home(self.home).running()  # The edit may change the token.
            assert daemon, f"the daemon exited:\n{self.log}"
            signed = {"Authorization": f"Bearer {daemon.token}"}
            status = self.http.get("/api/status", headers=signed)
            return int(status.json()["config"]["editsSeen"]) if status.is_success else 0

        before = edits_seen() if self.process else 0
        yield
        if self.process:
            eventually(lambda: edits_seen() > before)

    def set_time(self, when: str) -> None:
        """Stand the clock of schedules and budgets at an ISO time. Call it before ``start`` too."""
        write_atomically(
            self.folder / "time", str(datetime.fromisoformat(when).timestamp()).encode()
        )
        write_atomically(
            self.home / "plugins" / "clock.py", f"from {__package__}.clock import plugin".encode()
        )

    def start(self, changes: Mapping[str, Any] | None = None, *options: str) -> "Gateway":
        self.configure(changes or {})
        self.process = process = self._spawn(["start", *options])

        def listening() -> bool:
            assert process.poll() is None, f"the daemon exited:\n{self.log}"
            return self._connect(process.pid)

        eventually(listening, 60)
        return self

    def _spawn(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [*_COMMAND, *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _connect(self, pid: int) -> bool:
        """Point ``http`` at the daemon with this pid. Return False if it is not listening yet."""
        daemon = Home(self.home).running()
        if not (daemon and daemon.pid == pid and daemon.url):
            return False
        self.http.base_url = httpx2.URL(daemon.url)
        self.http.headers["Authorization"] = f"Bearer {daemon.token}"
        return True

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Signal the daemon and return its exit code."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.send_signal(how)
        try:
            return process.wait(40)
        finally:
            process.kill()

    def close(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGINT)  # With the next signal, this skips the drain.
        self.stop()
        self.http.close()

    def cli(self, *arguments: str, input: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*_COMMAND, *arguments],
            env=self.environment,
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def chat(self, message: str, session: str = "test", **fields: Any) -> Any:
        """The answer of /api/chat."""
        body = {"message": message, "sessionKey": session, **fields}
        return self.http.post("/api/chat", json=body).json()

    def stream(self, message: str, session: str = "test", **fields: Any) -> Iterator[Any]:
        """The events of /api/chat/stream."""
        body = {"message": message, "sessionKey": session, **fields}
        with self.http.stream("POST", "/api/chat/stream", json=body) as response:
            for line in response.iter_lines():
                if line.startswith("data: "):
                    yield json.loads(line.removeprefix("data: "))

    def submit(self, message: str, session: str = "test", **fields: Any) -> str:
        """Queue a message and return its id."""
        body = {"message": message, "sessionKey": session, **fields}
        return str(self.http.post("/api/messages", json=body).raise_for_status().json()["id"])

    def result(self, id: str) -> Any:
        """Wait for a message's outcome."""

        def done() -> Any:
            found = self.http.get(f"/api/messages/{quote(id, safe='')}").json()
            return found if found["state"] == "done" else None

        return eventually(done, 60)

    def transcript(self, session: str = "test") -> Any:
        return self.http.get(f"/api/transcript/{quote(session, safe='')}").json()["entries"]

    def status(self) -> Any:
        return self.http.get("/api/status").json()
