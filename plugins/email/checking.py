"""Trying an account's servers, for `doctor` and for the login."""

from collections.abc import Collection

import anyio

from .authentication import screen
from .headers import Header, Ignored
from .imap import Mailbox
from .providers import Account
from .receiving import proven_content
from .signatures import KeyUnavailable
from .smtp import signed_in

UNVERIFIED = "verifySenders is off, so anyone who forges an admitted address can run commands"
UNVERIFIED_REMEDY = "remove it, unless only people whom you trust can get mail into this mailbox"

_MAILS_EXAMINED = 30
_EXAMINING_SECONDS = 8


async def check_account(account: Account, people: Collection[str]) -> dict[str, str]:
    """Sign in to both servers. Return what is amiss with the latest mail of each of these people.

    Each problem comes with its remedy. Raises as signing in does.
    """
    warnings = {} if account.verifies_senders else {UNVERIFIED: UNVERIFIED_REMEDY}
    async with Mailbox.opened(account) as mailbox:
        with anyio.move_on_after(_EXAMINING_SECONDS):
            await _examine(mailbox, account, set(people), warnings)
    async with signed_in(account):
        return warnings


async def _examine(
    mailbox: Mailbox, account: Account, people: set[str], warnings: dict[str, str]
) -> None:
    start = max(await mailbox.last_uid() - _MAILS_EXAMINED, 0)
    for uid in reversed(await mailbox.uids_after(start)):
        if not people or not (listing := await mailbox.listing(uid)):
            continue
        sender = ""
        try:
            header = Header(listing.header)
            sender = next((each for each in header.addresses("from") if each in people), "")
            if sender and not header.sign_of_automation():
                people.remove(sender)
                # It is judged as on the day it came, so that its age is no fault.
                screen(header, account, listing.arrived)
                await proven_content(mailbox, listing, account)
        except (Ignored, KeyUnavailable) as reason:
            if sender:
                warnings[f"the latest mail from {sender} is not accepted"] = str(reason)
