"""pi-gateway backup and restore"""

import time
from contextlib import suppress
from pathlib import Path

import click

from ...core.config.problems import ConfigError
from ..base.errors import GatewayError
from ..base.home import Home
from .base import config_file, config_option


@click.command()
@click.argument("target", type=click.Path(path_type=Path), default=".")
@click.option("--workspaces", "with_workspaces", is_flag=True, help="Include the agent's files.")
@click.option("--force", is_flag=True, help="Replace TARGET if it exists.")
@config_option
def backup(target: Path, with_workspaces: bool, force: bool) -> None:
    """Save the state to TARGET, a file or a folder. The gateway may be running."""
    _only_for_sqlite()
    from ..operations.backup import back_up

    if target.is_dir():
        target /= time.strftime("pi-gateway-%Y%m%d-%H%M%S.tar.gz")
    if not target.parent.is_dir():
        raise GatewayError(f"there is no folder {target.parent}")
    if target.exists() and not (force and target.is_file()):
        raise GatewayError(f"{target} exists; choose another name, or replace a file with --force")
    home = Home()
    folders = _workspaces(home) if with_workspaces else {}
    back_up(home, target, folders)
    size = target.stat().st_size / 2**20
    click.echo(f"Wrote {target} ({size:.1f} MB). It holds every conversation: keep it private.")


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def restore(archive: Path) -> None:
    """Put a backup in place of the state. The gateway must be stopped."""
    _only_for_sqlite()
    from ..operations import restore as restoring

    home = Home()
    kept, workspaces = restoring.restore(home, archive)
    click.echo(f"Restored {archive}. What it replaced is in {kept}.")
    for name in workspaces:
        click.echo(f"The workspace {name} is in {home.workspaces / name}.")


def _workspaces(home: Home) -> dict[str, Path]:
    from ..operations.paths import workspaces

    try:
        return workspaces(config_file().load().settings, home)
    except ConfigError as error:
        click.echo(
            f"warning: {error}\nWithout the config, only the workspaces in {home.workspaces} "
            "are included.",
            err=True,
        )
        return {each.name: each for each in home.workspaces.glob("*/")}


def _only_for_sqlite() -> None:
    with suppress(ConfigError):  # A broken config should not stand in the way of either command.
        if config_file().load().settings.store.url:
            raise GatewayError(
                "the store is PostgreSQL, histories included; use pg_dump and pg_restore"
            )
