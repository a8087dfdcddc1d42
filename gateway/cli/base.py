"""What all commands share: the --config option, and errors without tracebacks."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import click

from ...core.config.problems import ConfigError, KeyPath
from ..base.errors import GatewayError
from ..base.home import Home
from ..config.file import ConfigFile

EX_CONFIG = 78

_CONFIG = "pi_gateway.config"
_CONFIG_EXIT = "pi_gateway.config_exit"
_COMMANDS = "pi_gateway.commands"


def _remember(context: click.Context, parameter: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta[_CONFIG] = path


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    expose_value=False,
    callback=_remember,
    help="The config file to use.",
)


def pass_config_errors(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    """Make a config error exit with 0, for a service manager that restarts on any other code."""
    if given:
        context.meta[_CONFIG_EXIT] = 0


def config_file() -> ConfigFile:
    """Return the config file that --config names, or else the one that lookup finds."""
    return ConfigFile(click.get_current_context().meta.get(_CONFIG), Home())


def set_key(file: ConfigFile, key: KeyPath, *candidates: Any) -> None:
    """Write the first valid candidate to a config key. Raises ConfigError or GatewayError."""
    try:
        file.set(key, *candidates)
    except OSError as error:
        raise GatewayError(f"cannot write {file.path}: {error.strerror}") from None


class Main(click.Group):
    """The top command group. It loads plugins' commands on demand, and prints errors plainly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *entry_points(group=_COMMANDS).names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            for entry in entry_points(group=_COMMANDS, name=cmd_name):
                from .client import Client

                ctx.obj = Client(Home())
                command = entry.load()
                for each in (command, *getattr(command, "commands", {}).values()):
                    config_option(each)
                self.add_command(command, cmd_name)
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            click.echo(error, err=True)
            ctx.exit(ctx.meta.get(_CONFIG_EXIT, EX_CONFIG))
        except GatewayError as error:
            raise click.ClickException(str(error)) from None
