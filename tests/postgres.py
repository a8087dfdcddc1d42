"""A PostgreSQL server of the tests' own, on loopback."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg


def programs():
    """The folder that holds initdb, or None."""
    debian = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda each: int(each.parts[-3])
    )
    found = shutil.which("initdb") or (debian and debian[-1])
    return Path(found).resolve().parent if found else None


def _unused_port():
    """A free port below those that the system hands out, so that it stays free without a server."""
    for _ in range(100):
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free for PostgreSQL")


class Postgres:
    def __init__(self, folder, *, syncs=True):
        """Without ``syncs``, what it has committed survives its own crash, but no power cut."""
        self._syncs = syncs
        self.log = Path(folder, "postgres.log")
        # It refuses to run as root, and another user cannot get into pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._data = Path(tempfile.mkdtemp(prefix="pi-gateway-postgres-"))
        self._port = _unused_port()
        self.url = f"postgresql://gateway:a-database-password@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        if self._user:
            os.chown(self._data, pwd.getpwnam(self._user).pw_uid, -1)
        self._run(
            "initdb",
            "--username=gateway",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        )
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._data)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -p {self._port} -c unix_socket_directories=''"
        options += "" if self._syncs else " -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--options", options)

    def stop(self):
        """Without warning, as in a crash."""
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def execute(self, sql):
        with psycopg.connect(
            self.url, autocommit=True, options="-c default_transaction_read_only=off"
        ) as db:
            cursor = db.execute(sql)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def read_only(self):
        """Refuse every write during the block, on the connections that are open too."""
        self.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        self.execute("SELECT pg_reload_conf()")
        try:
            yield
        finally:
            self.execute("ALTER SYSTEM RESET default_transaction_read_only")
            self.execute("SELECT pg_reload_conf()")

    def _run(self, program, *arguments):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            command = [programs() / program, "--pgdata", self._data, *arguments]
            subprocess.run(
                command, user=self._user, cwd=self._data, stdout=log, stderr=log, check=True
            )
