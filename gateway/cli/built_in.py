"""Where each of the gateway's own commands is, so that only the one that runs is imported."""

from copy import copy
from importlib import import_module

import click

_COMMANDS = {
    "attach": "attach.attach",
    "backup": "backup.backup",
    "channel": "channel.channel",
    "chat": "chat.chat",
    "config": "config.config",
    "copy-store": "store.copy_store",
    "doctor": "doctor.doctor",
    "init": "init.init",
    "login": "pi.login",
    "logs": "logs.logs",
    "outbox": "send.outbox",
    "pairing": "pairing.pairing",
    "prompt": "pi.prompt",
    "restart": "restart.restart",
    "restore": "backup.restore",
    "search": "search.search",
    "send": "send.send",
    "service": "service.service",
    "start": "daemon.start",
    "status": "status.status",
    "stop": "daemon.stop",
    "token": "daemon.token",
}
# The TypeScript gateway's names. They work, and the help leaves them out.
_ALIASES = {
    "gateway": "daemon.start",
    "install-daemon": "service.install",
    "onboard": "init.init",
    "uninstall-daemon": "service.uninstall",
}

BUILT_IN = _COMMANDS | _ALIASES


def built_in_command(name: str) -> click.Command:
    """Import and return the command that has one of the names in ``BUILT_IN``."""
    module, _, attribute = BUILT_IN[name].partition(".")
    command: click.Command = getattr(import_module(f".{module}", __package__), attribute)
    if name in _ALIASES:
        command = copy(command)
        command.name, command.hidden = name, True
    return command
