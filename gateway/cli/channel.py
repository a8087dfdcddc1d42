"""pi-gateway channel login"""

import os
import stat
import sys
from pathlib import Path
from typing import Any

import click

from ...core import ChannelSettings, Login, Plugin
from ...core.config.document import Document
from ...core.config.problems import ConfigError, KeyPath
from ...core.config.schema import Plugins
from ..base.errors import GatewayError
from ..base.home import Home
from ..config.file import ConfigFile
from ..plugin_host.discovery import find_plugins
from .base import config_file, config_option, set_keys
from .input import input_lines


@click.group()
def channel() -> None:
    """Set up a chat platform."""


@channel.command()
@click.argument("name")
@click.option("--owner/--no-owner", default=None, help="Make whoever signs in an owner, or not.")
@config_option
def login(name: str, owner: bool | None) -> None:
    """Sign a channel in, and write its credentials to the config."""
    from .login_terminal import log_in

    file, name = config_file(), name.lower()
    plugin = _plugin_named(name, written := _document(file))
    result = log_in(plugin, written, input_lines(prompt=False))
    account, written = f"{name}:{result.person}", _document(file)  # It may have been edited since.
    changes = _changes(plugin.key, result, written)
    owners = written.get(("owners",)) or []
    if result.person and account not in owners and _is_owner(account, owner):
        changes["owners", len(owners)] = account
    set_keys(file, changes)
    _keep_private(file)
    click.echo(f"Signed in, and wrote channels.{name} to {file.path}.")
    if Home().running():
        click.echo("`pi-gateway status` shows whether the running gateway has connected.")
    else:
        click.echo("`pi-gateway start` runs the gateway.")


def platforms(dirs: list[Path]) -> dict[str, Plugin[Any]]:
    """Return the plugins of the chat platforms by name, with those in the folders ``dirs``."""
    try:
        plugins = find_plugins(dirs, Home().plugins).values()
    except ImportError as error:
        raise GatewayError(str(error)) from None
    return {
        each.key[-1]: each
        for each in plugins
        if each.key[0] == "channels" and issubclass(each.settings, ChannelSettings)
    }


def _document(file: ConfigFile) -> Document:
    return Document(file.read_for_edit(), os.environ)


def _plugin_named(name: str, written: Document) -> Plugin[Any]:
    dirs = {"dirs": written.get(("plugins", "dirs")) or []}
    if (listed := written.validate(Plugins, dirs, ("plugins",))) is None:
        raise ConfigError(*written.errors)
    known = platforms(listed.dirs)
    if (plugin := known.get(name)) and plugin.log_in:
        return plugin
    if plugin:
        raise GatewayError(f"{name} has no login; put its credentials under channels.{name}")
    names = ", ".join(name for name, each in known.items() if each.log_in)
    raise GatewayError(f"there is no channel {name!r}; those with a login are {names}")


def _changes(block: KeyPath, result: Login, written: Document) -> dict[KeyPath, Any]:
    changes: dict[KeyPath, Any] = {(*block, key): value for key, value in result.keys.items()}
    if written.get((*block, "enabled")) is False:
        changes[(*block, "enabled")] = True
    allowed = written.get((*block, "allowFrom")) or []
    if result.person and result.person not in allowed:
        changes[(*block, "allowFrom", len(allowed))] = result.person
    return changes


def _is_owner(account: str, chosen: bool | None) -> bool:
    if chosen is not None:
        return chosen
    if sys.stdin.isatty():
        return click.confirm(f"Make {account} an owner of this gateway?", default=True)
    click.echo(f"{account} may chat. To make it an owner, add it to `owners` in the config.")
    return False


def _keep_private(file: ConfigFile) -> None:
    if (mode := stat.S_IMODE(file.path.stat().st_mode)) & 0o077:
        file.path.chmod(mode & 0o700)
        click.echo(f"Only you can read {file.path.name} now, since it holds a secret.")
