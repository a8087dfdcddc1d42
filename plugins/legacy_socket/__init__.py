"""The WebSocket protocol of the TypeScript gateway, on any path that no other route has."""

from ...core import Plugin, PluginContext, PluginSettings


def _create(context: PluginContext, settings: PluginSettings) -> object:
    from .server import SocketServer

    return SocketServer(context)


plugin = Plugin(id="legacy-socket", settings=PluginSettings, create=_create)
