"""WeChat, through Tencent's iLink bot API."""

from ...core import Channel, Login, LoginTerminal, Plugin, PluginContext, hookimpl
from .settings import WeChatSettings


class WeChat:
    """The plugin that registers the WeChat channel."""

    def __init__(self, context: PluginContext, settings: WeChatSettings) -> None:
        from .channel import WeChatChannel

        self._channel = WeChatChannel(settings, context.storage)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


async def _log_in(terminal: LoginTerminal, settings: WeChatSettings) -> Login:
    from .login import log_in

    return await log_in(terminal, settings)


plugin = Plugin(
    id="wechat",
    settings=WeChatSettings,
    create=WeChat,
    config_key="channels.wechat",
    needs_config=True,
    log_in=_log_in,
)
