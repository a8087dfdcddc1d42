"""The settings under ``channels.matrix``."""

import re
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from ...core import ChannelSettings, HeaderSecret, WebUrl


class MatrixSettings(ChannelSettings):
    """The settings under ``channels.matrix``."""

    homeserver: WebUrl | None = Field(None, description="The URL of the homeserver's client API.")
    user_id: str = Field("", description="The bot's account, such as @bot:example.org.")
    access_token: HeaderSecret | None = None
    password: SecretStr | None = Field(None, description="Used if there is no accessToken.")
    cross_signing_key: SecretStr | None = Field(
        None, description="Signs the bot's devices. `pi-gateway channel login matrix` writes it."
    )

    @field_validator("user_id")
    @classmethod
    def _check_user_id(cls, id: str) -> str:
        if id and not re.fullmatch(r"@[^\s:]+:\S+", id):
            raise ValueError("expected a whole user id, such as @bot:example.org")
        return id

    @field_validator("cross_signing_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not re.fullmatch(r"[A-Za-z0-9+/]{43}", key.get_secret_value()):
            raise ValueError("expected what `pi-gateway channel login matrix` wrote; remove it")
        return key

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        is_whole = self.homeserver and self.user_id and (self.access_token or self.password)
        if self.enabled and not is_whole:
            raise ValueError(
                "set homeserver, userId, and accessToken or password, "
                "or run `pi-gateway channel login matrix`"
            )
        return self
