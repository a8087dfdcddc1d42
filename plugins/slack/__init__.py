"""Slack, by Socket Mode."""

from ...core import Channel, Plugin, PluginContext, hookimpl
from .settings import IGNORED_KEYS, SlackSettings


class Slack:
    """The plugin that registers the Slack channel."""

    def __init__(self, context: PluginContext, settings: SlackSettings) -> None:
        from .channel import SlackChannel

        self._channel = SlackChannel(settings, context.storage)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


plugin = Plugin(
    id="slack",
    settings=SlackSettings,
    create=Slack,
    config_key="channels.slack",
    needs_config=True,
    ignored_keys=IGNORED_KEYS,
)
