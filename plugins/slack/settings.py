"""The settings under ``channels.slack``."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from ...core import ChannelSettings, WebUrl

BOT_TOKEN = "the Bot User OAuth Token on the app's OAuth & Permissions page"
APP_TOKEN = "an app-level token with connections:write, from the app's Basic Information page"

IGNORED_KEYS = {"replyToMode": "Slack cannot quote; a reply goes where its message was written"}


def _token(prefix: str, description: str) -> AfterValidator:
    def check(token: SecretStr) -> SecretStr:
        text = token.get_secret_value().strip()
        if not re.fullmatch(rf"{prefix}[\w-]+", text, re.ASCII):
            raise ValueError(f"expected {description}; it starts with {prefix}")
        return SecretStr(text)

    return AfterValidator(check)


class SlackSettings(ChannelSettings):
    """The settings under ``channels.slack``."""

    bot_token: Annotated[SecretStr, _token("xoxb-", BOT_TOKEN)] | None = None
    app_token: Annotated[SecretStr, _token("xapp-", APP_TOKEN)] | None = None
    api_root: WebUrl = Field("https://slack.com/api", description="Where the Web API is.")

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if self.enabled and not self.bot_token:
            raise ValueError(f"set botToken to {BOT_TOKEN}")
        if self.enabled and not self.app_token:
            raise ValueError(f"set appToken to {APP_TOKEN}")
        return self
