"""pi-gateway pairing ... It works on the store, so the daemon need not be running."""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import click

from ...core import Address, ChannelSettings
from ...core.access import may_admit_unpaired
from ..base.errors import GatewayError
from ..base.home import Home
from .base import config_file, config_option, set_key

if TYPE_CHECKING:
    from ..access.pairing import Applicant, Pairing

T = TypeVar("T")

_LEVELS = click.Choice(["guest", "trusted", "owner"], case_sensitive=False)
_CHOICES = """A guest has a folder of their own, and no shell.
Someone trusted can use the agent with all its tools, on this machine.
An owner can also approve tools, change models and let others in."""
_NO_SUCH_CODE = "nobody has that code, or it has expired"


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
    owners = config_file().load().settings.owners
    for each in pending:
        minutes = (time.time() - each.asked_at) // 60
        click.echo(f"waiting   {_named(each)}, code {each.code}, {minutes:.0f} min ago")
    for each in approved:
        level = "owner" if each.person in owners else "guest" if each.guest else "trusted"
        click.echo(f"approved  {_named(each)}, {level}")
    if not pending and not approved:
        click.echo("Nobody is waiting or approved. Whoever writes to the bot gets a code.")


@pairing.command()
@click.argument("words", nargs=-1, required=True, metavar="[CHANNEL] CODE")
@click.option("--account", help="The bot account, if the channel has several.")
@click.option("--as", "level", type=_LEVELS, help="What they may do. Unset: ask, or else trusted.")
@click.option("--owner/--no-owner", default=None, help="Whether to put them in charge too.")
@config_option
def approve(
    words: tuple[str, ...], account: str | None, level: str | None, owner: bool | None
) -> None:
    """Let in the person who was given CODE.

    With --as, CHANNEL:ID in place of the code changes what someone may do who is already in.
    """
    from ..access.phrases import PAIRED, PAIRED_AS_GUEST
    from .client import Client

    if level and owner is not None:
        raise click.UsageError("give either --as, or --owner or --no-owner")
    found = _applicants(words, account, also_by_id=bool(level))
    if not level and owner is None and sys.stdin.isatty():
        click.echo(_CHOICES)
        level = click.prompt(f"Let {_named(found[0])} in as", "trusted", type=_LEVELS)
    guest, person = level == "guest", found[0].person

    async def approve_all(pairings: Pairing) -> list[Applicant]:
        new = [each for each in found if not await pairings.paired(each.origin, each.id)]
        for each in found:
            await pairings.approve(each, guest=guest)
            click.echo(f"Approved {_named(each)}{' as a guest' * guest}.")
        return new

    for each in _with_pairing(approve_all):
        with suppress(GatewayError):  # A courtesy, which needs a running daemon.
            welcome = (PAIRED_AS_GUEST if guest else PAIRED)(each.language)
            Client(Home()).call("POST", "/api/send", {"to": each.chat, "message": welcome})
    if level or owner:
        _set_owner(person, is_owner=owner or level == "owner")
    elif owner is None:
        click.echo(f'To put them in charge too, add "{person}" to owners in the config.')


def _applicants(
    words: tuple[str, ...], account: str | None, *, also_by_id: bool
) -> list[Applicant]:
    *channel, wanted = (each.strip() for each in words)
    if also_by_id and ":" in wanted:
        candidates = _with_pairing(lambda pairings: pairings.find(wanted))
    else:
        pending = _with_pairing(lambda pairings: pairings.pending())
        candidates = [each for each in pending if each.code == wanted.upper()]

    def is_meant(applicant: Applicant) -> bool:
        chat = Address.parse(applicant.chat)
        here = {each.lower() for each in channel} <= {chat.channel, chat.origin.lower()}
        return here and account in (None, chat.account)

    if found := list(filter(is_meant, candidates)):
        return found
    cause = f"{wanted} is not known" if also_by_id and ":" in wanted else _NO_SUCH_CODE
    raise GatewayError(f"{cause}; see `pi-gateway pairing list`")


def _set_owner(person: str, *, is_owner: bool) -> None:
    from ..access.phrases import FORMER_OWNER

    file = config_file()
    owners = file.load().settings.owners
    if is_owner and person not in owners:
        set_key(file, ("owners",), [*owners, person])
        click.echo(f"Added {person} to owners in {file.path}.")
    elif not is_owner and person in owners:
        set_key(file, ("owners",), [each for each in owners if each != person])
        click.echo(f"Removed {person} from owners in {file.path}.")
        click.echo(FORMER_OWNER.en)


def _is_admitted_anyway(applicant: Applicant) -> bool:
    config, chat = config_file().load(), Address.parse(applicant.chat)
    for id, settings in config.enabled.items():
        names = (id, config.plugins[id].key[-1])
        if chat.channel in names and isinstance(settings, ChannelSettings):
            account = settings.per_account().get(chat.account)
            return account is not None and may_admit_unpaired(account, applicant.id)
    return False


@pairing.command()
@click.argument("words", nargs=-1, required=True, metavar="CHANNEL:ID")
@config_option
def revoke(words: tuple[str, ...]) -> None:
    """Shut out someone who was approved or is waiting, and take them off the owners."""
    from ..access.phrases import STILL_ADMITTED

    wanted = ":".join(words)
    known = _with_pairing(lambda pairings: pairings.approved()) + _with_pairing(
        lambda pairings: pairings.waiting()
    )
    if not (found := [each for each in known if wanted in (each.key, each.person)]):
        raise GatewayError(f"{wanted} is not paired; see `pi-gateway pairing list`")

    async def revoke_all(pairings: Pairing) -> None:
        for each in found:
            await pairings.revoke(each)
            click.echo(f"Revoked {_named(each)}.")

    _with_pairing(revoke_all)
    _set_owner(found[0].person, is_owner=False)
    if any(map(_is_admitted_anyway, found)):
        click.echo(STILL_ADMITTED.en)
