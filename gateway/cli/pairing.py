"""pi-gateway pairing ... It works on the store, so the daemon need not be running."""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import click

from ...core import Address
from ..base.errors import GatewayError
from ..base.home import Home
from .base import config_file, config_option, set_key

if TYPE_CHECKING:
    from ..access.pairing import Applicant, Pairing

T = TypeVar("T")


def _with_pairing(work: Callable[[Pairing], Awaitable[T]]) -> T:
    import anyio

    from ..access.pairing import Pairing
    from ..app import open_store
    from ..store.inspection import is_outdated

    async def main() -> T:
        async with open_store(settings, home) as store:
            return await work(Pairing(store))

    settings = config_file().load().settings.store
    (home := Home()).create()
    if (
        not settings.url
        and home.running()
        and home.database.exists()
        and is_outdated(home.database)
    ):
        raise GatewayError("the running daemon is of an older version; restart it first")
    return anyio.run(main)


def _named(applicant: Applicant) -> str:
    return f"{applicant.key} ({applicant.name})" if applicant.name else applicant.key


@click.group()
@config_option
def pairing() -> None:
    """Let people in who have written to the bot, or shut them out again."""


@pairing.command("list")
@config_option
def list_people() -> None:
    """Show who is waiting, and who was approved."""
    pending = _with_pairing(lambda pairings: pairings.pending())
    approved = _with_pairing(lambda pairings: pairings.approved())
    for each in pending:
        minutes = (time.time() - each.asked_at) // 60
        click.echo(f"waiting   {_named(each)}, code {each.code}, {minutes:.0f} min ago")
    for each in approved:
        click.echo(f"approved  {_named(each)}")
    if not pending and not approved:
        click.echo("Nobody is waiting or approved. Whoever writes to the bot gets a code.")


@pairing.command()
@click.argument("words", nargs=-1, required=True, metavar="[CHANNEL] CODE")
@click.option("--account", help="The bot account, if the channel has several.")
@click.option("--owner/--no-owner", default=None, help="Also put them in charge. Unset: ask.")
@config_option
def approve(words: tuple[str, ...], account: str | None, owner: bool | None) -> None:
    """Let in the person who was given CODE."""
    from ..inbound.phrases import PAIRED
    from .client import Client

    *channel, code = words
    for applicant in _with_pairing(lambda pairings: pairings.pending()):
        chat = Address.parse(applicant.chat)
        here = {each.lower() for each in channel} <= {chat.channel, chat.origin.lower()}
        if applicant.code == code.strip().upper() and here and account in (None, chat.account):
            break
    else:
        raise GatewayError("nobody has that code, or it has expired; see `pi-gateway pairing list`")
    _with_pairing(lambda pairings: pairings.approve(applicant))
    click.echo(f"Approved {_named(applicant)}.")
    with suppress(GatewayError):  # A courtesy, which needs a running daemon.
        body = {"to": applicant.chat, "message": PAIRED(applicant.language)}
        Client(Home()).call("POST", "/api/send", body)
    if owner is None and sys.stdin.isatty():
        owner = click.confirm("Make them an owner, who can approve tools and change models?")
    elif owner is None:
        click.echo(f'To put them in charge too, add "{applicant.person}" to owners in the config.')
    file = config_file()
    if owner and applicant.person not in (owners := file.load().settings.owners):
        set_key(file, ("owners",), [*owners, applicant.person])
        click.echo(f"Added {applicant.person} to owners in {file.path}.")


@pairing.command()
@click.argument("words", nargs=-1, required=True, metavar="CHANNEL:ID")
@config_option
def revoke(words: tuple[str, ...]) -> None:
    """Shut out someone who was approved or is waiting, and take them off the owners."""
    wanted = ":".join(words)
    known = _with_pairing(lambda pairings: pairings.approved()) + _with_pairing(
        lambda pairings: pairings.pending()
    )
    if not (found := [each for each in known if wanted in (each.key, each.person)]):
        raise GatewayError(f"{wanted} is not paired; see `pi-gateway pairing list`")

    async def revoke_all(pairings: Pairing) -> None:
        for each in found:
            await pairings.revoke(each)
            click.echo(f"Revoked {_named(each)}.")

    _with_pairing(revoke_all)
    file, person = config_file(), found[0].person
    if person in (owners := file.load().settings.owners):
        set_key(file, ("owners",), [each for each in owners if each != person])
        click.echo(f"Removed {person} from owners in {file.path}.")
