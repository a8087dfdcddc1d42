"""What all commands share: the --config option, and errors without tracebacks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import click

from ...core.config.problems import ConfigError, KeyPath
from ..base.errors import GatewayError
from ..base.home import Home
from ..config.file import ConfigFile, blank_problem, is_blank
from ..operations.last_run import PARENT_HOME, last_run
from .built_in import BUILT_IN, built_in_command

EX_CONFIG = 78

_CONFIG = "pi_gateway.config"
_CONFIG_EXIT = "pi_gateway.config_exit"
_COMMANDS = "pi_gateway.commands"
# These came after 0.1.0, so a plugin that has a command of the same name keeps it.
_LATER_COMMANDS = frozenset({"attach", "channel", "logs", "restart", "search"})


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


def named_config() -> Path | None:
    """Return the file that --config names."""
    return click.get_current_context().meta.get(_CONFIG)


def config_file() -> ConfigFile:
    """Return the config file that --config names, or else the one that lookup finds."""
    return ConfigFile(named_config(), Home())


def config_to_use(home: Home) -> Path | None:
    """Return the config file that the user names, or else the one that the last daemon used."""
    if chosen := named_config() or os.environ.get("PI_GATEWAY_CONFIG"):
        return Path(chosen)
    return run.config_path if (run := last_run(home)) else None


def parent_home() -> Path | None:
    """Return the state folder of the daemon whose agent is running this command, if one is."""
    return Path(named) if (named := os.environ.get(PARENT_HOME)) else None


def own_home() -> Home:
    """Return the state folder, which for a command that the agent runs is its own daemon's."""
    return Home(None if os.environ.get("PI_GATEWAY_HOME") else parent_home())


def command_clashes() -> list[str]:
    """Return a sentence on each name that both the gateway and a plugin have a command for."""
    return [
        f"`pi-gateway {entry.name}` runs the command of {entry.module}, not the gateway's own"
        if entry.name in _LATER_COMMANDS
        else f"`pi-gateway {entry.name}` runs the gateway's own command, not that of {entry.module}"
        for entry in entry_points(group=_COMMANDS)
        if entry.name in BUILT_IN
    ]


def set_key(file: ConfigFile, key: KeyPath, *candidates: Any) -> None:
    """Write the first valid candidate to a config key. Raises ConfigError or GatewayError."""
    with _editing(file):
        file.set(key, *candidates)


def set_keys(file: ConfigFile, values: Mapping[KeyPath, Any]) -> None:
    """Write several config keys, or none. Raises ConfigError or GatewayError."""
    with _editing(file):
        file.set_all(values)


@contextmanager
def _editing(file: ConfigFile) -> Iterator[None]:
    _refuse_if_emptied(file)
    try:
        yield
    except OSError as error:
        raise GatewayError(f"cannot write {file.path}: {error.strerror}") from None


def _refuse_if_emptied(file: ConfigFile) -> None:
    """Raise ConfigError if writing one key would cost the running daemon all its other settings."""
    source = file.read_for_edit()
    if not (is_blank(source) and Home().running()):
        return
    from .client import config_in_use

    in_use = config_in_use(Home())
    if in_use.get("isBlank") is False and Path(in_use["path"]).resolve() == file.path.resolve():
        raise ConfigError(blank_problem(source))


def _plugin_command(entry: EntryPoint) -> click.Command:
    command: click.Command = entry.load()
    for each in (command, *getattr(command, "commands", {}).values()):
        if not any("--config" in parameter.opts for parameter in each.params):
            config_option(each)
    return command


class Main(click.Group):
    """The top command group. It loads each command on demand, and prints errors plainly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*BUILT_IN, *entry_points(group=_COMMANDS).names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in BUILT_IN or cmd_name in _LATER_COMMANDS:
            for entry in entry_points(group=_COMMANDS, name=cmd_name):
                from .client import Client

                ctx.obj = Client(Home())
                return _plugin_command(entry)
        return built_in_command(cmd_name) if cmd_name in BUILT_IN else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in BUILT_IN and not entry_points(group=_COMMANDS, name=args[0]):
            # click suggests near names only from among these.
            self.commands = {name: built_in_command(name) for name in BUILT_IN}
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            click.echo(error, err=True)
            ctx.exit(ctx.meta.get(_CONFIG_EXIT, EX_CONFIG))
        except GatewayError as error:
            raise click.ClickException(str(error)) from None
