"""The settings under ``channels.wecom``."""

from typing import Self

from pydantic import Field, model_validator

from ...core import ChannelSettings, HeaderSecret, PlatformId


class WeComSettings(ChannelSettings):
    """The settings under ``channels.wecom``."""

    bot_id: PlatformId = ""
    secret: HeaderSecret | None = None
    websocket_url: str = Field(
        "wss://openws.work.weixin.qq.com", description="Differs in a private deployment."
    )

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if not self.websocket_url.startswith(("wss://", "ws://")):
            raise ValueError("websocketUrl must start with wss:// or ws://")
        if self.enabled and not (self.bot_id and self.secret):
            raise ValueError(
                "set botId and secret from the bot's page in WeCom, under API mode (API 模式) "
                "with a long connection (长连接)"
            )
        return self
