"""The settings under ``plugins.config.memory``."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ...core import Address, PluginSettings

TOKEN_HOLDER = "token"


def _account(text: str) -> str:
    if text.strip().lower() == TOKEN_HOLDER:
        return TOKEN_HOLDER
    try:
        account = Address.parse(text)
    except ValueError:
        raise ValueError('expected channel:id as in owners, or "token"') from None
    return f"{account.channel}:{account.chat}"


class MemorySettings(PluginSettings):
    """The switch, the size of memory, and the accounts that belong together."""

    enabled: bool = False
    budget_characters: int = Field(
        4000, ge=1000, le=50_000, description="For the notes of a person, a group or a project."
    )
    links: list[list[Annotated[str, AfterValidator(_account)]]] = Field(
        [], description='Each list is one person\'s accounts, as channel:id or "token".'
    )
