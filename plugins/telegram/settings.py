"""The settings under ``channels.telegram``."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, model_validator

from ...core import ChannelSettings, ConfigPath, ProxyUrl, WebUrl

PUBLIC_SERVER = "https://api.telegram.org"

_POLLING = "updates are fetched by long polling, which needs no open port; remove it"
_TOPIC = "groups.*.topics.*"
_PLACES = ("groups.*", _TOPIC)


def _in_every_account(advice: dict[tuple[str, ...], str]) -> dict[str, str]:
    return {
        prefix + key: text
        for keys, text in advice.items()
        for key in keys
        for prefix in ("", "accounts.*.")
    }


IGNORED_KEYS = _in_every_account(
    {
        ("webhookUrl", "webhookSecret", "webhookPath"): _POLLING,
        ("draftChunk", "streaming", "chunkMode"): "use streamMode and textChunkLimit",
        ("commands", "customCommands"): "the menu lists the gateway's commands; remove it",
        ("reactionLevel", "reactionNotifications"): "only silence draws a reaction; remove it",
        tuple(f"{place}.{key}" for place in _PLACES for key in ("skills", "systemPrompt")): (
            "set it on an agent, and bind that to the chat under agents.bindings"
        ),
        (f"{_TOPIC}.requireMention",): "set it on the group",
    }
)
REFUSED_KEYS = _in_every_account(
    {
        tuple(f"{place}.{key}" for place in _PLACES for key in ("tools", "toolsBySender")): (
            "give an agent these tools, and bind it to the chat under agents.bindings"
        ),
        (f"{_TOPIC}.enabled", f"{_TOPIC}.allowFrom", f"{_TOPIC}.groupPolicy"): (
            "set it on the group"
        ),
    }
)


def _bot_token(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not re.fullmatch(r"\d+:[\w-]+", text, re.ASCII):
        raise ValueError("expected a token from @BotFather: digits, a colon, then letters")
    return SecretStr(text)


class AccountSettings(ChannelSettings):
    """The settings of one Telegram bot."""

    bot_token: Annotated[SecretStr, AfterValidator(_bot_token)] | None = None
    token_file: ConfigPath | None = None
    api_root: WebUrl = Field(PUBLIC_SERVER, description="Your own Bot API server.")
    proxy: ProxyUrl | None = None
    link_preview: bool = Field(False, description="Telegram visits the links that it previews.")
    native_drafts: bool = Field(True, description="Stream as Telegram's drafts in private chats.")
    rich_tables: bool = Field(True, description="Send a reply with a table as a rich message.")

    @model_validator(mode="after")
    def _read_token_file(self) -> Self:
        """Read ``token_file`` into ``bot_token``, which is kept out of logs like any secret."""
        if self.token_file and not self.bot_token and self.enabled:
            try:
                data = self.token_file.read_bytes()
            except OSError as error:
                raise ValueError(f"tokenFile cannot be read: {error.strerror}") from None
            text = data.decode(json.detect_encoding(data), errors="replace")
            object.__setattr__(self, "bot_token", _bot_token(SecretStr(text)))
        return self

    def may_admit_group(self, id: str | None = None) -> bool:
        """Return whether anyone might be answered in a group, or in any if no id is given."""
        is_listed = bool(self.groups) if id is None else id in self.groups or "*" in self.groups
        is_possible = is_listed or bool(self.group_allow_from) or self.group_policy == "open"
        return is_possible and self.group_policy != "disabled"


class TelegramSettings(AccountSettings):
    """The settings under ``channels.telegram``: the default bot's, and any further accounts."""

    accounts: dict[
        Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")], AccountSettings
    ] = Field({}, description="More bots, each inheriting the keys above.")

    @model_validator(mode="after")
    def _check_accounts(self) -> Self:
        if not self.enabled:
            return self
        if not self.bot_token and not self.accounts:
            if not (variable := os.environ.get("TELEGRAM_BOT_TOKEN")):
                raise ValueError("set botToken to the token that @BotFather gave you")
            object.__setattr__(self, "bot_token", _bot_token(SecretStr(variable)))
        tokens = {name: account.bot_token for name, account in self.per_account().items()}
        if missing := [name for name, token in tokens.items() if not token]:
            raise ValueError(f"the account {missing[0]} needs a botToken of its own")
        if len(set(tokens.values())) < len(tokens):
            raise ValueError("two accounts have one token, and would take each other's messages")
        return self

    def private_files(self) -> list[Path]:
        return [each.token_file for each in (self, *self.accounts.values()) if each.token_file]

    def per_account(self) -> dict[str, Self]:
        """Return the merged settings of each enabled bot by name. The default bot's name is ""."""
        found = {"": self} if self.bot_token else {}
        for name, account in self.accounts.items():
            own: dict[str, Any] = {key: getattr(account, key) for key in account.model_fields_set}
            if account.enabled:
                found[name] = self.model_copy(update=own | {"bot_token": account.bot_token})
        return found
