"""Telegram, by long polling."""

from ...core import Channel, Plugin, PluginContext, hookimpl
from .settings import IGNORED_KEYS, REFUSED_KEYS, TelegramSettings


class Telegram:
    """The plugin that registers one Telegram channel for each configured bot."""

    def __init__(self, context: PluginContext, settings: TelegramSettings) -> None:
        from .channel import TelegramChannel

        self._channels: list[Channel] = [
            TelegramChannel(name, account, context.storage)
            for name, account in settings.per_account().items()
        ]

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return self._channels


plugin = Plugin(
    id="telegram",
    settings=TelegramSettings,
    create=Telegram,
    config_key="channels.telegram",
    needs_config=True,
    ignored_keys=IGNORED_KEYS,
    refused_keys=REFUSED_KEYS,
)
