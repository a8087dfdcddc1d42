"""The things that are measured, each behind the same ``turn(text, conversation)``."""

import http.client
import json
import multiprocessing
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pi_gateway.gateway.pi.install import cache_folder, find_pi
from pi_gateway.gateway.testing import Gateway, ModelRequest, Say, ScriptedModel, eventually

SLOW = "seconds"
ECHO = "echo"
HUGE = "huge"
PIECES = "pieces"
NANOBOT = "nanobot-ai[api]==0.3.5"


def _script(request: ModelRequest) -> Say:
    word, _, number = request.said[-1].partition(" ")
    if word == SLOW:
        return Say("pong", pause=float(number))
    if word == ECHO:
        return Say(["."] * 9 + [number.split()[0]], pause=0.5)
    if word == PIECES:
        return Say(["."] * (int(number.split()[0]) - 1) + ["pong"])
    if word == HUGE:
        return Say(["A sentence of plain words goes here. " * 27 + "\n"] * 3000)
    return Say(["word "] * int(number)) if word == "deltas" else Say("pong")


def _serve_model(pipe: Connection) -> None:
    with ScriptedModel(_script) as model:
        pipe.send(model.url)
        pipe.recv()


@contextmanager
def model_url() -> Iterator[str]:
    """The instant model, in a process of its own so that it never waits for the client's GIL."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve_model, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


class Http:
    """A client that costs next to nothing, on one kept connection."""

    def __init__(self, port: int, token: str = "") -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def get(self, path: str) -> bytes:
        return self._request("GET", path, None)

    def post(self, path: str, body: object) -> bytes:
        return self._request("POST", path, json.dumps(body).encode())

    def _request(self, method: str, path: str, body: bytes | None) -> bytes:
        self._connection.request(method, path, body, self._headers)
        response = self._connection.getresponse()
        data = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}: {data[:200]!r}")
        return data


class BarePi:
    """pi over its own RPC, with no extension and no appended prompt, saving its sessions."""

    def __init__(self, folder: Path, url: str, environment: dict[str, str]) -> None:
        listed = [{"id": "m", "contextWindow": 10**7}]
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "x", "models": listed}
        folder.mkdir()
        (folder / "models.json").write_text(json.dumps({"providers": {"bench": provider}}))
        self._folder, self._conversation = folder, ""
        self._process = subprocess.Popen(
            [*find_pi(), "--mode", "rpc", "--model", "bench/m", "--agent-dir", str(folder)],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def turn(self, text: str, conversation: str) -> None:
        if conversation != self._conversation:
            path = str(self._folder / f"{conversation}.jsonl")
            self._ask({"type": "switch_session", "sessionPath": path}, b'"switch_session"')
            self._conversation = conversation
        self._ask({"type": "prompt", "message": text}, b'"agent_settled"')

    def close(self) -> None:
        self._process.communicate()

    def _ask(self, command: dict[str, str], until: bytes) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps(command).encode() + b"\n")
        self._process.stdin.flush()
        for line in self._process.stdout:
            if b'"success":false' in line or b'"stopReason":"error"' in line:
                break
            if until in line:
                return
        raise RuntimeError(f"bare pi failed at {command['type']}")


class Ours:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        token = gateway.http.headers["Authorization"].removeprefix("Bearer ")
        self.http = Http(gateway.http.base_url.port or 0, token)

    def another(self) -> "Ours":
        return Ours(self._gateway)

    def turn(self, text: str, conversation: str, expected: str = "pong") -> None:
        answer = self.http.post("/api/chat", {"message": text, "sessionKey": conversation})
        assert json.loads(answer)["reply"].lstrip(".") == expected, answer


class Nanobot:
    def __init__(self, port: int, pid: int, ready: float) -> None:
        self.port, self.pid, self.ready = port, pid, ready
        self._http = Http(port)

    def another(self) -> "Nanobot":
        return Nanobot(self.port, self.pid, self.ready)

    def turn(self, text: str, conversation: str, expected: str = "pong") -> None:
        body = {"messages": [{"role": "user", "content": text}], "session_id": conversation}
        answer = self._http.post("/v1/chat/completions", body)
        assert expected.encode() in answer, answer


@contextmanager
def nanobot(folder: Path, url: str, environment: dict[str, str]) -> Iterator[Nanobot]:
    venv = cache_folder() / "bench-nanobot"
    if not (venv / "bin" / "nanobot").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", NANOBOT], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config: dict[str, Any] = {
        "agents": {"defaults": {"model": "m", "provider": "custom"}},
        "providers": {"custom": {"apiKey": "x", "apiBase": url}},
        "api": {"host": "127.0.0.1", "port": port},
    }
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))

    def listening() -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    started = time.perf_counter()
    with subprocess.Popen(
        [venv / "bin" / "nanobot", "serve", "-c", folder / "config.json"],
        env=environment | {"HOME": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            eventually(listening, 120)
            yield Nanobot(port, process.pid, time.perf_counter() - started)
        finally:
            process.kill()
