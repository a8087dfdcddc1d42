"""A chat in the browser, served by the gateway itself."""

from ...core import ChatSettings, Plugin, PluginContext

_NO_MEDIA_LINKS = "files are fetched with the gateway's token, not by signed links; remove it"


def _create(context: PluginContext, settings: ChatSettings) -> object:
    from .hooks import Webchat

    return Webchat(context, settings)


plugin = Plugin(
    id="webchat",
    settings=ChatSettings,
    create=_create,
    config_key="channels.webchat",
    ignored_keys=dict.fromkeys(("mediaSecret", "mediaTokenTtlMs"), _NO_MEDIA_LINKS),
)
