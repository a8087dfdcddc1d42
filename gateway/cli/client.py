"""Reaching the daemon from another process, and starting one in the background."""

import json
import os
import shutil
import ssl
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
import httpx2

from ..base.errors import GatewayError
from ..base.home import Home, Instance
from ..config.file import ConfigFile
from ..operations.last_run import start_command
from .base import config_file
from .input import input_lines

NOT_RUNNING = "pi-gateway is not running; `pi-gateway start` starts it"


class Client:
    """Implements ``core.Client`` over HTTP, for the daemon that holds a state folder.

    It looks the daemon up for every request, so it outlasts a restart. Failures raise GatewayError.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._http = httpx2.Client(
            trust_env=False,
            timeout=httpx2.Timeout(60, connect=5),
            # The daemon speaks plain HTTP, so no command need wait for certificates to be read.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    @contextmanager
    def connected(self, plugin: str) -> Iterator[None]:
        with ensure_daemon(config_file(), self._home):
            if plugin not in self.call("GET", "/api/status")["plugins"]:
                raise GatewayError(f"the {plugin} plugin is off; turn it on in the config")
            yield

    def lines(self, *, prompt: bool = True) -> Iterator[str]:
        return (line for line in input_lines(prompt=prompt) if line.strip())

    def call(self, method: str, path: str, body: object = None) -> Any:
        with self._request(method, path, body) as response:
            is_json = response.headers.get("content-type", "").startswith("application/json")
            return json.loads(response.read()) if is_json else response.read()

    def events(self, path: str, body: object = None) -> Iterator[dict[str, Any]]:
        with self._request("GET" if body is None else "POST", path, body) as response:
            for line in response.iter_lines():
                if line.startswith("data: "):
                    yield json.loads(line.removeprefix("data: "))

    @contextmanager
    def _request(self, method: str, path: str, body: object) -> Iterator[httpx2.Response]:
        # Looked up every time: the daemon may have restarted on another port or token.
        daemon = self._home.running()
        if daemon is None or not daemon.url:
            raise GatewayError("pi-gateway is still starting" if daemon else NOT_RUNNING)
        headers = {"Authorization": f"Bearer {daemon.token}"} if daemon.token else {}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        try:
            with self._http.stream(
                method, daemon.url + path, headers=headers, content=content
            ) as response:
                if response.is_error:
                    raise GatewayError(json.loads(response.read())["error"])
                yield response
        except httpx2.HTTPError as error:
            raise GatewayError(f"lost the connection to pi-gateway: {error}") from None


def config_in_use(home: Home) -> dict[str, Any]:
    """Return what the daemon's status says of its config, or nothing if it does not answer."""
    try:
        return dict(Client(home).call("GET", "/api/status")["config"])
    except GatewayError:
        return {}


def spawn_daemon(
    file: ConfigFile, home: Home, options: Sequence[str], *, tied: bool = False
) -> tuple[subprocess.Popen[bytes], Instance]:
    """Start a daemon and wait until it listens. A tied one stops when its stdin closes."""
    file.load()  # So that a config error is reported here, and not only in the log.
    home.create()
    command = [*start_command(), "--no-link", *options]
    command += ["--config", str(file.path)] if file.path.exists() else []
    command += ["--tied"] if tied else []
    home.log.touch(mode=0o600)
    with home.log.open("ab") as log, home.log.open("rb") as progress:
        progress.seek(0, os.SEEK_END)
        stdin = subprocess.PIPE if tied else subprocess.DEVNULL
        process = subprocess.Popen(
            command, stdin=stdin, stdout=log, stderr=log, start_new_session=True
        )
        while True:
            ended = process.poll() is not None
            daemon = home.running()
            if daemon and daemon.pid == process.pid and daemon.url:
                return process, daemon
            click.echo(progress.read().decode(errors="replace"), nl=False, err=True)
            if ended and not shutil.disk_usage(home.log).free:  # So it could not log why.
                raise GatewayError(f"the disk of {home.root} is full; make room, and start again")
            if ended:
                raise click.exceptions.Exit(process.returncode or 1)
            time.sleep(0.05)


@contextmanager
def ensure_daemon(file: ConfigFile, home: Home, *, demo: bool = False) -> Iterator[None]:
    """Use the running daemon, or start one that lasts as long as this process."""
    while (daemon := home.running()) and not daemon.url:
        time.sleep(0.1)  # It may be installing pi.
    if daemon:
        yield
        return
    options = ["--port", "0", "--demo"] if demo else ["--port", "0"]
    process, _ = spawn_daemon(file, home, options, tied=True)
    with process:
        yield
