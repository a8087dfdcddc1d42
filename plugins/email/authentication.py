"""Deciding whether a mail comes from the address in its From, and was meant for the bot.

A mail that its sender really wrote to somebody else must not count, since whoever got it can send
it on unchanged. So the proof has to cover the recipient too.
"""

import re

from .headers import Header, Ignored
from .providers import Account, is_within
from .signatures import Signature, is_genuine, signatures_in
from .verdicts import verdicts_in

MAX_AGE_SECONDS = 30 * 86_400
"""Older mail is refused, so a copy of it need not be recognised any longer."""

_MAX_EARLY_SECONDS = 86_400
_SIGNATURES_TRIED = 3


def screen(header: Header, account: Account, now: float) -> None:
    """Raise Ignored for a mail that gets no answer whoever wrote it."""
    if header.sender()[0] == account.address:
        raise Ignored("it is from the bot's own address; write from another one")
    if sign := header.sign_of_automation():
        raise Ignored(f"its {sign} marks it as automatic mail, which is never answered")
    if not _fields_naming(header, account.address):
        raise Ignored(f"neither its To nor its Cc names the `address`, {account.address}")
    written = header.written_at()
    if written is None or not now - MAX_AGE_SECONDS < written < now + _MAX_EARLY_SECONDS:
        raise Ignored("its Date is missing, over 30 days ago or in the future; check the clocks")


def authenticate(mail: bytes, account: Account) -> None:
    """Raise Ignored, with the remedy, unless the From is proven. Raises KeyUnavailable too.

    This blocks.
    """
    header = Header(mail)
    if not account.verifies_senders or is_vouched_for(header, account):
        return
    domain = header.sender()[0].rpartition("@")[2]
    aligned = _aligned(header, domain)
    adequate = [each for each in aligned if _is_adequate(each, header, account)]
    checked = [each for each in adequate if each.algorithm == "rsa-sha256"][:_SIGNATURES_TRIED]
    if any(is_genuine(mail, each) for each in checked):
        return
    if checked:
        own = "its DKIM signature does not verify"
    elif adequate:
        own = "its DKIM signature is not rsa-sha256"
    elif aligned:
        own = "its DKIM signature leaves out the From, To, Subject, Date or part of the body"
    else:
        own = f"it has no DKIM signature of {domain}"
    if account.authserv_id:
        server = f"{account.authserv_id} did not vouch for it"
        remedy = ""
    else:
        server = "no receiving server is trusted"
        remedy = "set `authservId` if the bot's server writes Authentication-Results, or "
    raise Ignored(
        f"its sender is not proven, since {own} and {server}. If it is genuine, {remedy}"
        f"turn on DKIM for {domain}, or write from another provider than the bot's"
    )


def is_vouched_for(header: Header, account: Account) -> bool:
    """Return whether the trusted receiving server has proven the From."""
    sender = header.sender()[0]
    domain = sender.rpartition("@")[2]
    verdicts = verdicts_in(header, account.authserv_id, is_spread=account.provider.spreads_results)
    dmarc = [each for each in verdicts if each.method == "dmarc"]
    envelope = header.first("return-path").strip("<>").lower()
    # A second verdict, or an odd envelope, may be the sender's text inside the server's field.
    if len(dmarc) > 1 or re.search(r'["\\;() ]', envelope):
        return False
    passed = [each for each in verdicts if each.result == "pass"]
    aligned = _aligned(header, domain)
    if any(each.method == "dkim" and _may_sign(each.domain, domain) for each in passed):
        # The verdict does not say for sure which signature passed, so each has to be adequate.
        is_denied = any(each.result == "fail" for each in dmarc)
        if aligned and not is_denied and all(_is_adequate(s, header, account) for s in aligned):
            return True
    # Otherwise nothing signed names the bot, so the mail must have come straight from its sender.
    methods = {each.method for each in passed if each.domain == domain}
    passes_spf = "spf" in methods or not signatures_in(header)
    return "dmarc" in methods and passes_spf and envelope == sender


def _may_sign(signer: str, domain: str) -> bool:
    # A subdomain may be someone else's, but whoever has a parent domain controls those under it.
    return "." in signer and is_within(domain, signer)


def _aligned(header: Header, domain: str) -> list[Signature]:
    return [each for each in signatures_in(header) if _may_sign(each.domain, domain)]


def _is_adequate(signature: Signature, header: Header, account: Account) -> bool:
    needed = {"from", "date", *(["subject"] if header.all("subject") else [])}
    names_bot = not signature.fields.isdisjoint(_fields_naming(header, account.address))
    return signature.covers_body and needed <= signature.fields and names_bot


def _fields_naming(header: Header, address: str) -> list[str]:
    """Return which of To and Cc have an address, with or without a tag after a plus."""
    return [
        name
        for name in ("to", "cc")
        if any(address in (each, re.sub(r"\+[^@]*", "", each)) for each in header.addresses(name))
    ]
