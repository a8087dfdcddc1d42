"""pi-gateway chat"""

import sys

import click

from ..base.home import Home
from .base import config_file, config_option
from .input import whole_input


@click.command()
@click.argument("message", nargs=-1)
@click.option("--session", default="terminal", show_default=True, help="The conversation's key.")
@click.option("--demo", is_flag=True, help="Use the scripted demo, if a daemon has to be started.")
@config_option
def chat(message: tuple[str, ...], session: str, demo: bool) -> None:
    """Talk to the agent. With MESSAGE or piped input, print one answer and exit."""
    from .client import Client, ensure_daemon
    from .turn import ask_once

    home, text = Home(), " ".join(message)
    if text == "-" or (not text and not sys.stdin.isatty()):
        text = whole_input()
        if not text.strip():
            raise click.UsageError("there is no message on standard input")
    with ensure_daemon(config_file(), home, demo=demo):
        if text:
            sys.exit(ask_once(Client(home), session, text))
        from .terminal import Terminal

        Terminal(Client(home), home, session).converse()
