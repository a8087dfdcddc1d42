"""Handing mail to the account's SMTP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import aiosmtplib
import anyio

from ...core import Misconfigured, Undeliverable
from .providers import Account
from .sockets import TIMEOUT_SECONDS, explaining_tls, open_socket

_QUIT_SECONDS = 1
_DATA_SECONDS = 600


@asynccontextmanager
async def signed_in(account: Account) -> AsyncIterator[aiosmtplib.SMTP]:
    """Sign in for the block. Raises Misconfigured for what only the user can mend."""
    server = account.smtp
    connected, tls = await anyio.to_thread.run_sync(open_socket, server, abandon_on_cancel=True)
    client = aiosmtplib.SMTP(
        hostname=server.host,
        sock=connected,
        use_tls=server.begins_with_tls,
        start_tls=False,
        tls_context=tls,
        local_hostname="[127.0.0.1]",  # The machine's name would be shown to every recipient.
        timeout=TIMEOUT_SECONDS,
    )
    with closing(client):
        with explaining_tls(server, "smtp"):
            await client.connect()
            await client.ehlo()
            if server.needs_starttls:
                if not client.supports_extension("starttls"):
                    raise Misconfigured(f"{server} offers no TLS; set `smtp` to an smtps:// URL")
                await client.starttls()
                await client.ehlo()
        if client.supports_extension("auth"):
            await _log_in(client, account)
        yield client
        # The mail has been taken, so a failure here must not have it sent again.
        with suppress(aiosmtplib.SMTPException, OSError):
            await client.quit(timeout=_QUIT_SECONDS)


async def _log_in(client: aiosmtplib.SMTP, account: Account) -> None:
    try:
        await client.login(account.username, account.password)
    except aiosmtplib.SMTPAuthenticationError as error:
        if error.code < 500:
            raise ConnectionError(f"{account.smtp} cannot sign in now: {_said(error)}") from None
        raise Misconfigured(
            f"{account.smtp} refused the login ({_said(error)}); check `address` and `password`: "
            + account.provider.advice
        ) from None


async def submit(account: Account, recipient: str, mail: bytes) -> None:
    """Send a mail to one recipient. Raises Undeliverable if the server refuses it for good."""
    async with signed_in(account) as client:
        try:
            await client.mail(account.address)
            await client.rcpt(recipient)
            await client.data(mail, timeout=_DATA_SECONDS)
        except aiosmtplib.SMTPResponseException as error:
            kind = Undeliverable if error.code >= 500 else ConnectionError
            raise kind(f"{account.smtp} did not take the mail: {_said(error)}") from None


def _said(error: aiosmtplib.SMTPResponseException) -> str:
    return " ".join(f"{error.code} {error.message}".split())
