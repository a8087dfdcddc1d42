"""The record of how the latest daemon was started, and of its answers to `pi-gateway restart`."""

import json
import signal
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ..base.errors import GatewayError
from ..base.home import Home, write_atomically

PARENT_HOME = "PI_GW_PARENT_HOME"
"""Names the daemon's state folder to the agent's commands, which get no PI_GATEWAY_ variable."""
RESTART_SIGNAL = signal.SIGURG
"""It is ignored by default, so it cannot end a daemon that is not listening for it."""
CHECK_SECONDS = 20 * 60  # The check may have to download pi.


def start_command() -> tuple[str, ...]:
    """Return `pi-gateway start` for this very installation, whatever is on the PATH."""
    return (sys.executable, "-P", "-m", "pi_gateway.gateway", "start")


class RestartRefused(GatewayError):
    """The gateway would not start again, so it was left running."""

    def __init__(self, reason: str, exit_code: int) -> None:
        super().__init__(reason)
        self.exit_code = exit_code


@dataclass(frozen=True)
class Run:
    """One life of the daemon. It holds no secret, so the environment is not part of it."""

    pid: int
    started: float
    """This tells two runs apart, since a daemon that restarts itself keeps its pid."""
    options: tuple[str, ...]
    """The options of `start`, without --config."""
    config: str | None
    """None if there was no config file."""
    restarting: bool = False
    refusals: int = 0
    """How many requests to restart it has refused."""
    refusal: str = ""
    """Why it refused the last one."""
    refusal_code: int = 1

    @property
    def command(self) -> tuple[str, ...]:
        """The command that starts the same daemon again."""
        config = ("--config", self.config) if self.config else ()
        return (*start_command(), *self.options, *config)

    @property
    def config_path(self) -> Path | None:
        """The config file that it used, if that still exists."""
        return Path(self.config) if self.config and Path(self.config).is_file() else None

    def save(self, home: Home) -> None:
        write_atomically(home.last_run, json.dumps(asdict(self)).encode())


def last_run(home: Home) -> Run | None:
    """Return the latest record, or None if there is none that can be read."""
    try:
        return TypeAdapter(Run).validate_python(json.loads(home.last_run.read_bytes()))
    except (OSError, ValueError):
        return None
