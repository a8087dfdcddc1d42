"""The state folder, and how one daemon claims it and others find that daemon."""

import fcntl
import json
import os
import secrets
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .errors import GatewayError


def write_atomically(path: Path, data: bytes | Iterable[bytes], mode: int = 0o600) -> None:
    """Write a file so that readers see the old content or all the new, even after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@dataclass(frozen=True)
class Instance:
    """A running daemon. ``url`` is empty until it listens."""

    pid: int
    url: str = ""
    token: str | None = field(default=None, repr=False)
    """The HTTP token, kept here so that commands reach the daemon while the config is broken."""


class Home:
    """The state folder: where each thing lies in it, and the lock that one daemon holds on it."""

    def __init__(self, root: Path | None = None) -> None:
        named = root or Path(os.environ.get("PI_GATEWAY_HOME") or "~/.pi/gateway")
        self.root = named.expanduser().absolute()
        # The config may sit in the root and is watched, so whatever changes often is a level down.
        self.database = self.root / "store" / "gateway.db"
        self.histories = self.root / "histories"
        self.history_copies = self.root / "history-copies"
        """Where a daemon on PostgreSQL keeps its histories. Any of them may be overwritten."""
        self.last_run = self.root / "last-run.json"
        self.launch = self.root / "launch"
        self.log = self.root / "logs" / "gateway.log"
        self.plugins = self.root / "plugins"
        self.workspaces = self.root / "workspaces"
        self._lock = self.root / "daemon.lock"
        self._instance = self.root / "daemon.json"
        self.token = self.root / "token"

    def create(self) -> None:
        """Create the folders, private to this user. Raises GatewayError."""
        folders = (self.database.parent, self.histories, self.log.parent, self.workspaces)
        try:
            for folder in (self.root, *folders):
                folder.mkdir(parents=True, exist_ok=True)
                folder.chmod(0o700)
        except OSError as error:
            raise GatewayError(f"cannot use {self.root} for state: {error.strerror}") from error

    def generated_token(self) -> str:
        """Return the generated HTTP token, which is made once and kept across restarts."""
        if not self.token.exists() or not self.token.read_text().strip():
            self.create()
            write_atomically(self.token, secrets.token_urlsafe(32).encode() + b"\n")
        return self.token.read_text().strip()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the daemon's lock during the block. Raises GatewayError if another process has it.

        The kernel frees the lock however the process ends.
        """
        self.create()
        with os.fdopen(os.open(self._lock, os.O_RDWR | os.O_CREAT, 0o600)) as lock:
            # A client that is only looking holds the lock for a moment, so look twice.
            if not _locked(lock.fileno(), fcntl.LOCK_EX, tries=5):
                other = self.running()
                raise GatewayError(
                    f"pi-gateway is already running on {self.root}"
                    + (f" (pid {other.pid})" if other else "")
                    + "; `pi-gateway stop` ends it"
                )
            self.announce("", None)
            try:
                yield
            finally:
                self._instance.unlink(missing_ok=True)

    def announce(self, url: str, token: str | None) -> None:
        """Record this daemon's address and token, where ``running`` finds them."""
        instance = Instance(os.getpid(), url, token)
        write_atomically(self._instance, json.dumps(asdict(instance)).encode())

    def running(self) -> Instance | None:
        """Return the daemon that holds the lock, or None. A file left by a dead one is ignored."""
        try:
            with self._lock.open() as lock:
                if _locked(lock.fileno(), fcntl.LOCK_SH):
                    return None
            return Instance(**json.loads(self._instance.read_text()))
        except FileNotFoundError:
            return None


def _locked(descriptor: int, kind: int, tries: int = 1) -> bool:
    for attempt in range(tries):
        time.sleep(0.02 if attempt else 0)
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        return True
    return False
