"""A mail's DKIM signatures: what they cover, and whether they are genuine."""

import logging
import re
from dataclasses import dataclass

import dkim
import dns.exception
import dns.resolver

from .headers import Header, Ignored

_DNS_SECONDS = 5
_MAX_SIGNATURES = 10
_LONGEST_SIGNATURE = 4000
# dkimpy would log a stranger's text as errors.
_SILENT = logging.Logger("dkim", logging.CRITICAL)


class KeyUnavailable(Exception):
    """Raised when DNS has not said whether a signature's key exists."""


@dataclass(frozen=True, slots=True)
class Signature:
    """What a DKIM-Signature field claims."""

    index: int
    domain: str
    fields: frozenset[str]
    """The names of the header fields that it covers."""
    covers_body: bool
    """False if it has a length, after which anyone can add text."""
    algorithm: str
    ignores_spacing: bool


def signatures_in(header: Header) -> list[Signature]:
    """Return a mail's signatures. Raises Ignored for so much that checking would take long."""
    found, values = [], header.all("dkim-signature")
    if len(values) > _MAX_SIGNATURES or any(len(each) > _LONGEST_SIGNATURE for each in values):
        raise Ignored("its DKIM signatures are too many or too long")
    for index, value in enumerate(values):
        tags = dict(tag.partition("=")[::2] for tag in "".join(value.split()).split(";"))
        found.append(
            Signature(
                index,
                domain=tags.get("d", "").lower().rstrip("."),
                fields=frozenset(tags.get("h", "").lower().split(":")),
                covers_body="l" not in tags,
                algorithm=tags.get("a", ""),
                ignores_spacing=tags.get("c", "").endswith("/relaxed"),
            )
        )
    return found


def public_key(name: str) -> bytes | None:
    """Return the TXT record at a name, or None if there is none. Raises KeyUnavailable."""
    try:
        return b"".join(dns.resolver.resolve(name, "TXT", lifetime=_DNS_SECONDS)[0].strings)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.exception.SyntaxError):
        return None
    except dns.exception.DNSException as error:
        raise KeyUnavailable(f"DNS gave no DKIM key ({type(error).__name__})") from None


def is_genuine(mail: bytes, signature: Signature) -> bool:
    """Return whether a signature fits a mail and its domain's key. Raises KeyUnavailable.

    This blocks.
    """
    try:
        verifier = dkim.DKIM(mail, logger=_SILENT)
        if signature.ignores_spacing:  # dkimpy takes quadratic time over a long run of spaces.
            verifier.body = re.sub(rb"[ \t]{2,}", b" ", verifier.body)
        return bool(verifier.verify(signature.index, lambda name, **_: public_key(name.decode())))
    except KeyUnavailable:
        raise
    except Exception:  # It raises many kinds for a malformed signature or key.
        return False
