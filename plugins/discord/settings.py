"""The settings under ``channels.discord``."""

import base64
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, model_validator

from ...core import ChannelSettings, GroupRule, Milliseconds, PlatformId, ProxyUrl, Settings, WebUrl

IGNORED_KEYS = {
    "streaming.editCutoffChars": "a preview grows until it fills one message; remove it",
    "streaming.placeholder": "the bot is shown typing until there is text; remove it",
}


def _bot_id(token: str) -> str:
    """Return the bot id that a token starts with in base64, or "" if the token is malformed."""
    parts = re.fullmatch(r"([\w-]+)\.[\w-]+\.[\w-]+", token, re.ASCII)
    if not parts or len(parts[1]) % 4 == 1:
        return ""
    id = base64.urlsafe_b64decode(parts[1] + "==")
    return id.decode() if id.isdigit() else ""


def _bot_token(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip().removeprefix("Bot ")
    if not _bot_id(text):
        raise ValueError("expected the token from the application's Bot page, which has two dots")
    return SecretStr(text)


class DirectMessages(Settings):
    """The ``dm`` settings: whether direct messages are answered, and whose."""

    enabled: bool = True
    allow_from: list[PlatformId] = []


class Guild(GroupRule):
    """The access rule for one server, with rules for individual channels in it."""

    # No "*" here: among the shared groups it would open every server, not just this one.
    channels: dict[Annotated[str, StringConstraints(pattern=r"^[0-9]+$")], GroupRule] = {}


class Streaming(Settings):
    """The ``streaming`` settings: whether previews are shown, and how often they are edited."""

    enabled: bool = True
    edit_throttle_ms: Milliseconds = 1200


class DiscordSettings(ChannelSettings):
    """The settings under ``channels.discord``."""

    token: Annotated[SecretStr, AfterValidator(_bot_token)] | None = None
    api_root: WebUrl = "https://discord.com/api"
    proxy: ProxyUrl | None = None
    catch_up_hours: float = Field(
        24, ge=0, le=720, description="Missed messages that are older are left unanswered."
    )
    dm: DirectMessages = DirectMessages()
    guilds: dict[str, Guild] = Field({}, description='The allowed servers, by id or "*".')
    streaming: Streaming = Streaming()

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if self.enabled and not self.token:
            raise ValueError("set token to the one on the application's Bot page")
        return self

    @property
    def secret(self) -> str:
        return self.token.get_secret_value() if self.token else ""

    @property
    def bot_id(self) -> str:
        return _bot_id(self.secret)

    @property
    def uses_servers(self) -> bool:
        return self.may_admit(*self.groups)

    def may_admit(self, *places: str) -> bool:
        """Return whether anyone at all could be admitted in these channels or servers.

        This only saves requests; the gateway still checks each sender.
        """
        listed = not self.groups.keys().isdisjoint({"*", *places})
        return self.group_policy != "disabled" and (
            listed or self.group_policy == "open" or bool(self.group_allow_from)
        )

    def per_account(self) -> dict[str, Self]:
        """Return the only account, with ``dm``, ``guilds`` and ``streaming`` as shared keys."""
        channels = {
            id: rule
            for guild in self.guilds.values()
            for id, rule in guild.channels.items()
            if guild.enabled
        }
        shared: dict[str, Any] = {
            "allow_from": [*self.allow_from, *self.dm.allow_from],
            "dm_policy": self.dm_policy if self.dm.enabled else "disabled",
            "groups": {**self.guilds, **channels, **self.groups},
            "stream_mode": self.stream_mode if self.streaming.enabled else "off",
        }
        return {"": self.model_copy(update=shared)}
