"""The command line. Each command imports what it needs, so that none pays for another."""

import click

from .base import Main, config_option


@click.group(cls=Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pi-gateway")
@config_option
def main() -> None:
    """Put the pi coding agent in your chats."""
