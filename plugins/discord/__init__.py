"""Discord: direct messages, server channels and threads."""

from ...core import Channel, Plugin, PluginContext, hookimpl
from .settings import IGNORED_KEYS, DiscordSettings


class Discord:
    """The plugin that registers the Discord channel."""

    def __init__(self, context: PluginContext, settings: DiscordSettings) -> None:
        from .channel import DiscordChannel

        self._channel = DiscordChannel(settings.per_account()[""], context.storage)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


plugin = Plugin(
    id="discord",
    settings=DiscordSettings,
    create=Discord,
    config_key="channels.discord",
    needs_config=True,
    ignored_keys=IGNORED_KEYS,
)
