"""pi-gateway send, and what to do about messages that could not be sent."""

import click

from ..base.errors import GatewayError
from ..base.home import Home
from .base import config_option
from .input import whole_input


@click.command()
@click.option("--to", required=True, metavar="CHANNEL:CHAT", help="Such as telegram:123456.")
@click.option("--message", required=True, help="Markdown; - reads standard input.")
@click.option("--plain", is_flag=True, help="Send the text exactly as it is.")
@config_option
def send(to: str, message: str, plain: bool) -> None:
    """Send a message to a chat, without the agent."""
    from .client import Client

    if message == "-":
        message = whole_input()
    body = {"to": to, "message": message, "markdown": not plain}
    queued = Client(Home()).call("POST", "/api/send", body)["state"] == "queued"
    click.echo(
        "Queued: it goes out as soon as the chat can be reached." if queued else "Delivered."
    )


@click.command()
@click.argument("action", type=click.Choice(["retry", "drop"]))
@click.argument("ids", nargs=-1)
@config_option
def outbox(action: str, ids: tuple[str, ...]) -> None:
    """Retry or drop the undeliverable messages that `status` lists: those named, or all.

    `drop` also takes a chat's address, and deletes what is held for it.
    """
    from .client import Client

    count = Client(Home()).call("POST", f"/api/outbox/{action}", {"ids": ids})["count"]
    if ids and not count:
        raise GatewayError("no undeliverable message has that id; `pi-gateway status` lists them")
    click.echo(f"{'Retrying' if action == 'retry' else 'Dropped'} {count}.")
