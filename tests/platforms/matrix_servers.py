"""Real Synapse on loopback, and the process in which mautrix plays the people.

Both live in a cached environment of their own, because mautrix needs python-olm, which has no
wheels for newer Pythons. Running this module installs that environment.
"""

import fcntl
import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2

from pi_gateway.gateway.pi.install import cache_folder
from pi_gateway.gateway.testing import eventually

PINS = Path(__file__).with_suffix(".txt")
PASSWORD = "a-password-for-tests"

_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


def installed():
    """The environment's Python. Raises CalledProcessError if it cannot be installed."""
    version = hashlib.sha256(PINS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = cache_folder() / f"matrix-tests-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    python = folder / "bin" / "python"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--requirement", PINS]
            subprocess.run([python, "-m", "pip", "install", *options], check=True)
            (folder / "installed").touch()
    return python


def _settings(folder, port):
    def each(*names):
        return dict.fromkeys(names, _UNLIMITED)

    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    return {
        "server_name": "localhost",
        "listeners": [listener | {"resources": [{"names": ["client"], "compress": False}]}],
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": False,
        "report_stats": False,
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key_path": str(folder / "signing.key"),
        "log_config": str(folder / "logging.yaml"),
        "gc_thresholds": [50_000, 10, 10],
        "macaroon_secret_key": "a-secret-for-tests",
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "max_upload_size": "1M",
        "presence": {"enabled": False},
        "push": {"enabled": False},
        "stats": {"enabled": False},
        "caches": {"sync_response_cache_duration": 0},
        "rc_login": each("address", "account", "failed_attempts"),
        "rc_joins": each("local", "remote"),
        "rc_invites": each("per_room", "per_user", "per_issuer"),
        **each("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"),
    }


class Servers:
    """Synapse at ``url``, and ``ask`` for the people's process."""

    def __init__(self, url, people):
        self.url = url
        self.accounts = set()
        """The names of the people who are registered for the whole run."""
        self._people = people
        self._one_at_a_time = threading.Lock()

    def ask(self, user, action, /, **arguments):
        """Call a method of ``matrix_people.Person``, and return its result."""
        with self._one_at_a_time:
            print(json.dumps([user, action, arguments]), file=self._people.stdin, flush=True)
            result, error = json.loads(self._people.stdout.readline())
        assert not error, error
        return result


@contextmanager
def running(python, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, config = f"http://127.0.0.1:{port}", folder / "homeserver.yaml"
    config.write_text(json.dumps(_settings(folder, port)))
    (folder / "logging.yaml").write_text(json.dumps({"version": 1, "root": {"level": "WARNING"}}))
    (folder / "signing.key").write_text(f"ed25519 a_test {'A' * 43}\n")
    with ExitStack() as stack:
        log = stack.enter_context((folder / "servers.log").open("w"))

        def start(*arguments, **streams):
            environment = {"PATH": os.environ["PATH"]}
            process = subprocess.Popen(
                [python, "-P", *arguments], env=environment, cwd=folder, stderr=log, **streams
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        synapse = start("-m", "synapse.app.homeserver", "--config-path", config, stdout=log)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        people = start(Path(__file__).with_name("matrix_people.py"), url, PASSWORD, **pipes)
        http = stack.enter_context(httpx2.Client(trust_env=False))

        def answers():
            assert synapse.poll() is None, Path(log.name).read_text()
            with suppress(httpx2.TransportError):
                return http.get(f"{url}/_matrix/client/versions").is_success

        eventually(answers, 120)
        yield Servers(url, people)


if __name__ == "__main__":
    installed()
