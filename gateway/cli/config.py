"""pi-gateway config ..."""

import json

import click

from ...core.config import json_schema, redaction
from ...core.config.edit import parse_key
from ...core.config.problems import dotted
from ..config.file import readings
from .base import config_file, config_option, set_key


@click.group()
@config_option
def config() -> None:
    """Check, show or change the config."""


@config.command()
@config_option
def check() -> None:
    """Report every problem in the config. Exits 78 if there is an error."""
    file = config_file()
    for warning in file.load().warnings:
        click.echo(f"warning: {warning}", err=True)
    click.echo(
        f"{file.path} is valid." if file.path.exists() else "No config file: defaults apply."
    )


@config.command()
@config_option
def show() -> None:
    """Print the settings in force, without secrets."""
    click.echo(json.dumps(redaction.shown(config_file().load()), indent=2, ensure_ascii=False))


@config.command()
@config_option
def schema() -> None:
    """Print a JSON Schema for editors, installed plugins included."""
    plugins = config_file().load().plugins.values()
    click.echo(json.dumps(json_schema.json_schema(plugins), indent=2, ensure_ascii=False))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@config_option
def set_value(key: str, value: str) -> None:
    """Change one value and keep the comments. VALUE is JSON or plain text."""
    file, path = config_file(), parse_key(key)
    set_key(file, path, *readings(value))
    click.echo(f"Set {dotted(path)} in {file.path}.")
