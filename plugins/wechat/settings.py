"""The settings under ``channels.wechat``."""

from pydantic import Field

from ...core import ChannelSettings, HeaderSecret, WebUrl


class WeChatSettings(ChannelSettings):
    """The settings under ``channels.wechat``."""

    bot_token: HeaderSecret | None = Field(None, description="Written by `channel login wechat`.")
    login_url: WebUrl = Field("https://ilinkai.weixin.qq.com", description="Where a login starts.")
    base_url: WebUrl | None = Field(None, description="The bot's server. Unset: loginUrl.")
    cdn_url: WebUrl = Field(
        "https://novac2c.cdn.weixin.qq.com/c2c",
        description="Where files are, if the server gives no address for one.",
    )
