"""What a service manager has to know to run the gateway, and what each manager must offer."""

import json
import os
import re
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from ...core.config import jsonc
from ...core.config.loading import Config
from ..base.errors import GatewayError
from ..base.home import Home
from ..pi.variables import for_service
from .last_run import start_command

_VARIABLE = re.compile(r"(?<!\$)\$\{([A-Za-z_]\w*)\}")
# What the gateway and its channels read without the config naming it.
_USUAL = re.compile(r"PATH|LANG|LC_ALL|TZ|XDG_CACHE_HOME|PI_GATEWAY_(CACHE|PORT)|\w+_BOT_TOKEN")
_CLOSING_SECONDS = 30
_COMMAND_SECONDS = 300


@dataclass(frozen=True)
class Service:
    """How a service manager runs the daemon: its command, its variables and its time to stop."""

    command: tuple[str, ...]
    environment: Mapping[str, str] = field(repr=False)
    stop_seconds: int = _CLOSING_SECONDS

    @property
    def config(self) -> str | None:
        """The config file that its command names."""
        return dict(pairwise(self.command)).get("--config")


class Manager(Protocol):
    """The operating system's service manager. Its methods raise GatewayError or OSError."""

    path: Path
    """The file that describes the service."""
    variables_path: Path
    """The file that holds its variables, and that ``uninstall`` deletes."""
    advice: str
    """The text to show the user after installing."""

    def install(self, service: Service) -> None:
        """Install the service, start or restart it now, and have it start at every login."""

    def uninstall(self) -> None: ...

    def installed(self) -> Service | None:
        """Return the service's command and variables, if it is installed for this state folder."""

    def restart(self, *, wait: bool) -> None:
        """Stop the service if it is running, and start it. That goes on if the caller dies."""

    def log_command(self, lines: int, *, follow: bool) -> list[str]:
        """Return the command that prints the service's log, or nothing if that is our own file."""

    def state(self) -> tuple[bool, str]:
        """Return whether the service is running, and the manager's own words for its state."""


def service_for(config: Config, home: Home, port: int | None, also: Collection[str]) -> Service:
    """Return the service for a config, with a copy of the shell's variables that it needs.

    ``also`` names more variables to copy. Raises GatewayError if one of those is not set.
    """
    if unset := [name for name in also if name not in os.environ]:
        raise GatewayError(f"the environment variable {unset[0]} is not set")
    source = config.document.source
    named = {*also, *variables_in(source)}
    environment = {k: v for k, v in os.environ.items() if k in named or _USUAL.fullmatch(k)}
    environment |= for_service(config.settings.agent, os.environ)
    command = [*start_command(), "--no-link"]
    command += ["--config", source.name] if Path(source.name).exists() else []
    command += [] if port is None else ["--port", str(port)]
    if odd := [text for text in (*command, str(home.root)) if re.search(r"[\x00-\x1f]", text)]:
        raise GatewayError(f"a service cannot use {odd[0]!r}, which has a control character")
    return Service(
        tuple(command),
        environment | {"PI_GATEWAY_HOME": str(home.root)},
        config.settings.gateway.drain_timeout_ms // 1000 + _CLOSING_SECONDS,
    )


def variables_in(config: jsonc.Source) -> set[str]:
    """Return the names of the environment variables that a config file refers to."""
    return set(_VARIABLE.findall(json.dumps(jsonc.parse(config).value)))


def run(*command: str, check: bool = True) -> str:
    """Run a service manager's command and return its output. Raises GatewayError."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS
        )
    except FileNotFoundError:
        raise GatewayError(f"there is no {command[0]}; use `pi-gateway start --detach`") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GatewayError(f"{command[0]} failed: {error}") from None
    if check and done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GatewayError(f"`{' '.join(command)}` failed: {said}")
    return done.stdout.decode(errors="replace")
