"""The gateway as a systemd user unit."""

import os
import re
import shlex
from pathlib import Path

from ..base.errors import GatewayError
from ..base.home import Home, write_atomically
from .service import Service, run

_NAME = "pi-gateway.service"
_SYSTEMCTL = ("systemctl", "--user")
_ASSIGNMENT = re.compile(r'^(\w+)=(?:"((?:[^"\\]|\\.)*)"|(.*))', re.MULTILINE)
_UNIT = """\
# Written by `pi-gateway service install`. Make changes with `systemctl --user edit pi-gateway`.
[Unit]
Description=pi-gateway
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
EnvironmentFile={variables}
SyslogIdentifier=pi-gateway
Restart=on-failure
RestartSec=5
# A config error, which no restart mends.
RestartPreventExitStatus=78
WatchdogSec=90
# A start after an upgrade may have to download pi.
TimeoutStartSec=20min
# Only the daemon is signalled, so that running turns can finish.
KillMode=mixed
TimeoutStopSec={stop_seconds}
# One of the agent's commands running out of memory is no reason to stop.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd:
    """The service ``Manager`` for Linux, which installs the gateway as a systemd user unit."""

    advice = (
        "Logs: `pi-gateway logs`, or journalctl --user -u pi-gateway\n"
        "To keep it running while you are logged out: loginctl enable-linger"
    )

    def __init__(self, home: Home) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
        self.path = folder / "systemd" / "user" / _NAME
        # Not in the unit, whose variables `systemctl show` prints.
        self.variables_path = home.root / "service.env"
        # systemd takes the file's name as a pattern.
        self._variables_pattern = _escaped(str(self.variables_path), "*?[").replace("%", "%%")

    def install(self, service: Service) -> None:
        run(*_SYSTEMCTL, "daemon-reload")  # Without a manager to answer, nothing is written.
        lines = (_assignment(*pair) for pair in sorted(service.environment.items()))
        write_atomically(self.variables_path, os.fsencode("".join(lines)))
        write_atomically(self.path, os.fsencode(self._unit(service)), 0o644)
        run(*_SYSTEMCTL, "daemon-reload")
        run(*_SYSTEMCTL, "enable", _NAME)
        run(*_SYSTEMCTL, "restart", _NAME)

    def uninstall(self) -> None:
        run(*_SYSTEMCTL, "disable", "--now", _NAME)
        self.path.unlink()
        self.variables_path.unlink(missing_ok=True)
        run(*_SYSTEMCTL, "daemon-reload")

    def installed(self) -> Service | None:
        try:
            unit, variables = (
                os.fsdecode(p.read_bytes()) for p in (self.path, self.variables_path)
            )
        except OSError:
            return None
        start = re.search(r"^ExecStart=(.+)", unit, re.MULTILINE)
        if not start or f"EnvironmentFile={self._variables_pattern}\n" not in unit:
            return None
        try:
            program, *arguments = shlex.split(start[1].replace("%%", "%"))
        except ValueError:
            raise GatewayError(f"cannot read ExecStart in {self.path}") from None
        return Service(
            (program, *(each.replace("$$", "$") for each in arguments)),
            {
                name: re.sub(r"\\(.)", r"\1", quoted) or plain
                for name, quoted, plain in _ASSIGNMENT.findall(variables)
            },
        )

    def restart(self, *, wait: bool) -> None:
        run(*_SYSTEMCTL, "restart", _NAME, *(() if wait else ("--no-block",)))

    def log_command(self, lines: int, *, follow: bool) -> list[str]:
        command = ["journalctl", "--user", "-u", _NAME, "--no-pager", "-n", str(lines)]
        return [*command, "-f"] if follow else command

    def state(self) -> tuple[bool, str]:
        shown = run(*_SYSTEMCTL, "show", _NAME, "--property=ActiveState,SubState,ExecMainStatus")
        facts = dict(re.findall(r"(\w+)=(.*)", shown))
        words = f"{facts.get('ActiveState')} ({facts.get('SubState')})"
        if facts.get("ExecMainStatus") == "78":
            words += "; the config has an error, which `pi-gateway config check` names"
        return facts.get("ActiveState") == "active", words

    def _unit(self, service: Service) -> str:
        program, *arguments = service.command
        # Variables are expanded in the arguments only.
        words = [program, *(each.replace("$", "$$") for each in arguments)]
        command = " ".join('"' + _escaped(word, '"') + '"' for word in words)
        return _UNIT.format(
            command=command.replace("%", "%%"),
            variables=self._variables_pattern,
            stop_seconds=service.stop_seconds,
        )


def _assignment(name: str, value: str) -> str:
    return name + '="' + _escaped(value, '"$`') + '"\n'


def _escaped(text: str, special: str) -> str:
    return "".join("\\" + each if each == "\\" or each in special else each for each in text)
