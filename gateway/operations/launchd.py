"""The gateway as a launchd agent."""

import os
import plistlib
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

from ..base.errors import GatewayError
from ..base.home import Home, write_atomically
from .service import Service, run

_LABEL = "pi-gateway"
_UNLOAD_SECONDS = 120
_REFUSAL_SECONDS = 1
_CONFIG_ERROR_PASSES = "--no-restart-on-config-error"


class Launchd:
    """The service ``Manager`` for macOS, which installs the gateway as a launchd agent."""

    def __init__(self, home: Home) -> None:
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{_LABEL}.plist"
        self.variables_path = self.path
        self.advice = f"Logs: `pi-gateway logs`, or {home.log}"
        self._root = home.root
        self._log = home.log
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{_LABEL}"

    def install(self, service: Service) -> None:
        agent = {
            "Label": _LABEL,
            # launchd tells only success from failure, so a config error has to pass for success.
            "ProgramArguments": [*service.command, _CONFIG_ERROR_PASSES],
            "KeepAlive": {"SuccessfulExit": False},
            "RunAtLoad": True,
            # launchd throttles the processor and the disk for every other type, and for none.
            "ProcessType": "Interactive",
            "EnvironmentVariables": dict(service.environment),
            "ExitTimeOut": service.stop_seconds,
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
        self._unload()
        self._log.touch(mode=0o600)
        write_atomically(self.path, plistlib.dumps(agent))
        run("launchctl", "enable", self._target)
        run("launchctl", "bootstrap", self._domain, str(self.path))

    def uninstall(self) -> None:
        self._unload()
        self.path.unlink()

    def installed(self) -> Service | None:
        try:
            agent = plistlib.loads(self.path.read_bytes())
            command, variables = agent["ProgramArguments"], agent["EnvironmentVariables"]
        except (OSError, ValueError, LookupError, ExpatError):
            return None
        if variables.get("PI_GATEWAY_HOME") != str(self._root):
            return None
        return Service(tuple(each for each in command if each != _CONFIG_ERROR_PASSES), variables)

    def restart(self, *, wait: bool) -> None:
        kickstart = ("launchctl", "kickstart", "-k", self._target)
        if not self._described():
            run("launchctl", "bootstrap", self._domain, str(self.path))
        elif wait:
            run(*kickstart)
        else:
            # It returns only when the daemon has ended, so it must outlive the daemon's children.
            null = subprocess.DEVNULL
            process = subprocess.Popen(
                kickstart, stdin=null, stdout=null, stderr=null, start_new_session=True
            )
            with suppress(subprocess.TimeoutExpired):
                if code := process.wait(_REFUSAL_SECONDS):
                    raise GatewayError(f"`{' '.join(kickstart)}` failed with code {code}")

    def log_command(self, lines: int, *, follow: bool) -> list[str]:
        return []

    def state(self) -> tuple[bool, str]:
        found = re.search(r"^\s*state = (.+)", self._described(), re.MULTILINE)
        words = found[1] if found else "not loaded"
        return words == "running", words

    def _described(self) -> str:
        return run("launchctl", "print", self._target, check=False)

    def _unload(self) -> None:
        run("launchctl", "bootout", self._target, check=False)
        deadline = time.monotonic() + _UNLOAD_SECONDS
        while self._described():  # bootout may return while turns are still finishing.
            if time.monotonic() > deadline:
                raise GatewayError("launchd has not stopped the service yet; try again")
            time.sleep(0.2)
