"""pi's OAuth logins for a sandbox, which uses them but never holds their refresh tokens.

A provider may accept a refresh token only once, so whoever spends one has to save its successor,
under a lock that every pi shares. A sandbox can do neither. It sees copies of pi's two login files
without those tokens, and ``js/sandboxed.mjs`` asks the gateway when one is needed. A pi outside
then renews the login with ``js/renew.mjs``, and the copies are brought up to date.
"""

import fcntl
import json
import logging
import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio

from ...core import wire
from ..base.time_limit import move_on_after_awake

log = logging.getLogger(__name__)

LOGIN_FILES = ("auth.json", "mcp-auth.json")

# pi waits up to 30 s for its lock, and 15 s for the provider.
_RENEWAL_SECONDS = 55
_COPY_BYTES = 2**14


@dataclass(frozen=True)
class Logins:
    """Where the logins and their copies are, and how to start the pi that renews one."""

    settings: Path
    copies: Path
    command: tuple[str, ...]
    environment: tuple[tuple[str, str], ...] = field(repr=False)


class SandboxLogins:
    """Keeps the copies current for one sandboxed pi, and renews the logins that it asks for."""

    def __init__(self, logins: Logins) -> None:
        self._logins = logins
        self._copied: list[object] = []

    async def update(self) -> None:
        """Copy the login files if they have changed. Raises OSError."""
        versions = [_version(self._logins.settings / name) for name in LOGIN_FILES]
        if versions != self._copied:
            for name in LOGIN_FILES:
                await anyio.to_thread.run_sync(self._copy, name)
            self._copied = versions

    async def renew(self, request: str) -> str:
        """Renew the login that a request of ``sandboxed.mjs`` names. Return why not, or ""."""
        try:
            match json.loads(request):
                case {"file": file, "key": str(key), "token": str(token)} if file in LOGIN_FILES:
                    return await self._renew(file, key, token)
        except (OSError, ValueError, RecursionError) as error:
            log.error("a login could not be renewed for the sandbox: %s", error)
        return "the gateway could not renew the login"

    async def _renew(self, file: str, key: str, token: str) -> str:
        stored = await anyio.to_thread.run_sync(_read, self._logins.settings / file)
        failure = ""
        if _access_token(stored.get(key)) == token:  # Or else another pi has renewed it already.
            name = key.partition("|")[0]  # An MCP server's URL follows, which may hold a secret.
            if failure := await self._run_pi({"file": file, "key": key, "token": token}):
                log.warning("the login %s could not be renewed for the sandbox: %s", name, failure)
            else:
                log.info("the login %s is renewed for the sandbox", name)
        await self.update()
        return failure

    async def _run_pi(self, request: Mapping[str, str]) -> str:
        # A pi that was ended halfway would lose the login. So neither a stop nor the gateway's
        # death reaches this one, which ends by itself.
        with move_on_after_awake(_RENEWAL_SECONDS, shield=True):
            done = await anyio.run_process(
                self._logins.command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                check=False,
                cwd=self._logins.copies,
                env=dict(self._logins.environment, PI_GATEWAY_RENEWAL=json.dumps(request)),
                start_new_session=True,
            )
            # pi's own warnings come before the line that says what failed.
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:600]
            return (said or f"pi exited with code {done.returncode}") if done.returncode else ""
        return f"pi did not renew the login within {_RENEWAL_SECONDS} s"

    def _copy(self, name: str) -> None:
        self._logins.copies.mkdir(0o700, parents=True, exist_ok=True)
        (path := self._logins.copies / name).touch(0o600)
        # A mount would keep showing a replaced file, so this one is overwritten. The padding keeps
        # its size, or a pi that is reading it could get a part.
        with path.open("r+b") as copy:
            fcntl.flock(copy, fcntl.LOCK_EX)
            logins = _read(self._logins.settings / name)
            text = json.dumps({key: _without_refresh_token(each) for key, each in logins.items()})
            copy.write(text.encode().ljust(max(_COPY_BYTES, os.fstat(copy.fileno()).st_size)))


def _version(path: Path) -> object:
    with suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_ctime_ns
    return None


def _read(path: Path) -> wire.Json:
    """Return a login file's entries, or none if it is missing or damaged."""
    for _ in range(5):
        try:
            logins = json.loads(path.read_bytes())
            return logins if isinstance(logins, dict) else {}
        except OSError:
            break
        except ValueError:
            time.sleep(0.02)  # pi empties the file before it writes it.
    return {}


def _access_token(login: object) -> object:
    match login:
        case {"type": "oauth", "access": token} | {"tokens": {"access_token": token}}:
            return token
    return None


def _without_refresh_token(login: Any) -> object:
    match login:
        case {"type": "oauth"}:
            return login | {"refresh": ""}
        case {"tokens": dict(tokens)}:
            return login | {"tokens": tokens | {"refresh_token": ""}}
    return login
