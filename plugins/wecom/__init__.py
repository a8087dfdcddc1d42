"""WeCom (企业微信), over an intelligent bot's long connection."""

from ...core import Channel, Plugin, PluginContext, hookimpl
from .settings import WeComSettings


class WeCom:
    """The plugin that registers the WeCom channel."""

    def __init__(self, context: PluginContext, settings: WeComSettings) -> None:
        from .channel import WeComChannel

        self._channel = WeComChannel(settings, context.storage)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


plugin = Plugin(
    id="wecom", settings=WeComSettings, create=WeCom, config_key="channels.wecom", needs_config=True
)
