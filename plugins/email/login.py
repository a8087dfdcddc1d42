"""Setting the mailbox up at a terminal."""

from collections.abc import Callable
from functools import partial

from pydantic import JsonValue, ValidationError

from ...core import Login, LoginTerminal, Misconfigured
from .checking import check_account
from .providers import NEEDS_OAUTH, account_of, is_microsoft, provider_of
from .settings import EmailSettings, plain_address, server_url

_TRIES = 3
_OF_THE_ACCOUNT = ("username", "imap", "smtp", "authservId", "folder")


async def log_in(terminal: LoginTerminal, settings: EmailSettings) -> Login:
    """Ask for the account and for whose mail to accept, and try both servers."""
    terminal.say("The bot needs a mailbox of its own, to which you write from your usual address.")
    address = await _ask(terminal, "The bot's mail address", plain_address, settings.address)
    if is_microsoft(address):
        raise Misconfigured(NEEDS_OAUTH)
    keys: dict[str, JsonValue] = {"address": address}
    if settings.address and address != settings.address:
        # Or the new password would be sent to the old account's servers.
        keys |= dict.fromkeys(_OF_THE_ACCOUNT)
        settings = EmailSettings.model_validate(
            {"enabled": False, "allowFrom": settings.allow_from}
        )
    provider, domain = provider_of(address), address.rpartition("@")[2]
    terminal.say(f"About the password: {provider.advice}.")
    keys["password"] = await terminal.ask("Its password", secret=True)
    if not provider.imap:
        for key, known in (("imap", settings.imap), ("smtp", settings.smtp)):
            question = f"Its {key.upper()} server, as host or host:port"
            default = known or f"{key}.{domain}"
            keys[key] = await _ask(terminal, question, partial(server_url, key), default)

    def someone_else(text: str) -> str:
        if plain_address(text) == address:
            raise ValueError("expected another address than the bot's, whose own mail is ignored")
        return plain_address(text)

    usual = next((each for each in settings.allow_from if each != "*"), "")
    person = await _ask(terminal, "Your own address, whose mail it accepts", someone_else, usual)
    kept = settings.model_dump(by_alias=True, exclude_unset=True)
    given = {key: value for key, value in (kept | keys).items() if value is not None}
    try:
        account = account_of(EmailSettings.model_validate(given))
    except ValidationError as error:
        raise Misconfigured(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    except ValueError as error:
        raise Misconfigured(str(error)) from None
    terminal.say(f"Trying {account.imap} and {account.smtp} ...")
    for problem, remedy in (await check_account(account, [person])).items():
        terminal.say(f"Warning: {problem}: {remedy}.")
    terminal.say(
        f"Once the gateway runs, write to {address}. "
        "If no answer comes, `pi-gateway logs` says why."
    )
    return Login(keys, person)


async def _ask(
    terminal: LoginTerminal, question: str, read: Callable[[str], str], default: str
) -> str:
    for _ in range(_TRIES):
        try:
            return read(await terminal.ask(question, default=default))
        except ValueError as error:
            terminal.say(f"That will not do: {error}.")
    raise Misconfigured(f"{question}: no usable answer was given")
