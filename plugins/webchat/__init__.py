"""A chat in the browser, served by the gateway itself."""

from ...core import Channel, ChatSettings, Plugin, PluginContext, Route, hookimpl

_NO_MEDIA_LINKS = "files are fetched with the gateway's token, not by signed links; remove it"


class Webchat:
    """The plugin that registers the web chat's channel, its page and the page's routes."""

    def __init__(self, context: PluginContext, settings: ChatSettings) -> None:
        from .api import WebchatApi
        from .channel import WebChannel
        from .page import StaticFiles

        self._channel = WebChannel(context, settings)
        self._routes = [*StaticFiles(context).routes, *WebchatApi(context, self._channel).routes]

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return self._routes


plugin = Plugin(
    id="webchat",
    settings=ChatSettings,
    create=Webchat,
    config_key="channels.webchat",
    ignored_keys=dict.fromkeys(("mediaSecret", "mediaTokenTtlMs"), _NO_MEDIA_LINKS),
)
