"""The settings under ``channels.feishu``."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ...core import ChannelSettings, HeaderSecret, PlatformId, WebUrl

IGNORED_KEYS = {
    "connectionMode": "events come over the long connection, which needs no open port; remove it",
    "streamStartChars": "a preview starts after half a second, whatever its length; remove it",
}

_DOMAINS = {"feishu": "https://open.feishu.cn", "lark": "https://open.larksuite.com"}


def _domain(value: Any) -> Any:
    if not isinstance(value, str) or "://" in value:
        return value
    if value.lower() not in _DOMAINS:
        raise ValueError('expected "feishu", "lark" or a URL that starts with https://')
    return _DOMAINS[value.lower()]


class FeishuSettings(ChannelSettings):
    """The settings under ``channels.feishu``."""

    app_id: PlatformId = ""
    app_secret: HeaderSecret | None = None
    domain: Annotated[WebUrl, BeforeValidator(_domain)] = Field(
        _DOMAINS["feishu"], description='"feishu", "lark", or the URL of a private deployment.'
    )
    streaming_enabled: bool = Field(True, description='False means streamMode "off".')
    stream_throttle_ms: int | None = Field(
        None, gt=0, le=60_000, description="The pause between edits. Unset: from 3 s up to 15 s."
    )

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if self.enabled and not (self.app_id and self.app_secret):
            raise ValueError(
                "set appId and appSecret from the developer console's "
                "Credentials & Basic Info (凭证与基础信息)"
            )
        if not self.streaming_enabled:
            object.__setattr__(self, "stream_mode", "off")
        return self
