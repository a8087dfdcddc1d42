"""Feishu and Lark, by long connection."""

from ...core import Channel, Plugin, PluginContext, hookimpl
from .settings import IGNORED_KEYS, FeishuSettings


class Feishu:
    """The plugin that registers the Feishu or Lark channel."""

    def __init__(self, context: PluginContext, settings: FeishuSettings) -> None:
        from .channel import FeishuChannel

        self._channel = FeishuChannel(settings)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


plugin = Plugin(
    id="feishu",
    settings=FeishuSettings,
    create=Feishu,
    config_key="channels.feishu",
    needs_config=True,
    ignored_keys=IGNORED_KEYS,
)
