"""pi-gateway service ..."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from ..base.errors import GatewayError
from ..base.home import Home
from ..base.proxies import adopt_proxies
from .base import config_file, config_option

if TYPE_CHECKING:
    from ..operations.service import Manager

_NOT_RUNNING = 3  # As `systemctl status` has it.


def service_manager(home: Home) -> Manager:
    """Return this system's service manager, for the gateway of a state folder."""
    from ..operations.launchd import Launchd
    from ..operations.systemd import Systemd

    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


@click.group()
@config_option
def service() -> None:
    """Have systemd or launchd keep the gateway running."""


@service.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Overrides the config.")
@click.option("--env", multiple=True, metavar="NAME", help="Another variable to take along.")
@config_option
def install(port: int | None, env: tuple[str, ...]) -> None:
    """Start it now and at every login. Run this again after changing a variable."""
    from ..base.logs import start_logging
    from ..config.snapshot import locate_pi
    from ..operations.service import service_for

    start_logging()
    config, manager = config_file().load(), service_manager(home := Home())
    wanted = service_for(config, home, port, env)
    adopt_proxies()
    if home.running() and not (manager.path.exists() and manager.state()[0]):
        raise GatewayError("pi-gateway is already running; `pi-gateway stop` ends it")
    locate_pi(config)  # A download is better watched here than waited for by the manager.
    home.create()
    try:
        manager.install(wanted)
    except OSError as error:
        raise GatewayError(f"cannot install the service: {error}") from None
    click.echo(f"Installed {manager.path} and started it.")
    click.echo(f"Variables taken along: {', '.join(sorted(wanted.environment))}")
    click.echo(manager.advice)


@service.command()
@config_option
def uninstall() -> None:
    """Stop it and remove the service. The config and the state stay."""
    if not (manager := service_manager(Home())).path.exists():
        click.echo("The service is not installed.")
        return
    try:
        manager.uninstall()
    except OSError as error:
        raise GatewayError(f"cannot remove the service: {error}") from None
    click.echo(f"Stopped the service and removed {manager.path}.")


@service.command()
@config_option
def status() -> None:
    """Show the service's state. Exits 3 unless it is running."""
    manager = service_manager(Home())
    running, words = manager.state() if manager.path.exists() else (False, "not installed")
    click.echo(f"{manager.path}: {words}")
    sys.exit(0 if running else _NOT_RUNNING)
