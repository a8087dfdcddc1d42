"""Webhooks, through which other systems wake the agent or signal the WebSocket clients."""

from ...core import Plugin, PluginContext
from .settings import WebhookSettings


def _create(context: PluginContext, settings: WebhookSettings) -> object:
    from .routes import Webhooks

    return Webhooks(context, settings)


plugin = Plugin(id="webhooks", settings=WebhookSettings, create=_create, config_key="hooks")
