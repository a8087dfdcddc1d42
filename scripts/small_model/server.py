"""llama-server on loopback, and a way to hold it to the JSON that the team needs."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2

from pi_gateway.gateway.testing import ModelRequest, eventually
from pi_gateway.plugins.reports import prompts
from pi_gateway.plugins.reports.roles import WEIGHTS

CONTEXT = 8192


def _object(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _text(most: int) -> dict[str, Any]:
    return {"type": "string", "minLength": 5, "maxLength": most}


# Narrower than the team's own shapes, since this model goes on for as long as it may.
_SHAPES = {
    prompts.OUTLINER: _object(
        title=_text(50),
        sections={"type": "array", "items": _object(title=_text(40)), "minItems": 3, "maxItems": 3},
    ),
    prompts.EVALUATOR: _object(
        scores=_object(**{name: {"enum": [0.2, 0.5, 0.9]} for name in WEIGHTS}),
        recommendation=_object(action={"enum": ["approve", "need_more_content", "need_rewrite"]}),
    ),
    prompts.ASSEMBLER: _object(introduction=_text(150), summary=_text(150)),
}


@contextmanager
def served(weights: Path, log: Path, threads: int = 1, slots: int = 1) -> Iterator[str]:
    """Yields the server's base URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --parallel {slots} --seed 1 -c {CONTEXT * slots}"
    options += f" --threads {threads} --reasoning off"
    command = ["llama-server", "--model", str(weights), *options.split()]

    def ready() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"llama-server ended:\n{log.read_text()[-2000:]}")
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        return False

    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            eventually(ready, 120)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def under_grammar(url: str, request: ModelRequest) -> str:
    """Pass pi's request on, with a JSON schema where the role has one."""
    body = {**request.body, "stream": False, "stream_options": None}
    for prompt, shape in _SHAPES.items():
        if request.system.startswith(prompt):
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": shape}}
    answer = httpx2.post(f"{url}/chat/completions", json=body, timeout=600, trust_env=False)
    return str(answer.raise_for_status().json()["choices"][0]["message"]["content"])
