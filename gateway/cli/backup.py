"""pi-gateway backup and restore"""

import os
import time
from contextlib import suppress
from pathlib import Path

import click

from ...core import printable
from ...core.config.problems import ConfigError, dotted
from ..base.errors import GatewayError
from ..base.home import Home
from ..config.file import ConfigFile
from .base import config_file, config_option, config_to_use, named_config
from .service import service_manager


@click.command()
@click.argument("target", type=click.Path(path_type=Path), default=".")
@click.option("--workspaces", "with_workspaces", is_flag=True, help="Include the agent's files.")
@click.option(
    "--all", "with_all", is_flag=True, help="Include those, the config and plugins, for a move."
)
@click.option("--force", is_flag=True, help="Replace TARGET if it exists.")
@config_option
def backup(target: Path, with_workspaces: bool, with_all: bool, force: bool) -> None:
    """Save the state to TARGET, a file or a folder. The gateway may be running."""
    from ..operations.backup import NOT_FOR_POSTGRES, back_up

    home = Home()
    service_file = _adopt_service_variables(home)
    if not with_all and _is_on_postgres():
        raise GatewayError(NOT_FOR_POSTGRES)
    if target.is_dir():
        target /= time.strftime("pi-gateway-%Y%m%d-%H%M%S.tar.gz")
    if not target.parent.is_dir():
        raise GatewayError(f"there is no folder {target.parent}")
    if target.exists() and not (force and target.is_file()):
        raise GatewayError(f"{target} exists; choose another name, or replace a file with --force")
    if with_all:
        _back_up_all(home, target, service_file)
    else:
        workspaces, agent_dir = _workspaces(home) if with_workspaces else ({}, None)
        back_up(home, target, workspaces, agent_dir)
        click.echo(f"{_wrote(target)} It holds every conversation: keep it private.")


def _adopt_service_variables(home: Home) -> Path | None:
    """Set those of the service's variables that the shell lacks. Return their file, if any."""
    manager = service_manager(home)
    with suppress(GatewayError):
        if service := manager.installed():
            os.environ.update({**service.environment, **os.environ})
            return manager.variables_path
    return None


def _back_up_all(home: Home, target: Path, service_file: Path | None) -> None:
    from ..operations.backup import back_up_all
    from ..operations.service import variables_in
    from ..operations.setup_files import left_out

    config = ConfigFile(config_to_use(home), home).load()
    setup = back_up_all(home, target, config)
    state = "the store, the histories and " if setup.has_store else ""
    taken = [f"{state}the workspaces in {home.root}", *filter(None, [setup.config])]
    taken += [*setup.files, *setup.workspaces.values()]
    left = [
        "pi's own logins, and its models.json and mcp.json, which may hold keys",
        "pi's other files and project folders, unless they lie in what was taken",
        "the checkpoints for /undo",
    ]
    left += [] if setup.has_store else ["the store, which is PostgreSQL; use pg_dump for that"]
    left += [f"{each.path} ({dotted(each.key)})" for each in left_out(setup)]
    if variables := variables_in(config.document.source):
        left.append(f"the variables {', '.join(sorted(variables))}")
    if service_file:
        left.append(f"{service_file}; copy its variables before `service uninstall` deletes it")
    click.echo(f"{_wrote(target)} It holds your secrets and is not encrypted: keep it private.")
    for title, lines in (("Taken:", taken), ("Not taken:", left)):
        click.echo(printable("\n  ".join([title, *lines])))


def _wrote(target: Path) -> str:
    return f"Wrote {target} ({target.stat().st_size / 2**20:.1f} MB)."


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Also replace a config or plugin that differs.")
@config_option
def restore(archive: Path, force: bool) -> None:
    """Put a backup in place of the state. The gateway must be stopped."""
    from ..operations import restore as restoring

    is_named = bool(named_config() or os.environ.get("PI_GATEWAY_CONFIG"))
    choices = restoring.Choices(config_file().path, is_named, force, _is_on_postgres())
    done = restoring.restore(Home(), archive, choices)
    kept = f" What it replaced is in {done.kept}." if done.kept.exists() else ""
    click.echo(f"Restored {archive}.{kept}")
    for note in done.notes:
        click.echo(printable(note))
    if done.config:
        if named_config() or done.config.resolve() != config_file().path.resolve():
            click.echo(f"Start the gateway with --config {done.config}.")
        click.echo(
            "pi's logins are in no backup: `pi-gateway login` signs in, and "
            "`pi-gateway doctor` checks the rest."
        )


def _workspaces(home: Home) -> tuple[dict[str, Path], Path | None]:
    """Return the workspaces by name, and the folder of pi's settings if the config names one."""
    from ..operations.paths import workspaces, workspaces_in_state_folder

    found = workspaces_in_state_folder(home)
    try:
        settings = config_file().load().settings
        return found | workspaces(settings, home), settings.agent.runtime.agent_dir
    except ConfigError as error:
        click.echo(
            f"warning: {error}\nWithout the config, only the workspaces in {home.workspaces} "
            "are included.",
            err=True,
        )
        return found, None


def _is_on_postgres() -> bool:
    with suppress(ConfigError):  # A broken config should not stand in the way of either command.
        return bool(config_file().load().settings.store.url)
    return False
