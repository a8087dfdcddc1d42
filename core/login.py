"""Signing a channel in at a terminal, for `pi-gateway channel login` and `pi-gateway init`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import JsonValue


class LoginTerminal(Protocol):
    """The person who is signing a channel in."""

    def say(self, text: str) -> None:
        """Show a line."""

    def show_qr(self, content: str) -> None:
        """Show a QR code for a phone to scan, and its content as text."""

    async def ask(self, question: str, *, default: str = "", secret: bool = False) -> str:
        """Return the answer, or else the default. It is never empty. A secret is not echoed."""


@dataclass(frozen=True, slots=True)
class Login:
    """What a login that has succeeded leaves in the config."""

    keys: Mapping[str, JsonValue] = field(repr=False)
    """The keys to write in the channel's block. None clears one."""
    person: str = ""
    """The sender id of whoever signed in, if the platform tells it. They are let in."""
