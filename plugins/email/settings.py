"""The settings under ``channels.email``."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from ...core import AnyCase, ChannelSettings

# Narrower than the standard, so that no other program can read an address as a different one.
ADDRESS = r"[A-Za-z0-9_.+'&=#$/~^-]{1,64}@[A-Za-z0-9.-]{1,253}"


def plain_address(text: str) -> str:
    """Return a mail address in lower case. Raises ValueError if the text is anything else."""
    if not re.fullmatch(ADDRESS, text := text.strip()):
        raise ValueError("expected a mail address in ASCII, such as name@example.com")
    return text.lower()


def server_url(protocol: str, text: str) -> str:
    """Return a server as a URL. Without a scheme, the port says how TLS begins."""
    form = rf"(?:({protocol}s?)://)?([a-z\d][a-z\d.-]*|\[[\da-f:]+\])(?::(\d{{1,5}}))?/?"
    found = re.fullmatch(form, text.strip().lower(), re.ASCII)
    if not found or not 0 < int(found[3] or 1) < 2**16:
        raise ValueError(f"expected a host, or a URL such as {protocol}s://mail.example.com")
    scheme = found[1] or (protocol if found[3] in ("25", "143", "587") else f"{protocol}s")
    port = found[3] or {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}[scheme]
    return f"{scheme}://{found[2]}:{port}"


def _one_line(password: SecretStr) -> SecretStr:
    if not password.get_secret_value().isprintable():
        raise ValueError("expected a password without line breaks or control characters")
    return password


class EmailSettings(ChannelSettings):
    """The settings of the mailbox that the gateway reads and writes from."""

    has_lower_case_ids = True

    address: Annotated[str, AfterValidator(plain_address)] = Field(
        "", description="The bot's own mail address."
    )
    password: Annotated[SecretStr, AfterValidator(_one_line)] | None = None
    username: str | None = Field(None, pattern=r"^[!-~]+$", description="Unset: the address.")
    imap: Annotated[str, AfterValidator(lambda text: server_url("imap", text))] | None = Field(
        None, description="Unset: that of the address's provider."
    )
    smtp: Annotated[str, AfterValidator(lambda text: server_url("smtp", text))] | None = Field(
        None, description="Unset: that of the address's provider."
    )
    folder: str = Field("INBOX", pattern=r"^[^\x00-\x1f]+$")
    authserv_id: Annotated[str, AnyCase] | None = Field(
        None, description="The receiving server's name in Authentication-Results."
    )
    verify_senders: bool = Field(True, description="If false, anyone can write as anyone.")
    dm_policy: Annotated[Literal["pairing", "allowlist", "open", "disabled"], AnyCase] = "allowlist"
    allow_from: list[
        Annotated[str, AfterValidator(lambda text: text if text == "*" else plain_address(text))]
    ] = Field([], description="The addresses whose mail is answered.")
    reply_to_mode: Annotated[Literal["off", "first", "all"], AnyCase] | None = "all"

    @model_validator(mode="after")
    def _check_account(self) -> Self:
        if self.enabled:
            from .providers import account_of

            account_of(self)
        return self
