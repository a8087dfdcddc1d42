"""Links that sign a browser in. They hold a short-lived code, since links end up in logs."""

import hmac
import secrets
import time

LINK_SECONDS = 3600
USED_CODES = "sign-in"
"""The storage space of the codes that have been used. A code begins with its expiry time."""


def sign_in_link(url: str, token: str | None) -> str:
    """Return a link that signs a browser in. It is signed with the token, so needs no daemon."""
    if token is None:
        return f"{url}/"
    claim = f"{int(time.time()) + LINK_SECONDS}-{secrets.token_hex(3)}"
    return f"{url}/#code={claim}-{_signature(claim, token)}"


def is_valid(code: str, token: str) -> bool:
    """Return whether a code is signed with the token and unexpired. It may have been used."""
    claim, _, signature = code.rpartition("-")
    signed = hmac.compare_digest(signature.encode(), _signature(claim, token).encode())
    return signed and int(claim.partition("-")[0]) > time.time()


def _signature(claim: str, token: str) -> str:
    return hmac.new(token.encode(), claim.encode(), "sha256").hexdigest()[:24]
